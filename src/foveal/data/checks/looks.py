"""Tell from its pixels that a picture is not a retina. It finds mistakes, and not every cat."""

import cv2
import numpy as np
from PIL import Image

from foveal.stats.arrays import Array

_SIDE = 128
#: In words that follow "3 of 8 images".
BLANK, DARK = "are blank", "are nearly black"
DRAWN = "are more like a mask, a drawing or a page of text than a retina"
NOISY = "are more like noise or stripes than a retina"
DISCOLORED = "are blue or green where a retina is not, as if the color channels were mixed up"


def flaw(image: Image.Image) -> str:
    """Return the first of the above that holds for an RGB image, or nothing."""
    small = image.reduce(max(1, min(image.size) // _SIDE))
    colors, gray = np.asarray(small, np.int16), np.asarray(small.convert("L"))
    if np.ptp(gray) < 3:
        return BLANK
    if np.percentile(colors.max(axis=2), 99) < 24:
        return DARK
    if looks_drawn(image) or (gray > 240).mean() > 0.7:
        return DRAWN
    if _likeness_of_rows(gray) < 0.5:
        return NOISY
    red, green, blue = colors.transpose(2, 0, 1)
    corners = np.ix_([0, -1], [0, -1])
    if (blue > red + 30).mean() > 0.25 or (green > red + 80)[corners].all():
        return DISCOLORED
    return ""


def looks_drawn(image: Image.Image) -> bool:
    """Return whether five gray levels make up nine tenths of it."""
    counts = np.sort(image.convert("L").histogram())
    return bool(counts[-5:].sum() > 0.9 * counts.sum())


def _likeness_of_rows(gray: Array) -> float:
    """Return the correlation of each pixel with the one below it."""
    if len(gray) < 2:
        return 1
    return float(cv2.matchTemplate(gray[:-1], gray[1:], cv2.TM_CCOEFF_NORMED)[0, 0])
