"""Recognize a B-scan, so that no network for photographs is asked about it."""

import cv2
import numpy as np

from foveal.data.images.borders import inside_padding, white_borders
from foveal.segmentation.views import resize
from foveal.stats.arrays import Array

_SIDE = 128


def is_bscan(picture: Array) -> bool:
    """Tell if a picture is gray, with bright layers that run across a dark ground."""
    scan = picture[inside_padding(picture[..., 1])]
    small = resize(np.ascontiguousarray(scan), (_SIDE, _SIDE))
    gray = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
    if np.ptp(small, axis=2).mean() > 0.15 * gray.mean():
        return False
    scanned = cv2.erode((~white_borders(gray)).astype(np.uint8), np.ones((7, 7), np.uint8)) > 0
    if not scanned.any():
        return False
    smooth = cv2.GaussianBlur(gray.astype(np.float32), (0, 0), 1)
    x, y = (
        np.square(cv2.Sobel(smooth, cv2.CV_32F, *order))[scanned].sum()
        for order in ((1, 0), (0, 1))
    )
    black, ground, bright = np.percentile(smooth[scanned], [5, 30, 99])
    contrast = bright - black
    crossed = ((smooth * scanned).max(0) > black + 0.45 * contrast)[scanned.any(0)].mean()
    is_layered, is_dark = y > 1.2 * x, ground - black < 0.22 * contrast and black < 0.5 * bright
    return bool(contrast > 20 and is_layered and is_dark and crossed > 0.7)
