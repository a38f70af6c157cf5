"""How many readers and cases a decision study needs (Hillis, Obuchowski and Berbaum, 2011)."""

from itertools import product

import pandas as pd

from foveal.errors import FovealError
from foveal.rating.decisions.comparisons import compared_readers, of_arms
from foveal.rating.decisions.measures import all_readings
from foveal.rating.decisions.study import DecisionStudy
from foveal.rating.power import POWER, RATERS, Assumptions
from foveal.rating.records import ADVICE, MAP
from foveal.stats import obuchowski_rockette as test
from foveal.stats.readings import Readings
from foveal.stats.significance import ALPHA
from foveal.stats.undefined import Undefined
from foveal.tasks.labels import label_named

#: For each reader, in each arm.
CASES = (20, 30, 40, 50, 75, 100, 150, 200, 300, 400, 600, 1000)


def planned_pair(study: DecisionStudy, named: tuple[str, str] | None) -> tuple[str, str]:
    """Return the named arms, or the only pair, or else advice with and without the map."""
    if named:
        first, second = (label_named(n, study.arms, "--arms", "the pilot", "arm") for n in named)
        if first == second:
            raise FovealError("--arms must name two different arms.")
        return first, second
    if len(study.pairs) == 1:
        return study.pairs[0]
    if {ADVICE, MAP} <= set(study.roles):
        return study.roles[MAP], study.roles[ADVICE]
    if not study.pairs:
        raise FovealError("The pilot needs two arms.")
    raise FovealError(f"Choose the two arms to compare with --arms: {', '.join(study.arms)}.")


def from_pilot(study: DecisionStudy, pair: tuple[str, str]) -> dict[str, float]:
    """Return the fields of `Assumptions`, for the study's main measure."""
    readings = all_readings(study)[study.measure]
    try:
        parts = pilot_variances(study, readings, pair)
        difference = abs(test.difference(of_arms(study, readings, pair)).value)
    except Undefined as reason:
        raise FovealError(f"The pilot gives no variances. {reason}") from None
    found = {f"{name}_variance": value for name, value in vars(parts).items()}
    return found | {"difference": round(difference, 15), "comparisons": len(study.pairs)}


def pilot_variances(
    study: DecisionStudy, readings: Readings, pair: tuple[str, str]
) -> test.Variances:
    """Estimate the variances from the pilot.

    A plan counts all cases that a reader sees, also for a measure that uses only some.
    """
    both = of_arms(study, readings, pair)
    in_both = readings.has_value[[study.arms.index(arm) for arm in pair]].all(axis=0)
    compared = pd.Series(study.raters)[in_both & compared_readers(readings)]
    rows = study.answers[study.is_given]
    rows = rows[rows.arm.isin(pair) & rows.rater.isin(compared)]
    return test.variances(both, rows.groupby(["arm", "rater"]).size().mean())


def power_table(assumed: Assumptions) -> pd.DataFrame:
    if not 0 < assumed.difference < 1:
        raise FovealError(
            f"The difference is {assumed.difference:g}, but must lie between 0 and 1. For 5 "
            "percentage points, give --difference 0.05."
        )
    parts = test.Variances(
        assumed.reader_variance, assumed.case_variance, assumed.residual_variance
    )
    return design_powers(parts, assumed.difference, assumed.comparisons)


def design_powers(parts: test.Variances, difference: float, comparisons: int) -> pd.DataFrame:
    rows = [
        (r, c, r * c, test.power(parts, difference, r, c, ALPHA / comparisons))
        for r, c in product(RATERS, CASES)
    ]
    return pd.DataFrame(rows, columns=list(POWER.columns))
