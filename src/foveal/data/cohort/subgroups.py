"""Sort the images into groups by columns of the manifest, such as sex, age or camera."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from pydantic import Field

from foveal.data.records import Record
from foveal.data.tables import column_name
from foveal.errors import FovealError, suggest
from foveal.options import Options
from foveal.private import private
from foveal.spelling import usual_spellings
from foveal.tasks.labels import is_no_label
from foveal.tasks.numbers import is_number, number_in, read_numbers

#: The columns that are used without being named.
USUAL_COLUMNS = ("sex", "gender", "age", "camera", "device", "site", "ethnicity", "race")
#: The group of the images with an empty cell.
UNKNOWN = "unknown"
MOST_GROUPS = 20
#: A column with more different numbers is cut into bands.
_MOST_CODES = 8


class SubgroupSettings(Options):
    """The section `[subgroups]`."""

    #: None: those of `USUAL_COLUMNS` that the manifest has.
    columns: tuple[str, ...] | None = None
    #: For a column of numbers, where each new band starts. None listed: each number is a group.
    bands: dict[str, tuple[float, ...]] = Field({})


def subgroups(
    records: Sequence[Record], settings: SubgroupSettings
) -> tuple[pd.DataFrame, list[str]]:
    """Give each record's group in each column, and why a column that nobody named was left out."""
    cells = pd.DataFrame([r.columns | {"eye": r.eye, "dataset": r.dataset} for r in records])
    bands = {column_name(name): edges for name, edges in settings.bands.items()}
    named = [*map(column_name, settings.columns or ()), *bands]
    bands = dict.fromkeys({*USUAL_COLUMNS, "dataset"} - {"age"}, tuple[float, ...]()) | bands
    usual = [name for name in USUAL_COLUMNS if name in cells and settings.columns is None]
    groups, notes = pd.DataFrame(index=cells.index), []
    for name in dict.fromkeys([*usual, *named]):
        if name not in cells:
            raise FovealError(
                f"There is no column '{name}' to form subgroups by. It must be in the manifest, "
                f"and must not be the label. {suggest(name, cells.columns)}"
            )
        try:
            groups[name] = _grouped(cells[name].fillna(""), bands.get(name))
        except FovealError as error:
            if name in named:
                raise FovealError(f"Subgroups by {name}: {error}") from None
            notes.append(f"No subgroups by {name} are formed: {private(error)}")
    return groups, notes


def _grouped(cells: pd.Series, edges: Sequence[float] | None) -> pd.Series:
    known = cells[[not is_no_label(cell) for cell in cells]]
    if known.empty:
        raise FovealError("every cell is empty. Fill the column in.")
    known = known.map(usual_spellings(known))
    distinct = known.drop_duplicates()
    if edges or (edges is None and distinct.map(is_number).sum() > _MOST_CODES):
        known, order = _banded(known, edges)
    else:
        order = sorted(distinct, key=lambda text: (is_number(text) and number_in(text), text))
    if len(order) > MOST_GROUPS:
        raise FovealError(
            f"it gives {len(order)} groups, and the limit is {MOST_GROUPS}. Join some of them."
        )
    filled = known.reindex(cells.index, fill_value=UNKNOWN)
    return filled.astype(pd.CategoricalDtype([*order, UNKNOWN]))


def _banded(cells: pd.Series, edges: Sequence[float] | None) -> tuple[pd.Series, list[str]]:
    """Sort numbers into bands.

    Without `edges`, there are three bands of about equally many images.
    """
    if words := [cell for cell in cells.unique() if not is_number(cell)]:
        raise FovealError(f"'{words[0]}' is not a number. Write a number, or empty the cell.")
    values = cells.map(read_numbers(cells.unique(), "value"))
    starts = np.unique(edges or values.quantile([1 / 3, 2 / 3], interpolation="higher"))
    names = [f"under {starts[0]:.12g}"]
    names += [f"{low:.12g} to under {high:.12g}" for low, high in pairwise(starts)]
    names += [f"{starts[-1]:.12g} and over"]
    return pd.Series(np.array(names)[starts.searchsorted(values, "right")], cells.index), names
