"""Cut a window out of a picture, prepare it for a network, and put the answer back.

A point is a complex number x + iy, with y pointing down and 0 at the picture's top left corner.
So the center of the first pixel is 0.5 + 0.5j.
"""

from dataclasses import astuple, dataclass

import cv2
import numpy as np

from foveal.data.valid_area import field_of_view
from foveal.stats.arrays import Array

_FIELD_SIDE = 128
_SMALLEST_FIELD = 0.25  # A lit region under this share of a side is a reflex in a dark picture.
_LONGEST = 1.45  # A field with its top and bottom cut off is less than this much wider than high.
_OVERSAMPLING = 3  # Samples for each pixel, along each axis. More would only cost time.


@dataclass(frozen=True)
class Window:
    """A box of whole pixels, which may reach beyond the picture."""

    left: int
    top: int
    width: int
    height: int

    @classmethod
    def square(cls, center: complex, side: float) -> "Window":
        whole = max(round(side), 1)
        return cls(round(center.real - whole / 2), round(center.imag - whole / 2), whole, whole)

    @classmethod
    def field(cls, picture: Array) -> "Window":
        """Return the box round the lit field of a photograph."""
        height, width = picture.shape[:2]
        x, y, across, down = np.array(cv2.boundingRect(_lit(picture))) / _FIELD_SIDE
        if min(across, down) < _SMALLEST_FIELD:
            return cls(0, 0, width, height)
        left, top = int(x * width), int(y * height)
        right, bottom = int(np.ceil((x + across) * width)), int(np.ceil((y + down) * height))
        return cls(left, top, right - left, bottom - top)

    @property
    def center(self) -> complex:
        return complex(self.left + self.width / 2, self.top + self.height / 2)

    @property
    def side(self) -> int:
        return max(self.width, self.height)

    def grown(self, factor: float) -> "Window":
        """Return a window about the same center."""
        x, y = round(self.width * (factor - 1) / 2), round(self.height * (factor - 1) / 2)
        return Window(self.left - x, self.top - y, self.width + 2 * x, self.height + 2 * y)

    def scaled(self, factor: float) -> "Window":
        """Return the same window in a picture that is so many times as large."""
        return Window(*(round(factor * length) for length in astuple(self)))

    def point(self, share: complex) -> complex:
        """Return the picture's point that lies at these shares of the width and the height."""
        return complex(self.left + share.real * self.width, self.top + share.imag * self.height)

    def cut(self, picture: Array, shape: tuple[int, int]) -> Array:
        """Return the window's content at this shape, black where it leaves the picture."""
        inside, (left, top, right, bottom) = self._overlap(picture.shape)
        part = picture[inside]
        if not part.size:
            return np.zeros(shape + picture.shape[2:], picture.dtype)
        if not any((left, top, right, bottom)):
            return resize(part, shape)
        # Shrink before padding, by a whole factor of the result, so a large picture stays cheap.
        down, across = (_OVERSAMPLING * shape[0], _OVERSAMPLING * shape[1])
        if self.height > down and self.width > across:
            x, y = across / self.width, down / self.height
            move = np.array([[x, 0, (left + 0.5) * x - 0.5], [0, y, (top + 0.5) * y - 0.5]])
            return resize(cv2.warpAffine(part, move, (across, down)), shape)
        padded = cv2.copyMakeBorder(part, top, bottom, left, right, cv2.BORDER_CONSTANT, value=0)
        return resize(padded, shape)

    def lit(self, picture: Array, shape: tuple[int, int]) -> Array:
        """Return how much of each of the window's cells lies in the field of view."""
        x, y = picture.shape[1] / _FIELD_SIDE, picture.shape[0] / _FIELD_SIDE
        across, down = self.width / shape[1] / x, self.height / shape[0] / y
        move = np.array(
            [
                [across, 0, self.left / x + (across - 1) / 2],
                [0, down, self.top / y + (down - 1) / 2],
            ]
        )
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        field = _lit(picture).astype(np.float32)
        return cv2.warpAffine(
            field, move, shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE
        )

    def paste(self, scores: Array, shape: tuple[int, ...]) -> Array:
        """Return a mask of the picture's shape, set where the window's scores are above zero."""
        inside, (left, top, right, bottom) = self._overlap(shape)
        mask = np.zeros(shape[:2], bool)
        if mask[inside].size:
            above = resize(scores, (self.height, self.width)) > 0
            mask[inside] = above[top : self.height - bottom, left : self.width - right]
        return mask

    def _overlap(self, shape: tuple[int, ...]) -> tuple[tuple[slice, slice], tuple[int, ...]]:
        """Return the part that is in the picture, and how far each side reaches beyond it."""
        right, bottom = self.left + self.width, self.top + self.height
        rows = slice(max(self.top, 0), max(bottom, 0))
        columns = slice(max(self.left, 0), max(right, 0))
        beyond = -self.left, -self.top, right - shape[1], bottom - shape[0]
        return (rows, columns), tuple(max(amount, 0) for amount in beyond)


