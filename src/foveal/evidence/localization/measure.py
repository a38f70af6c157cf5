"""Three measures of one map against one mask that stay meaningful for tiny lesions."""

import cv2
import numpy as np

from foveal.evidence.focus.rule import FocusRule
from foveal.stats.arrays import Array

MEASURES = {"hit_rate": "Hit rate", "auroc": "Pixel AUROC", "lesion_recall": "Lesions touched"}


class RankedMap:
    """A map within the valid area. Pixels are named by their place among the valid ones."""

    def __init__(self, heatmap: Array, valid: Array, top: float) -> None:
        self.values = heatmap[valid].astype(np.float32, copy=False)
        order, count = _order(self.values), len(self.values)
        ascending = self.values[order]
        starts = np.flatnonzero(np.r_[True, ascending[1:] != ascending[:-1], True])
        #: How many pixels are lower, with half of those that tie.
        self.ranks = np.empty(count)
        self.ranks[order] = np.repeat((starts[:-1] + starts[1:]) / 2, np.diff(starts))
        self.peaks = order[starts[-2] :]
        #: The focus, where each pixel counts 1. Those that tie at its edge are partly inside.
        self.focus, weights = FocusRule(top=top).focus(self.values)
        self.inside = weights * top * count


def _order(values: Array) -> Array:
    """Return what `argsort` does for float32, in half the time, by sorting each with its place."""
    bits = values.view(np.int32)
    keys = (bits ^ (bits >> 31 & 0x7FFFFFFF)).astype(np.int64)  # negative numbers count down
    keys <<= 32
    keys |= np.arange(len(keys))
    keys.sort()
    keys &= 0xFFFFFFFF
    return keys


class Lesions:
    """A mask within the valid area. A lesion is a connected set of partly covered pixels."""

    def __init__(self, coverage: Array, valid: Array, hit_distance: float) -> None:
        drawn = ((coverage > 0) & valid).astype(np.uint8)
        self.count, numbers = cv2.connectedComponents(drawn, connectivity=8)
        distances = cv2.distanceTransform(1 - drawn, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        self.near = distances[valid] <= hit_distance * max(coverage.shape)
        self.pixels = np.flatnonzero(drawn[valid])
        self.numbers = numbers[valid].astype(int)
        self.covered = coverage[valid][self.pixels].astype(float)

    def found_by(self, one: RankedMap) -> dict[str, float]:
        """Measure how well the map finds these lesions.

        A constant map gets the chance level of the first two measures, and the focus's size.
        """
        touched = np.zeros(self.count)
        np.maximum.at(touched, self.numbers[one.focus], one.inside)
        values = self.near[one.peaks].mean(), self._auroc(one), touched[1:].mean()
        return dict(zip(MEASURES, values, strict=True))

    def _auroc(self, one: RankedMap) -> float:
        """Return the AUROC of the map's pixels.

        A pixel is lesion by the share that is covered, so thin structures keep their weight.
        """
        lesion = self.covered.sum()
        pairs = lesion * (len(one.values) - lesion)
        return (self.covered @ one.ranks[self.pixels] - lesion**2 / 2) / pairs if pairs else np.nan
