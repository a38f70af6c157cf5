"""The few classes into which any kind of label is divided, for swaps and for balancing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import log_expit

from foveal.stats.arrays import Array


@dataclass(frozen=True, order=True)
class ScoredClass:
    """A class, a half of the grades or values, or a finding.

    Its log-odds are `sign` times those of the `target`, less the `offset`. A sign of 0 stands for
    "none of the targets".
    """

    name: str
    target: int = 0
    sign: int = 1
    offset: float = 0

    def log_odds(self, of_targets: Array) -> Array:
        """Turn the targets' log-odds, as (images, targets), into this one's, as (images,)."""
        if self.sign:
            return self.sign * (of_targets[:, self.target] - self.offset)
        none = log_expit(-of_targets).sum(axis=1).clip(max=-1e-300)
        return none - np.log(-np.expm1(none))


def most_even(below: Sequence[float]) -> int:
    """Return the cut that divides most evenly, given the share of the images below each."""
    return int(np.abs(np.asarray(below) - 0.5).argmin())
