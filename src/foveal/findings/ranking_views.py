"""The ranking's tables for the report and for a paper, and its sentence in the methods text."""

from collections.abc import Iterable, Iterator

import pandas as pd

from foveal.evidence.focus.measure import FOCUS
from foveal.evidence.known_answer.tables import LEAST_RIGHT
from foveal.evidence.margin.evidence import tested_on
from foveal.evidence.sanity.tables import ALIKE, RANDOM_NETWORKS
from foveal.findings.advice import FAILED, PASSED
from foveal.findings.facts import Facts
from foveal.findings.ranking import RANKING
from foveal.report.view import Column, View, decimals, methods, percents, verdicts, words
from foveal.report.wording import MISSING, decimal, listed, percent

_TONES = {"use": "good", "as-good": "good", "behind": "mixed", "avoid": "bad"}
_TONES |= {PASSED: "good", FAILED: "bad"}


def ranking_views(facts: Facts) -> list[View]:
    rows = facts.table(RANKING)
    return [_advice(rows, facts), _other_measures(rows, facts)] if len(rows) else []


def _advice(rows: pd.DataFrame, facts: Facts) -> View:
    columns = [
        methods(rows),
        verdicts("Advice", rows.advice, _TONES),
        words("Why", rows.reason),
        decimals("Margin", rows.margin, rows.low, rows.high),
        _test("Margin test", rows.margin_test, ("" for _ in rows.index)),
    ]
    if rows.sanity.notna().any():
        alike = (f"similarity {decimal(r, 2)}" for r in rows.sanity)
        columns.append(_test("Sanity test", rows.sanity_test, alike))
    if rows.right.notna().any():
        right = (f"{percent(share, 0)} right" for share in rows.right)
        columns.append(_test("Known-answer test", rows.known_answer_test, right))
    tested = f"The margin was tested on {tested_on(rows)} {facts.patients}."
    if rows.n_patients.nunique() > 1:
        tested += " A map was stopped once it was unlikely to change the choice of method."
    return View("Ranking of the heatmaps", columns, remark=tested)


def _test(heading: str, results: pd.Series, numbers: Iterable[str]) -> Column:
    column = verdicts(heading, results.replace("", MISSING), _TONES).with_style("", results == "")
    return column.with_small(
        n if result else "" for n, result in zip(numbers, results, strict=True)
    )


def _other_measures(rows: pd.DataFrame, facts: Facts) -> View:
    columns = [methods(rows)]
    if rows.stability.notna().any():
        columns += [
            decimals("Similarity for another class", rows.class_similarity, digits=2),
            decimals("Similarity after a flip or noise", rows.stability, digits=2),
        ]
    columns += [
        percents("Focus outside", rows.outside_share, digits=0),
        decimals("Cost", rows.cost, digits=0).with_hint("passes"),
    ]
    if rows.rating.notna().any():
        scale = "{} to {}".format(*facts.settings["ratings_scale"])
        columns.append(decimals("Rating", rows.rating, digits=2).with_hint(scale))
    maps = facts.table(FOCUS, kind="method")
    blind = maps.method[~maps.uses_class & maps.method.isin(rows.method)]
    return View(
        "Other measures of the heatmaps",
        columns,
        remark="They describe the maps, and play no part in the advice.",
        note=f"The class plays no part in {listed(blind)}." if len(blind) else "",
    )


def advice_sentences(rows: pd.DataFrame) -> Iterator[str]:
    """Yield how the advice was decided, if a model has these rows of the ranking."""
    if len(rows):
        grounds = []
        if rows.sanity.notna().any():
            grounds.append(
                f"its maps correlated at {ALIKE} or more with those from random weights (the mean "
                f"of {RANDOM_NETWORKS} networks)"
            )
        grounds.append("its margin was clearly below a control's")
        if rows.right.notna().any():
            grounds.append(f"it was right in clearly under {LEAST_RIGHT:.0%} of the known answers")
        yield (
            f"A method was ruled out if {', or if '.join(grounds)}. Of the other faithful methods, "
            "if there were any, the one with the largest margin was recommended."
        )
