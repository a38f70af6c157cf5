"""Remove real lesions by their masks. The sham removes the same shapes from healthy retina."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np

from foveal.data.geometry import scaled_to, thinned
from foveal.data.patches import Patch
from foveal.edits.edit import Picture, Unfit
from foveal.edits.signs.sign import Sign
from foveal.stats.arrays import Array

#: Holes are laid out and filled on a grid with at most this side, and widened by so many cells.
_GRID, _MARGIN = 512, 2
#: The grain is measured in a corner of this side.
_SAMPLE = 96
#: These masks mark no lesion, so a sham may lie on them.
_HEALTHY = {"macula", "fovea", "vessels", "retina", "vitreous", "choroid", "cup"}
_TRIES, _SMALLEST_PIECE = 40, 12
#: The sham must cover this share of the lesions' area.
_LEAST_MOVED = 0.8


@dataclass(frozen=True)
class _Holes:
    """On the grid: the picture, the lesions, and their shapes on healthy retina."""

    small: Array
    lesions: Array
    elsewhere: Array


class Removal(Sign):
    """At the amount -1 the lesions are painted over from their surroundings."""

    amounts, is_lesion = (-1, 0), False
    sham_words: ClassVar[Mapping[str, str]] = {"elsewhere": "the same removal on healthy retina"}

    def __init__(self, drawn: Sign) -> None:
        """Its mask is named like the drawn sign that it reverses."""
        self.name, self.kind, self.reverses = f"real-{drawn.name}", drawn.kind, drawn.name
        self.needs = (drawn.name, "retina") if drawn.kind == "b-scan" else (drawn.name,)
        self.change = f"the real {drawn.name} {'are' if drawn.name[-1] == 's' else 'is'} put back"

    def draw(self, picture: Picture, amount: float) -> list[Patch]:
        holes = picture.once(self._holes)
        return _painted_over(picture, holes.small, holes.lesions)

    def draw_shams(self, picture: Picture, amount: float) -> dict[str, list[Patch]]:
        holes = picture.once(self._holes)
        return {"elsewhere": _painted_over(picture, holes.small, holes.elsewhere)}

    def _holes(self, picture: Picture) -> _Holes:
        small = thinned(picture.pixels, _GRID)
        lesions = _widened(_on_grid(picture.masks[self.reverses]), _MARGIN)
        if not lesions.any():
            raise Unfit(f"Its mask of the {self.reverses} is all but empty.")
        tissue = picture.masks["retina"] if self.kind == "b-scan" else picture.valid
        free = ~_widened(~_sampled(tissue), _MARGIN)
        for name in (one for one in picture.masks if one not in _HEALTHY):
            if (marked := _sampled(picture.masks[name])).sum() < 0.5 * free.sum():
                free &= ~_widened(marked, _MARGIN)
        elsewhere = _moved(lesions, free & ~lesions, picture.random(self.name.encode()))
        if elsewhere.sum() < _LEAST_MOVED * lesions.sum():
            raise Unfit("Too little healthy retina is left for the sham.")
        return _Holes(small, lesions, elsewhere)


def _on_grid(mask: Array) -> Array:
    """Return the cells that hold any part of the mask."""
    if max(mask.shape) <= _GRID:
        return mask
    reach = int(np.ceil(max(mask.shape) / _GRID))
    grown = cv2.dilate(np.ascontiguousarray(mask).view(np.uint8), np.ones((reach, reach), np.uint8))
    return _sampled(grown)


def _sampled(mask: Array) -> Array:
    """Return the cells whose middle lies in the mask."""
    shape = scaled_to(mask.shape, min(_GRID, max(mask.shape)))
    return cv2.resize(np.ascontiguousarray(mask).view(np.uint8), shape[::-1]) > 0


def _widened(mask: Array, cells: int) -> Array:
    ball = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * cells + 1,) * 2)
    return cv2.dilate(mask.astype(np.uint8), ball) > 0


def _moved(lesions: Array, free: Array, rng: np.random.Generator) -> Array:
    """Put each lesion's shape on free retina, the largest first. One without room is halved."""
    _, parts, boxes, _ = cv2.connectedComponentsWithStats(lesions.view(np.uint8))
    shapes = [
        parts[top : top + height, left : left + width] == part
        for part, (left, top, width, height, _) in enumerate(boxes)
        if part
    ]
    shapes.sort(key=np.count_nonzero)
    room, places = free.copy(), np.argwhere(free)
    while shapes and len(places):
        height, width = (shape := shapes.pop()).shape
        corners = places[rng.integers(len(places), size=_TRIES)] - (height // 2, width // 2)
        for y, x in corners.clip(0, np.subtract(free.shape, shape.shape)):
            place = room[y : y + height, x : x + width]
            if np.count_nonzero(shape & place) >= 0.9 * np.count_nonzero(shape):
                place &= ~shape
                break
        else:
            if max(height, width) > _SMALLEST_PIECE:
                shapes += np.array_split(shape, 2, axis=int(width > height))
    return free & ~room


def _painted_over(picture: Picture, small: Array, holes: Array) -> list[Patch]:
    """Fill each hole smoothly from its surroundings, and add as much grain as they have."""
    known, wide = _sampled(picture.valid) & ~holes, _widened(holes, 1)
    fill, cover = _filled(small, known), cv2.blur(wide.astype(np.float32), (3, 3))
    scale = np.divide(picture.valid.shape, holes.shape)
    rng, patches = picture.random(b"grain"), []
    for left, top, width, height, _ in cv2.connectedComponentsWithStats(wide.view(np.uint8))[2][1:]:
        corners = np.array([[top - 1, left - 1], [top + height + 1, left + width + 1]])
        corners = corners.clip(0, holes.shape)
        cells, place = (tuple(map(slice, *np.rint(k * corners).astype(int))) for k in (1, scale))
        ground = picture.pixels[place]
        share, paint = (cv2.resize(one[cells], ground.shape[1::-1]) for one in (cover, fill))
        sample = ground[:_SAMPLE, :_SAMPLE, 1].astype(np.float32)
        spread = 1.3 * np.median(abs(sample - cv2.GaussianBlur(sample, (0, 0), 1)))
        grain = spread * rng.standard_normal(share.shape, np.float32)
        paint = cv2.add(paint, cv2.merge([grain] * 3), dtype=cv2.CV_8U)
        blended = cv2.blendLinear(paint, ground, share, 1 - share)
        patches.append(Patch(int(place[0].start), int(place[1].start), blended))
    return patches


def _filled(pixels: Array, known: Array) -> Array:
    """Fill what is not known from ever coarser means of what is (Gortler's pull and push)."""
    weight = known.astype(np.float32)
    levels = [cv2.merge([*(color * weight for color in cv2.split(pixels)), weight])]
    while min(levels[-1].shape[:2]) > 1:
        levels.append(cv2.pyrDown(levels[-1]))
    filled = levels[-1][..., :3] / levels[-1][..., 3:].clip(min=1e-6)
    for level in levels[-2::-1]:
        coarse = cv2.pyrUp(filled, dstsize=level.shape[1::-1])
        trust = (3 * level[..., 3:]).clip(max=1)
        filled = coarse + trust * (level[..., :3] / level[..., 3:].clip(min=1e-6) - coarse)
    return filled
