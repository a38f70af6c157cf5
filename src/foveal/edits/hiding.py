"""Hide a structure. The shams hide its shape in other places, and change all else alike."""

from itertools import pairwise

import cv2
import numpy as np

from foveal.edits.edit import Edit, Picture, in_color
from foveal.edits.imputation import imputed
from foveal.segmentation.names import standard_name
from foveal.stats.arrays import Array

COPIES, _TRIES = 2, 200
_LEAST_INSIDE, _MOST_OVERLAP = 0.9, 0.2
#: A shape that fits nowhere whole may be cut down to this share of itself.
_LEAST_LEFT = 0.5
#: A structure with over this share of the valid area, like a B-scan's retina, has no room in it.
_FILLS = 0.45
#: The blurs that part a picture's fine contrast into bands, in pixels.
_SIGMAS = 1, 3
#: The valid area's own edge is no contrast of the retina.
_EDGE = np.ones((5, 5), np.uint8)
#: The margin round a mask, as a share of its radius, and at most of the picture's longer side. A
#: mask that is off by less passes the check of the masks.
MARGIN, MOST_MARGIN = 0.4, 0.03


class Hide(Edit):
    """Paint over a structure from its surroundings, since a blurred disc would still be bright.

    That would also make the whole picture darker and less sharp, which a model may read without
    looking at the disc. So every version keeps the mean color, and a sham loses as much contrast.
    """

    def __init__(self, structure: str) -> None:
        self.name = structure

    def fits(self, picture: Picture) -> bool:
        return self.name in picture.masks and bool(picture.masks[self.name].any())

    def apply(self, picture: Picture) -> Array:
        return _with_color_of(picture.pixels, picture.once(self._hidden), self._room(picture))

    def shams(self, picture: Picture) -> list[Array]:
        mask, room = picture.once(self._mask), self._room(picture)
        neutral, rng = room & ~self._disc(picture), picture.random(mask.tobytes())
        copies = copies_elsewhere(mask, neutral, rng) or _cut_copy(mask, neutral)
        painted = [_painted_over(picture.pixels, copy) for copy in copies]
        faded = _faded_like(picture.once(self._hidden), painted, room, kept=mask)
        return [_with_color_of(picture.pixels, sham, room) for sham in faded]

    def _mask(self, picture: Picture) -> Array:
        """Add a margin, or the fill would spread what a mask misses over the whole hole."""
        own = picture.masks[self.name] > 0
        return own | _with_margin(own) & picture.valid & ~self._disc(picture)

    def _disc(self, picture: Picture) -> Array:
        """Return what other structures' margins and shams spare, since it is no neutral place."""
        discs = [mask > 0 for name, mask in picture.masks.items() if standard_name(name) == "disc"]
        others = picture.masks[self.name] == 0
        return np.any([np.zeros_like(picture.valid), *discs], axis=0) & others

    def _hidden(self, picture: Picture) -> Array:
        return _painted_over(picture.pixels, picture.once(self._mask))

    def _room(self, picture: Picture) -> Array:
        valid = picture.valid
        fills = picture.masks[self.name][valid].sum(dtype=float) >= _FILLS * valid.sum()
        return np.ones_like(valid) if fills else valid


def _with_margin(mask: Array) -> Array:
    """Grow each part in proportion to its thickness, so that fine vessels and dots stay fine."""
    inside = mask.astype(np.uint8)
    away, part = cv2.distanceTransformWithLabels(1 - inside, cv2.DIST_L2, 5)
    depth = cv2.distanceTransform(inside, cv2.DIST_L2, 5)[mask].clip(max=len(mask)) - 0.5
    # A circle's pixels lie a third of its radius from its edge, on average.
    radius = 3 * np.bincount(part[mask], depth) / np.bincount(part[mask]).clip(min=1)
    return away <= np.minimum(MARGIN * radius, MOST_MARGIN * max(mask.shape))[part]


def _painted_over(pixels: Array, mask: Array) -> Array:
    if mask.all():  # nothing is left to paint with, and no sham finds room either
        return pixels.astype(np.float32)
    return cv2.merge(list(imputed(np.array(cv2.split(pixels), np.float32), mask)))


def _with_color_of(own: Array, changed: Array, room: Array) -> Array:
    """Spread what each color has lost evenly over the room. Twice, since some is clipped."""
    share = room.astype(np.float32) / int(room.sum())
    for _ in range(2):
        lost = np.subtract(cv2.sumElems(own), cv2.sumElems(changed))[:3]
        changed = (changed + cv2.merge([share * np.float32(one) for one in lost])).clip(0, 255)
    return changed


def _faded_like(hidden: Array, shams: list[Array], room: Array, kept: Array) -> list[Array]:
    """Fade each sham around the `kept` structure, until it has no more contrast than `hidden`."""
    bands, outside = _Bands(cv2.erode(room.astype(np.uint8), _EDGE)), in_color(~kept)
    wanted, faded = list(map(_contrast, bands.of(hidden))), []
    for sham in shams:
        for band, most in zip(bands.of(sham), wanted, strict=True):
            if (surplus := _contrast(band) - most) > 0:
                around = band * outside
                sham = sham - surplus / max(surplus, _contrast(around)) * around
        faded.append(sham)
    return faded


def _contrast(band: Array) -> float:
    return cv2.norm(band, cv2.NORM_L1)


class _Bands:
    """Gives the finest and the next finest detail within an area."""

    def __init__(self, area: Array) -> None:
        self._area = in_color(area := area.astype(np.float32))
        blurred = (cv2.GaussianBlur(area, (0, 0), sigma) for sigma in _SIGMAS)
        self._weights = [in_color(np.maximum(one, 1e-4)) for one in blurred]

    def of(self, pixels: Array) -> list[Array]:
        levels, inside = [pixels], pixels * self._area
        for sigma, weights in zip(_SIGMAS, self._weights, strict=True):
            levels.append(cv2.GaussianBlur(inside, (0, 0), sigma) / weights)
        return [(finer - coarser) * self._area for finer, coarser in pairwise(levels)]


def _cut_copy(mask: Array, valid: Array) -> list[Array]:
    """Return the largest part of a copy, for vessels or a steep band that fit nowhere whole."""
    copies = np.roll(mask, len(mask) // 2, axis=0), mask[::-1], mask[:, ::-1]
    copy = max((one & valid & ~mask for one in copies), key=np.count_nonzero)
    return [copy] if copy.sum() >= _LEAST_LEFT * mask.sum() else []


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
        if len(copies) == COPIES:
            break
    return copies
