"""The key that links a report's numbers to the names that it leaves out."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Any

from foveal.store.columns import integer, text
from foveal.store.tables import Table

KEY = Table(
    "report-key",
    "name that the report replaces with a number",
    text("kind", "`case`, `reader`, `group`, `dataset` or `model`"),
    integer("number", "", "Its number in the report"),
    text("name", "Its name in the tables"),
    text("within", "A case's data set, or a group's column"),
    text("patient", "A case's patient"),
    text("file", "A case's file"),
)
#: These stand in the names of files and in study files too, so they have no space.
_IN_ONE_WORD = "dataset", "model"


class Key:
    """It starts from the folder's earlier key and drops no row, so a number keeps its meaning."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / str(KEY)
        rows = KEY.read(folder).to_dict("records") if self.path.exists() else []
        self._rows: dict[tuple[str, str, str], dict[str, Any]] = {}
        self._last = Counter[str]()
        for row in rows:
            self._rows[row["kind"], row["within"], row["name"]] = row
            self._last[row["kind"]] = max(self._last[row["kind"]], row["number"])

    def has(self, kind: str, name: str) -> bool:
        return (kind, "", name) in self._rows

    def number(self, kind: str, name: str, within: str = "", **known: str) -> int:
        """Return the name's number, or else the next one. `known` may give its patient and file."""
        if (kind, within, name) not in self._rows:
            self._last[kind] += 1
            row = {"kind": kind, "number": self._last[kind], "name": name, "within": within}
            self._rows[kind, within, name] = row | {"patient": "", "file": ""}
        self._rows[kind, within, name] |= {column: cell for column, cell in known.items() if cell}
        return int(self._rows[kind, within, name]["number"])

    def stand_in(self, kind: str, name: str, within: str = "", taken: Collection[str] = ()) -> str:
        """Return a name such as "case 12" or "model-1", which is none of those that are `taken`."""
        gap = "-" if kind in _IN_ONE_WORD else " "
        while (shown := f"{kind}{gap}{self.number(kind, name, within)}") in taken:
            del self._rows[kind, within, name]
        return shown

    def save(self) -> None:
        rows = sorted(self._rows.values(), key=lambda row: (row["kind"], row["number"]))
        KEY.replace(rows, self.path)
