"""The analysis of a reader study as it may be mailed: readers and cases appear by number."""

import json

import pandas as pd

from foveal.private import parts_of, with_names, without_names
from foveal.report.key import Key
from foveal.store.columns import text
from foveal.store.results import Results
from foveal.store.tables import Table, Tables

NAMED_READERS = Table(
    "named_readers",
    "sentence of the other tables that names readers",
    text("sentence", "As it stands there"),
    text("parts", "The same as a JSON list, in which every second part is a reader"),
)
_KINDS = {"rater": "reader", "rater_a": "reader", "rater_b": "reader", "case": "case"}


def set_readers_apart(tables: Tables) -> None:
    """Make each sentence with marked names plain, and note where its names are."""
    marked: dict[str, str] = {}
    for table, rows in tables.frames.items():
        cells = rows.select_dtypes(exclude=["number", "bool"]).to_numpy().ravel()
        own = {c: with_names(c) for c in cells if isinstance(c, str) and c != with_names(c)}
        tables.frames[table] = rows.replace(own)
        marked |= own
    tables.add(
        NAMED_READERS,
        [
            {"sentence": plain, "parts": json.dumps(parts_of(sentence), ensure_ascii=False)}
            for sentence, plain in marked.items()
        ],
    )


def with_numbers(rows: pd.DataFrame, named: pd.DataFrame, key: Key) -> pd.DataFrame:
    """Number the readers and cases in their columns, and in the sentences that `named` lists."""
    sentences = {
        row.sentence: without_names(json.loads(row.parts), lambda n: key.stand_in("reader", n))
        for row in named.itertuples()
    }
    numbered = {
        column: rows[column].map({n: n and key.stand_in(kind, n) for n in rows[column].unique()})
        for column, kind in _KINDS.items()
        if column in rows and len(rows)
    }
    return rows.replace(sentences).assign(**numbered)


class MailedAnalysis(Results):
    """The report, the figures and the files for submission read the stored tables only here."""

    def __init__(self, stored: Results, *, show_names: bool) -> None:
        super().__init__(stored.root, stored.settings, stored.versions)
        self._stored, self.shows_names, self.key = stored, show_names, Key(stored.root)

    def _whole(self, table: Table) -> pd.DataFrame:
        if self.shows_names:
            return self._stored.table(table)
        if table not in self.frames:
            rows, named = self._stored.table(table), self._stored.table(NAMED_READERS)
            self.frames[table] = with_numbers(rows, named, self.key)
        return self.frames[table]
