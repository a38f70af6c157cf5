"""How much of a model's answer does a structure carry? Hiding it takes that much away."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from foveal.evidence.means import MIN_PATIENTS
from foveal.stats.arrays import Array
from foveal.stats.distributions import normal_quantile, t_quantile

NEEDED, NOT_NEEDED = "needed", "not-needed"
UNSPECIFIC, UNDETERMINED = "unspecific", "undetermined"
#: A structure is needed from this share on. Its interval may reach past it by the leeway, so that
#: enough patients settle any share.
LEAST_SHARE, LEEWAY = 0.1, 0.05
#: Scores that vary by less are all the same.
_NOISE = 1e-5


@dataclass(frozen=True)
class Share:
    """The share of the differences between the images' scores that goes when a structure is hidden.

    It is the slope of what hiding takes away on the score itself, beyond the same for the shams.
    So a shift that all eyes have in common, as from a darker picture, counts for nothing.
    """

    value: float = np.nan
    #: The same without the shams.
    lost: float = np.nan
    error: float = np.nan
    df: int = 1
    #: The patients in whom the structure was hidden.
    n_patients: int = 0

    @classmethod
    def of(cls, scores: pd.DataFrame) -> "Share":
        """Each row has a `patient`, `fold` and `target`, and the scores of `HIDDEN`."""
        scores = scores.dropna(subset="sham")
        count = scores.patient[scores.has_mask].nunique()
        names = ["own", "hidden", "sham"]
        centered = scores[names] - scores.groupby(["fold", "target"])[names].transform("mean")
        df = scores.patient.nunique() - scores.fold.nunique() - 1
        if count < MIN_PATIENTS or df < 1 or centered.own.abs().max() < _NOISE:
            return cls(n_patients=count)
        products = centered.mul(centered.own, axis=0).groupby(scores.patient).sum()
        spread, excess = products.own.to_numpy(), (products.sham - products.hidden).to_numpy()
        value, lost = excess.sum() / spread.sum(), 1 - products.hidden.sum() / spread.sum()
        return cls(value, lost, _jackknife(excess, spread, df), df, count)

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        half = t_quantile((1 + level) / 2, self.df) * self.error
        return self.value - half, self.value + half

    def verdict(self, level: float = 0.95) -> str:
        low, high = self.interval(level)
        if self.value >= LEAST_SHARE and low > LEAST_SHARE - LEEWAY:
            return NEEDED
        if self.value < LEAST_SHARE and high < LEAST_SHARE + LEEWAY:
            # A sham can land on something else that the model reads, and so cancel a real loss.
            return NOT_NEEDED if self.lost < LEAST_SHARE + LEEWAY else UNSPECIFIC
        return UNDETERMINED

    @property
    def patients_needed(self) -> float:
        """Return how many patients give a verdict with 80% power, if the share is as measured."""
        if self.verdict() != UNDETERMINED:
            return np.nan
        distance = abs(self.value - LEAST_SHARE) + LEEWAY
        errors = normal_quantile(0.975) + normal_quantile(0.8)
        return np.ceil(self.n_patients * (errors * self.error / distance) ** 2)


def _jackknife(above: Array, below: Array, df: int) -> float:
    """Return the standard error of a ratio of sums over patients, with `df` degrees of freedom."""
    without_each = (above.sum() - above) / np.maximum(below.sum() - below, _NOISE**2)
    return float(np.sqrt((len(above) - 1) ** 2 / df * without_each.var()))
