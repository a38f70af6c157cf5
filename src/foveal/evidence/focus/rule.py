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

    def weights(self, maps: Array) -> Array:
        """Turn maps of shape (maps, pixels) into weights of that shape, whose rows sum to one."""
        size = round(self.top * maps.shape[1], 9)
        rank = maps.shape[1] - math.ceil(size)
        cut = np.partition(maps, rank, axis=1)[:, [rank]]
        above, tied = maps > cut, maps == cut
        n_above, n_tied = (np.count_nonzero(x, axis=1, keepdims=True) for x in (above, tied))
        if self.ties == "keep":
            return (above | tied) / (n_above + n_tied)
        weights = above / size
        np.copyto(weights, (size - n_above) / n_tied / size, where=tied)
        return weights
