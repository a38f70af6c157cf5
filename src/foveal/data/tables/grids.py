"""The cells of a CSV file or a workbook, before anyone knows which row is the header."""

import csv
import io
import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from foveal.data.tables.sheet_marks import Marks, marks_of
from foveal.errors import FovealError
from foveal.spelling import INVISIBLE

MAX_ROWS, MAX_CELLS, MAX_BYTES = 1_000_000, 50_000_000, 1_000_000_000
HEADER_WITHIN = 50
_SEPARATORS = ",;\t|"
_BLANK = INVISIBLE + "".join(filter(str.isspace, map(chr, range(0x3001))))
_LAST_ROW_OF_A_SHEET = 2**20
_WORKBOOK = "xl/workbook.xml"
#: A row's number as a spreadsheet shows it, and its cells.
Line = tuple[int, list[str]]


@dataclass(frozen=True, eq=False)
class Grid:
    """One sheet of a workbook, or a CSV file divided at one separator."""

    path: Path
    #: The rows, and then a FovealError if the rest cannot be trusted.
    _rows: Callable[[], Iterator[list[str]]]
    sheet: str | None = None
    hidden: bool = False
    marks: Callable[[], Marks] = Marks

    @cached_property
    def head(self) -> list[Line]:
        """Return the first rows that hold anything. The header is among them."""
        return self._read(HEADER_WITHIN)[0]

    @property
    def lines(self) -> list[Line]:
        """Return the rows that hold anything, up to any fault."""
        return self._all[0]

    @property
    def fault(self) -> str:
        """Say why `lines` is not the whole file, or nothing."""
        return self._all[1]

    @cached_property
    def _all(self) -> tuple[list[Line], str]:
        return self._read(None)

    def _read(self, most: int | None) -> tuple[list[Line], str]:
        lines: list[Line] = []
        try:
            lines.extend(islice(self._filled(), most))
        except FovealError as error:
            return lines, str(error)
        return lines, ""

    def _filled(self) -> Iterator[Line]:
        count = width = 0
        for number, row in enumerate(self._rows(), start=1):
            if any(row) and any(cells := [cell.strip(_BLANK) for cell in row]):
                while not cells[-1] and self.sheet is not None:
                    cells.pop()
                count, width = count + 1, max(width, len(cells))
                if count > MAX_ROWS + 1:
                    raise _too_large(self.path, f"{MAX_ROWS:,} rows")
                if count * width > MAX_CELLS:
                    raise _too_large(self.path, f"{MAX_CELLS:,} cells")
                yield number, cells


def read_grids(path: Path) -> list[Grid]:
    """Return every sheet, the visible ones first. Or for CSV, every separator that may be meant."""
    if (suffix := path.suffix.lower()) in (".xls", ".xlsb", ".ods", ".numbers"):
        raise FovealError(
            f"{path} is in a format that Foveal does not read. Save it as xlsx or CSV."
        )
    try:
        _check_size(path, path.stat().st_size)
        content = path.read_bytes()
    except OSError as error:
        raise FovealError(f"{path} cannot be read as a table: {error}.") from None
    is_workbook = suffix in (".xlsx", ".xlsm") or content.startswith(b"PK\x03\x04")
    return _sheets(path, content) if is_workbook else _separations(path, content)


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise _too_large(path, f"{MAX_BYTES // 10**9} GB of text")


def _too_large(path: Path, limit: str) -> FovealError:
    return FovealError(f"{path} has over {limit}, which is the limit. Divide it.")


def _separations(path: Path, content: bytes) -> list[Grid]:
    from bs4 import UnicodeDammit

    unmarked = ["utf-16-le"] if content[1:4:2] == b"\0\0" and content[:1] != b"\0" else []
    text = (
        UnicodeDammit(content, user_encodings=[*unmarked, "utf-8", "cp1252"]).unicode_markup or ""
    )
    return [Grid(path, partial(_csv_rows, path, text, mark)) for mark in _SEPARATORS]


def _csv_rows(path: Path, text: str, separator: str) -> Iterator[list[str]]:
    taken: list[str] = []  # the lines of the file that make up the present row
    first_line, number, ended = 1, 1, False

    def source() -> Iterator[str]:
        nonlocal ended
        for line in io.StringIO(text, newline=None):
            taken.append(line)
            yield line
        ended = True

    def fault(cause: str) -> FovealError:
        line = f" (line {first_line} of the file)" if first_line != number else ""
        return FovealError(
            f'{path}, row {number}{line}: {cause}. Look for a quote (") that opens a cell and is '
            "not closed in it. Close it or remove it, or save the table as xlsx."
        )

    try:
        for row in csv.reader(source(), delimiter=separator, skipinitialspace=True):
            if len(taken) > 1 and _swallows_rows(taken, len(row), separator):
                raise fault(f"one cell contains the next {len(taken) - 1} lines of the file")
            if ended and separator in row[-1]:  # only an open quote reads past the last line
                raise fault("one cell contains the rest of the row")
            yield row
            first_line, number = first_line + len(taken), number + 1
            taken.clear()
    except csv.Error:
        raise fault(f"a cell has over {csv.field_size_limit():,} characters") from None


def _swallows_rows(lines: list[str], width: int, separator: str) -> bool:
    """Tell if a row of several lines comes from a stray quote, not from a cell with line breaks."""
    mark = re.escape(separator)
    unpadded = [re.sub(f'" +(?={mark}|$)', '"', line) for line in lines]
    try:
        list(csv.reader(unpadded, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return True
    # Two stray quotes can make a proper pair. Then the lines have as many cells as a row has.
    # In a sentence, a space follows a comma.
    if lines[0].count(f"{separator} ") < lines[0].count(separator):
        mark += "(?! )"
    first, *later = (len(re.findall(mark, line)) for line in lines)
    return first >= max(width - 1, 1) and first in later


def _sheets(path: Path, content: bytes) -> list[Grid]:
    from openpyxl import load_workbook

    try:
        archive = ZipFile(io.BytesIO(content))
        _check_size(path, sum(part.file_size for part in archive.infolist()))
        settings = archive.read(_WORKBOOK) if _WORKBOOK in archive.namelist() else b""
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            book = load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    except FovealError:
        raise
    except Exception as error:  # a damaged workbook raises errors of many types
        raise _damaged(path, error) from None
    grids = [
        Grid(
            path,
            partial(_sheet_rows, path, sheet),
            sheet.title,
            sheet.sheet_state != "visible",
            partial(_sheet_marks, path, sheet, settings),
        )
        for sheet in book
    ]
    return sorted(grids, key=lambda grid: grid.hidden)


def _sheet_rows(path: Path, sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some programs state fewer rows than they write
    try:
        for row in islice(rows := sheet.values, _LAST_ROW_OF_A_SHEET):
            yield ["" if cell is None else str(cell) for cell in row]
        beyond = next(rows, None) is not None
    except Exception as error:
        raise _damaged(path, error) from None
    if beyond:
        raise _too_large(path, f"{MAX_ROWS:,} rows")


def _sheet_marks(path: Path, sheet: Any, settings: bytes) -> Marks:
    try:
        return marks_of(sheet, settings)
    except Exception as error:
        raise _damaged(path, error) from None


def _damaged(path: Path, error: Exception) -> FovealError:
    return FovealError(
        f"{path} cannot be read as a table: {error}. Open it in a spreadsheet program, and save "
        "it as xlsx without a password."
    )
