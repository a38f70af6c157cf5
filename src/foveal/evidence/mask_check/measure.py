"""Do a structure's masks lie on what they outline? Shifted, mirrored or mixed-up ones do not."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from foveal.evidence.means import MIN_PATIENTS
from foveal.segmentation.names import standard_name
from foveal.stats.arrays import Array
from foveal.store.pictures import PreparedImages

MOST_IMAGES = 48
#: Masks fit if either measure reaches this. Wrong masks have a `fit` of about 0.5 or less.
LEAST_FIT = 0.75
#: The radii of a pixel's surroundings, and the moves of a mask, as shares of the longer side.
_RADII = 0.02, 0.06
_MOVES = np.outer([0.03, 0.06], np.exp(2j * np.pi * (np.arange(8) + 0.5) / 8)).ravel()
#: What the segmenter marks, for each structure that it can check.
_LIES_IN = {"disc": "disc", "cup": "disc", "rim": "disc", "macula": "macula", "fovea": "macula"}
_LIES_IN |= {"retina": "retina", "vitreous": "vitreous", "choroid": "choroid"}
#: Two masks that share this much mark the same thing.
_LEAST_OVERLAP = 0.75
#: A mask that shares more with its mirror image is not set against that.
_MOST_SYMMETRY = 0.5
#: Such a name stands for a region, which need not look different from its surroundings.
_REGION = re.compile(
    r"^(macula|fovea|rim|vitreous|choroid)$|region|zone|quadrant|sector|half|peri|background", re.I
)


@dataclass(frozen=True)
class Check:
    """A measure that could not be taken is NaN."""

    n: int
    #: The mean of `standing_out`.
    fit: float = np.nan
    #: The share of the masks that lie where the segmenter finds the structure.
    agreement: float = np.nan

    @property
    def verdict(self) -> str:
        best = np.fmax(self.fit, self.agreement)
        if np.isnan(best):
            return "unchecked"
        return "fits" if best >= LEAST_FIT else "doubted"

    @property
    def is_doubted(self) -> bool:
        return self.verdict == "doubted"


def checked(prepared: PreparedImages, rows: Sequence[int], structure: str) -> Check:
    """Check the masks of the first of these images in which the user outlined the structure."""
    stored = prepared.masks
    rows = [row for row in rows if structure in stored.positions.get(row, {})]
    rows = [row for row in rows if stored.source(row, structure) == "given"][:MOST_IMAGES]
    pictures = [prepared.stored.pictures[row] for row in rows]
    masks = [stored.coverage[stored.positions[row][structure]] for row in rows]
    return check_masks(pictures, masks, structure)


def check_masks(pictures: Sequence[Array], masks: Sequence[Array], structure: str) -> Check:
    """Ask the segmenter only about masks that do not plainly fit, since it takes longer."""
    if len(masks) < MIN_PATIENTS:
        return Check(len(masks))
    name, coverage = standard_name(structure).lower(), np.array(masks, np.float32)
    fit = np.nan if _REGION.search(name) else standing_out(pictures, coverage).mean()
    if fit >= LEAST_FIT or name not in _LIES_IN:
        return Check(len(masks), fit)
    return Check(len(masks), fit, _agreement(pictures, coverage, _LIES_IN[name]))


def standing_out(pictures: Sequence[Array], masks: Array) -> Array:
    """Return, from 0 to 1, how well each mask picks out something in its own picture.

    A lesion is brighter or darker than its surroundings. So a right mask covers more of that
    contrast than it does when it is moved a little, mirrored, or laid on pictures whose structure
    lies elsewhere. The result is the share of rivals that it beats in the hardest of these three
    groups, for the kind of contrast that suits the masks best.
    """
    contrasts = np.stack([_contrasts(picture) for picture in pictures])
    height, width = masks.shape[1:]
    moves = (max(height, width) * _MOVES).round()
    down, right = moves.imag.astype(int)[:, None], moves.real.astype(int)[:, None]
    beaten = []
    for own, mask in enumerate(masks):
        y, x = np.nonzero(mask)
        weights = mask[y, x] / mask[y, x].sum()
        covered = weights @ contrasts[:, y, x]
        places = (y + down).clip(0, height - 1), (x + right).clip(0, width - 1)
        rivals = [weights @ contrasts[own][places]]
        rivals.append(covered[(masks[:, y, x] > 0) @ weights < _LEAST_OVERLAP])
        if (mask[y, -1 - x] > 0) @ weights < _MOST_SYMMETRY:
            rivals.append([weights @ contrasts[own, y, -1 - x]])
        shares = [np.greater(covered[own], group).mean(axis=0) for group in rivals if len(group)]
        beaten.append(np.min(shares, axis=0))
    return np.array(beaten)[:, np.mean(beaten, axis=0).argmax()]


def _contrasts(picture: Array) -> Array:
    """Return how much brighter, darker and different each pixel is than its surroundings."""
    kinds = []
    for radius in _RADII:
        side = min(2 * max(1, round(radius * max(picture.shape))) + 1, 255)
        excess = picture.astype(np.float32) - cv2.medianBlur(picture, side)
        excess /= np.abs(excess).mean() or 1
        kinds += [excess.mean(axis=2), -excess.mean(axis=2), np.abs(excess).mean(axis=2)]
    return np.stack(kinds, axis=2)


def _agreement(pictures: Sequence[Array], masks: Array, name: str) -> float:
    """Measure overlap by the smaller mask, so that a wider or narrower convention agrees."""
    from foveal.segmentation.find import find_anatomy

    agrees = []
    for picture, mask in zip(pictures, masks, strict=True):
        if (found := find_anatomy(picture, [name]).masks.get(name)) is not None:
            agrees.append(mask[found].sum() >= _LEAST_OVERLAP * min(mask.sum(), found.sum()))
    return float(np.mean(agrees)) if len(agrees) >= MIN_PATIENTS else np.nan
