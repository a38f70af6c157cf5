"""Cut off the margins in which a device burns names and dates."""

from typing import Self

import cv2
import numpy as np
from PIL import Image
from pydantic import model_validator

from foveal.options import Options, Share
from foveal.stats.arrays import Array

_FINE = 1000  # a coarse map is enlarged to this first, so that the cut falls where the image's does


class Crop(Options):
    """The share of the height or the width to remove from each side."""

    top: Share = 0
    bottom: Share = 0
    left: Share = 0
    right: Share = 0

    @model_validator(mode="after")
    def _leaves_something(self) -> Self:
        if max(self.top + self.bottom, self.left + self.right) > 0.9:
            raise ValueError(
                "it would leave under 10% of the height or the width. Give the share to remove "
                "from each side, not the share to keep."
            )
        return self

    def __bool__(self) -> bool:
        return any((self.top, self.bottom, self.left, self.right))

    def of_image(self, image: Image.Image) -> Image.Image:
        return image.crop(self._box(*image.size)) if self else image

    @property
    def kept(self) -> tuple[float, float, float, float]:
        """Return the left, top, width and height of what is left, as shares."""
        return self.left, self.top, 1 - self.left - self.right, 1 - self.top - self.bottom

    def blanked(self, image: Image.Image) -> Image.Image:
        """Return the image at its full size, with black margins."""
        if not self:
            return image
        black = Image.new(image.mode, image.size)
        black.paste(self.of_image(image), self._box(*image.size)[:2])
        return black

    def of_array(self, values: Array) -> Array:
        """Return the same part of a mask or a map, which may have any resolution."""
        if not self:
            return values
        if (factor := _FINE // max(values.shape)) > 1:
            values = cv2.resize(values, None, fx=factor, fy=factor)
        left, top, right, bottom = self._box(values.shape[1], values.shape[0])
        return values[top:bottom, left:right]

    def padded(self, values: Array, size: tuple[int, int]) -> Array:
        """Return a mask of what is left as a mask of the whole image, of this width and height."""
        left, top, right, bottom = self._box(*size)
        return np.pad(values, ((top, size[1] - bottom), (left, size[0] - right)))

    def _box(self, width: int, height: int) -> tuple[int, int, int, int]:
        left, top = round(self.left * width), round(self.top * height)
        right, bottom = width - round(self.right * width), height - round(self.bottom * height)
        return left, top, max(right, left + 1), max(bottom, top + 1)
