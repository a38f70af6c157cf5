"""Read a user's table as text cells. Every row is used, or the refusal names it."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from foveal.data.tables.grids import HEADER_WITHIN, Grid, Line, read_grids
from foveal.data.tables.sheet_marks import Cell
from foveal.errors import FovealError
from foveal.spelling import spelling_key, usual_spellings

# A spreadsheet runs a cell that starts like a formula, unless an apostrophe precedes it.
FORMULA = re.compile(r"^(?='*[=+\-@\t\r])(?!-?\d+(?:\.\d+)?(?:e[-+]?\d+)?$)")
GUARD = re.compile(r"^'(?='*[=+\-@\t\r])")
NUMBER = re.compile(r"-?\d+([.,]\d+)?")
_RULED = re.compile(r"[-=:`]{3,}")
#: East Asian keyboards type letters and digits at full width.
_NARROW = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
_DIGITS = re.compile(r"\d+")
_SUMMARY = re.compile(
    r"((grand |sub-?|overall )?totals?|sum|mean|average|median|totale|totaal|toplam|gesamt|summe"
    r"|mittelwert|moyenne|σύνολο|итого|合计|总计|合計)( raters| ratings| cases)?"
    r"( ?[:=] ?\d*| ?\(.*\))?"
)


@dataclass(frozen=True)
class Row:
    """One row's cells by column name, and its number as a spreadsheet shows it."""

    number: int
    cells: dict[str, str]


def read_table(path: Path, *, required: Sequence[str], used: str = ".+") -> list[Row]:
    """Read CSV or xlsx. The header is the first row that holds all `required` columns.

    Column names come back in lower case, with underscores for spaces and hyphens. `used` is a
    pattern for the names of those that the caller reads.
    """
    grids, starts = read_grids(path), dict[Grid, int]()
    for grid in grids:
        for start, (_, cells) in enumerate(grid.head):
            if set(required) <= set(map(column_name, cells)):
                starts.setdefault(grid, start)
    if not starts:
        if len(grids[0].head) < 2 and grids[0].fault:
            raise FovealError(grids[0].fault)
        raise FovealError(
            f"{path} has no header with the {'columns' if len(required) > 1 else 'column'} "
            f"{', '.join(required)}. The header must be in one of its first {HEADER_WITHIN} rows."
        )
    (_, cells), *lines = whole_table(grids, starts, used)
    header = [column_name(cell) for cell in cells]
    if twice := sorted(name for name, count in Counter(header).items() if name and count > 1):
        raise FovealError(f"{path} has the column '{twice[0]}' twice. Rename or remove one.")
    return [Row(n, {k: v for k, v in zip(header, line, strict=True) if k}) for n, line in lines]


def whole_table(grids: Sequence[Grid], starts: Mapping[Grid, int], used: str = ".+") -> list[Line]:
    """Return the header and all rows, as wide as the header. Every reader of tables ends here.

    `starts` has the grids that could hold the table, the likeliest first, each with its header's
    place among the lines. A formula may lack its value only in a column that is not `used`.
    """
    grid = min(starts, key=lambda one: one.hidden)
    if grid.fault:
        raise FovealError(grid.fault)
    if grid.hidden:
        raise FovealError(
            f"{grid.path} has its table only in the hidden sheet '{grid.sheet}'. Unhide that "
            "sheet, or give a visible sheet its header."
        )
    table = _from_header(grid, starts[grid])
    for number, _ in _rows_like(table, grid.lines[: starts[grid]]):  # sorted with its header
        raise FovealError(
            f"{grid.path}, row {number} looks like a row of the table, but stands above the "
            f"header in row {table[0][0]}. Move the header to the top, or remove that row."
        )
    for other in grids if grid.sheet is not None else ():
        if other is not grid:
            _check_other_sheet(grid, table, other, starts.get(other))
    marks = grid.marks()
    _check_formulas(grid.path, table[0], marks.uncomputed, used)
    return [table[0], *_unmerged(table[1:], marks.merged)] if marks.merged else table


def _check_formulas(path: Path, header: Line, uncomputed: list[Cell], used: str) -> None:
    first, headings = header
    read = {place for place, cell in enumerate(headings) if re.fullmatch(used, column_name(cell))}
    for number, place in uncomputed:
        if number > first and place in read:
            raise FovealError(
                f"{path}, row {number}: '{headings[place]}' is a formula that was saved without "
                "its value. Open the file in a spreadsheet program, let it recalculate and save "
                "it, or write values in place of the formulas."
            )


def _unmerged(lines: list[Line], merged: dict[Cell, int]) -> Iterator[Line]:
    """Repeat a merged cell's value in each of its rows."""
    above: dict[int, tuple[str, int]] = {}
    for number, cells in lines:
        filled = list(cells)
        for place, cell in enumerate(cells):
            if last := merged.get((number, place)):
                above[place] = cell, last
            elif not cell and place in above and number <= above[place][1]:
                filled[place] = above[place][0]
        yield number, filled


