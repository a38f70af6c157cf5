"""A reader study's SQLite file, and all SQL. A change is on disk, and logged, once it returns."""

import json
import secrets
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from typing import Any, Self

from foveal.errors import FovealError
from foveal.rating.cases import Case
from foveal.rating.phases import PHASES
from foveal.rating.pictures import CasePictures
from foveal.rating.records import Access, Answer, Design, Item, Rater, StoredItem, StoredRater
from foveal.store import migrate

DATABASE_FILE = "study.sqlite"
FORMAT_VERSION = 2
#: The event of an answer of which a part is only in the log.
NOT_KEPT = "answer not kept"
#: The disk is full or the file is busy, so a later try may succeed.
StorageError = sqlite3.OperationalError
_ITEMS = """
    SELECT items.id, rater, place, methods, form, kind, name AS "case", dataset, label, diagnosis,
        aspect, answer, coalesce(time, '') AS saved_at, arm, sitting, pixels
    FROM items JOIN cases ON cases.id = case_id LEFT JOIN answers ON item = items.id
"""


class Database:
    """Safe to share among threads, and to open in several processes at once."""

    def __init__(self, folder: Path, *, new: Design | None = None) -> None:
        if not new and not (folder / DATABASE_FILE).is_file():
            raise FovealError(
                f"{folder} is not a reader study. Make one with `foveal rate create`."
            )
        self.folder, self._lock = folder, threading.RLock()
        try:
            self._sql = sqlite3.connect(
                folder / DATABASE_FILE, timeout=20, isolation_level=None, check_same_thread=False
            )
            self._sql.row_factory = sqlite3.Row
            self._sql.executescript("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON")
            if new:
                self._sql.executescript((files("foveal.rating") / "schema.sql").read_text())
                self._sql.execute("INSERT INTO study (design) VALUES (?)", [new.model_dump_json()])
            if (version := self._rows("PRAGMA user_version")[0][0]) > FORMAT_VERSION:
                raise FovealError(f"{folder} was written by a newer Foveal. Upgrade to open it.")
            migrate.reader_study(self._sql, version)
            self.design = Design.model_validate_json(self._rows("SELECT design FROM study")[0][0])
        except sqlite3.DatabaseError as error:
            raise FovealError(f"{folder / DATABASE_FILE} cannot be opened: {error}.") from None
        if self.design.phase not in PHASES:
            raise FovealError(f"{folder} was written by a newer Foveal. Upgrade to open it.")
        self.phase = PHASES[self.design.phase]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._sql.close()

    def _rows(self, query: str, *values: object) -> list[sqlite3.Row]:
        with self._lock:
            return self._sql.execute(query, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Apply all changes or none. A transaction inside another joins it."""
        with self._lock:
            if self._sql.in_transaction:
                yield
                return
            self._sql.execute("BEGIN IMMEDIATE")
            with self._sql:  # commits, or rolls back
                yield

    def log(
        self, event: str, detail: Any, *, rater: int | None = None, answer: str | None = None
    ) -> None:
        query = "INSERT INTO audit (time, event, rater, answer, detail) VALUES (?, ?, ?, ?, ?)"
        self._rows(query, _stamp(), event, rater, answer, json.dumps(detail, ensure_ascii=False))

    def last_logged(self, event: str) -> Any:
        """Return the detail of the latest such event, or None."""
        query = "SELECT detail FROM audit WHERE event = ? ORDER BY number DESC LIMIT 1"
        return next((json.loads(row[0]) for row in self._rows(query, event)), None)

    def audit_log(self) -> list[dict[str, Any]]:
        query = (
            "SELECT number, time, event, name AS rater, detail, answer FROM audit LEFT JOIN raters"
        )
        return [dict(row) for row in self._rows(f"{query} ON rater = id ORDER BY number")]

    @property
    def locked(self) -> bool:
        return bool(self._rows("SELECT locked FROM study")[0][0])

    def set_locked(self, locked: bool) -> None:
        with self.transaction():
            self._rows("UPDATE study SET locked = ?", locked)
            self.log("locked" if locked else "unlocked", {})

    def add_case(self, number: int, name: str, case: Case, pictures: CasePictures) -> None:
        about = case.dataset, case.image, case.fold, case.patient, case.label, case.diagnosis
        self._insert("cases", number, name, *about, pictures.aspect, pictures.pixels)
        for method, files_of_it in pictures.files.items():
            self._insert("images", number, method, *files_of_it)

    def add_rater(self, number: int, rater: Rater, items: list[Item]) -> None:
        about = rater.name, rater.group, rater.experience
        self._insert("raters", number, *about, _new_token(), _new_token())
        for place, item in enumerate(items):
            shown = item.case, json.dumps(item.methods), item.form, item.kind
            self._insert(
                "items", secrets.token_hex(8), number, place, *shown, item.arm, item.sitting
            )

    def _insert(self, table: str, *values: object) -> None:
        self._rows(f"INSERT INTO {table} VALUES ({', '.join('?' * len(values))})", *values)

    def originals(self) -> list[tuple[str, str, Path]]:
        """Return each case's patient, its image's name, and the picture that raters see."""
        query = "SELECT patient, image, file FROM cases JOIN images ON id = case_id AND method = ''"
        return [(row[0], row[1], self.folder / "images" / row[2]) for row in self._rows(query)]

    def raters(self) -> list[StoredRater]:
        return [StoredRater(**row) for row in self._rows("SELECT * FROM raters ORDER BY id")]

    def change_link(self, rater: int, *, renew: bool) -> None:
        """End the rater's link, and issue a new link if asked. Answers stay."""
        with self.transaction():
            token = _new_token() if renew else None
            self._rows("UPDATE raters SET token = ? WHERE id = ?", token, rater)
            self.log("link renewed" if renew else "link revoked", {}, rater=rater)

    def rater_with(self, token: str) -> StoredRater | None:
        found = self._rows("SELECT * FROM raters WHERE token = ?", token)
        return StoredRater(**found[0]) if found else None

    def items_of(self, rater: int) -> list[StoredItem]:
        return self._items("WHERE rater = ? ORDER BY place", rater)

    def item(self, item: str) -> StoredItem | None:
        return next(iter(self._items("WHERE items.id = ?", item)), None)

    def _items(self, condition: str, value: object) -> list[StoredItem]:
        rows = [dict(row) for row in self._rows(_ITEMS + condition, value)]
        for row in rows:
            answer = row["answer"] and self.phase.answer_type.model_validate_json(row["answer"])
            row |= {"methods": json.loads(row["methods"]), "answer": answer}
        return [StoredItem(**row) for row in rows]

    def access(self, rater: int) -> Access:
        return self.phase.access(self.design, self.items_of(rater), now())

    def image(self, rater: int, item: str, panel: int, *, detail: bool = False) -> Path | None:
        """Return a panel's file, or None if the rater may not see it now.

        Panel 0 is the original.
        """
        found = self.item(item)
        if not found or found.rater != rater or not 0 <= panel <= len(found.methods):
            return None
        if self.phase.has_gates:
            access = self.access(rater)
            if found not in access.items or (panel and item in access.withheld):
                return None
        return self.picture(found, panel, detail=detail)

    def picture(self, item: StoredItem, panel: int, *, detail: bool = False) -> Path:
        """Return a panel's file, or with `detail` its detailed one, where the study has that."""
        query = "SELECT images.* FROM images JOIN items USING (case_id) WHERE id = ? AND method = ?"
        row = self._rows(query, item.id, ["", *item.methods][panel])[0]
        return self.folder / "images" / str((detail and row["detail"]) or row["file"])

    @property
    def revision(self) -> int:
        """It grows with every change."""
        return int(self._rows("SELECT max(number) FROM audit")[0][0])

    def answered_since(self, rater: int, revision: int) -> list[tuple[str, dict[str, Any]]]:
        """Return the event and the detail of each answer that was logged after that revision."""
        query = "SELECT event, detail FROM audit WHERE number > ? AND rater = ? AND answer NOTNULL"
        rows = self._rows(f"{query} ORDER BY number", revision, rater)
        return [(row[0], json.loads(row[1])) for row in rows]

    def answers_since_first_unkept(self, rater: int) -> list[tuple[str, dict[str, Any]]]:
        query = "SELECT min(number) FROM audit WHERE rater = ? AND event = ?"
        first = self._rows(query, rater, NOT_KEPT)[0][0]
        return self.answered_since(rater, first - 1) if first else []

    def logged_answer(self, name: str) -> dict[str, Any] | None:
        rows = self._rows("SELECT detail FROM audit WHERE answer = ?", name)
        return json.loads(rows[0][0]) if rows else None

    def save(self, rater: int, answer: Answer, *, event: str = "answer") -> None:
        """Make this the item's answer. `keeping.receive` decides whether it may be."""
        with self.transaction():
            values = answer.item, answer.model_dump_json(), _stamp()
            self._rows("INSERT OR REPLACE INTO answers VALUES (?, ?, ?)", *values)
            self.log(event, answer.model_dump(), rater=rater, answer=answer.id)


def _new_token() -> str:
    return secrets.token_hex(16)


def now() -> datetime:
    return datetime.now(UTC)


def _stamp() -> str:
    return now().isoformat(timespec="milliseconds")
