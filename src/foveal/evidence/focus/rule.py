"""The focus of a map: its top pixels."""

import math
from typing import Literal

import numpy as np
from pydantic import Field

from foveal.options import Options
from foveal.stats.arrays import Array


class FocusRule(Options):
    """`ties="share"` keeps the focus at exactly `top`; `"keep"` takes in every tied pixel."""

    top: float = Field(0.05, gt=0, lt=1)
    ties: Literal["share", "keep"] = "share"

    def focus(self, values: Array) -> tuple[Array, Array]:
        """Return the places in a flat map that are in focus, and weights that sum to one."""
        size = round(self.top * len(values), 9)
        # A full sort is quicker than a partition where most of a map is zero.
        cut = np.sort(values)[len(values) - math.ceil(size)]
        places = np.flatnonzero(values >= cut)
        if self.ties == "keep":
            return places, np.full(len(places), 1 / len(places))
        above = values[places] > cut
        n_above = np.count_nonzero(above)
        return places, np.where(above, 1 / size, (size - n_above) / (len(places) - n_above) / size)

    def weights(self, maps: Array) -> Array:
        """Turn maps of shape (maps, pixels) into weights of that shape, whose rows sum to one."""
        weights = np.zeros(maps.shape)
        for own, (places, shares) in zip(weights, map(self.focus, maps), strict=True):
            own[places] = shares
        return weights

    def share_on(self, values: Array, masks: Array) -> Array:
        """Return how much of a flat map's focus lies on each of the masks, (masks, pixels)."""
        places, weights = self.focus(values)
        return masks.take(places, axis=-1) @ weights
