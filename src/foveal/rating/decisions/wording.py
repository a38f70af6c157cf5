"""A measure's values and differences in words."""

import math
from typing import Protocol

import pandas as pd

from foveal.rating.decisions.measures import NAMES
from foveal.report.wording import counted, decimal, p_equals, percent


class Counts(Protocol):
    """A row that describes a study or an arm."""

    n_raters: int
    n_cases: int


def title(measure: str) -> str:
    return NAMES[measure][0].upper() + NAMES[measure][1:]


def value(measure: str, number: float) -> str:
    return decimal(number) if measure == "auroc" else percent(number)


def amount(measure: str, number: float) -> str:
    """Return a difference, or the end of an interval, without its unit."""
    number, digits = (number, 3) if measure == "auroc" else (100 * number, 1)
    # One more digit shows on which side of zero an interval ends.
    return decimal(number, digits + int(0 < abs(number) < 0.5 / 10**digits))


def size_of(row: Counts) -> str:
    """Word the size of a study or an arm, as in "6 readers and 60 cases"."""
    return f"{counted(row.n_raters, 'reader')} and {counted(row.n_cases, 'case')}"


def unit(measure: str) -> str:
    return "" if measure == "auroc" else " percentage points"


def change(row: pd.Series, *, corrected: bool) -> str:
    """Word a comparison, as in "+4.0 percentage points (95% interval 1.0 to 7.0; p = 0.012)"."""
    size = amount(row.measure, row.difference)
    size = ("+" if row.difference > 0 else "") + size + unit(row.measure)
    if math.isnan(row.p):
        return size
    ends = f"{amount(row.measure, row.low)} to {amount(row.measure, row.high)}"
    p = f"corrected {p_equals(row.p_holm)}" if corrected else p_equals(row.p_holm)
    return f"{size} (95% interval {ends}; {p})"
