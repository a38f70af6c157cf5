"""Turn the lists, arrays and columns that a user gives into one text for each image."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from foveal.errors import FovealError


def one_for_each(name: str, values: Any, count: int | None = None) -> list[Any]:
    """Return the values in their order. A pandas index plays no part."""
    unordered = isinstance(values, str | bytes | Path | Mapping | set | pd.DataFrame)
    if unordered or not isinstance(values, Iterable):
        raise FovealError(
            f"{name} must be a list with one entry for each image, not a {type(values).__name__}."
        )
    listed = list(values)
    if count is not None and len(listed) != count:
        raise FovealError(f"{name} has {len(listed)} entries, and there are {count} images.")
    return listed


def as_array(value: Any) -> Any:
    """Return a tensor as a NumPy array. Anything else stays as it is."""
    if not hasattr(value, "detach"):
        return value
    return (value.float() if value.is_floating_point() else value).detach().cpu().numpy()


def cells(name: str, values: Any, count: int) -> list[str]:
    return [cell(f"{name}[{i}]", one) for i, one in enumerate(one_for_each(name, values, count))]


def cell(name: str, value: Any) -> str:
    """Return a value as text, which is empty if it is missing. 2.0 gives 2, and True gives 1."""
    value = as_array(value)
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.flat[0]
    if not pd.api.types.is_scalar(value):
        raise FovealError(f"{name} must be one number or text, not a {type(value).__name__}.")
    if pd.isna(value):
        return ""
    if isinstance(value, bool | np.bool_ | float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value).strip()
