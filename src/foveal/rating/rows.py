"""Build the rows of a reader study's tables."""

from typing import Any

import pandas as pd

from foveal.rating.records import CANNOT_ASSESS
from foveal.store.tables import Table

Cells = dict[str, Any]


def score_cells(score: int | str | None) -> Cells:
    """Return one answer, in the columns `columns.SCORE`."""
    rating = score if isinstance(score, int) else None
    return {"rating": rating, "cannot_assess": int(score == CANNOT_ASSESS)}


def export_frame(table: Table, rows: list[Cells]) -> pd.DataFrame:
    """Put the columns in their declared order. Whole numbers stay whole beside an empty cell."""
    whole = {name: "Int64" for name, column in table.columns.items() if column.type == "integer"}
    return table.checked(rows).filter(list(table.columns)).astype(whole)
