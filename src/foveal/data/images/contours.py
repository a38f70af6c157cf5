"""A mask that is stored as its outline: a text file with the x and y of one point in each line."""

from pathlib import Path

import numpy as np

from foveal.errors import FovealError
from foveal.stats.arrays import Array


def is_contour(path: Path) -> bool:
    return path.suffix.lower() == ".txt"


def read_contour(path: Path, size: tuple[int, int]) -> Array:
    """Return 1 for the pixels whose center lies inside.

    `size` is the whole image's width and height.
    """
    from matplotlib.path import Path as Outline

    try:
        lines = path.read_text(encoding="utf-8-sig").replace(",", " ").splitlines()
        points = np.array([line.split() for line in lines if line.strip()], float)
    except (OSError, ValueError):
        points = np.empty(0)
    if points.shape[1:] != (2,) or len(points) < 3 or not np.isfinite(points).all():
        raise FovealError(
            f"{path} is no outline. Write three points or more, each as 'x y' in a line of its "
            "own, or give the mask as a picture."
        )
    low, high, extent = points.min(axis=0), points.max(axis=0), np.array(size)
    if (high - low).max() <= 1 or (low < -0.1 * extent).any() or (high > 1.1 * extent).any():
        raise FovealError(
            f"The outline in {path} does not fit its image of {size[0]} x {size[1]} pixels. Give "
            "its points in pixels of that image, or use the image at its original size."
        )
    (left, top), (right, bottom) = np.clip([low, high + 1], 0, extent).astype(int)
    y, x = np.mgrid[top:bottom, left:right]
    mask = np.zeros(size[::-1], np.float32)
    inside = Outline(points).contains_points(np.column_stack([x.ravel(), y.ravel()]))
    mask[top:bottom, left:right] = inside.reshape(x.shape)
    return mask
