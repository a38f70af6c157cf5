"""Numbers and names as the report writes them."""

import math
import re
from collections.abc import Iterable

MISSING = "–"
_PLURAL = re.compile(
    r" (image|patient|case|eye|rater|reader|change|method)s\b(?: (are|were|have)\b)?"
)
_OF_ONE = {"are": " is", "were": " was", "have": " has", None: ""}


def percent(value: float, digits: int = 1) -> str:
    return MISSING if math.isnan(value) else f"{100 * value:z.{digits}f}%".replace("-", "−")


def decimal(value: float, digits: int = 3) -> str:
    return MISSING if math.isnan(value) else f"{value:z.{digits}f}".replace("-", "−")


def digits_for(value: float) -> int:
    """Return two, or as many more decimals as keep a small number from being written as zero."""
    return min(8, 1 - math.floor(math.log10(abs(value)))) if 0 < abs(value) < 0.01 else 2


def p_value(value: float) -> str:
    if value < 0.001:
        return "< 0.001"
    # Three digits would round 0.0496 to a value that no longer looks significant.
    return decimal(value, 4 if 0.0495 <= value < 0.05 else 3)


def p_equals(value: float) -> str:
    """Write a p-value as in "p = 0.012" or "p < 0.001"."""
    return f"p {p_value(value)}" if value < 0.001 else f"p = {p_value(value)}"


def listed(words: Iterable[str], last: str = "and") -> str:
    *first, final = words
    return f"{', '.join(first)} {last} {final}" if first else final


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def after_one(text: str) -> str:
    """Put the start of a text that follows the count 1 in the singular, as in " image is"."""
    if not (found := _PLURAL.match(text)):
        return text
    return f" {found[1]}{_OF_ONE[found[2]]}{text[found.end() :]}"


def percent_range(values: Iterable[float]) -> str:
    ends = sorted(values)
    low, high = (f"{100 * v:.{1 if ends[-1] < 0.1 else 0}f}" for v in (ends[0], ends[-1]))
    return f"{low}%" if low == high else f"{low} to {high}%"


def with_interval(value: float, low: float, high: float, digits: int = 2, name: str = "") -> str:
    """Write a value as in "0.81 (0.69 to 0.91)". `name` goes in front of the interval's ends."""
    ends = f" ({name}{decimal(low, digits)} to {decimal(high, digits)})"
    return decimal(value, digits) + ("" if math.isnan(low) else ends)


def estimate(value: float, low: float, high: float, digits: int = 2) -> str:
    """Write a number as "0.81 (95% interval 0.69 to 0.91)"."""
    return with_interval(value, low, high, digits, "95% interval ")
