"""Marks on the retina, wherever they lie: arrows, letters, specks and reflections."""

from collections.abc import Sequence

import cv2
import numpy as np

from foveal.edits.swaps.cue import Cue
from foveal.edits.swaps.scene import Scene, Scenes, as_bytes, grown, pasted, shrunk, smoothed
from foveal.stats.arrays import Array

#: The gray levels by which a mark stands out in some color, and the fewest pixels that it has.
_CONTRAST, _SMALLEST = 70, 6
#: A round spot differs from its ellipse by less than this share. Where fewer than the second
#: share of the patches differ by more, those are spots that ran together.
_ANGULAR, _FEW = 0.12, 1 / 3
_MOST_SURVEYED = 200


class Marks(Cue[tuple[Array, list[bool]]]):
    """The cue is all that stands out from the retina in a color and a shape that no eye has.

    A round spot, or a mark in the colors of a lesion, cannot be told from one. `known` are the
    marks with a fixed place, and `rows` the images of the data set.
    """

    name = "marks"

    def __init__(self, scenes: Scenes, known: list[Array], rows: Sequence[int]) -> None:
        super().__init__(scenes)
        self._known = [grown(mask, 2) for mask in known]
        angular = [one for row in rows[:_MOST_SURVEYED] for one in self.of(row)[1]]
        self._are_spots = sum(angular) < _FEW * len(angular)

    def measured(self, scene: Scene) -> tuple[Array, list[bool]]:
        """Return the pixels of the marks, and whether each patch of a foreign color is angular."""
        # The macula is only a circle, with nothing in it that could be taken for a mark.
        masks = [mask for name, mask in scene.masks.items() if name != "macula"]
        marks, angular = np.zeros_like(scene.valid), []
        excused = grown(np.any([marks, *masks, *self._known], axis=0), 1)
        foreign = (_foreign(scene) & scene.inner).astype(np.uint8)
        _, patches, boxes, _ = cv2.connectedComponentsWithStats(foreign)
        for number in np.flatnonzero(boxes[1:, cv2.CC_STAT_AREA] >= _SMALLEST) + 1:
            left, top, width, height, _ = boxes[number]
            near = np.s_[max(top - 4, 0) : top + height + 4, max(left - 4, 0) : left + width + 4]
            patch = patches[near] == number
            if excused[near][patch].mean() < 0.5 and _has_edge(scene.picture[near], patch):
                angular.append(_off_its_ellipse(patch) > _ANGULAR)
                marks[near] |= patch & angular[-1]
        return marks, angular

    def _marks(self, row: int) -> Array:
        return self.of(row)[0] & (not self._are_spots)

    def features(self, row: int) -> Array:
        marks = self._marks(row)
        color = cv2.mean(self.scenes(row).picture, marks.astype(np.uint8))
        return np.rint([10 * np.log1p(marks.sum()), color[0] / 10, color[2] / 10])

    def swapped(self, row: int, donor: int) -> Array:
        scene, own = self.scenes(row), grown(self._marks(row), 2)
        picture = scene.picture
        if own.any():
            picture = pasted(as_bytes(smoothed(picture, scene.inner & ~own, 3)), own, picture)
        given = grown(self._marks(donor), 1) & ~scene.anatomy
        return pasted(self.scenes(donor).picture, given, picture)


def _has_edge(picture: Array, patch: Array) -> bool:
    """A pale cup or a bright layer fades into its surroundings."""
    ring = grown(patch, 2) & ~grown(patch, 1)
    inside, outside = (cv2.mean(picture, part.astype(np.uint8)) for part in (patch, ring))
    return bool(np.abs(np.subtract(inside, outside)).max() >= _CONTRAST)


def _off_its_ellipse(patch: Array) -> float:
    """Return the share by which a patch differs from the ellipse with its moments and its area."""
    points, every = np.argwhere(patch), np.argwhere(np.ones_like(patch))
    away, spread = every - points.mean(axis=0), np.cov(points.T) + np.eye(2) / 12
    nearest = ((away @ np.linalg.inv(spread)) * away).sum(axis=1).argsort()[: len(points)]
    return float(2 * (1 - patch.ravel()[nearest].mean()))


def _foreign(scene: Scene) -> Array:
    """Find white, gray, black, green and blue in a photograph, and white or color in a B-scan."""
    height, width = scene.valid.shape
    small, inner = shrunk(scene.picture, 64), shrunk(scene.inner * np.uint8(255), 64) > 250
    if not scene.is_bscan:
        small = pasted(small, inner, as_bytes(smoothed(small, inner, 2)))
    usual = cv2.resize(cv2.medianBlur(small, 21), (width, height))
    here, around = (np.moveaxis(one, 2, 0).astype(np.int16) for one in (scene.picture, usual))
    contrast, brightest = np.abs(here - around).max(axis=0), here.max(axis=0)
    color, color_around = brightest - here.min(axis=0), np.ptp(around, axis=0)
    if scene.is_bscan:
        is_white = (here.min(axis=0) >= 250) & (contrast >= 2 * _CONTRAST)
        return is_white | (color - color_around >= _CONTRAST)
    is_colorless = (color <= 6 + brightest // 10) & (color <= color_around // 2)
    cool, cool_around = (one[1:].max(axis=0) - one[0] for one in (here, around))
    is_cool = (cool >= 30) & (cool - cool_around >= _CONTRAST)
    return (is_colorless | is_cool) & (contrast >= _CONTRAST)
