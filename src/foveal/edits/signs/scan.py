"""The surfaces of a B-scan's retina, and warps that move tissue up and down between them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import cv2
import numpy as np
from scipy import ndimage

from foveal.data.patches import Patch
from foveal.edits.edit import Picture, Unfit
from foveal.stats.arrays import Array

#: Signs are drawn in this share of the retina's width. It leaves out the disc of a wide scan.
_CENTRAL = 0.6
_THINNEST = 8


@dataclass(frozen=True)
class Scan:
    """The central columns of a B-scan. Each line has a row for each column."""

    left: int
    pixels: Array
    valid: Array
    #: The retina's inner surface, and the outer edge of its pigment epithelium.
    inner: Array
    outer: Array
    #: The retina's median thickness, in pixels.
    thickness: float

    @property
    def columns(self) -> Array:
        return np.arange(len(self.inner), dtype=np.float32)

    @property
    def rows(self) -> Array:
        return np.arange(len(self.pixels), dtype=np.float32)[:, None]

    @property
    def ceiling(self) -> Array:
        """Return the first row under any border."""
        return self.valid.argmax(axis=0).astype(np.float32)

    @property
    def floor(self) -> Array:
        return (len(self.valid) - 1 - self.valid[::-1].argmax(axis=0)).astype(np.float32)

    def between(self, inner: Array, outer: Array) -> "Scan":
        """Return the same scan, as if the retina lay between these lines."""
        return replace(self, inner=inner, outer=outer)

    def warped(self, lines: Sequence[Array], lifts: Sequence[Array | float]) -> Array:
        """Lift each line, from the top one down, and stretch what lies between them to fit."""
        moved = [(line - lift, lift) for line, lift in zip(lines, lifts, strict=True)]
        shift = np.zeros(self.valid.shape, np.float32) + lifts[0]
        for (upper, upper_lift), (lower, lower_lift) in pairwise(moved):
            share = ((self.rows - upper) / np.maximum(lower - upper, 1e-3)).clip(0, 1)
            shift += (lower_lift - upper_lift) * share
        x, y = np.broadcast_to(self.columns, shift.shape), (self.rows + shift).astype(np.float32)
        return cv2.remap(self.pixels, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)

    def band(self, top: Array, depth: float) -> Array:
        """Return the tissue under a line, straightened, as floats."""
        y = np.rint(top + np.arange(max(round(depth), 3))[:, None]).clip(self.ceiling, self.floor)
        return self.pixels[y.astype(int), np.arange(len(top))].astype(np.float32)

    def speckle(self, band: Array) -> Array:
        """Return a band's own speckle, repeated to the scan's height without a visible pattern."""
        grain = band - cv2.GaussianBlur(band, (21, 1), 3)  # along the layers, so that none shows
        count = len(self.pixels) // len(grain) + 1
        return np.vstack([np.roll(grain, 37 * i, axis=1) for i in range(count)])[: len(self.pixels)]

    def patch(self, pixels: Array, allowed: Array | bool = True) -> list[Patch]:
        """Return these columns as a patch. Borders stay as they are."""
        keep = (self.valid & allowed).view(np.uint8)
        return [Patch(0, self.left, cv2.copyTo(pixels, keep, self.pixels.copy()))]


def scan_of(picture: Picture) -> Scan:
    mask = picture.masks["retina"]
    if len(shown := np.flatnonzero(mask.any(axis=0))) < 4 * _THINNEST:
        raise Unfit("The retina is too small to draw in.")
    margin = round((1 - _CENTRAL) / 2 * (shown[-1] - shown[0]))
    columns = np.arange(shown[0] + margin, shown[-1] + 1 - margin)
    if np.isin(columns, shown).mean() < 0.9:
        raise Unfit("The retina's middle is not in view.")
    edges = mask.argmax(axis=0) - 0.5, len(mask) - 0.5 - mask[::-1].argmax(axis=0)
    if (thickness := float(np.median((edges[1] - edges[0])[shown]))) < _THINNEST:
        raise Unfit("The retina is too small to draw in.")
    inner, outer = (
        ndimage.gaussian_filter1d(np.interp(columns, shown, edge[shown]), len(columns) / 80)
        for edge in edges
    )
    part = np.s_[:, columns[0] : columns[-1] + 1]
    pixels, valid = np.ascontiguousarray(picture.pixels[part]), picture.valid[part]
    return Scan(int(columns[0]), pixels, valid, inner.astype("f4"), outer.astype("f4"), thickness)


def dome(columns: Array, center: float, half_width: float) -> Array:
    """Return a bump of height 1, which meets the ground without a kink."""
    return (1 - ((columns - center) / half_width) ** 2).clip(min=0) ** 2


def painted(pixels: Array, paint: Array, cover: Array) -> Array:
    """Lay paint over the share of each pixel that `cover` gives."""
    cover = cover.clip(0, 1).astype(np.float32)
    return cv2.blendLinear(paint.clip(0, 255).astype(np.uint8), pixels, cover, 1 - cover)
