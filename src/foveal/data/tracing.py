"""Find where an unknown function puts an image's pixels, by planting marks and finding them again.

The marks lie on the real image, so a crop that depends on the picture is followed too.
"""

from collections.abc import Callable

import cv2
import numpy as np
from PIL import Image

from foveal.data.geometry import Geometry, Shape
from foveal.stats.arrays import Array

#: (x, y) from the center, in ascending x. No flip or turn maps this pattern onto itself.
_PATTERN = np.array([(-1, 0.15), (-0.5, -0.85), (0.05, 0.95), (0.45, -0.3), (0.9, 0.45)])
#: How far the marks reach, as a share of the side. A tight crop needs them closer together.
_REACHES = 0.28, 0.18, 0.1
_STEP = 70
#: How far a mark may lie from where the fitted geometry puts it, as a share of the longer side.
_TOLERANCE = 0.006


def traced(
    image: Image.Image, plain: Array, run: Callable[[Image.Image], Array]
) -> Geometry | None:
    """Return where `run` puts the image, or None unless it only scales, crops and pads.

    `run` gives (height, width, 3), and `plain` for this image. Changes of color do not matter.
    """
    size, shape = np.array(image.size), (plain.shape[0], plain.shape[1])
    for spans in dict.fromkeys([image.size, (size.min(),) * 2]):
        for reach in _REACHES:
            marked, centers = _marked(image, reach * np.array(spans), shape)
            found = _centers(np.abs(run(marked) - plain).sum(axis=2), reach)
            if found is not None and (geometry := _fitted(image.size, shape, centers, found)):
                return geometry
    return None


def _marked(image: Image.Image, reaches: Array, shape: Shape) -> tuple[Image.Image, Array]:
    """Mark the image.

    Each mark makes a small patch brighter or darker, whichever it has room for.
    """
    pixels, size = np.array(image), np.array(image.size)
    extent = np.maximum(reaches / 7, 1.5 * size / shape[::-1]).round().clip(min=1).astype(int)
    corners = (size / 2 + _PATTERN * reaches - extent / 2).round().astype(int)
    for left, top in corners:
        patch = pixels[top : top + extent[1], left : left + extent[0]]
        patch[:] = (patch + np.where(patch.mean(axis=(0, 1)) > 127, -_STEP, _STEP)).clip(0, 255)
    return Image.fromarray(pixels), corners + extent / 2


def _centers(change: Array, reach: float) -> Array | None:
    """Return the centers of the five places that changed most, as (x, y) in ascending x.

    None if one is cut by the border, or if much else changed, as when a mark has moved a crop.
    """
    side = max(1.5, reach * max(change.shape) / 7)
    change = (change - np.median(change)).clip(min=0).astype(np.float32)
    left, found = cv2.GaussianBlur(change, (0, 0), side / 3), []
    y, x = np.indices(change.shape) + 0.5
    for _ in _PATTERN:
        peak, weakest = left.argmax(), left.max()
        near = np.hypot(x - x.flat[peak], y - y.flat[peak]) <= 2 * side
        # Clipped at both ends, so that neither a halo nor the texture pulls the center.
        weights = near * (change / max(change[near].max(), 1e-9) - 0.25).clip(0, 0.5)
        found.append([(weights * axis).sum() / max(weights.sum(), 1e-9) for axis in (x, y)])
        left[near] = -1
    is_whole = side < np.min(found) and (np.add(found, side) < change.shape[::-1]).all()
    return np.array(sorted(found)) if is_whole and left.max() < 0.6 * weakest else None


def _fitted(size: tuple[int, int], shape: Shape, planted: Array, found: Array) -> Geometry | None:
    def miss(geometry: Geometry) -> float:
        scales = np.array([geometry.width, geometry.height]) / size
        return np.abs(planted * scales + [geometry.left, geometry.top] - found).max()

    scales = np.array([np.polyfit(planted[:, axis], found[:, axis], 1)[0] for axis in (0, 1)])
    if (scales * size).min() < min(shape) / 8:
        return None
    guesses = [Geometry.fit(size, shape, letterbox=letterbox) for letterbox in (False, True)]
    for scale in (scales.mean(), scales):  # most functions keep the image's shape
        width, height = extent = np.rint(scale * np.array(size)).astype(int).tolist()
        left, top = np.rint((found - planted * extent / size).mean(axis=0)).astype(int).tolist()
        guesses.append(Geometry(*size, shape, left, top, width, height))
    # A simpler guess wins if it is about as good as the best.
    least = min(map(miss, guesses))
    best = next(guess for guess in guesses if miss(guess) <= least + 0.25)
    return best if least <= max(1, _TOLERANCE * max(shape)) else None
