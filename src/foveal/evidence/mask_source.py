"""Whose masks a result rests on. Whatever shows a structure's name gets it from `marked`."""

from collections.abc import Iterable, Iterator

import pandas as pd

from foveal.store.columns import integer, text
from foveal.store.common_columns import DATASET, MASK_SOURCE, MODEL, STRUCTURE
from foveal.store.tables import Table

GIVEN, AUTOMATIC, PARTLY = "given", "automatic", "partly automatic"
MASK_SOURCES = Table(
    "mask_sources",
    "model, data set and structure, if Foveal looked for any",
    *(MODEL, DATASET, STRUCTURE, MASK_SOURCE),
    integer("n_given", "images", "With your mask, or with `none`"),
    integer("n_corrected", "images", "Those of them whose mask replaces one from `foveal segment`"),
    integer("n_automatic", "images", "With Foveal's mask"),
    integer("n_declined", "images", "Left out, because Foveal would not mark them"),
    text("reason", "The commonest reason for that"),
)


def overall(each: Iterable[str]) -> str:
    """Return the source of a result that rests on masks of these sources."""
    found = set(each) or {GIVEN}
    return found.pop() if len(found) == 1 else PARTLY


def sources(rows: pd.DataFrame) -> pd.Series:
    """Return each row's source. In the folders of earlier releases, all masks were given."""
    return rows.get(MASK_SOURCE.name, pd.Series(GIVEN, rows.index, str))


def marked_name(structure: str, source: str) -> str:
    """Return a name such as "disc (automatic)". One with given masks stays as it is."""
    return f"{structure} ({source})" if source in (AUTOMATIC, PARTLY) else structure


def marked(rows: pd.DataFrame, column: str = "structure") -> pd.Series:
    """Return the marked name of each row's structure."""
    return pd.Series(map(marked_name, rows[column], sources(rows)), rows.index, str)


def by_structure(rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield each structure's marked name and its rows."""
    for structure, own in rows.groupby("structure"):
        yield marked_name(str(structure), overall(sources(own))), own
