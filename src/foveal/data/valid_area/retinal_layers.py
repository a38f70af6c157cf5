"""Trace the retina's inner surface and its pigment epithelium in a B-scan.

Each is the best path from the left edge to the right one, so it crosses shadows and cysts.
"""

import hashlib
from contextlib import suppress
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image
from scipy import ndimage

from foveal.data.geometry import Box, Shape
from foveal.data.images.borders import inside_padding, unscanned
from foveal.stats.arrays import Array

#: All work is done on this grid, where speckle has averaged out and the layers still show.
_HEIGHT, _WIDTH = 256, 128
_ROWS = np.arange(_HEIGHT, dtype=np.float32)[:, None]
#: The choroid's lower edge seldom shows. It is taken to be this deep, in retinal thicknesses.
_CHOROID = 0.7
_FORBIDDEN = -1e3


@dataclass(frozen=True)
class RetinalLayers:
    """Each surface has a row for each column, on a small grid over the scan without padding."""

    inner_surface: Array
    #: The outer edge of the pigment epithelium. It rises over drusen.
    epithelium: Array
    #: False on borders and wedges, and in columns without tissue.
    scanned: Array
    #: The share of the columns in which both surfaces are plain to see.
    certainty: float
    #: The share of the columns with more tissue above the retina, or with little tissue in it.
    crowded: float
    #: How much brighter the choroid is than the vitreous, where the retina is 1 brighter.
    choroid_glow: float
    #: How far the darkest layer within the retina dips, on the same scale.
    layering: float
    #: Where the grid lies in the picture.
    box: Box

    def masks(self, shape: Shape) -> dict[str, Array]:
        """Return the retina, the vitreous and the choroid as booleans of this height and width."""
        inner, outer = self.inner_surface, self.epithelium
        return {
            "retina": self._between(inner, outer, shape),
            "vitreous": self._between(np.zeros_like(inner), inner, shape),
            "choroid": self._between(outer, self._under_choroid, shape),
        }

    def band(self, shape: Shape) -> Array:
        """Return the retina and the choroid, with a thin margin that keeps the surface whole."""
        return self._between(self.inner_surface - 3, self._under_choroid, shape)

    @property
    def thickness(self) -> float:
        """The retina's median thickness, as a share of the scan's height."""
        return float(np.median(self.epithelium - self.inner_surface)) / _HEIGHT

    @property
    def _under_choroid(self) -> Array:
        """Return the choroid's lower edge, which does not rise where the epithelium is lifted."""
        thickness = np.percentile(self.epithelium - self.inner_surface, 35)
        return ndimage.grey_closing(self.epithelium, _WIDTH // 3) + _CHOROID * thickness

    def _between(self, top: Array, bottom: Array, shape: Shape) -> Array:
        x, y, across, down = self.box
        left, right = (round(side * shape[1]) for side in (x, x + across))
        first, last = (round(side * shape[0]) for side in (y, y + down))
        height, width, mask = last - first, right - left, np.zeros(shape, bool)
        if height and width:
            rows = (np.arange(height)[:, None] + 0.5) * _HEIGHT / height
            places = (np.arange(width) + 0.5) * _WIDTH / width - 0.5
            top, bottom = (np.interp(places, np.arange(_WIDTH), line) for line in (top, bottom))
            scanned = cv2.resize(self.scanned.astype(np.uint8), (width, height)) > 0
            mask[first:last, left:right] = (rows >= top) & (rows < bottom) & scanned
        return mask


#: The valid area and the segmenter trace the same scans, so up to a few hundred are kept.
_traced: dict[object, RetinalLayers | None] = {}
_MOST_KEPT = 300


def trace_layers(image: Image.Image) -> RetinalLayers | None:
    """Return the layers, or None if the picture has no bright band under a darker space."""
    gray = np.asarray(image.convert("L"))
    key = gray.shape, hashlib.sha256(gray.tobytes()).digest()
    with suppress(KeyError):
        return _traced[key]
    if len(_traced) >= _MOST_KEPT:
        _traced.clear()
    _traced[key] = layers = _trace(gray)
    return layers


def _trace(gray: Array) -> RetinalLayers | None:
    rows, columns = inside_padding(gray)
    gray, (height, width) = gray[rows, columns], gray.shape
    box = columns.start / width, rows.start / height, gray.shape[1] / width, len(gray) / height
    scanned = _shrunk(~unscanned(gray)) > 0.99
    if scanned.mean() < 0.1:
        return None
    small = _shrunk(gray)
    ground = np.percentile(small[scanned], 25)
    small = np.where(scanned, small, ground).astype(np.float32)
    small[_stamps(small)] = ground
    spine = _spine(small)
    if (tissue := _as_tissue(small, scanned, spine)) is None:
        return None
    inner = _inner_surface(tissue, spine)
    outer = _epithelium(tissue, inner, spine)
    inside = (inner <= _ROWS) & (outer > _ROWS)
    filled = (tissue * inside).sum(axis=0) / inside.sum(axis=0).clip(min=1)
    has_tissue = ndimage.binary_fill_holes(filled > 0.25)
    if not has_tissue.any():
        return None
    steps = _step_down(tissue, 1.5, 2.5)
    plain = (_along(-steps, inner) > 0.15) & (_along(steps, outer) > 0.1)
    smooth = _blurred(tissue, 1.5, 1.5)
    is_tissue, thickness = smooth > 0.5, inside.sum(axis=0)
    above, within = ((is_tissue & part).sum(axis=0) for part in (inner > _ROWS, inside))
    crowded = (above > 0.4 * thickness) | (within < 0.6 * thickness)
    gap = 0.25 * np.percentile(outer - inner, 35)
    glow = _along(smooth, outer + gap) - _along(smooth, inner - gap)
    return RetinalLayers(
        inner_surface=inner,
        epithelium=outer,
        scanned=scanned & has_tissue,
        certainty=float(plain.mean()),
        crowded=float(crowded.mean()),
        choroid_glow=float(np.median(glow[has_tissue])),
        layering=float(np.median(_deepest_dip(smooth * inside)[has_tissue])),
        box=box,
    )


def _spine(small: Array) -> Array:
    """Return the path along the brightest band."""
    return _best_path(_blurred(small, 2, 6) / max(small.max(), 1), 0.03)


def _stamps(small: Array) -> Array:
    """Return what is brighter than the retina and lies far under it, such as a scale bar."""
    peak = float(np.median(small.max(axis=0)))
    is_stamp = (small > 1.3 * peak) & (_spine(small.clip(max=0.7 * peak)) + _HEIGHT / 5 < _ROWS)
    return cv2.dilate(is_stamp.astype(np.uint8), np.ones((13, 7), np.uint8)) > 0


def _deepest_dip(values: Array) -> Array:
    """Return for each column how far a row lies under the brightest ones both above and below."""
    above, below = np.maximum.accumulate(values), np.maximum.accumulate(values[::-1])[::-1]
    return (np.minimum(above, below) - values).max(axis=0)


def _as_tissue(small: Array, scanned: Array, spine: Array) -> Array | None:
    """Scale the scan so that the vitreous is 0, and the retina's middle layers are about 1."""
    smooth, above = _blurred(small, 1.5, 1.5), scanned & (spine > _ROWS)
    if above.mean() < 0.02:
        return None
    values = smooth[above]
    dark, bright = np.percentile(values, 20), np.median(_along(smooth, spine))
    cut = dark + 0.2 * (bright - dark)
    for _ in range(3):  # two means, from a low start, since bright layers would pull the cut up
        if not (values > cut).any():
            return None
        vitreous, retina = np.median(values[values <= cut]), np.median(values[values > cut])
        cut = (vitreous + retina) / 2
    return (small - vitreous) / (retina - vitreous) if retina - vitreous >= 6 else None


def _inner_surface(tissue: Array, spine: Array) -> Array:
    """Return the line with little tissue above it, little darkness under it, and a step across it.

    Darkness with tissue on both sides costs nothing, because cysts are as dark as the vitreous.
    """
    smooth, above = _blurred(tissue, 1, 1), spine > _ROWS
    noise = 1.5 * np.median(abs(smooth[above & (smooth < 0.4)]))
    faintest = float(np.clip(0.15 + 2 * noise, 0.2, 0.4))
    closed = ndimage.grey_closing(smooth, (1, _WIDTH // 4))
    evidence = (smooth / faintest - 1).clip(0, 1) + (closed / faintest - 1).clip(-1, 0)
    edge = -_step_down((tissue / faintest).clip(max=2.2), 0.8, 1.5)
    score = 4 * edge - (evidence * above).cumsum(axis=0)
    first_light = _best_path(np.where(spine >= _ROWS, score, _FORBIDDEN), 1)
    return _moved_down(_smoothed(first_light), -_step_down(tissue, 0.8, 1), 3)


def _epithelium(tissue: Array, inner: Array, spine: Array) -> Array:
    """Find the last bright layer, and then the fall in brightness just under it."""
    thickness = max(float(np.percentile(spine - inner, 75)), 8)
    smooth = _blurred(tissue, 1.2, 0.06 * thickness)
    smooth /= max(float(np.median(smooth.max(axis=0))), 1e-3)
    depth = (_ROWS - inner) / thickness
    # Nerve fibers and exudates are as bright, but have another bright layer under them.
    brightest_under = np.maximum.accumulate(smooth[::-1])[::-1]
    gap = round(0.3 * thickness)
    under = np.pad(brightest_under[gap:], ((0, gap), (0, 0)))
    score = (smooth.clip(max=1.1) - 0.8 * under) - 1.5 * (0.45 - depth).clip(min=0)
    ridge = _smoothed(_best_path(np.where(depth > 0, score, _FORBIDDEN), 0.09))
    outer = _moved_down(ridge, _step_down(tissue, 1, 0.05 * thickness), round(0.35 * thickness))
    return np.maximum(outer, inner)


def _moved_down(line: Array, edge: Array, most: int) -> Array:
    """Return the strongest edge up to `most` rows under the line, along the line's own course."""
    rows = (line.astype(int) + np.arange(most + 1)[:, None]).clip(max=_HEIGHT - 1)
    near = np.take_along_axis(edge, rows, axis=0)
    usual = max(float(np.median(near.max(axis=0))), 1e-3)
    return _smoothed(rows[0] + _best_path(near / usual, 0.15))


def _best_path(score: Array, cost: float) -> Array:
    """Return the row in each column that gives the highest sum, less `cost` for each row moved."""
    ramp = cost * np.arange(len(score))
    totals = score.T.astype(float)
    for column in range(1, len(totals)):
        last = totals[column - 1]
        from_above = np.maximum.accumulate(last + ramp) - ramp
        from_below = np.maximum.accumulate((last - ramp)[::-1])[::-1] + ramp
        totals[column] += np.maximum(from_above, from_below)
    path = [totals[-1].argmax()]
    for total in totals[-2::-1]:
        path.append((total - abs(ramp - ramp[path[-1]])).argmax())
    return np.array(path[::-1])


def _step_down(values: Array, across: float, down: float) -> Array:
    """Return how much brighter it is above each pixel than below, as the height of a step."""
    return -np.gradient(_blurred(values, across, down), axis=0) * down * np.sqrt(2 * np.pi)


def _smoothed(path: Array) -> Array:
    """Return the path as a line through the middles of its pixels, without stairs."""
    return ndimage.gaussian_filter1d(path + 0.5, 0.8, mode="nearest")


def _along(values: Array, line: Array) -> Array:
    return values[line.astype(int).clip(0, _HEIGHT - 1), np.arange(_WIDTH)]


def _blurred(values: Array, across: float, down: float) -> Array:
    return cv2.GaussianBlur(values, (0, 0), sigmaX=across, sigmaY=down)


def _shrunk(values: Array) -> Array:
    whole = Image.fromarray(values.astype(np.float32))
    return np.asarray(whole.resize((_WIDTH, _HEIGHT), Image.Resampling.BOX))
