"""The tables of a decision study for the page and for a paper."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import pandas as pd

from foveal.rating.decisions import tables, wording
from foveal.rating.decisions.measures import FOLLOWS, RIGHT_ADVICE, STRICT, WRONG_ADVICE
from foveal.report.view import Cell, Column, View, counts, decimals, percents, significance, words
from foveal.report.wording import MISSING, percent
from foveal.store.tables import Tables

OF_ADVICE = [RIGHT_ADVICE, WRONG_ADVICE, FOLLOWS]
_MEANINGS = {
    "accuracy": "The share of decisions that are right.",
    "auroc": "How often a case with the disease scores above one without. Guessing gives 0.5.",
    "sensitivity": "Of the cases with the disease, the share that a reader finds.",
    "specificity": "Of the cases without the disease, the share that a reader clears.",
    STRICT: "It shows what is left if readers may not skip hard cases.",
    FOLLOWS: "On the model's mistakes, how often a reader gives the model's answer, shown or not.",
}
#: On the page, a detail with more rows than this is folded.
_SHORT = 6


def main_views(found: Tables) -> list[View]:
    """Return the tables for a paper, which a model's report shows too."""
    return [*design(found), *results(found), *advice(found), *confidence_and_time(found)]


def design(found: Tables) -> Iterator[View]:
    rows = found.table(tables.ARMS)
    columns = [
        words("Arm", rows.arm),
        counts("Readers", rows.n_raters),
        counts("Cases", rows.n_cases),
        counts("Answers", rows.n),
        counts("Cannot assess", rows.n_cannot_assess),
        counts("Missing", rows.n_missing),
    ]
    for name, heading in ("prevalence", "With the disease"), ("wrong_advice", "Model wrong"):
        if rows[name].notna().any():
            columns.append(percents(heading, rows[name]))
    yield View("The arms of the decision study", columns)


def results(found: Tables) -> Iterator[View]:
    measures = [m for m in found.table(tables.PERFORMANCE).measure.unique() if m not in OF_ADVICE]
    yield _performance(found, measures, "The readers' performance in each arm")
    yield _folded_if_long(_differences(found, measures, "Differences between the arms"))


def advice(found: Tables) -> Iterator[View]:
    yield _folded_if_long(
        _performance(found, OF_ADVICE, "Performance on right and on wrong advice")
    )
    yield _folded_if_long(
        _differences(found, OF_ADVICE, "Differences on right and on wrong advice")
    )
    rows = found.table(tables.SWITCHES)
    columns = [
        words("From arm to arm", rows.before + " to " + rows.after),
        words("The advice is", rows.advice),
        _shares("Switched to it", rows.n_switched, rows.n_disagreed),
        _shares("Switched away", rows.n_left, rows.n_agreed),
    ]
    note = "Counts of one reader's decisions on one case in two arms, without a test."
    yield View("Changes of decision", columns, note=note)


def details(found: Tables) -> Iterator[View]:
    """Yield the folded tables that only the study's own page has."""
    rows = found.table(tables.OVERALL_TESTS)
    columns = [
        words("Measure", map(wording.title, rows.measure)),
        decimals("F", rows.statistic, digits=2),
        counts("df", rows.df),
        decimals("df of error", rows.df_error, digits=1),
        significance("p", rows.p),
    ]
    note = "This test takes all pairs of arms to vary alike. The conclusions rest on the pairs."
    yield View(
        "The test of all arms together", columns, note=note, row_notes=rows.note, folded=True
    )
    measure = main_measure(found)
    rows = found.table(tables.RATER_PERFORMANCE, measure=measure).sort_values(
        "rater", kind="stable"
    )
    columns = [
        words("Reader", rows.rater),
        words("Arm", rows.arm),
        counts("Cases", rows.n_cases),
        Column("Value", [Cell(wording.value(measure, value)) for value in rows.value]),
    ]
    yield View(f"{wording.title(measure)} of each reader", columns, folded=True)


def confidence_and_time(found: Tables) -> Iterator[View]:
    arms, rows = found.table(tables.ARMS), found.table(tables.CONFIDENCE)
    ends = zip(rows.lowest, rows.highest, strict=True)
    columns = [
        words("Arm", rows.arm),
        words("Confidence", (f"{a:g}" if a == b else f"{a:g} to {b:g}" for a, b in ends)),
        _shares("Right decisions", (rows.accuracy * rows.n).round(), rows.n),
    ]
    yield _folded_if_long(View("Confidence against correctness", columns))
    columns, topics = [words("Arm", arms.arm)], []
    if len(rows):
        topics.append("confidence")
        columns.append(decimals("Confidence if right", arms.confidence_right, digits=2))
        columns.append(decimals("Confidence if wrong", arms.confidence_wrong, digits=2))
    if arms.seconds.notna().any():
        topics.append("time")
        columns.append(
            decimals("Seconds", arms.seconds, arms.seconds_q1, arms.seconds_q3, digits=1)
        )
    if topics:
        yield View(f"{' and '.join(topics).capitalize()} in each arm", columns)


def main_measure(found: Tables) -> str:
    return str(found.table(tables.PERFORMANCE).measure.iloc[0])


def _folded_if_long(view: View) -> View:
    return replace(view, folded=len(view.rows) > _SHORT)


def _performance(found: Tables, measures: list[str], title: str) -> View:
    rows = found.table(tables.PERFORMANCE)
    rows = rows[rows.measure.isin(measures)]
    columns = [
        words("Measure", map(wording.title, rows.measure)),
        words("Arm", rows.arm),
        _with_intervals("Readers' mean", rows, "value", wording.value),
        counts("Readers", rows.n_raters),
        counts("Cases", rows.n_cases),
    ]
    meanings = (f"{wording.title(m)}: {_MEANINGS[m]}" for m in measures if m in _MEANINGS)
    return View(title, columns, note=" ".join(meanings), row_notes=rows.note)


def _differences(found: Tables, measures: list[str], title: str) -> View:
    rows = found.table(tables.COMPARISONS)
    rows = rows[rows.measure.isin(measures)]
    columns = [
        words("Measure", map(wording.title, rows.measure)),
        words("Arms", rows.arm_a + " − " + rows.arm_b),
        _with_intervals("Difference", rows, "difference", wording.amount),
        decimals("F", rows.statistic, digits=2),
        decimals("df of error", rows.df, digits=1),
        significance("p", rows.p),
    ]
    note = "" if measures == ["auroc"] else "Differences of shares are in percentage points."
    if rows.measure.duplicated().any():
        columns.append(significance("p, corrected", rows.p_holm))
        note += " The correction is over the pairs of one measure. Intervals are not corrected."
    return View(title, columns, note=note.strip(), row_notes=rows.note)


def _with_intervals(
    heading: str, rows: pd.DataFrame, name: str, worded: Callable[[str, float], str]
) -> Column:
    """Show values with their intervals, each written as its row's measure requires."""
    cells = []
    for measure, value, low, high in rows[["measure", name, "low", "high"]].to_numpy():
        ends = "" if math.isnan(low) else f"{worded(measure, low)} to {worded(measure, high)}"
        cells.append(Cell(worded(measure, value), ends))
    return Column(heading, cells)


def _shares(heading: str, parts: Iterable[float], wholes: Iterable[float]) -> Column:
    cells = [
        Cell(percent(part / whole), f"{part:.0f} of {whole:.0f}") if whole else Cell(MISSING)
        for part, whole in zip(parts, wholes, strict=True)
    ]
    return Column(heading, cells)
