"""An image taken apart into its anatomy, the plain retina round that, and the background."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np
from scipy.ndimage import median_filter

from foveal.data.preprocessing import Preprocessing, oval_mask
from foveal.segmentation.names import standard_name
from foveal.stats.arrays import Array
from foveal.store.pictures import PreparedImages

#: The pixels by which the rim of the valid area glows into the background.
RIM = 2
#: These run through the whole picture, so nothing could be swapped without them.
EVERYWHERE = "vessels", "arteries", "veins", "retina", "vitreous", "choroid"
#: As shares of the longer side: the margin that belongs to a structure, and the fade beyond it.
_MARGIN, _FADE = 0.02, 0.04
#: The gray levels by which a lesion differs from the retina round it, at the least.
_STANDS_OUT = 50
_PIXELS_KEPT = 128 * 224**2


def grown(mask: Array, pixels: int) -> Array:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * pixels + 1,) * 2)
    return cv2.dilate(mask.astype(np.uint8), disc).astype(bool)


def detail(picture: Array) -> Array:
    return picture - cv2.GaussianBlur(picture.astype(np.float32), (0, 0), 1.5)


def pasted(picture: Array, where: Array, onto: Array) -> Array:
    return cv2.copyTo(picture, where.astype(np.uint8), onto.copy())


def blended(picture: Array, weight: Array, onto: Array) -> Array:
    """Return bytes with this share of the first picture at each pixel."""
    weight = weight.astype(np.float32)
    return cv2.blendLinear(picture, onto, weight, 1 - weight)


def as_bytes(picture: Array) -> Array:
    return cv2.convertScaleAbs(np.maximum(picture, 0))


def shrunk(values: Array, side: int) -> Array:
    return cv2.resize(values, (side, side), interpolation=cv2.INTER_AREA)


def smoothed(picture: Array, where: Array, sigma: float) -> Array:
    """Return the blur of these pixels alone, which reaches over the others too."""
    height, width = where.shape
    step = max(1, int(sigma / 2))
    both = cv2.merge([*cv2.split(pasted(picture, where, 0 * picture)), where * np.uint8(255)])
    size = max(1, width // step), max(1, height // step)
    small = cv2.resize(both.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    near, far = (cv2.GaussianBlur(small, (0, 0), times * sigma / step) for times in (1, 4))
    total = near + 1e-2 * far + 1e-5 * np.array(cv2.mean(small), np.float32)
    return cv2.resize(255 * total[..., :3] / total[..., 3:].clip(min=1e-12), (width, height))


def without_stamps(picture: Array, field: Array) -> Array:
    """Return a photograph's field of view without a stamp that touches it, and so was taken in.

    A stamp is thin, sticks out, and is not red as the rim of a retina is.
    """
    brightness = np.max(cv2.split(picture), axis=0)
    lit = field & (brightness > 0.2 * np.median(brightness[field][::5]))
    wide = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (max(field.shape) // 8 | 1,) * 2)
    body = cv2.morphologyEx(lit.astype(np.uint8), cv2.MORPH_OPEN, wide)
    if not body.any() or body.sum() < 0.95 * lit.sum():
        return field
    outlines, _ = cv2.findContours(body, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    hull = cv2.convexHull(np.concatenate(outlines))
    inside = cv2.fillConvexPoly(np.zeros_like(body), hull, (1,)) > 0
    red, _, blue, _ = cv2.mean(picture, (lit & ~grown(inside, RIM)).astype(np.uint8))
    return field & inside if blue > max(0.8 * red, _STANDS_OUT) else field


@dataclass(frozen=True)
class Scene:
    picture: Array
    valid: Array
    is_bscan: bool
    #: The structures that are outlined here, by their standard names. A mask may be empty.
    masks: dict[str, Array]
    #: The stored valid area holds a stamp, which `valid` does not.
    has_stamp: bool = False

    @property
    def side(self) -> int:
        return max(self.valid.shape)

    @cached_property
    def _to_anatomy(self) -> Array:
        """Return each pixel's distance from the nearest mask, as a share of the longer side."""
        outside = ~np.any([np.zeros_like(self.valid), *self.masks.values()], axis=0)
        return (cv2.distanceTransform(outside.astype(np.uint8), cv2.DIST_L2, 3) / self.side).clip(
            max=1
        )

    @cached_property
    def anatomy(self) -> Array:
        """Return the masks with a margin, since no outline is exact."""
        return self._to_anatomy <= _MARGIN

    @cached_property
    def free(self) -> Array:
        """Return how far each pixel may change: 0 on the anatomy, and 1 away from it."""
        return ((self._to_anatomy - _MARGIN) / _FADE).clip(0, 1)

    @cached_property
    def lit(self) -> Array:
        """Return the valid area without the notches in a photograph's field of view."""
        if self.is_bscan or self.valid.all() or not self.valid.any():
            return self.valid
        brightness = cv2.medianBlur(np.max(cv2.split(self.picture), axis=0), 3)
        dark, usual = (np.median(brightness[part][::5]) for part in (~self.valid, self.valid))
        lit = self.valid & (brightness > dark + 0.1 * (usual - dark))
        outlines, _ = cv2.findContours(
            lit.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
        )
        whole = cv2.drawContours(np.zeros(lit.shape, np.uint8), outlines, -1, (1,), cv2.FILLED) > 0
        # A notch is small. More darkness than that is a shadow on the retina.
        return whole if whole.sum() > 0.8 * self.valid.sum() else self.valid

    @cached_property
    def inner(self) -> Array:
        """Return the lit area without its rim."""
        inner = ~grown(np.pad(~self.lit, 1, constant_values=True), RIM)[1:-1, 1:-1]
        return inner if inner.any() else np.ones_like(inner)

    @cached_property
    def plain(self) -> Array:
        """Return the retina in which cues are measured."""
        plain = self.inner & ~self.anatomy
        return plain if plain.any() else self.inner

    @cached_property
    def without_anatomy(self) -> Array:
        """Return the picture with its anatomy filled in from the retina round it."""
        if not self.anatomy.any():
            return self.picture
        fill = as_bytes(smoothed(self.picture, self.plain, _FADE * self.side))
        return pasted(fill, self.anatomy & self.valid, self.picture)

    @cached_property
    def usual(self) -> Array:
        """Return the median color round each pixel. In a B-scan, that is along the layers."""
        small = shrunk(self.picture, 64)
        if self.is_bscan:
            return cv2.resize(median_filter(small, (1, 21, 1)), self.valid.shape[::-1])
        inner = shrunk(self.inner * np.uint8(255), 64) > 250
        small = pasted(small, inner, as_bytes(smoothed(small, inner, 2)))
        return cv2.resize(cv2.medianBlur(small, 21), self.valid.shape[::-1])

    @cached_property
    def ordinary(self) -> Array:
        """Return `free`, but 0 on what stands out from the retina too. That may be a lesion."""
        contrast = np.max(cv2.split(cv2.absdiff(self.picture, self.usual)), axis=0) * self.inner
        limit = max(_STANDS_OUT, 2 * np.quantile(contrast[self.plain][::3], 0.85))
        odd = grown(contrast > limit, max(1, round(self.side * _MARGIN / 2)))
        return self.free * ~odd * (1 - cv2.blur(odd.astype(np.float32), (3, 3)))

    def changed(self, picture: Array) -> Array:
        """Return the changed picture in the valid area, with the anatomy as it was."""
        return blended(picture, self.ordinary * self.valid, self.picture)


