"""The landmarks of a photograph, by which signs are placed and scaled.

A point is (x, y) in the original's pixels, where the first pixel's center is (0, 0).
"""

from dataclasses import dataclass

import cv2
import numpy as np

from foveal.data.geometry import thinned
from foveal.edits.edit import Picture, Unfit
from foveal.stats.arrays import Array

_PLAN_SIDE = 256
#: Retina that is darker than this share of the median is too dim to show a sign.
_DIM = 0.55
#: In a clear photograph, the darkest vessels take away this share of the green.
_CLEAR = 0.2
_SMALLEST_RADIUS = 4


@dataclass(frozen=True)
class Disc:
    """The ellipse with the center and the second moments of the disc's mask."""

    center: Array
    #: It takes the unit circle to the ellipse.
    axes: Array

    @property
    def radius(self) -> float:
        return float(np.sqrt(np.linalg.det(self.axes)))

    @property
    def reach(self) -> float:
        """Return the longer of its two radii."""
        return float(np.linalg.eigvalsh(self.axes)[-1])


def disc_of(picture: Picture) -> Disc:
    mask = np.ascontiguousarray(picture.masks["disc"]).view(np.uint8)
    left, top, width, height = cv2.boundingRect(mask)
    if min(width, height) < 2 * _SMALLEST_RADIUS:
        raise Unfit("The disc is too small to draw by.")
    box = mask[top : top + height, left : left + width]
    parts, _ = cv2.findContours(box, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(left, top))
    points = cv2.convexHull(max(parts, key=cv2.contourArea))
    moments = cv2.moments(points.astype(np.float32))
    if (area := moments["m00"]) < _SMALLEST_RADIUS**2:
        raise Unfit("The disc is too small to draw by.")
    spread = [[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]]
    variances, directions = np.linalg.eigh(np.divide(spread, area))
    radii = 2 * np.sqrt(variances) + 0.25  # the hull runs through the centers of the outer pixels
    center = np.array([moments["m10"], moments["m01"]]) / area
    return Disc(center, directions * radii @ directions.T)


@dataclass(frozen=True)
class Plan:
    """A coarse grid over the photograph, on which places are chosen."""

    #: The point at the middle of each cell, as (rows, columns, 2).
    points: Array
    #: The distance from there to the nearest dim or unlit place or the frame, in pixels.
    room: Array
    is_in_color: bool
    #: From 0.5 in a hazy or blurred photograph to 1 in a clear one, by the vessels' contrast.
    clarity: float

    def distance_to(self, point: Array) -> Array:
        return np.hypot(self.points[..., 0] - point[0], self.points[..., 1] - point[1])


def plan_of(picture: Picture) -> Plan:
    small, (height, width) = thinned(picture.pixels, _PLAN_SIDE), picture.valid.shape
    valid = cv2.resize(picture.valid.view(np.uint8), small.shape[1::-1]).view(bool)
    brightest, darkest = (one(cv2.split(small), axis=0) for one in (np.max, np.min))
    light = cv2.medianBlur(brightest, 9)
    lit = np.pad(valid & (light > _DIM * np.median(light[valid])), 1)
    cells = cv2.distanceTransform(lit.view(np.uint8), cv2.DIST_L2, 5)[1:-1, 1:-1]
    across, down = width / small.shape[1], height / small.shape[0]
    rows, columns = np.indices(valid.shape)
    points = np.dstack([(columns + 0.5) * across, (rows + 0.5) * down]) - 0.5
    is_in_color = bool((brightest - darkest)[valid].mean() > 4)
    green, inner = np.ascontiguousarray(small[..., 1]), cells >= min(6, cells.max())
    contrast = np.percentile(1 - (green[inner] + 1.0) / (cv2.medianBlur(green, 9)[inner] + 1.0), 99)
    clarity = float(np.clip(0.35 + 0.65 * contrast / _CLEAR, 0.5, 1))
    return Plan(points, (cells - 1.5) * min(across, down), is_in_color, clarity)


def window(picture: Picture, center: Array, reach: float) -> tuple[slice, slice]:
    """Return the rows and the columns of the square round a point, as far as the picture goes."""
    (left, top), (right, bottom) = np.floor(center - reach), np.ceil(center + reach) + 1
    height, width = picture.valid.shape
    return np.s_[
        max(int(top), 0) : min(int(bottom), height), max(int(left), 0) : min(int(right), width)
    ]
