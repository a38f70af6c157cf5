"""One row for each map, with every kind of evidence and a verdict from a few plain rules."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from foveal.evidence.anatomy.tables import ALIGNMENT
from foveal.evidence.faithfulness.tables import FAITHFULNESS, FAITHFULNESS_CONTROLS, deciding
from foveal.evidence.focus.measure import FOCUS, OUTSIDE, SAME_AS, USES_CLASS, straying
from foveal.evidence.means import ALPHA, MIN_PATIENTS
from foveal.evidence.probe_sample import BASELINES
from foveal.evidence.ratings.evidence import RATING, RATING_MEANS
from foveal.evidence.sanity.tables import ALIKE, SANITY
from foveal.store.columns import flag, integer, number, optional, text
from foveal.store.common_columns import DATASET, KIND, METHOD, MODEL, TRAINED_FOR
from foveal.store.tables import Table

SCORECARD = Table(
    "scorecard",
    "model, data set and method",
    *(MODEL, DATASET, METHOD, KIND, SAME_AS, USES_CLASS, replace(OUTSIDE, name="off_tissue")),
    text("anatomy", "The best verdict over the structures"),
    text("structures", "The structures with that verdict, joined by semicolons"),
    integer("n_patients", "patients", "How many were probed"),
    number("faithfulness", "probability", "The gain in `measure` over `random`"),
    number("over_center", "probability", "The gain over `center`"),
    number("sanity", "correlation", "Similarity after randomizing the weights. Lower is better"),
    number("class_similarity", "correlation", "Similarity to another class's map. Lower is better"),
    number(
        "stability", "correlation", "The lower similarity after a flip or noise. Higher is better"
    ),
    integer("cost", "passes", "What one map costs on average, in forward passes"),
    text("measure", "`road`, or `gap` where ROAD did not run"),
    flag("faithful", "Both gains are positive and significant"),
    flag("sane", f"`sanity` is under {ALIKE}"),
    flag("class_sensitive", f"`class_similarity` is under {ALIKE}"),
    *(flag("stable", f"`stability` is {ALIKE} or more"), RATING),
    flag("plausible", "It follows a structure or, without masks, favors the valid area"),
    *(text("verdict", "Such as `qualifies`"), flag("recommended", "The ranking's advice is `use`")),
    *optional(TRAINED_FOR),
)
UNTESTED = ("", "undetermined")
_BEST_FIRST = ("follows-anatomy", "location-only", "no-evidence", "avoids-anatomy", "undetermined")
#: The rows of one model and data set in a table.
Lookup = Callable[[Table], pd.DataFrame]


def scorecard(table: Lookup, recommended: str | None) -> pd.DataFrame:
    focus = table(FOCUS).set_index("method")
    card = focus[["kind", "same_as", "uses_class"]].assign(off_tissue=focus.outside_share)
    card = card.join([_anatomy(table(ALIGNMENT), card.index), _probed(table, card.index)])
    ratings = table(RATING_MEANS).set_index("method")
    card["rating"] = ratings.rating
    card["liked"] = card.index.isin(ratings.index[ratings.rating > ratings.get("middle", 2)])
    # Where no structure was tested, staying on the tissue is all that anatomy can ask of a map.
    card["plausible"] = (focus.high < focus.outside_area).where(
        card.anatomy.isin(UNTESTED), card.anatomy == "follows-anatomy"
    )
    strays = straying(focus)
    card["plausible"] &= ~strays  # however well the rest of its focus is placed
    card["astray"] = strays | (card.anatomy == "avoids-anatomy")
    judged = (card.n_patients >= MIN_PATIENTS) & (focus.n_empty <= focus.n / 2)
    card["verdict"] = np.where(judged, [_verdict(row) for row in card.itertuples()], "undetermined")
    card["recommended"] = card.index == recommended
    card["trained_for"] = table(ALIGNMENT).trained_for.any() & (card.kind == "method")
    return card.drop(columns=["nearly_faithful", "astray", "liked"]).reset_index()


def _verdict(row: "pd.Series") -> str:
    if row.faithful and row.sane:
        if not row.plausible:
            return "faithful-not-anatomical" if row.astray else "faithful-only"
        return "qualifies" if row.stable else "unstable"
    if row.sane and row.nearly_faithful:
        return "inconclusive"
    return "plausible-not-faithful" if row.plausible or row.liked else "neither"


def _anatomy(alignment: pd.DataFrame, methods: pd.Index) -> pd.DataFrame:
    """The best verdict over the structures, and the structures that have it."""
    found = pd.DataFrame({"anatomy": "", "structures": ""}, methods)
    for method, rows in alignment.groupby("method"):
        best = min(rows.verdict, key=_BEST_FIRST.index)
        found.loc[method] = best, ";".join(rows.structure[rows.verdict == best])
    return found


def _probed(table: Lookup, methods: pd.Index) -> pd.DataFrame:
    names = ["n_patients", "faithfulness", "over_center", "sanity", "class_similarity", "stability"]
    found = pd.DataFrame(np.nan, methods, names).assign(cost=np.nan, measure="")
    beats = pd.DataFrame(False, methods, list(BASELINES))
    if len(areas := table(FAITHFULNESS)):
        measure, gains = deciding(set(areas.measure)), table(FAITHFULNESS_CONTROLS)
        gains = gains[gains.measure == measure].set_index("method")
        wins = (gains.difference > 0) & (gains.p_holm.fillna(gains.p) < ALPHA)
        beats = gains.assign(wins=wins).pivot(columns="control", values="wins")
        beats = beats.reindex(methods, fill_value=False)
        alike = table(SANITY).pivot(index="method", columns="measure", values="value")
        own = areas[areas.measure == measure].set_index("method")
        found = found.assign(
            n_patients=own.n_patients,
            faithfulness=gains.difference[gains.control == "random"],
            over_center=gains.difference[gains.control == "center"],
            measure=measure,
            sanity=alike.randomized_all,
            class_similarity=alike.other_class,
            stability=alike[["flip", "noise"]].min(axis=1),
            cost=own.passes,
        )
    return found.assign(
        faithful=beats.random & beats.center,
        nearly_faithful=beats.any(axis=1) & (found.faithfulness > 0) & (found.over_center > 0),
        sane=found.sanity < ALIKE,
        class_sensitive=found.class_similarity < ALIKE,
        stable=found.stability >= ALIKE,
    )
