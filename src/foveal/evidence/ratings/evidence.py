"""Within a case, do the better-rated maps lie more on anatomy, or are they more faithful?"""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from foveal.evidence.anatomy.tables import ALIGNMENT_IMAGES
from foveal.evidence.base import Evidence, Need
from foveal.evidence.faithfulness.tables import FAITHFULNESS_IMAGES, deciding
from foveal.evidence.focus.measure import FOCUS_IMAGES
from foveal.evidence.inputs import ModelResults, StudiedModel
from foveal.evidence.mask_source import by_structure
from foveal.evidence.stored import StoredStudy
from foveal.rating.columns import NOTE
from foveal.report.figures import Figures
from foveal.report.style import BLUE
from foveal.report.view import View, counts, decimals, words
from foveal.report.wording import listed
from foveal.stats.arrays import Array
from foveal.stats.bootstrap import bootstrap
from foveal.stats.reader_case import LEAST
from foveal.store.columns import integer, number, optional, text, with_interval
from foveal.store.common_columns import DATASET, METHOD, MODEL, PATIENT
from foveal.store.tables import Table, Tables

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RATED = Need(
    lambda model: not model.ratings.empty,
    "No reader study is attached. Add one with --ratings, or with ratings= in foveal.audit.",
)
INCOMPARABLE = "No case was rated for every method, so do not compare these means."
RATING = number("rating", "points", "The raters' mean score, on the scale `ratings_scale`")
_N_CASES = integer("n_cases", "cases", "How many cases were rated")
_EVIDENCE = text("evidence", "What the rating is set against")
RATING_MEANS = Table(
    "rating_means",
    "rated method",
    *(MODEL, DATASET, METHOD, RATING, _N_CASES),
    *optional(number("middle", "points", "The middle of the scale"), NOTE),
)
RATING_CASES = Table(
    "rating_cases",
    "rated map and kind of evidence",
    *(MODEL, text("case", "The rated image"), METHOD, RATING),
    *(integer("n_raters", "raters", "How many scored it"), DATASET, PATIENT),
    *(number("value", "", "The map's share of focus, or its faithfulness"), _EVIDENCE),
)
RATING_LINKS = Table(
    "rating_links",
    "model, data set and kind of evidence",
    *(MODEL, DATASET, _EVIDENCE, _N_CASES),
    *with_interval(number("correlation", "correlation", "Of rating and evidence, within cases")),
    *optional(NOTE),
)


class Ratings(Evidence):
    name, title, needs = "ratings", "Ratings", (RATED,)
    question, purpose = "clinicians", "Which maps did the raters like?"
    version = 2  # means are over the cases that all methods share
    tables = RATING_LINKS, RATING_CASES, RATING_MEANS

    def tabulate(self, results: ModelResults, tables: Tables) -> None:
        model, keys = results.model, ["dataset", "image", "method"]
        rated = model.ratings.join(model.images[["dataset", "image", "patient"]], on="row")
        cases = pd.concat(
            rated.merge(rows.groupby(keys).value.mean().reset_index()).assign(evidence=name)
            for name, rows in _other_evidence(tables, model.name)
            if len(rows)
        )
        tables.add(RATING_CASES, cases.filter(RATING_CASES.columns), model=model.name)
        for evaluation in model.evaluations:
            tables.add(RATING_MEANS, _means(evaluation.of(rated)), **evaluation.keys)
            tables.add(RATING_LINKS, _links(evaluation.of(cases), model), **evaluation.keys)

    def views(self, study: StoredStudy, model: str, dataset: str) -> Iterator[View]:
        rows = study.table(RATING_MEANS, model=model, dataset=dataset)
        columns = [
            words("Map", rows.method),
            counts("Cases", rows.n_cases),
            decimals("Mean rating", rows.rating, digits=2),
        ]
        yield View("Ratings of the maps", columns, row_notes=rows.get("note", ()))
        rows = study.table(RATING_LINKS, model=model, dataset=dataset)
        columns = [
            words("Ratings against", rows.evidence),
            counts("Cases", rows.n_cases),
            decimals("Correlation within cases", rows.correlation, rows.low, rows.high, digits=2),
        ]
        yield View("What the raters follow", columns, row_notes=rows.get("note", ()))

    def figures(self, study: StoredStudy) -> Figures:
        for model, dataset in study.tested(RATING_LINKS):
            cases = study.table(RATING_CASES, model=model)
            cases = cases[cases.dataset.isin(study.members(model, dataset))]
            yield ("ratings", model, dataset), _figure(cases, study.model(model)["ratings_scale"])

    def main_figure(self, study: StoredStudy, model: str, dataset: str) -> tuple[str, str] | None:
        if study.table(RATING_LINKS, model=model, dataset=dataset).empty:
            return None
        return (
            self.name,
            "Each line joins the maps of one case. A rising line means that raters follow this "
            "measure.",
        )

    def model_sentences(self, study: StoredStudy, model: dict[str, Any]) -> Iterator[str]:
        cases = study.table(RATING_CASES, model=model["name"])
        lowest, highest = model["ratings_scale"]
        yield (
            f"Mean ratings of {cases.case.nunique()} cases, on a scale from {lowest} to {highest}, "
            f"were correlated, within cases, with each map's {listed(cases.evidence.unique())}."
        )