def _lit(picture: Array) -> Array:
    return field_of_view(resize(picture, (_FIELD_SIDE, _FIELD_SIDE))).astype(np.uint8)


def is_one_field(picture: Array) -> bool:
    """Tell if what is lit has the outline of one photograph: in one piece, convex and not long."""
    small = resize(picture, (_FIELD_SIDE, _FIELD_SIDE))
    field, brightness = field_of_view(small), cv2.medianBlur(small.max(axis=2), 3)
    _, _, across, down = cv2.boundingRect(field.astype(np.uint8))
    sides = across * picture.shape[1], down * picture.shape[0]
    lit = brightness > 0.25 * np.median(brightness[field])
    return bool(max(sides) < _LONGEST * min(sides) and (lit != field).sum() < 0.03 * field.sum())


def resize(values: Array, shape: tuple[int, int]) -> Array:
    """Resize without aliasing, in a time that hardly grows with the original's size."""
    height, width = shape
    factor = min(
        _OVERSAMPLING, int(np.ceil(max(values.shape[0] / height, values.shape[1] / width)))
    )
    larger = cv2.resize(values, (width * factor, height * factor))
    if factor == 1:
        return larger
    return cv2.resize(larger, (width, height), interpolation=cv2.INTER_AREA)


def color_features(view: Array) -> Array:
    """Return four channels: the colors, standardized over the lit part, and green's detail."""
    gray = cv2.cvtColor(view, cv2.COLOR_RGB2GRAY)
    lit = (gray > 0.2 * cv2.mean(gray)[0]).astype(np.uint8)
    means, spreads = (values.ravel() for values in cv2.meanStdDev(view, mask=lit))
    planes = [plane.astype(np.float32) for plane in cv2.split(view)]
    colors = [
        np.clip((plane - float(mean)) / float(spread + 2), -3, 6)
        for plane, mean, spread in zip(planes, means, spreads, strict=True)
    ]
    return cv2.merge([*colors, _detail(planes[1], 11)])


def detail_features(view: Array) -> Array:
    """Return three channels of local contrast, which are the same in a patch as in the whole."""
    return _detail(view.astype(np.float32), 21)


def _detail(values: Array, window: int) -> Array:
    around = cv2.blur(values, (window, window))
    detail = values - around
    # The limit keeps the field's rim from drowning the faint vessels beside it.
    size = np.minimum(np.abs(detail), 0.08 * around + 1)
    return np.clip(detail / (2 * cv2.blur(size, (3 * window, 3 * window)) + 1), -3, 3)


def moments(mask: Array) -> tuple[complex, float]:
    """Return the center of a mask that is not empty, and the diameter of a circle of its area."""
    sums = cv2.moments(mask.astype(np.float32))
    center = complex(sums["m10"], sums["m01"]) / sums["m00"] + (0.5 + 0.5j)
    return center, float(np.sqrt(4 * sums["m00"] / np.pi))


def dice(first: Array, second: Array) -> float:
    """Return the overlap of two boolean masks, which is 1 if both are empty."""
    total = np.count_nonzero(first) + np.count_nonzero(second)
    return float(2 * np.count_nonzero(first & second) / total) if total else 1.0
