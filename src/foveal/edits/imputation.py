"""Paint over missing pixels from their surroundings (Rong et al., 2022)."""

from functools import cache
from itertools import pairwise

import cv2
import numpy as np
from scipy.linalg import solveh_banded
from scipy.sparse import csc_array, triu
from scipy.sparse.linalg import splu
from threadpoolctl import ThreadpoolController

from foveal.stats.arrays import Array

_WEIGHTS = np.array([[1, 2, 1], [2, 0, 2], [1, 2, 1]]) / 12
#: Half of a pixel's neighbors, as (down, right). The other half mirrors them.
_NEIGHBORS = ((0, 1), (1, -1), (1, 0), (1, 1))
_LARGEST_BANDS = 30_000_000
#: Holes whose widths lie within the same step of so many pixels are solved together.
_WIDTH_STEP = 16


def imputed(image: Array, missing: Array) -> Array:
    """Make each missing pixel of (C, H, W) the weighted mean of its neighbors.

    This leaves no edge from which a model could read the mask's shape, and so the class.
    """
    y, x, cuts = _in_solving_order(missing)
    own = np.arange(len(y))
    number = np.full(np.add(missing.shape, 2), -1)  # with a border
    number[y + 1, x + 1] = own
    links = [(own, own, _of_neighbors(np.ones(missing.shape))[y, x])]
    for down, right in _NEIGHBORS:
        other = number[y + 1 + down, x + 1 + right]
        pair = own[other >= 0], other[other >= 0]
        weights = np.full(len(pair[0]), -_WEIGHTS[1 + down, 1 + right])
        links.append((np.minimum(*pair), np.maximum(*pair), weights))
    rows, columns, entries = map(np.concatenate, zip(*links, strict=True))
    sums = np.stack([_of_neighbors(plane * ~missing)[y, x] for plane in image], axis=1)
    result = image.copy()
    for start, stop in pairwise(cuts):
        part, inside = slice(start, stop), (start <= rows) & (rows < stop)
        system = rows[inside] - start, columns[inside] - start, entries[inside]
        result[:, y[part], x[part]] = _solved(*system, sums[part]).T
    return result


def _of_neighbors(plane: Array) -> Array:
    return cv2.filter2D(plane.astype(np.float64), -1, _WEIGHTS, borderType=cv2.BORDER_CONSTANT)


def _in_solving_order(missing: Array) -> tuple[Array, Array, Array]:
    """Return the missing pixels' rows and columns, and where they split into separate systems.

    The work grows with the square of a hole's width. So the holes go one after another, and each
    is read by rows or by columns, whichever are shorter.
    """
    count, labels = cv2.connectedComponents(missing.astype(np.uint8), connectivity=8)
    y, x = np.nonzero(missing)
    holes, side = labels[y, x].astype(np.int64), max(missing.shape)
    longest_row, longest_column = (
        np.bincount(holes * side + line, minlength=count * side).reshape(count, side).max(axis=1)
        for line in (y, x)
    )
    groups = np.minimum(longest_row, longest_column)[holes] // _WIDTH_STEP
    lines = np.where((longest_row <= longest_column)[holes], y, x)
    order = np.lexsort((lines, holes, groups))
    cuts = np.append(np.unique(groups[order], return_index=True)[1], len(order))
    return y[order], x[order], cuts


def _solved(rows: Array, columns: Array, entries: Array, sums: Array) -> Array:
    """Solve a symmetric system from its upper triangle: by bands, which is faster, if they fit."""
    # At least three bands: with two, SciPy takes another way, which fails on a single pixel.
    count, bandwidth = len(sums), max(3, 1 + (columns - rows).max())
    if count * bandwidth > _LARGEST_BANDS:
        upper = csc_array((entries, (rows, columns)))
        return splu(upper + triu(upper, 1, "csc").T, "MMD_AT_PLUS_A").solve(sums)
    bands = np.zeros((bandwidth, count), order="F")
    bands[columns - rows, rows] = entries
    # More threads gain nothing here. They stay busy afterwards, and slow the model down.
    with _thread_pools().limit(limits=1, user_api="blas"):
        return solveh_banded(bands, sums, lower=True, overwrite_ab=True, check_finite=False)


_thread_pools = cache(ThreadpoolController)
