"""A table for people, declared once. The report draws it as HTML, and a paper as Word and LaTeX."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Self

import pandas as pd

from foveal.report.terms import Defined, definitions
from foveal.report.wording import MISSING, decimal, p_value, percent
from foveal.stats.significance import ALPHA


@dataclass(frozen=True)
class Cell:
    text: str
    #: Small print, such as an interval. It stands under the text, or on paper in brackets.
    small: str = ""
    #: For the page: "strong", "faint", "control" (which grays the row), or "verdict" and a tone.
    style: str = ""

    def __str__(self) -> str:
        return f"{self.text} ({self.small})" if self.small else self.text


@dataclass(frozen=True)
class Column:
    """`terms.toml` defines each heading."""

    heading: str
    cells: Sequence[Cell]
    is_text: bool = False
    #: Small print under the heading.
    hint: str = ""
    #: A heading above this column and its neighbors.
    group: str = ""

    def with_small(self, texts: Iterable[str]) -> Self:
        cells = [replace(cell, small=text) for cell, text in zip(self.cells, texts, strict=True)]
        return replace(self, cells=cells)

    def with_style(self, style: str, where: Iterable[bool]) -> Self:
        pairs = zip(self.cells, where, strict=True)
        return replace(self, cells=[replace(c, style=style) if own else c for c, own in pairs])

    def with_hint(self, hint: str) -> Self:
        return replace(self, hint=hint)


@dataclass(frozen=True)
class View:
    """A table. Its first column names the rows, and one without rows is drawn nowhere."""

    #: A few words without a full stop. A paper adds the model and the data set.
    title: str
    columns: Sequence[Column]
    _: KW_ONLY
    #: Sentences after the title.
    remark: str = ""
    #: Sentences under the table.
    note: str = ""
    #: One for each row, or empty for it. They become numbered footnotes.
    row_notes: Collection[str] = ()
    #: Whether the page shows only the title until it is opened.
    folded: bool = False
    in_paper: bool = True

    def about(self, subject: str, dataset: str = "") -> Self:
        """Return it with a title that stands alone, as a paper needs."""
        where = f" on {dataset}" if dataset else ""
        return replace(self, title=f"{self.title}, for {subject}{where}")

    @property
    def shown_columns(self) -> list[Column]:
        if not (marks := self._marks()):
            return list(self.columns)
        return [*self.columns, words("Note", (marks.get(note, "") for note in self.row_notes))]

    @property
    def rows(self) -> list[tuple[Cell, ...]]:
        return list(zip(*(column.cells for column in self.shown_columns), strict=True))

    @property
    def footnote(self) -> str:
        marked = [f"{mark} {note}" for note, mark in self._marks().items()]
        return " ".join([*marked, self.note]).strip()

    @property
    def terms(self) -> Defined:
        headings = [name for c in self.columns for name in (c.group, c.heading) if name]
        cells = (cell for column in self.columns for cell in column.cells)
        return definitions(headings, (c.text for c in cells if c.style.startswith("verdict")))

    def _marks(self) -> dict[str, str]:
        distinct = dict.fromkeys(filter(None, self.row_notes))
        return {note: f"[{number}]" for number, note in enumerate(distinct, start=1)}


def words(heading: str, texts: Iterable[str]) -> Column:
    return Column(heading, [Cell(str(text)) for text in texts], is_text=True)


def methods(rows: pd.DataFrame, heading: str = "Map") -> Column:
    """Name each row's `method`, and mark those whose `kind` is a control."""
    column = words(heading, rows.method).with_style("control", rows.kind == "control")
    return column.with_small("control" if kind == "control" else "" for kind in rows.kind)


def verdicts(heading: str, texts: Iterable[str], tones: Mapping[str, str]) -> Column:
    """Show each text as a badge, which `tones` can make "good", "mixed" or "bad"."""
    cells = [Cell(text, style=f"verdict {tones.get(text, '')}") for text in texts]
    return Column(heading, cells, is_text=True)


def formatted(
    heading: str, worded: Callable[[float], str], values: Iterable[float], *ends: Iterable[float]
) -> Column:
    """Word each value. `ends` are the lower and upper ends of their intervals, if any."""
    column = Column(heading, [Cell(worded(value)) for value in values])
    if not ends:
        return column
    return column.with_small(
        "" if math.isnan(low) else f"{worded(low)} to {worded(high)}"
        for low, high in zip(*ends, strict=True)
    )


def decimals(
    heading: str, values: Iterable[float], *ends: Iterable[float], digits: int = 3
) -> Column:
    return formatted(
        heading, lambda v: "infinite" if v == math.inf else decimal(v, digits), values, *ends
    )


def percents(
    heading: str, values: Iterable[float], *ends: Iterable[float], digits: int = 1
) -> Column:
    return formatted(heading, lambda value: percent(value, digits), values, *ends)


def counts(heading: str, values: Iterable[float]) -> Column:
    """Show numbers that need no rounding, such as counts and medians of scores."""
    return formatted(heading, lambda v: MISSING if math.isnan(v) else f"{v:.10g}", values)


def significance(heading: str, p: Iterable[float]) -> Column:
    cells = [Cell(p_value(one), style="strong" if one < ALPHA else "faint") for one in p]
    return Column(heading, cells)


def corrected_p(heading: str, rows: pd.DataFrame, name: str = "p") -> Column:
    """Show the p-value with Holm's correction, or the plain one of a row that has no correction."""
    return significance(heading, rows[f"{name}_holm"].fillna(rows[name]))


def under(group: str, *columns: Column) -> list[Column]:
    return [replace(column, group=group) for column in columns]


def pivoted(
    rows: pd.DataFrame, down: list[str], across: str
) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    """Lay out a long table, with a row for each value of `down` and a column for each of `across`.

    Returns the first row of each of the former, and for each of the latter its rows in that order.
    """
    firsts = rows.drop_duplicates(down)
    return firsts, aligned(firsts, rows, down, across)


def aligned(
    firsts: pd.DataFrame, rows: pd.DataFrame, down: list[str], across: str
) -> dict[str, pd.DataFrame]:
    """Return, for each value of `across`, one of `rows` for each of `firsts`, or an empty one."""
    parts = rows.groupby(across, sort=False)
    return {str(name): firsts[down].merge(own, how="left") for name, own in parts}


def estimates(parts: Mapping[str, pd.DataFrame], headings: Mapping[str, str]) -> list[Column]:
    """Show the `value` and interval of each part of a pivoted table."""
    return [decimals(headings[name], own.value, own.low, own.high) for name, own in parts.items()]
