"""Estimate where the retina lies in a B-scan. This is no layer segmentation."""

import cv2
import numpy as np
from PIL import Image
from scipy import ndimage

from foveal.data.images.borders import white_borders
from foveal.stats.arrays import Array

_SIDE = 160  # speckle averages out at this size, and the layers still show
_MARGIN = 2


def retinal_band(image: Image.Image) -> Array:
    """In each column, mark all from the first bright layer to the last, so that dark fluid counts.

    Returns coverage in [0, 1] on a small grid over the whole image. A scan without a bright band is
    covered wholly.
    """
    gray = np.asarray(image.convert("L"))
    scanned = _shrunk(~white_borders(gray)) > 0.99
    smooth = cv2.GaussianBlur(_shrunk(gray) * scanned, (0, 0), sigmaX=2.5, sigmaY=1)
    tissue = _bright_regions(smooth, scanned)
    if not (columns := np.flatnonzero(tissue.any(axis=0))).size:
        return np.ones(tissue.shape, np.float32)
    top = _line(tissue.argmax(axis=0), columns) - _MARGIN
    bottom = _SIDE - _line(tissue[::-1].argmax(axis=0), columns) + _MARGIN
    rows = np.arange(_SIDE)[:, None]
    band = (rows >= top) & (rows < bottom) & scanned
    band[:, : columns[0]] = band[:, columns[-1] + 1 :] = False
    return band.astype(np.float32)


def _shrunk(values: Array) -> Array:
    whole = Image.fromarray(values.astype(np.float32))
    return np.asarray(whole.resize((_SIDE, _SIDE), Image.Resampling.BOX))


def _bright_regions(smooth: Array, scanned: Array) -> Array:
    values = smooth[scanned].astype(np.uint8)
    if values.size == 0 or np.ptp(values) < 8:
        return np.zeros_like(scanned)
    # Otsu's cut would fall between the bright and the dim layers, so go lower.
    otsu, _ = cv2.threshold(values, 0, 255, cv2.THRESH_OTSU)
    vitreous = np.median(values[values <= otsu])
    regions, _ = ndimage.label(smooth > vitreous + 0.75 * (otsu - vitreous))
    sizes = np.bincount(regions[smooth > otsu], minlength=regions.max() + 1)
    sizes[0] = 0
    return sizes[regions] > 0.08 * sizes.max()  # not scale bars, stamps or floaters


def _line(rows: Array, columns: Array) -> Array:
    """Return one row for each column, without spikes, and across shadows and thin-walled cysts."""
    line = ndimage.median_filter(np.interp(np.arange(_SIDE), columns, rows[columns]), 11)
    return ndimage.grey_opening(line, 25)
