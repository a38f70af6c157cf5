"""Prepare many changed versions of one original, at little more than the cost of the changes."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from PIL import Image

from foveal.data.geometry import Geometry
from foveal.data.preprocessing import Preprocessing
from foveal.stats.arrays import Array

#: An image with fewer pixels is prepared whole, which is as quick.
_LARGE = 700 * 700


class Patch(NamedTuple):
    """New pixels for a window that lies within a picture."""

    top: int
    left: int
    pixels: Array


#: A changed picture: all its pixels from 0 to 255, or only patches, of which later ones lie on top.
Changed = Array | list[Patch]


def as_bytes(pixels: Array) -> Array:
    return pixels if pixels.dtype == np.uint8 else np.rint(pixels).clip(0, 255).astype(np.uint8)


def whole(original: Array, changed: Changed) -> Array:
    """Return all pixels of the changed picture, as bytes."""
    if not isinstance(changed, list):
        return as_bytes(changed)
    pixels = original.copy()
    for top, left, new in changed:
        pixels[top : top + new.shape[0], left : left + new.shape[1]] = as_bytes(new)
    return pixels


class Preparer:
    """Takes changed versions of an original through a model's preprocessing."""

    def __init__(
        self, image: Image.Image, pixels: Array, steps: Preprocessing, geometry: Geometry
    ) -> None:
        """`pixels` are the image's, and `geometry` says where the steps put it."""
        self._image, self._pixels, self._steps, self._geometry = image, pixels, steps, geometry
        self._resampling = Image.Resampling[steps.interpolation.upper()]

    def picture(self, changed: Changed) -> Array:
        """Return the picture that the model sees."""
        is_large = self._image.width * self._image.height > _LARGE
        if isinstance(changed, list) and is_large and self._steps.is_local:
            return self._with_patches(changed)
        return self._steps.picture(Image.fromarray(whole(self._pixels, changed)))

    def _with_patches(self, patches: Sequence[Patch]) -> Array:
        """Resize only the changed rows again. Pillow resizes across first, so this is exact."""
        narrow, is_changed = self._narrow.copy(), np.zeros(self._image.height, bool)
        for patch in patches:
            is_changed[patch.top : patch.top + len(patch.pixels)] = True
        ends = np.flatnonzero(np.diff(is_changed, prepend=False, append=False))
        for first, last in ends.reshape(-1, 2).tolist():
            strip = self._image.crop((0, first, self._image.width, last))
            for top, left, pixels in (one for one in patches if first <= one.top < last):
                strip.paste(Image.fromarray(as_bytes(pixels)), (left, top - first))
            narrow.paste(self._narrowed(strip), (0, first))
        placed = self._geometry.place_image(narrow, self._resampling)
        return self._steps.after_resizing(placed, self._image, self._geometry)

    @cached_property
    def _narrow(self) -> Image.Image:
        return self._narrowed(self._image)

    def _narrowed(self, image: Image.Image) -> Image.Image:
        image = image.convert("L") if self._steps.gray else image
        return image.resize((self._geometry.width, image.height), self._resampling)
