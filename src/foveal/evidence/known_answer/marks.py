"""Plant two round patches of stripes in an image. Each has two variants, drawn at random."""

from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from foveal.stats.arrays import Array

#: For each mark and variant, the direction across its stripes: lying or standing for the first
#: mark, and rising or falling for the second.
_ANGLES = np.radians([[90, 0], [45, 135]])
#: The least distance between the two marks, as a share of the shorter side, if there is room.
_APART = 0.3
_TRIES = 64


@dataclass(frozen=True)
class Strength:
    """`radius` and `period` are in pixels of a shorter side of 224. `amplitude` is in grays."""

    radius: float
    amplitude: float
    period: float = 8


@dataclass(frozen=True)
class Marked:
    picture: Array
    #: For each of the two marks: its variant (0 or 1), its center (y, x), and its pixels.
    variants: Array
    centers: Array
    masks: Array
    #: The picture before the marks were planted.
    plain: Array

    def without(self, mark: int) -> "Marked":
        return replace(
            self, picture=np.where(self.masks[mark][..., None], self.plain, self.picture)
        )


def planted(picture: Array, valid: Array, strength: Strength, rng: np.random.Generator) -> Marked:
    """Plant the two marks.

    Both marks have the same size and contrast, and neither has a place that it prefers.
    """
    scale = min(valid.shape) / 224
    # Smaller stripes than these would be lost between the pixels.
    radius, period = max(3.5, strength.radius * scale), max(4, strength.period * scale)
    centers, variants = _places(valid, radius, rng), rng.integers(2, size=2)
    masks, marked = np.zeros((2, *valid.shape), bool), picture.copy()
    for center, mask, angle in zip(centers, masks, _ANGLES[[0, 1], variants], strict=True):
        y, x = (np.arange(size) - middle for size, middle in zip(mask.shape, center, strict=True))
        near_y, near_x = (np.flatnonzero(abs(offsets) <= radius) for offsets in (y, x))
        inside = np.nonzero(y[near_y, None] ** 2 + x[near_x] ** 2 <= radius**2)
        rows, columns = near_y[inside[0]], near_x[inside[1]]
        mask[rows, columns] = True
        across = y[rows] * np.sin(angle) + x[columns] * np.cos(angle)
        wave = strength.amplitude * np.cos(2 * np.pi * across / period)
        # The ground is lifted or lowered, so that black and white leave the stripes whole.
        ground = picture[rows, columns].clip(strength.amplitude, 255 - strength.amplitude)
        marked[rows, columns] = np.rint(ground + wave[:, None])
    return Marked(marked, variants, centers, masks, picture)


def _places(valid: Array, radius: float, rng: np.random.Generator) -> Array:
    """Place the marks whole in the valid area, or else centered in it, or else anywhere."""
    in_frame, edge = np.zeros(valid.shape, bool), int(min(radius, min(valid.shape) // 4))
    in_frame[edge : valid.shape[0] - edge, edge : valid.shape[1] - edge] = True
    least = max(_APART * min(valid.shape), 2 * radius + 1)
    deep = _deep_inside(valid.tobytes(), valid.shape, radius)
    for area in (deep, valid & in_frame, in_frame):
        if len(places := np.flatnonzero(area)):
            drawn = places[rng.integers(len(places), size=(_TRIES, 2))]
            pairs = np.stack(np.unravel_index(drawn, area.shape), axis=-1)
            distances = np.linalg.norm(pairs[:, 0] - pairs[:, 1], axis=1)
            if distances.max() >= least:
                return pairs[(distances >= least).argmax()]
    return pairs[distances.argmax()]


@lru_cache(maxsize=256)
def _deep_inside(valid: bytes, shape: tuple[int, ...], radius: float) -> Array:
    """Return where a mark lies whole in the valid area. Each image is marked many times."""
    padded = np.pad(np.frombuffer(valid, np.uint8).reshape(shape), 1)
    return cv2.distanceTransform(padded, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[1:-1, 1:-1] > radius