def _from_header(grid: Grid, start: int) -> list[Line]:
    lines = grid.lines[start:]
    header = lines[0][1]
    width = len(header) if grid.sheet is None else max(len(cells) for _, cells in lines)
    table: list[Line] = []
    for number, cells in lines:
        if any(cells[width:]):
            raise FovealError(
                f"{grid.path}, row {number}: more cells than the header has columns. "
                "Put quotes around a cell that contains the separator."
            )
        cells = cells if len(cells) == width else (cells + [""] * width)[:width]
        # Joined files repeat their header, and a table that was pasted as text has ruled lines.
        if not table or (cells != table[0][1] and not _RULED.fullmatch("".join(cells))):
            table.append((number, cells))
    return table


def _rows_like(table: list[Line], lines: list[Line]) -> list[Line]:
    """Find the lines that, digits aside, share an id or most cells with the table's rows."""

    def forms(cells: list[str]) -> set[tuple[int, str]]:
        return {(place, _DIGITS.sub("0", cell)) for place, cell in enumerate(cells) if cell}

    def is_like(own: set[tuple[int, str]]) -> bool:
        words = [form for _, form in own & known if not NUMBER.fullmatch(form)]
        has_id = any("0" in word and word.lower() != word.upper() for word in words)
        return has_id or 2 * len(own & known) + bool(words) > len(own)

    wide = [line for line in lines if sum(map(bool, line[1])) > 1 and not _is_title(line[1])]
    known = {form for _, cells in table[1:] for form in forms(cells)} if wide else set()
    return [line for line in wide if is_like(forms(line[1]))]


def _is_title(cells: list[str]) -> bool:
    """Return whether the row is a title, such as "Study:" and its name, or the columns' numbers."""
    return cells[0].endswith(":") or cells in [
        [str(first + place) for place in range(len(cells))] for first in (0, 1)
    ]


def _check_other_sheet(grid: Grid, table: list[Line], other: Grid, start: int | None) -> None:
    """Refuse another sheet that adds rows to the table. It may repeat them."""
    ours = [column_name(cell) for cell in table[0][1]]
    if start is not None or (start := _similar_header(other, set(ours) - {""})) is not None:
        (_, header), *lines = other.lines[start:]
    else:  # the rows may go on without a header
        first = [line for line in other.head if len(line[1]) > 1][:1]
        if not _rows_like(table, first) or not _is_as_wide(first[0][1], table):
            return
        header, lines = ours, [line for line in other.lines if line[0] >= first[0][0]]
    if other.fault:
        raise FovealError(other.fault)
    theirs = {column_name(cell): place for place, cell in enumerate(header)}
    shared = [(place, theirs[name]) for place, name in enumerate(ours) if name and name in theirs]
    known = {tuple(cells[place] for place, _ in shared) for _, cells in table[1:]}
    for number, cells in lines:
        row = tuple("".join(cells[place : place + 1]) for _, place in shared)
        if not shared or (any(row) and row not in known):
            kind = "hidden sheet" if other.hidden else "sheet"
            raise FovealError(
                f"{grid.path} has rows in two sheets: '{grid.sheet}', and the "
                f"{kind} '{other.sheet}' (such as its row {number}). "
                "Foveal reads one sheet. Put all rows into one and delete the other, or save the "
                "right sheet as CSV."
            )


def _is_as_wide(cells: list[str], table: list[Line]) -> bool:
    """Return whether some row ends where these cells end. A sheet of means has another width."""
    last = len(cells) - 1
    return any(any(row[last : last + 1]) and not any(row[last + 1 :]) for _, row in table)


def _similar_header(grid: Grid, names: set[str]) -> int | None:
    """Return the place of a row with these names, of which one may be spelled otherwise."""
    for place, (_, cells) in enumerate(grid.head):
        own = set(map(column_name, cells)) - {""}
        if len(own) >= len(names) and len(names & own) >= max(len(names) - 1, 2):
            return place
    return None


def is_summary(name: str) -> bool:
    """Tell if a cell heads a row of totals or means, where a rater's or a case's name belongs."""
    return bool(_SUMMARY.fullmatch(spelling_key(name)))


def summary_problem(where: str, name: str) -> str:
    return (
        f"{where}: '{name}' looks like a row of totals or means. Remove the row. If it is a name, "
        "add an initial or a number to it."
    )


def unify_spelling(rows: list[Row], column: str) -> None:
    usual = usual_spellings(row.cells[column] for row in rows if column in row.cells)
    for row in rows if usual else []:
        row.cells[column] = usual[row.cells[column]]


def unguarded(text: str) -> str:
    """Return a cell of a table that Foveal wrote, as it was before."""
    return GUARD.sub("", text)


def column_name(cell: str) -> str:
    return re.sub(r"[\s_-]+", "_", cell.translate(_NARROW).strip().lower().removesuffix("."))


def header_has(path: Path, columns: Sequence[str]) -> bool:
    """Return whether one of the first rows names all these columns."""
    rows = (cells for grid in read_grids(path) for _, cells in grid.head)
    return any(set(columns) <= set(map(column_name, cells)) for cells in rows)
