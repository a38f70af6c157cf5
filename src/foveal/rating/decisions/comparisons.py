"""Each arm's performance, and the tests between arms."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from foveal.private import private
from foveal.rating.decisions.study import DecisionStudy
from foveal.rating.rows import Cells
from foveal.report.wording import listed
from foveal.stats import obuchowski_rockette as test
from foveal.stats.arrays import Array
from foveal.stats.readings import Readings
from foveal.stats.significance import ALPHA, holm
from foveal.stats.undefined import Undefined

#: With fewer readers or cases the test rejects too often: see benchmarks/decisions.py.
SAFE_READERS, SAFE_CASES = 4, 20
FEW = "so p may be too small and the interval too narrow."
STRICT_ALPHA = 0.01
_MOST_NAMED = 5


def compared_readers(readings: Readings) -> Array:
    """Flag the readers behind every mean and test of a measure, so that an arm has one value.

    They are those with a value in every arm. If that would cost an arm most of its readers, the
    arms were meant to have their own, and all count.
    """
    has_value = readings.has_value[readings.has_value.any(axis=1)]
    in_all = np.asarray(has_value.all(axis=0))
    return in_all if 2 * in_all.sum() >= has_value.sum(axis=1).max(initial=0) else in_all | True


def level(readings: Readings) -> float:
    """Return the p-value under which a difference counts as shown.

    With two readers or ten patients, a p under 0.05 comes up to twice as often as it should.
    """
    is_tiny = readings.has_value.sum(axis=1).min() <= 2 or readings.fewest_patients <= 10
    return STRICT_ALPHA if is_tiny else ALPHA


def performance(study: DecisionStudy, measure: str, readings: Readings) -> Iterator[Cells]:
    compared = compared_readers(readings)
    for place, arm in enumerate(study.arms):
        own = readings.of([place], compared)
        left_out = _left_out(study, readings.has_value[place] & ~compared)
        row = {"measure": measure, "arm": arm, "n_raters": own.has_value.sum()}
        row["n_cases"] = own.cases_read.sum()
        if not own.has_value.any():
            yield row | {"note": _no_value(measure, arm)}
            continue
        row["value"] = np.nanmean(own.values)
        try:
            low, high = np.clip(test.arm_mean(own).interval, 0, 1)
            yield row | {"low": low, "high": high, "note": " ".join(left_out + _few(own))}
        except Undefined as reason:
            yield row | {"note": " ".join([str(reason), *left_out])}


def rater_performance(study: DecisionStudy, measure: str, readings: Readings) -> Iterator[Cells]:
    raters, counts = study.raters, readings.answered.sum(axis=2)
    for arm, rater in np.argwhere(readings.has_value):
        row = {"measure": measure, "arm": study.arms[arm], "rater": raters[rater]}
        yield row | {"value": readings.values[arm, rater], "n_cases": counts[arm, rater]}


def comparisons(study: DecisionStudy, measure: str, readings: Readings) -> pd.DataFrame:
    """Test each pair of arms, on the readings of those two alone.

    An error that is pooled over all arms would be wrong wherever two arms are more alike than
    the rest, as advice with and without a map usually are.
    """
    rows = []
    for pair in study.pairs:
        row = {"measure": measure, "arm_a": pair[0], "arm_b": pair[1], "p": np.nan}
        rows.append(row | _compared(study, measure, pair, readings))
    frame = pd.DataFrame(rows)
    return frame.assign(p_holm=holm(frame.p.to_numpy())) if rows else frame


def of_arms(study: DecisionStudy, readings: Readings, arms: tuple[str, str]) -> Readings:
    """Return the two arms' readings, of the readers who are compared."""
    both = readings.of([study.arms.index(arm) for arm in arms], compared_readers(readings))
    return both.of([0, 1], in_both) if (in_both := both.has_value.all(axis=0)).any() else both


def overall_test(study: DecisionStudy, measure: str, readings: Readings) -> Cells:
    in_all = readings.has_value.all(axis=0)
    row = {"measure": measure, "n_raters": in_all.sum()}
    try:
        found = test.overall_test(readings)
    except Undefined as reason:
        return row | {"note": str(reason)}
    row |= {"statistic": found.f, "df": found.df, "df_error": found.df_error, "p": found.p}
    notes = _left_out(study, np.asarray(readings.has_value.any(axis=0) & ~in_all))
    notes += _few(readings.of(range(len(study.arms)), in_all))
    return row | {"note": " ".join(notes)}


def _compared(study: DecisionStudy, measure: str, pair: tuple[str, str], every: Readings) -> Cells:
    has_value = every.has_value[[study.arms.index(arm) for arm in pair]]
    for arm, own in zip(pair, has_value, strict=True):
        if not own.any():
            return {"note": _no_value(measure, arm)}
    sharing, both = {"shared_raters": _shared(has_value)}, of_arms(study, every, pair)
    if has_value.all(axis=0).any():
        compared = has_value.all(axis=0) & compared_readers(every)
        notes, method = _left_out(study, has_value.any(axis=0) & ~compared), test.difference
    else:
        notes, method = ["Each arm has its own readers (Hillis, 2014)."], test.difference_of_groups
    first, second = np.nanmean(both.values, axis=1)
    cases = both.cases_read.any(axis=0).sum()
    row = {"value_a": first, "value_b": second, "difference": round(first - second, 15)}
    row |= {"n_raters": both.has_value.any(axis=0).sum(), "n_cases": cases}
    row |= sharing | {"shared_cases": _shared(both.cases_read)}
    try:
        found = method(both)
    except Undefined as reason:
        return row | {"note": " ".join([str(reason), *notes])}
    row |= dict(zip(("low", "high"), np.clip(found.interval, -1, 1), strict=True))
    row |= {"statistic": found.f, "df": found.df, "p": found.p}
    return row | {"note": " ".join(notes + _few(both))}


def _shared(is_in_arm: Array) -> str:
    in_both = is_in_arm.all(axis=0).sum()
    return "all" if in_both == is_in_arm.any(axis=0).sum() else "some" if in_both else "none"


def _left_out(study: DecisionStudy, partial: Array) -> list[str]:
    if not partial.any():
        return []
    names = np.array(study.raters)[partial]
    who = listed(map(private, names)) if len(names) <= _MOST_NAMED else f"{len(names)} readers"
    return [f"Left out, for lack of a value in one of the arms: {who}."]


def _few(readings: Readings) -> list[str]:
    few = []
    if (readers := readings.has_value.sum(axis=1).min()) < SAFE_READERS:
        few.append(f"{readers} readers")
    if (count := readings.fewest_patients) < SAFE_CASES:
        few.append(f"{count} {'cases' if readings.patients is None else 'patients'}")
    return [f"This rests on only {listed(few)} in an arm, {FEW}"] if few else []


def _no_value(measure: str, arm: str) -> str:
    if measure == "auroc":
        return f"No reader scored cases of both classes in the arm '{arm}'."
    return f"The arm '{arm}' has no decision on such a case."
