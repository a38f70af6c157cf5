"""Describe every column of a folder's tables in one file, which lies in that folder."""

import csv
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from foveal.store.columns import flag, text
from foveal.store.folder import EARLIER
from foveal.store.tables import Table

COLUMNS = Table(
    "columns",
    "column of a table in this folder",
    text("file", "The table's path. `*` stands for a folder's name, such as a model or a fold"),
    text("one_row_for", "What each row of that table stands for"),
    text("name", "The column. A name such as `p_<class>` stands for several"),
    text("type", "`text`, `integer`, `number` or `flag`"),
    text("unit", "Its unit. A share is a fraction from 0 to 1"),
    text("meaning", "What it holds"),
    flag("optional", "Whether only some studies have it"),
)


def describe_columns(root: Path) -> None:
    """Write `columns.csv`. Call it when the folder has all its tables."""
    found = dict.fromkeys([*_tables_in(root), (str(COLUMNS), COLUMNS)])
    rows = [
        {"file": file, "one_row_for": table.row_for} | asdict(column)
        for file, table in found
        for column in table.columns.values()
    ]
    COLUMNS.replace(rows, root / str(COLUMNS))


def _tables_in(root: Path) -> Iterator[tuple[str, Table]]:
    """Yield each table with its path. The folder `tables` comes first."""
    paths = sorted(root.rglob("*.csv"), key=lambda path: (path.parent != root / "tables", path))
    for path in paths:
        parts = path.relative_to(root).parts
        if parts[0] != EARLIER and (table := _declaration_of(path)):
            starred = [part if n == 0 else "*" for n, part in enumerate(parts[:-1])]
            yield "/".join([*starred, path.name]), table


def _declaration_of(path: Path) -> Table | None:
    """Several tables can share a name, so the header decides. A user's own file has none."""
    named = [table for table in Table.declared if str(table) == path.name]
    if not named:
        return None
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        header = next(csv.reader(file), [])
    fitting = [table for table in named if all(table.column(name) for name in header)]
    return min(fitting, key=lambda table: len(table.columns), default=None)
