"""The array type, and what makes two maps the same."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def same_maps(first: Array, second: Array) -> bool:
    """Tell whether two maps in [0, 1] differ by no more than rounding."""
    return bool(np.abs(first - second).max() < 1e-3)
