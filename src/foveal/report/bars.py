"""A small bar chart for a summary, which `templates/parts.html` draws as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from foveal.report.wording import decimal, digits_for, percent


@dataclass(frozen=True)
class Bar:
    label: str
    value: float
    #: The ends of its 95% interval.
    low: float = math.nan
    high: float = math.nan
    is_main: bool = False


@dataclass(frozen=True)
class Bars:
    title: str
    rows: Sequence[Bar]
    are_shares: bool = False
    #: The end of the scale, if it has one.
    most: float = 0

    def place(self, value: float) -> float:
        """Return its place, from 0 at the left to 100 at the right. Zero is always on the scale."""
        ends = [v for row in self.rows for v in (row.value, row.low, row.high) if math.isfinite(v)]
        low, high = min([0, *ends]), max([self.most, *ends])
        return round(100 * (value - low) / (high - low or 1), 1)

    def worded(self, value: float) -> str:
        digits = digits_for(max(abs(row.value) for row in self.rows))
        return percent(value, 0) if self.are_shares else decimal(value, digits)
