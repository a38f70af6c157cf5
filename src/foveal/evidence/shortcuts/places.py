"""Look for cues that nobody named: places that are fixed in the image's coordinates.

A burned-in mark has sharp edges at the same pixels in many patients. The disc may lie at nearly the
same place too, but its edges and vessels move by several pixels, so its fine detail averages out.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import cv2
import numpy as np
import pandas as pd

from foveal.edits.swaps.scene import detail, grown
from foveal.evidence.focus.rule import FocusRule
from foveal.evidence.mask_source import GIVEN, overall
from foveal.evidence.shortcuts.tables import LEAST_ON_A_SIDE
from foveal.segmentation.names import standard_name
from foveal.stats.arrays import Array
from foveal.store.pictures import PreparedImages, StoredMasks

#: Patients' detail agrees from 0 (unrelated) to 1. A mark in a third of a class gives 0.1. Chance
#: alone can reach about 4 over the number of patients.
_AGREEING, _BY_CHANCE = 0.1, 5
#: Detail under so many gray levels is noise.
_FAINT = 2
#: Beyond these shares, a pattern may be anatomy that was aligned: its area, its length, and how
#: much of the retina round it, or of all the retina, is fixed too.
_LARGEST, _LONGEST, _MOST_FIXED = 0.05, 0.5, 0.15
#: Of a class's patients, the share whose focus lies on a pattern, or on a place without one.
_SOME_FOCUS, _MUCH_FOCUS = 0.15, 0.25
_MOST_PATTERNS, _MOST_PATIENTS = 2, 500


@dataclass(frozen=True)
class Place:
    mask: Array
    is_fixed: bool
    focus: float
    outside: float
    structure: str = ""
    mask_source: str = ""

    @property
    def box(self) -> list[float]:
        """Return left, top, right and bottom, as shares that are rounded outwards."""
        left, top, width, height = np.array(cv2.boundingRect(self.mask.astype(np.uint8)))
        corners = np.array([[left, top], [left + width, top + height]])
        starts, ends = corners * 100 / self.mask.shape[::-1]
        return [*(np.floor(starts) / 100).tolist(), *(np.ceil(ends) / 100).tolist()]

    @property
    def cells(self) -> dict[str, object]:
        """Return its part of a row of the table `cues`."""
        cells = {"box": " ".join(f"{side:g}" for side in self.box), "fixed": self.is_fixed}
        cells |= {"outside": self.outside, "focus": self.focus}
        return cells | {"structure": self.structure, "mask_source": self.mask_source}


@dataclass(frozen=True)
class ClassMeans:
    """Over the patients of one class, with one image each."""

    name: str
    count: int
    picture: Array
    valid: Array
    #: The mean of the detail, scaled to a local size of 1, and how far two patients' agrees.
    detail: Array
    agreement: Array
    #: The mean map, and how often a pixel is in the focus. Zeros if no patient has a map.
    heatmap: Array
    focus: Array


def _local_square(values: Array) -> Array:
    return cv2.GaussianBlur(np.square(values).sum(axis=2), (0, 0), 2)


def class_means(
    images: pd.DataFrame,
    prepared: PreparedImages,
    map_of: Callable[[int], Array | None],
    rule: FocusRule,
) -> Iterator[ClassMeans]:
    """`images` have a `side`. Classes with too few patients are left out."""
    for name, own in images.groupby("side"):
        rows = own.drop_duplicates("group").index[:_MOST_PATIENTS]
        if (count := len(rows)) < LEAST_ON_A_SIDE:
            continue
        pictures, details = np.zeros((2, *prepared.shape, 3), np.float32)
        valids, squares, maps, focus = np.zeros((4, *prepared.shape), np.float32)
        mapped = 0
        for row in rows:
            picture, valid = prepared.stored.pictures[row], prepared.stored.valid[row]
            fine = detail(picture)
            fine[grown(valid, 4) & grown(~valid, 4)] = 0  # the rim is fixed in every photograph
            fine /= np.sqrt(_local_square(fine) + _FAINT**2)[..., None]
            pictures, valids = pictures + picture, valids + valid
            details, squares = details + fine, squares + _local_square(fine)
            if (heatmap := map_of(row)) is not None:
                top = rule.weights(heatmap.reshape(1, -1)).reshape(heatmap.shape)
                maps += heatmap
                focus += top * rule.top * top.size
                mapped += 1
        agreement = (_local_square(details) - squares) / (count * (count - 1))
        means = pictures / count, valids / count, details / count, agreement
        has_maps = mapped >= LEAST_ON_A_SIDE
        of_maps = [total / mapped if has_maps else 0 * total for total in (maps, focus)]
        yield ClassMeans(name, count, *means, *of_maps)


def find_places(
    means: list[ClassMeans], images: pd.DataFrame, prepared: PreparedImages
) -> list[Place]:
    """Find the fixed patterns that draw the focus or differ by class, then its usual place."""
    if len(means) < 2:
        return []
    focus = np.max([m.focus for m in means], axis=0)
    valid = np.mean([m.valid for m in means], axis=0)
    spread = np.max([_contrast(one, means) for one in means], axis=0)
    reach, ranked = max(2, round(0.04 * max(prepared.shape))), []
    for mask in _fixed_patterns(means, valid > 0.5):
        drawn = float(focus[grown(mask, reach)].max())
        if (score := max(drawn, spread[mask].max())) >= _SOME_FOCUS:
            ranked.append((score, Place(mask, True, drawn, 1 - float(valid[mask].mean()))))
    places = [place for _, place in sorted(ranked, key=lambda pair: -pair[0])[:_MOST_PATTERNS]]
    if (peak := float(focus.max())) >= _MUCH_FOCUS:
        _, regions = cv2.connectedComponents((focus >= peak / 2).astype(np.uint8))
        mask = regions == regions.flat[focus.argmax()]
        if not mask.all() and not any((grown(mask, reach) & one.mask).any() for one in places):
            places.append(Place(mask, False, peak, 1 - float(valid[mask].mean())))
    return [_with_anatomy(place, images, prepared) for place in places]


def _contrast(one: ClassMeans, means: list[ClassMeans]) -> Array:
    """Return how far a class's mean detail differs from the other classes', beyond chance."""
    others = [other for other in means if other is not one]
    rest = np.average([m.detail for m in others], axis=0, weights=[m.count for m in others])
    return _local_square(one.detail - rest) - 1 / one.count - 1 / sum(m.count for m in others)


def _fixed_patterns(means: list[ClassMeans], retina: Array) -> Iterator[Array]:
    side = max(retina.shape)
    fixed = np.any([m.agreement > max(_AGREEING, _BY_CHANCE / m.count) for m in means], axis=0)
    if (fixed & retina).sum() > _MOST_FIXED * retina.sum():
        return
    count, groups = cv2.connectedComponents(grown(fixed, max(1, side // 64)).astype(np.uint8))
    for number in range(1, count):
        hull = cv2.convexHull(cv2.findNonZero((fixed & (groups == number)).astype(np.uint8)))
        pattern = cv2.fillConvexPoly(np.zeros(fixed.shape, np.uint8), hull, (1,)).astype(bool)
        around = grown(pattern, side // 10) & ~pattern & retina
        is_long = np.divide(cv2.boundingRect(hull)[2:], retina.shape[::-1]).max() > _LONGEST
        may_be_anatomy = is_long or (fixed & around).sum() > _MOST_FIXED * around.sum()
        if pattern.mean() <= _LARGEST and not (may_be_anatomy and retina[pattern].mean() > 0.1):
            yield grown(pattern, 1)


def _with_anatomy(place: Place, images: pd.DataFrame, prepared: PreparedImages) -> Place:
    """Name the structure that usually lies there. The place may be that structure."""
    masks, found = prepared.masks, []
    excusing = ((row, _excusing(place, masks, row)) for row in images.index)
    for row, structures in islice((pair for pair in excusing if pair[1]), 100):
        for structure in structures:
            coverage = masks.coverage[masks.positions[row][structure]].astype(np.float32)
            both = coverage[place.mask].sum()
            of_structure = 0 if place.is_fixed else both / coverage.sum()
            share = max(both / place.mask.sum(), of_structure)
            found.append((structure, share, both, masks.source(row, structure)))
    each = pd.DataFrame(found, columns=["structure", "share", "area", "source"]).groupby(
        "structure"
    )
    shares = each[["share", "area"]].mean()
    if (there := shares.area[shares.share >= 0.5]).empty:
        return place
    structure = there.idxmax()
    return replace(
        place, structure=structure, mask_source=overall(each.source.get_group(structure))
    )


def _excusing(place: Place, masks: StoredMasks, row: int) -> list[str]:
    """Return the image's structures that can excuse a place as anatomy.

    Found masks lie all over the eye, and nobody has said that the disease shows there. So only
    the disc counts, and for a place without a fixed pattern the macula.
    """
    return [
        name
        for name in masks.positions.get(row, {})
        if masks.source(row, name) == GIVEN
        or standard_name(name) in (("disc",) if place.is_fixed else ("disc", "macula"))
    ]
