"""The largest study that can be analyzed."""

import pandas as pd

from foveal.errors import FovealError
from foveal.rating.raters import MAX_RATERS

#: Every two methods, or arms, are compared, so the work grows with the square of their number.
_MOST = {"rater": MAX_RATERS, "method": 100, "arm": 20}
MAX_CELLS = 30_000_000


def check_names(names: pd.DataFrame, origin: str) -> None:
    """Refuse a table with too many raters, methods or arms. `names` has only these columns."""
    for column, count in names.nunique().items():
        if count > (most := _MOST[str(column)]):
            raise FovealError(
                f"{origin} has {count:,} {column}s, and the limit is {most:,}. Check that the "
                f"column '{column}' holds the {column}s' names, or split the table."
            )


def check_cells(**sizes: int) -> None:
    """Refuse a grid of raters, cases and methods or arms that would not fit into memory."""
    first, second, third = sizes.values()
    if first * second * third > MAX_CELLS:
        grid = " x ".join(f"{size} {name}" for name, size in sizes.items())
        raise FovealError(
            f"{grid} is over the limit of {MAX_CELLS:,}. Check that raters share their cases' "
            "names."
        )
