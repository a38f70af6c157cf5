"""Foveal's own tables. Each is declared once, and is checked whenever it is made or read.

Users' text stays text, in a spreadsheet and when read back.
"""

import csv
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

import numpy as np
import pandas as pd

from foveal.data.tables import FORMULA, GUARD
from foveal.errors import FovealError
from foveal.store.columns import Column
from foveal.store.exports import write_exports

#: A frame, or a dictionary for each row.
Rows: TypeAlias = pd.DataFrame | Iterable[Mapping[str, Any]]
_DTYPES = {"text": str, "integer": int, "number": float, "flag": bool}
_ACCEPTED = {
    "text": ("string",),
    "flag": ("boolean",),
    "integer": ("integer", "floating", "mixed-integer-float"),  # an empty cell makes floats
    "number": ("integer", "floating", "mixed-integer-float"),
}
#: Columns of these types need no look at their values.
_NUMPY_KINDS = {"text": "", "integer": "iu", "number": "iuf", "flag": "b"}


class TableError(TypeError):
    """Rows do not fit their table's declaration."""


class Table:
    """The declaration of the file `NAME.csv`, which has one row for each `row_for`.

    A table without rows is not written, unless it has an `empty_header` for scripts to rely on.
    """

    #: Every declaration, so that a folder can describe the tables that it holds.
    declared: ClassVar[list["Table"]] = []

    def __init__(self, name: str, row_for: str, *columns: Column, empty_header: str = "") -> None:
        self.name, self.row_for, self.empty_header = name, row_for, empty_header.split()
        self.columns = {column.name: column for column in columns}
        Table.declared.append(self)

    def __repr__(self) -> str:
        return f"{self.name}.csv"

    def column(self, name: str) -> Column | None:
        matching = (column for column in self.columns.values() if column.matches(name))
        return self.columns.get(name) or next(matching, None)

    def empty(self) -> pd.DataFrame:
        return self._without_rows.copy()

    @cached_property
    def _without_rows(self) -> pd.DataFrame:
        plain = (column for column in self.columns.values() if not column.is_pattern)
        return pd.DataFrame({c.name: pd.Series(dtype=_DTYPES[c.type]) for c in plain})

    def checked(self, rows: Rows) -> pd.DataFrame:
        """Return the rows as a frame. A missing, unknown or mistyped column is an error."""
        frame = rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(rows)
        if not len(frame):
            return self.empty()
        for column in self.columns.values():
            if not (column.optional or column.is_pattern or column.name in frame):
                raise TableError(f"{self} lacks the column '{column.name}'.")
        texts = {}
        for name, dtype in frame.dtypes.items():
            if not (declared := self.column(name)):
                raise TableError(f"{self} declares no column '{name}'.")
            if dtype.kind in _NUMPY_KINDS[declared.type]:
                continue
            if dtype == "str" and declared.type == "text" and not frame[name].hasnans:
                continue
            if not _has_type((values := frame[name]).dropna(), declared.type):
                raise TableError(f"{self}: the column '{name}' must be of type {declared.type}.")
            if declared.type == "text":
                texts[name] = values.astype("string").fillna("").astype(str)
        return frame.assign(**texts)

    def write(self, rows: Rows, folder: Path) -> None:
        (folder / str(self)).write_bytes(self.as_csv(rows))

    def export(self, rows: Rows, path: Path, source: str = "") -> None:
        """Write to a file that the user named. It may replace an earlier export of `source`."""
        if path.suffix.lower() != ".csv":
            raise FovealError(f"{path} must end in .csv.")
        write_exports({path: self.as_csv(rows)}, source and f"{self.name} of {source}")

    def replace(self, rows: Rows, path: Path) -> None:
        """Write whole or not at all."""
        path.parent.mkdir(parents=True, exist_ok=True)
        (draft := path.with_name(f".{path.name}.draft")).write_bytes(self.as_csv(rows))
        draft.replace(path)

    def read(self, folder: Path) -> pd.DataFrame:
        path = folder / str(self)
        try:
            with path.open(encoding="utf-8-sig", newline="") as file:
                names = next(filter(None, csv.reader(file)), [])
            texts = self._texts(names)
            frame = pd.read_csv(
                path,
                dtype=dict.fromkeys(texts, str),
                keep_default_na=False,  # "NA" and "None" can be labels
                na_values={name: [""] for name in names if name not in texts},
            )
            known = frame[[name for name in frame if self.column(name)]]
            return self.checked(_replaced(known, texts, GUARD, ""))
        except (TableError, ValueError, csv.Error) as error:
            raise FovealError(
                f"{path} is not as Foveal wrote it: {error} Remove the file, and run the command "
                "that wrote it again."
            ) from None

    def _texts(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if (column := self.column(name)) and column.type == "text"]

    def as_csv(self, rows: Rows) -> bytes:
        frame = self.checked(rows)
        if frame.empty and self.empty_header:
            frame = frame[self.empty_header]
        guarded = _replaced(frame, self._texts(frame), FORMULA, "'")
        # With this line ending, a cell that holds either character is quoted.
        return guarded.to_csv(index=False, lineterminator="\r\n").encode()


def _replaced(
    frame: pd.DataFrame, texts: list[str], old: re.Pattern[str], new: str
) -> pd.DataFrame:
    """Replace a pattern in these columns. It is rare, so the distinct values are tried first."""
    found = (n for n in texts if any(old.search(str(cell)) for cell in set(frame[n].tolist())))
    return frame.assign(**{n: frame[n].str.replace(old, new, regex=True) for n in found})


def _has_type(values: pd.Series, kind: str) -> bool:
    if len(values) and pd.api.types.infer_dtype(values) not in _ACCEPTED[kind]:
        return False
    return kind != "integer" or not (values.astype(float) % 1).any()


class Tables:
    """The rows of several tables, each found by its declaration."""

    def __init__(self) -> None:
        self.frames: dict[Table, pd.DataFrame] = {}

    def add(self, table: Table, rows: Rows, /, **keys: str) -> None:
        """Append rows. `keys` become their first columns."""
        if len(frame := table.checked(with_key_columns(pd.DataFrame(rows), **keys))):
            earlier = [self.frames[table]] if table in self.frames else []
            self.frames[table] = pd.concat([*earlier, frame], ignore_index=True)

    def table(self, table: Table, /, **equal: str) -> pd.DataFrame:
        """Return the rows with these values. Without rows, the frame still has every column."""
        frame = self._whole(table)
        fits = [np.asarray(frame[column]) == value for column, value in equal.items()]
        return frame[np.all(fits, axis=0)] if fits else frame

    def write(self, tables: Iterable[Table], folder: Path) -> None:
        for table in tables:
            if table in self.frames or table.empty_header:
                table.write(self._whole(table), folder)

    def _whole(self, table: Table) -> pd.DataFrame:
        return self.frames[table] if table in self.frames else table.empty()


def with_key_columns(frame: pd.DataFrame, /, **keys: str) -> pd.DataFrame:
    """Return the frame with these constant columns in front."""
    return frame.assign(**keys)[[*keys, *frame.columns]]
