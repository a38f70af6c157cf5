"""An original image as a `Picture`: what kind it is, and which part of it shows the eye."""

import zlib
from collections.abc import Collection, Mapping

import cv2
import numpy as np

from foveal.data.geometry import thinned
from foveal.data.images.borders import inside_padding, unscanned
from foveal.data.valid_area import field_of_view
from foveal.edits.edit import Picture
from foveal.segmentation.kinds import BScan, looks_like_bscan
from foveal.stats.arrays import Array

_SMALL = 512


def original_picture(
    row: int, pixels: Array, masks: Mapping[str, Array], seed: int = 0, usual_kind: str = ""
) -> Picture:
    """Return the picture of these RGB bytes. `masks` are boolean, and of the same size.

    Its valid area is a photograph's field of view, or a B-scan without its borders. `usual_kind`
    is that of the data set's other pictures, if their masks agree on one.
    """
    small = thinned(pixels, _SMALL)
    if not (kind := kind_of(masks) or usual_kind):
        kind = "b-scan" if looks_like_bscan(small) is BScan.SURELY else "photograph"
    valid = _scanned(pixels) if kind == "b-scan" else _field(small, pixels.shape[:2])
    return Picture(row, pixels, valid, masks, None, seed, zlib.crc32(small.tobytes()), kind)


def kind_of(structures: Collection[str]) -> str:
    """Return the kind of picture that has these structures, or nothing if they do not tell."""
    if ("retina" in structures) == ("disc" in structures):
        return ""
    return "b-scan" if "retina" in structures else "photograph"


def _field(small: Array, shape: tuple[int, ...]) -> Array:
    lit = field_of_view(small).view(np.uint8)
    return cv2.resize(lit, shape[::-1], interpolation=cv2.INTER_LINEAR).view(bool)


def _scanned(pixels: Array) -> Array:
    gray = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    scanned, inside = np.zeros(gray.shape, bool), inside_padding(gray)
    scanned[inside] = ~unscanned(gray[inside])
    return scanned
