"""How an original image lies in the model's input, and the way back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
from PIL import Image

from foveal.errors import FovealError
from foveal.stats.arrays import Array

_ASPECT_TOLERANCE = 0.01
#: A part of an image: its left, top, width and height, as shares of the image's sides.
Box = tuple[float, float, float, float]
WHOLE: Box = 0, 0, 1, 1
#: The height and the width of a model's input, in pixels.
Shape = tuple[int, int]
#: An image fills a frame and is distorted, fits into it with padding, or covers it and overhangs.
Resize = Literal["stretch", "letterbox", "cover"]


def shape_of(size: int | Sequence[int]) -> Shape:
    """Return the height and the width of a `size` setting, in which one number is both."""
    return (size, size) if isinstance(size, int) else (size[0], size[1])


def size_of(shape: Shape) -> int | Shape:
    """Return the `size` setting of a shape. A square has one spelling, and so one stamp."""
    return shape[0] if shape[0] == shape[1] else shape


def scaled_to(shape: Sequence[int], longer_side: int) -> Shape:
    """Return a height and a width in the proportions of an array's first two axes."""
    height, width = (max(1, round(side * longer_side / max(shape[:2]))) for side in shape[:2])
    return height, width


def size_in_words(size: int | Sequence[int]) -> str:
    height, width = shape_of(size)
    return f"{height} pixels" if height == width else f"{height} x {width} pixels (height x width)"


@dataclass(frozen=True)
class Geometry:
    """The original is scaled to `width` x `height`, at (`left`, `top`) of an input of `shape`.

    After a crop, it reaches beyond the input.
    """

    original_width: int
    original_height: int
    shape: Shape
    left: int
    top: int
    width: int
    height: int

    @classmethod
    def fit(
        cls, original: tuple[int, int], size: int | Shape, *, letterbox: bool, box: Box = WHOLE
    ) -> "Geometry":
        """Stretch the box of an image of (width, height) to the input, or keep its proportions."""
        resize: Resize = "letterbox" if letterbox else "stretch"
        return cls.centered(original, shape_of(size), resize, shape_of(size), box)

    @classmethod
    def centered(
        cls,
        original: tuple[int, int],
        shape: Shape,
        resize: Resize,
        frame: Shape,
        box: Box = WHOLE,
        rounding: Callable[[Array], Array] = np.floor,
    ) -> "Geometry":
        """Resize the box of an image of (width, height) to `frame`, and center it on the input.

        Where an odd number of pixels is cut off, `rounding` says how many go at the left or top.
        """
        starts, shares, room = np.array(box[:2]), np.array(box[2:]), np.array(shape[::-1])
        box_size, inner = original * shares, np.array(frame[::-1])
        if resize == "letterbox":
            tightest = (box_size / inner).argmax()
            inner = np.rint(box_size * inner[tightest] / box_size[tightest]).clip(min=1)
        elif resize == "cover":  # rounded down, as torchvision and transformers do
            loosest = (box_size / inner).argmin()
            inner = np.floor(box_size * inner[loosest] / box_size[loosest] + 1e-9)
        extent = np.rint(inner / shares)
        margins = np.where(inner > room, -rounding((inner - room) / 2), (room - inner) // 2)
        corner = margins - np.rint(starts * extent)
        return cls(*original, shape, *map(int, corner), *map(int, extent))

    def place_image(self, image: Image.Image, resample: Image.Resampling) -> Array:
        return self.place(np.asarray(image.resize((self.width, self.height), resample)))

    def place_mask(self, mask: Array) -> Array:
        """Each input pixel gets the share of it that the mask covers."""
        self._check_shape(*mask.shape)
        # OpenCV averages by area only if no axis grows while the other shrinks.
        for size in ((self.width, mask.shape[0]), (self.width, self.height)):
            mask = cv2.resize(mask, size, interpolation=cv2.INTER_AREA)
        return self.place(mask.clip(0, 1))

    def place_map(self, heatmap: Array) -> Array:
        """Stretch a map of the whole original, of any size. Padding gets its lowest value."""
        return self.place_image(Image.fromarray(heatmap - heatmap.min()), Image.Resampling.BILINEAR)

    def place(self, scaled: Array) -> Array:
        """Put the scaled original into the input, which is padded with zeros."""
        return _pasted(scaled, self.top, self.left, *self.shape)

    def unplace(self, placed: Array) -> Array:
        """Take the scaled original out of the input. What the model did not see is zero."""
        return _pasted(placed, -self.top, -self.left, self.height, self.width)

    def restore(self, heatmap: Array) -> Array:
        """Carry a map of the input back to the original's pixels."""
        size = (self.original_width, self.original_height)
        return cv2.resize(self.unplace(heatmap), size, interpolation=cv2.INTER_LINEAR)

    def _check_shape(self, height: int, width: int) -> None:
        expected = height * self.original_width / self.original_height
        if abs(width - expected) > max(1, _ASPECT_TOLERANCE * expected):
            raise FovealError(
                f"it is {width} x {height} and its image is {self.original_width} x "
                f"{self.original_height}, which is another aspect ratio. "
                "Give the mask that was drawn on this image."
            )


def _pasted(values: Array, top: int, left: int, height: int, width: int) -> Array:
    """Paste values on zeros of this height and width. What reaches beyond them is cut off."""
    canvas = np.zeros((height, width, *values.shape[2:]), values.dtype)
    part = values[max(0, -top) : height - top, max(0, -left) : width - left]
    canvas[max(0, top) :, max(0, left) :][: part.shape[0], : part.shape[1]] = part
    return canvas


def thinned(values: Array, longer_side: int) -> Array:
    """Return a copy with at most this side, without reading most pixels of a large picture."""
    if max(values.shape[:2]) <= longer_side:
        return values
    height, width = scaled_to(values.shape, longer_side)
    # Averaging is only quick over whole pixels.
    larger = cv2.resize(values, (2 * width, 2 * height))
    return cv2.resize(larger, (width, height), interpolation=cv2.INTER_AREA)