class Scenes:
    """Call it with an image's row. The latest scenes are kept, with all that was found in them."""

    def __init__(self, prepared: PreparedImages, steps: Preprocessing) -> None:
        self._shown = oval_mask(steps.oval, prepared.shape) if steps.oval else True
        self.stored, self._masks = prepared.stored, prepared.masks
        self.kept = max(3, _PIXELS_KEPT // int(np.prod(prepared.shape)))
        self._scene = lru_cache(self.kept)(self._read)
        self._outlined: dict[int, list[tuple[str, int]]] = {}
        for position, mask in enumerate(self._masks.index.itertuples()):
            if (name := standard_name(mask.structure)) not in EVERYWHERE:
                self._outlined.setdefault(mask.row, []).append((name, position))

    def __call__(self, row: int) -> Scene:
        return self._scene(row)

    def structures(self, row: int) -> set[str]:
        return {name for name, _ in self._outlined.get(row, ())}

    def _read(self, row: int) -> Scene:
        picture, kind = self.stored.pictures[row], self.stored.index.valid_area[row]
        is_gray = np.ptp(picture[::4, ::4], axis=2).mean() < 2
        is_bscan = kind == "retinal-band" or (is_gray and kind != "field-of-view")
        outlined = self._outlined.get(row, ())
        masks = {name: self._masks.coverage[at].astype(np.float32) > 0.1 for name, at in outlined}
        field = valid = self.stored.valid[row]
        if kind == "field-of-view" and field.any():
            valid = without_stamps(picture, field)
        # A larger mask outlines a region, such as the field of view, and would leave no retina.
        masks = {name: mask for name, mask in masks.items() if 2 * mask[valid].sum() <= valid.sum()}
        return Scene(picture, valid & self._shown, bool(is_bscan), masks, valid is not field)
