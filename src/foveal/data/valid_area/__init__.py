"""Estimate the part of a picture that can hold anatomy."""

import cv2
import numpy as np
from PIL import Image

from foveal.data.geometry import WHOLE, Box, Geometry
from foveal.data.valid_area.retinal_layers import trace_layers
from foveal.stats.arrays import Array

_BOX_SIDE = 256
#: A lit region under this share of a side is a reflex in a dark picture, and no field of view.
_SMALLEST_FIELD = 0.25


def estimate(image: Image.Image, geometry: Geometry, kind: str) -> tuple[str, Array]:
    """Return the kind that "auto" stands for, and the valid area on the model's input.

    It is found in the original, since contrast enhancement lifts the black surround.
    """
    size = geometry.width, geometry.height
    small = _scaled(image, size)
    if kind == "auto":
        kind = "field-of-view" if _is_photograph(small) else "retinal-band"
    inside = np.ones(small.shape[:2], bool)
    if kind == "field-of-view":
        inside = field_of_view(small)
    elif kind == "retinal-band" and (layers := trace_layers(image)):
        inside = layers.band((geometry.height, geometry.width))
    return kind, geometry.place(inside)


def field_box(image: Image.Image) -> Box:
    """Return the smallest box round a photograph's field of view.

    A B-scan has none, and stays whole.
    """
    small = _scaled(image, (_BOX_SIDE, _BOX_SIDE))
    if not _is_photograph(small):
        return WHOLE
    lit = field_of_view(small).astype(np.uint8)
    left, top, width, height = (side / _BOX_SIDE for side in cv2.boundingRect(lit))
    return (left, top, width, height) if min(width, height) >= _SMALLEST_FIELD else WHOLE


def field_of_view(picture: Array) -> Array:
    """Return the lit circle of a fundus photograph: the convex hull of its largest bright region.

    The hull closes shadows at the rim, and taking one region leaves out stamps in the corners.
    """
    brightness = cv2.medianBlur(np.max(cv2.split(picture), axis=0), 3)
    dark, bright = np.percentile(brightness, [1, 75])
    # A crop from inside the field has no black surround to measure.
    dark = dark if dark < 0.25 * bright else 0
    lit = (brightness > dark + max(4, 0.12 * (bright - dark))).astype(np.uint8)
    lit = cv2.morphologyEx(lit, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    regions, _ = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not regions:
        return np.ones(lit.shape, bool)
    hull = cv2.convexHull(max(regions, key=cv2.contourArea))
    return cv2.fillConvexPoly(np.zeros_like(lit), hull, (1,)).astype(bool)


def _scaled(image: Image.Image, size: tuple[int, int]) -> Array:
    return np.asarray(image.resize(size, Image.Resampling.BILINEAR, reducing_gap=2))


def _is_photograph(picture: Array) -> bool:
    return not _is_gray(picture) or _is_round(picture)


def _is_gray(picture: Array) -> bool:
    return bool(np.ptp(picture[::4, ::4], axis=2).mean() < 2)


def _is_round(picture: Array) -> bool:
    """Tell if a gray image is a red-free photograph: lit evenly, but dark in all four corners."""
    lit = cv2.resize(picture.max(axis=2), (20, 20), interpolation=cv2.INTER_AREA)
    dim = np.percentile(lit[3:-3, 5:-5], 10)
    return bool(lit[::19, ::19].max() < 0.3 * dim)
