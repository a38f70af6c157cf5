"""One row for each method, with the result of each test, the advice and its reason."""

import math
from dataclasses import replace

import pandas as pd

from foveal.evidence.focus.measure import FOCUS, OUTSIDE, SAME_AS, copies_among
from foveal.evidence.known_answer.tables import KNOWN_ANSWER
from foveal.evidence.margin.ruled_out import not_sane, wrong_mark
from foveal.evidence.margin.tables import (
    MARGIN,
    MARGIN_COLUMNS,
    MARGIN_CONTROLS,
    MARGIN_IMAGES,
    PATIENTS_NEEDED,
)
from foveal.evidence.ratings.evidence import RATING, RATING_MEANS
from foveal.evidence.sanity.tables import SANITY
from foveal.findings.advice import Advice
from foveal.findings.facts import Facts
from foveal.store.columns import integer, number, optional, share, text
from foveal.store.tables import Table

ADVICE = ("use", "as-good", "behind", "dropped", "too-few", "no-gain", "avoid", "control")
TESTS = ("margin_test", "known_answer_test", "sanity_test")
RANKING = Table(
    "ranking",
    "model, data set and method, the best first",
    *MARGIN_COLUMNS,
    text("advice", ", ".join(f"`{advice}`" for advice in ADVICE)),
    text("rule", "The rule that gave the advice, such as `not-sane`"),
    PATIENTS_NEEDED,
    SAME_AS,
    number("sanity", "correlation", "Similarity after randomizing the weights. Lower is better"),
    share("right", "From the known-answer test, if it counts"),
    *optional(
        text("reason", "Why it has this advice"),
        *(text(test, "`passed`, `failed` or `unsettled`. Empty if not tested") for test in TESTS),
        number("class_similarity", "correlation", "To another class's map. Lower is better"),
        number("stability", "correlation", "The lower similarity after a flip or noise"),
        OUTSIDE,
        RATING,
        integer("cost", "passes", "What one map costs on average, in forward passes"),
    ),
    empty_header="model dataset method kind margin low high n_patients unbeaten_controls advice",
)


def ranking(facts: Facts) -> pd.DataFrame:
    if facts.table(MARGIN).empty:
        return RANKING.empty()
    rows = _measured(facts)
    advice = {row.method: Advice(facts, row) for _, row in rows[rows.same_as == ""].iterrows()}
    # Until the best is known, each method that could be it is "behind".
    fit = {key: one.row.margin for key, one in advice.items() if one.rule.answer == "behind"}
    if fit:
        best = max(fit, key=fit.__getitem__)
        advice = {key: replace(one, best=best) for key, one in advice.items()}
    judged = [_judged(advice[row.same_as or row.method], row.method) for row in rows.itertuples()]
    rows = rows.drop(columns="patients_needed").join(pd.DataFrame(judged))
    rows["order"] = rows.advice.map(ADVICE.index)
    rows = rows.sort_values(["order", "margin"], ascending=[True, False], ignore_index=True)
    return rows[list(RANKING.columns)]


def recommended(facts: Facts) -> str | None:
    return next(iter(facts.table(RANKING, advice="use").method), None)


def _judged(advice: Advice, method: str) -> dict[str, object]:
    """A method with the same maps as an earlier one shares its advice, with `as-good` for `use`."""
    rule, is_copy = advice.rule, method != advice.row.method
    return {
        "advice": "as-good" if is_copy and rule.answer == "use" else rule.answer,
        "rule": rule.name,
        "reason": advice.reason_for(method),
        "patients_needed": advice.row.patients_needed if rule.name == "lead-in-sight" else math.nan,
        **{test: "" if rule.answer == "control" else getattr(advice, test) for test in TESTS},
    }


def _costs(facts: Facts) -> pd.Series:
    rows = facts.study.table(MARGIN_IMAGES, model=facts.model)
    rows = rows[rows.dataset.isin(facts.study.members(facts.model, facts.dataset))]
    counted = rows.reindex(columns=["method", "passes"]).dropna()  # the release did not count here
    return counted.groupby("method").passes.mean().round().astype(int)


def _measured(facts: Facts) -> pd.DataFrame:
    """Join each method's numbers from all tests to its row of the margin test."""
    rows, focus = facts.table(MARGIN).set_index("method"), facts.table(FOCUS)
    copies = copies_among(rows.index.to_series(), focus)
    changed = facts.table(SANITY).set_index("method")
    randomized = changed[changed.measure == "randomized_all"]
    disturbed = changed[changed.measure.isin(["flip", "noise"])]
    known = facts.table(KNOWN_ANSWER, measure="right").set_index("method")
    known = known[known.counts]
    return rows.assign(
        same_as=[copies.get(method, "") for method in rows.index],
        weakest_lead=facts.table(MARGIN_CONTROLS).groupby("method").high.min(),
        sanity=randomized.value,
        is_not_sane=rows.index.isin(not_sane(facts.table(SANITY))),
        right=known.value,
        has_wrong_mark=rows.index.isin(wrong_mark(facts.table(KNOWN_ANSWER))),
        class_similarity=changed.value[changed.measure == "other_class"],
        stability=disturbed.value.groupby("method").min(),
        outside_share=focus.set_index("method").outside_share,
        rating=facts.table(RATING_MEANS).set_index("method").rating,
        cost=_costs(facts),
    ).reset_index()
