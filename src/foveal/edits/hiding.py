"""Hide a structure. The shams hide its shape in other places."""

import numpy as np

from foveal.edits.edit import Edit, Picture
from foveal.edits.imputation import imputed
from foveal.stats.arrays import Array

_COPIES, _TRIES = 4, 200
_LEAST_INSIDE, _MOST_OVERLAP = 0.9, 0.2
#: A structure with over this share of the valid area, like a B-scan's retina, has no room in it.
_FILLS = 0.45


class Hide(Edit):
    """Paint over a structure from its surroundings, since a blurred disc would still be bright."""

    def __init__(self, structure: str) -> None:
        self.name = structure

    def fits(self, picture: Picture) -> bool:
        return self.name in picture.masks and bool(picture.masks[self.name].any())

    def apply(self, picture: Picture) -> Array:
        return _painted_over(picture.pixels, picture.masks[self.name] > 0)

    def shams(self, picture: Picture) -> list[Array]:
        mask = picture.masks[self.name] > 0
        fills = (mask & picture.valid).sum() > _FILLS * picture.valid.sum()
        room = np.ones_like(mask) if fills else picture.valid
        copies = copies_elsewhere(mask, room, picture.random(mask.tobytes()))
        return [_painted_over(picture.pixels, copy) for copy in copies]


def _painted_over(pixels: Array, mask: Array) -> Array:
    if mask.all():  # nothing is left to paint with, and no sham finds room either
        return pixels
    return imputed(pixels.transpose(2, 0, 1).astype(np.float32), mask).transpose(1, 2, 0)


def copies_elsewhere(mask: Array, valid: Array, rng: np.random.Generator) -> list[Array]:
    """Return the mask mirrored or moved, whole, within the valid area and off its own place."""
    rows, columns = np.nonzero(mask)
    shape, copies = mask[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1], []
    for _ in range(_TRIES):
        turned = shape[:: rng.choice([-1, 1]), :: rng.choice([-1, 1])]
        top, left = rng.integers(np.subtract(mask.shape, shape.shape) + 1)
        place = np.s_[top : top + shape.shape[0], left : left + shape.shape[1]]
        inside, overlap = ((turned * other[place]).sum() / shape.sum() for other in (valid, mask))
        if inside >= _LEAST_INSIDE and overlap <= _MOST_OVERLAP:
            copies.append(np.zeros_like(mask))
            copies[-1][place] = turned
        if len(copies) == _COPIES:
            break
    return copies