def _means(rated: pd.DataFrame) -> pd.DataFrame:
    """Average over the cases that all methods share, so that none gains by lacking hard ones."""
    shared = rated[rated.groupby("row").method.transform("nunique") == rated.method.nunique()]
    note = "Only the cases that were rated for every method." if len(shared) < len(rated) else ""
    if shared.empty:
        shared, note = rated, INCOMPARABLE
    columns = {
        "rating": ("rating", "mean"),
        "n_cases": ("row", "size"),
        "middle": ("middle", "max"),
    }
    return shared.groupby("method").agg(**columns).reset_index().assign(note=note)


def _other_evidence(tables: Tables, model: str) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield each measure's name, and rows with its `value` for each map."""
    for structure, rows in by_structure(tables.table(ALIGNMENT_IMAGES, model=model)):
        yield f"focus on the {structure}", rows.assign(value=rows.activation_ratio)
    rows = tables.table(FOCUS_IMAGES, model=model)
    yield "focus in the valid area", rows.assign(value=1 - rows.outside_share)
    rows = tables.table(FAITHFULNESS_IMAGES, model=model)
    yield "faithfulness", rows.assign(value=rows[deciding(rows.columns[rows.notna().any()])])


def _links(cases: pd.DataFrame, model: StudiedModel) -> Iterator[dict[str, object]]:
    for evidence, rows in cases.dropna(subset="value").groupby("evidence", sort=False):
        within = rows.groupby("case")[["rating", "value"]]
        x, y = (rows[["rating", "value"]] - within.transform("mean")).to_numpy().T
        patients = rows.patient.to_numpy(str)
        found = bootstrap(partial(_correlation, x, y), patients, draws=model.draws, seed=model.seed)
        row = {"evidence": evidence, "n_cases": rows.case.nunique(), "correlation": found.value[0]}
        low, high, note = found.low[0], found.high[0], ""
        if np.isnan(found.value[0]):
            note = "The ratings or this evidence do not differ between the maps of a case."
        elif len(set(patients)) < LEAST:
            low, high, note = np.nan, np.nan, f"An interval needs cases of {LEAST} patients."
        yield row | {"low": low, "high": high, "note": note}


def _correlation(x: Array, y: Array, weights: Array) -> Array:
    with np.errstate(all="ignore"):
        return (weights @ (x * y) / np.sqrt((weights @ x**2) * (weights @ y**2)))[:, None]


def _figure(cases: pd.DataFrame, scale: list[int]) -> "Figure":
    from matplotlib.figure import Figure

    kinds = cases.groupby("evidence", sort=False)
    figure = Figure(figsize=(9.5, 2.8))
    for axes, (evidence, rows) in zip(
        figure.subplots(1, kinds.ngroups, sharey=True, squeeze=False)[0], kinds, strict=True
    ):
        for _, own in rows.sort_values("value").groupby("case"):
            axes.plot(own.value, own.rating, "o-", color=BLUE, alpha=0.45, lw=0.6, ms=3)
        axes.set(xlabel=evidence.capitalize(), ylim=(scale[0] - 0.1, scale[1] + 0.1))
    figure.axes[0].set(ylabel="Mean rating")
    return figure
