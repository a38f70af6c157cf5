"""Marks on the retina, wherever they lie: arrows, letters, specks and reflections."""

from collections.abc import Sequence

import cv2
import numpy as np

from foveal.edits.swaps.cue import Cue
from foveal.edits.swaps.scene import Scene, Scenes, as_bytes, grown, pasted, smoothed
from foveal.stats.arrays import Array

#: The gray levels by which a mark stands out in some color, and its least side, as a share.
_CONTRAST, _SMALLEST = 70, 0.012
#: A round spot differs from its ellipse by less than this share.
_ANGULAR = 0.12
_MOST_SURVEYED = 200
#: The cue's name where what was found may be lesions.
SPOTS = "spots"


class Marks(Cue[tuple[Array, list[bool]]]):
    """The cue is all that stands out from the retina with a sharp edge, in a color that no eye has.

    `known` are the marks with a fixed place, and `rows` the images of the data set. A lesion can
    be white too. So they are only `SPOTS`, unless most are angular, or most lie in images with a
    mask of the disease's `homes`: the disc or the macula, if it shows only there.
    """

    name = "marks"

    def __init__(
        self, scenes: Scenes, known: list[Array], rows: Sequence[int], homes: set[str]
    ) -> None:
        super().__init__(scenes)
        self._known, self._homes = [grown(mask, 2) for mask in known], homes
        sure = [one for row in rows[:_MOST_SURVEYED] for one in self.of(row)[1]]
        if 2 * sum(sure) < len(sure):
            self.name = SPOTS

    def is_foreign(self, row: int) -> bool:
        return self.name != SPOTS

    def measured(self, scene: Scene) -> tuple[Array, list[bool]]:
        """Return the pixels of the patches, and whether each is surely no lesion."""
        # Otherwise the macula is only a circle, with nothing in it to be taken for a mark.
        masks = [m for name, m in scene.masks.items() if name != "macula" or name in self._homes]
        is_outlined = bool(self._homes) and self._homes <= scene.masks.keys()
        marks, sure, least = np.zeros_like(scene.valid), [], max(2, (_SMALLEST * scene.side) ** 2)
        excused = grown(np.any([marks, *masks, *self._known], axis=0), 1)
        foreign = (_foreign(scene) & scene.inner).astype(np.uint8)
        _, patches, boxes, _ = cv2.connectedComponentsWithStats(foreign)
        for number in np.flatnonzero(boxes[1:, cv2.CC_STAT_AREA] >= least) + 1:
            left, top, width, height, _ = boxes[number]
            near = np.s_[max(top - 4, 0) : top + height + 4, max(left - 4, 0) : left + width + 4]
            patch = patches[near] == number
            if excused[near][patch].mean() < 0.5 and _has_edge(scene.picture[near], patch):
                sure.append(is_outlined or _off_its_ellipse(patch) > _ANGULAR)
                marks[near] |= patch
        return marks, sure

    def features(self, row: int) -> Array:
        marks = self.of(row)[0]
        color = cv2.mean(self.scenes(row).picture, marks.astype(np.uint8))
        return np.rint([10 * np.log1p(marks.sum()), color[0] / 10, color[2] / 10])

    def swapped(self, row: int, donor: int) -> Array:
        scene, own = self.scenes(row), grown(self.of(row)[0], 2)
        picture = scene.picture
        if own.any():
            picture = pasted(as_bytes(smoothed(picture, scene.inner & ~own, 3)), own, picture)
        given = grown(self.of(donor)[0], 1) & ~scene.anatomy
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
    here, around = (np.array(cv2.split(one), np.int16) for one in (scene.picture, scene.usual))
    contrast, brightest = np.abs(here - around).max(axis=0), here.max(axis=0)
    color, color_around = brightest - here.min(axis=0), np.ptp(around, axis=0)
    if scene.is_bscan:
        is_white = (here.min(axis=0) >= 250) & (contrast >= 2 * _CONTRAST)
        return is_white | (color - color_around >= _CONTRAST)
    is_colorless = (color <= 6 + brightest // 10) & (color <= color_around // 2)
    cool, cool_around = (one[1:].max(axis=0) - one[0] for one in (here, around))
    is_cool = (cool >= 30) & (cool - cool_around >= _CONTRAST)
    return (is_colorless | is_cool) & (contrast >= _CONTRAST)
