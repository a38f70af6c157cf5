"""Declare a table's column: its name, type, unit and meaning."""

import re
from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True)
class Column:
    """A name such as `p_<class>` stands for any number of columns."""

    name: str
    type: Literal["text", "integer", "number", "flag"]
    unit: str
    meaning: str
    optional: bool = False

    @property
    def is_pattern(self) -> bool:
        return "<" in self.name

    def matches(self, name: str) -> bool:
        return bool(re.fullmatch(re.sub(r"<\w+>", ".+", self.name), name, re.DOTALL))


def text(name: str, meaning: str) -> Column:
    return Column(name, "text", "", meaning)


def flag(name: str, meaning: str) -> Column:
    return Column(name, "flag", "", meaning)


def integer(name: str, unit: str, meaning: str) -> Column:
    return Column(name, "integer", unit, meaning)


def number(name: str, unit: str, meaning: str) -> Column:
    return Column(name, "number", unit, meaning)


def share(name: str, meaning: str) -> Column:
    return number(name, "share", meaning)


def p_value(name: str, test: str) -> Column:
    return number(name, "p-value", test)


def p_values(name: str, test: str) -> tuple[Column, Column]:
    """Return a p-value, and the same after Holm's correction."""
    return p_value(name, test), p_value(f"{name}_holm", f"`{name}` after Holm's correction")


def with_interval(value: Column) -> tuple[Column, Column, Column]:
    """Return the column, followed by `low` and `high`."""
    low = number("low", value.unit, f"Lower end of the 95% interval of `{value.name}`")
    return value, low, number("high", value.unit, "Its upper end")


def optional(*columns: Column) -> tuple[Column, ...]:
    """Mark these as columns that only some studies have."""
    return tuple(replace(column, optional=True) for column in columns)
