"""Recognize a B-scan, so that no network for photographs is asked about it."""

from enum import Enum, auto

import cv2
import numpy as np

from foveal.data.geometry import thinned
from foveal.data.images.borders import inside_padding, unscanned
from foveal.segmentation.views import resize
from foveal.stats.arrays import Array

_SIDE, _THINNED = 128, 700
_BLACK = 3


class BScan(Enum):
    """How far a picture looks like a B-scan: bright layers that run across an even ground."""

    #: It is gray, and the ground is dark.
    SURELY = auto()
    #: It is tinted, hazy or black in its corners, as a photograph can be too.
    UNLESS_A_PHOTOGRAPH = auto()
    NO = auto()


def looks_like_bscan(picture: Array) -> BScan:
    picture = thinned(picture, _THINNED)
    scan = picture[inside_padding(picture[..., 1])]
    small = resize(np.ascontiguousarray(scan), (_SIDE, _SIDE))
    gray = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
    scanned = cv2.erode((~unscanned(gray)).astype(np.uint8), np.ones((7, 7), np.uint8)) > 0
    if not scanned.any():
        return BScan.NO
    smooth = cv2.GaussianBlur(gray.astype(np.float32), (0, 0), 1)
    x, y = (
        np.square(cv2.Sobel(smooth, cv2.CV_32F, *order))[scanned].sum()
        for order in ((1, 0), (0, 1))
    )
    black, ground, bright = np.percentile(smooth[scanned], [5, 30, 99])
    contrast = bright - black
    crossed = ((smooth * scanned).max(0) > black + 0.45 * contrast)[scanned.any(0)].mean()
    is_layered, is_even = y > 1.2 * x and crossed > 0.7, ground - black < 0.22 * contrast
    if not (contrast > 20 and is_layered and is_even):
        return BScan.NO
    is_gray = np.ptp(small, axis=2).mean() <= 0.15 * gray.mean()
    may_be_round = gray[[0, 0, -1, -1], [0, -1, 0, -1]].max() <= _BLACK
    if is_gray and black < 0.5 * bright and not may_be_round:
        return BScan.SURELY
    return BScan.UNLESS_A_PHOTOGRAPH
