"""Plant two round patches of stripes in an image. Each has two variants, drawn at random."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import cv2
import numpy as np

from foveal.stats.arrays import Array

#: For each mark and variant, how far a point (y, x) lies across its stripes: lying or standing for
#: the first mark, and slanted or in rings for the second. No variant mirrors its other one, since
#: most networks have been trained not to tell mirror images apart.
_ACROSS: tuple[tuple[Callable[[Array, Array], Array], ...], ...] = (
    (lambda y, _: y, lambda _, x: x),
    (lambda y, x: (y + x) / np.sqrt(2), np.hypot),
)
#: The least distance between the two marks, as a share of the shorter side, if there is room.
_APART = 0.3
_TRIES = 64
#: The size of a `contrasting` batch.
BATCH = 8


@dataclass(frozen=True)
class Strength:
    """`radius` and `period` are in pixels of a shorter side of 224. `amplitude` is in grays."""

    radius: float
    amplitude: float
    period: float = 8

    def pixels(self, shape: tuple[int, ...]) -> tuple[float, float]:
        """Return the radius and the period. Smaller stripes would be lost between the pixels."""
        scale = min(shape[:2]) / 224
        return max(3.5, self.radius * scale), max(4, self.period * scale)


@dataclass(frozen=True)
class Marked:
    #: The picture before the marks were planted.
    plain: Array
    strength: Strength
    #: For each of the two marks: its center (y, x), and its variant (0 or 1).
    centers: Array
    variants: Array
    shown: tuple[int, ...] = (0, 1)

    def sign(self, mark: int) -> int:
        """Return -1 for the mark's first variant, and 1 for its second."""
        return 2 * int(self.variants[mark]) - 1

    def without(self, mark: int) -> "Marked":
        return replace(self, shown=(1 - mark,))

    def with_variants(self, *variants: int) -> "Marked":
        return replace(self, variants=np.array(variants))

    @cached_property
    def masks(self) -> Array:
        masks = np.zeros((2, *self.plain.shape[:2]), bool)
        for mark in (0, 1):
            masks[mark][self._pixels(mark)] = True
        return masks

    @cached_property
    def picture(self) -> Array:
        marked, amplitude = self.plain.copy(), self.strength.amplitude
        _, period = self.strength.pixels(marked.shape)
        for mark in self.shown:
            (rows, columns), (y, x) = self._pixels(mark), self.centers[mark]
            across = _ACROSS[mark][self.variants[mark]](rows - y, columns - x)
            wave = amplitude * np.cos(2 * np.pi * across / period)
            # The ground is lifted or lowered, so that black and white leave the stripes whole.
            ground = self.plain[rows, columns].clip(amplitude, 255 - amplitude)
            marked[rows, columns] = np.rint(ground + wave[:, None])
        return marked

    def _pixels(self, mark: int) -> tuple[Array, Array]:
        radius, _ = self.strength.pixels(self.plain.shape)
        y, x = (np.arange(self.plain.shape[axis]) - self.centers[mark, axis] for axis in (0, 1))
        near_y, near_x = (np.flatnonzero(abs(offsets) <= radius) for offsets in (y, x))
        inside = np.nonzero(y[near_y, None] ** 2 + x[near_x] ** 2 <= radius**2)
        return near_y[inside[0]], near_x[inside[1]]


def planted(picture: Array, valid: Array, strength: Strength, rng: np.random.Generator) -> Marked:
    """Plant the two marks.

    Both marks have the same size and contrast, and neither has a place that it prefers.
    """
    radius, _ = strength.pixels(valid.shape)
    return Marked(picture, strength, _places(valid, radius, rng), rng.integers(2, size=2))


def contrasting(draw: Callable[[], Marked], mark: int) -> list[Marked]:
    """Return a batch that teaches to read one mark, and to ignore all else.

    It has four pairs. Each shows both variants at one place of one picture, and differs in the
    decoy too. Over the batch, neither the decoy's variant nor its absence tells anything.
    """
    batch, drawn = [], [draw() for _ in range(BATCH // 2)]
    usual = drawn[0].variants[0]
    for one, decoys in zip(drawn, [(0, 1), (1, 0), (None, usual), (usual, None)], strict=True):
        for variant, decoy in enumerate(decoys):
            both = one.with_variants(*np.roll([variant, decoy or 0], mark))
            batch.append(both.without(1 - mark) if decoy is None else both)
    return batch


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
