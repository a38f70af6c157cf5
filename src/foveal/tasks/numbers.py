"""Numbers as people write them, with a decimal point or comma, and with or without thousands."""

import re
from collections.abc import Collection

from foveal.errors import FovealError
from foveal.spelling import spelling_key

_PLAIN = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d{1,2})?", re.ASCII)
#: The first group is the mark between the thousands. India groups the higher digits in pairs.
_GROUPED = re.compile(
    r"[-+]?[1-9]\d{0,2}([., '])(?:\d{3}\1|\d\d,)*\d{3}(?:(?!\1)[.,]\d+)?", re.ASCII
)


def is_number(text: str) -> bool:
    key = spelling_key(text)
    return len(text) < 40 and bool(_PLAIN.fullmatch(key) or _GROUPED.fullmatch(key))


def number_in(text: str) -> float:
    """Return the number, where a lone comma is a decimal comma.

    `read_numbers` makes sure of that.
    """
    key = spelling_key(text)
    if not _PLAIN.fullmatch(key) and (grouped := _GROUPED.fullmatch(key)):
        key = key.replace(grouped[1], "")
    return float(key.replace(",", "."))


def read_numbers(texts: Collection[str], noun: str = "label") -> dict[str, float]:
    """Return the numbers of one column.

    The others must show what 1,234 or 1.234 means, or it stops.
    """
    numbers, decimal, grouping = {text: number_in(text) for text in texts}, set[str](), set[str]()
    unsure = {}
    for text in numbers:
        # The key of 5,0 is 5, which no longer shows its decimal comma.
        marks, grouped = set(text) & {".", ","}, _GROUPED.fullmatch(key := spelling_key(text))
        if grouped and _PLAIN.fullmatch(key):
            unsure[text] = grouped[1]
        elif grouped:
            grouping.add(grouped[1])
            decimal |= marks - {grouped[1]}
        else:
            decimal |= marks
    others = [abs(number) for text, number in numbers.items() if text not in unsure]
    are_hundreds = bool(others) and min(others) >= 100
    for text, mark in unsure.items():
        whole = spelling_key(text).replace(mark, "")
        if mark == ",":
            is_decimal = decimal == {","} and "." not in unsure.values()
        else:
            is_decimal = "." in decimal or not (decimal or are_hundreds)
        if mark in grouping - decimal:
            numbers[text] = float(whole)
        elif mark in grouping or not is_decimal:
            fraction = spelling_key(text).replace(",", ".")
            raise FovealError(
                f"The {noun} '{text}' could be {fraction} or {whole}. Write such numbers as "
                f"{whole}, with nothing between the thousands, or as {fraction}0, with a decimal "
                "point and a fourth decimal."
            )
    return numbers
