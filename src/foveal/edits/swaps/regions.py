"""Cues that are swapped by taking the donor's pixels: the background, a place, or all the rest."""

from dataclasses import replace
from math import ceil

import cv2
import numpy as np

from foveal.edits.edit import Picture
from foveal.edits.swaps.cue import Cue
from foveal.edits.swaps.scene import (
    RIM,
    Scene,
    Scenes,
    as_bytes,
    blended,
    detail,
    grown,
    pasted,
    shrunk,
)
from foveal.stats.arrays import Array

_THUMBNAIL, _MOST_FEATURES = 24, 1500


def usual_color(scene: Scene, where: Array) -> Array:
    """Return a picture that has the median color of these pixels, or black if there are none."""
    pixels = scene.picture[::2, ::2][where[::2, ::2]]
    levels = np.median(pixels, axis=0) if len(pixels) else np.zeros(3)
    return cv2.merge([np.full(where.shape, int(level), np.uint8) for level in levels])


def _eye(scene: Scene) -> Array:
    """A B-scan's band is an estimate, which can miss some of the anatomy."""
    inside = grown(scene.valid, RIM)
    return inside | scene.anatomy if scene.is_bscan else inside


class Background(Cue[Array]):
    """The cue is all outside the valid area. No retina is covered, or taken from the donor."""

    name = "background"

    def is_foreign(self, row: int) -> bool:
        """Round a B-scan's retina lie the vitreous and the choroid."""
        return not self.scenes(row).is_bscan

    def measured(self, scene: Scene) -> Array:
        """Return the picture with its retina painted over in the background's usual color."""
        inside = _eye(scene)
        return pasted(usual_color(scene, ~inside), inside, scene.picture)

    def features(self, row: int) -> Array:
        return shrunk(self.of(row), _THUMBNAIL).ravel()

    def swapped(self, row: int, donor: int) -> Array:
        scene = self.scenes(row)
        return pasted(scene.picture, _eye(scene), self.of(donor))


class AtPlace(Cue[Scene]):
    """The cue is what an image shows at one place. A fixed pattern stays at the same pixels.

    The anatomy is left out, since a disc can lie at nearly one place too. A fixed pattern is
    still swapped within the macula, and under all masks if it `is_covered` by them.
    """

    def __init__(
        self, scenes: Scenes, name: str, mask: Array, *, is_fixed: bool, is_covered: bool = False
    ) -> None:
        super().__init__(scenes)
        self.name, self.mask, self.is_fixed, self.is_covered = name, mask, is_fixed, is_covered
        self._around = grown(mask, 3) & ~mask

    def is_foreign(self, row: int) -> bool:
        return self.is_fixed

    def measured(self, scene: Scene) -> Scene:
        """Return the scene with only those masks that are left out."""
        if not self.is_fixed:
            return scene
        masks = {name: mask for name, mask in scene.masks.items() if name != "macula"}
        return replace(scene, masks={} if self.is_covered else masks)

    def features(self, row: int) -> Array:
        """A fixed pattern gives only its detail, so that the color under it says nothing."""
        picture = self.of(row).without_anatomy
        shown = detail(picture) if self.is_fixed else cv2.GaussianBlur(picture, (0, 0), 2)
        pixels = shown[self.mask]
        return np.rint(pixels[:: ceil(pixels.size / _MOST_FEATURES)]).ravel()

    def swapped(self, row: int, donor: int) -> Array:
        """The donor's pixels are shifted to the color that lies round the place in this image."""
        scene, given = self.of(row), self.of(donor).without_anatomy
        own = scene.without_anatomy[self._around]
        shift = np.median(own - given[self._around].astype(np.float32), axis=0)
        return blended(as_bytes(given + shift), self.mask * scene.free, scene.picture)


class Rest(Cue[Array]):
    """The cue is all but the outlined anatomy, so it holds every cue that has no name.

    The image's anatomy is set into the donor's picture, from which the donor's own is removed.
    """

    name = "rest"

    def fits(self, picture: Picture) -> bool:
        """A structure that is outlined in only some of the three would be swapped too."""
        assert picture.donors
        own, *others = map(self.scenes.structures, (picture.row, *picture.donors))
        return bool(own) and all(own == other for other in others)

    def features(self, row: int) -> Array:
        return shrunk(self.scenes(row).without_anatomy, _THUMBNAIL // 2).ravel()

    def swapped(self, row: int, donor: int) -> Array:
        scene = self.scenes(row)
        return blended(self.scenes(donor).without_anatomy, scene.free, scene.picture)
