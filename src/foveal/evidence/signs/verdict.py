"""Judge one sign's effect on one target. Each array has a value for each patient."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foveal.evidence.means import MIN_PATIENTS
from foveal.evidence.rounds import EARLY
from foveal.stats.arrays import Array
from foveal.stats.distributions import t_quantile
from foveal.stats.significance import ALPHA, size_for_power, t_interval

RESPONDS, OPPOSITE, NO_RESPONSE = "responds", "opposite", "no-response"
UNSPECIFIC, UNDETERMINED = "unspecific", "undetermined"
#: In log-odds, or for a number in the label's standard deviations.
LEAST_EFFECT = 0.2
#: A sham with this share of a sign's effect does about as much as the sign.
SHAM_SHARE = 0.75
_MOST_PATIENTS = 2000


@dataclass(frozen=True)
class Response:
    """A target's change in log-odds from the least of a sign to the most, and with each sham."""

    effects: Array
    #: NaN for an eye in which the sham found no room.
    shams: Mapping[str, Array]
    level: float = 0.95

    def sham_effect(self, name: str) -> float:
        """Return the sign's effect, less its mean excess over the sham in the eyes with both."""
        return float(self.effects.mean() - np.nanmean(self.effects - self.shams[name]))

    @cached_property
    def closest_sham(self) -> str:
        """Name the sham that goes farthest in the sign's direction."""
        return max(self.shams, key=lambda name: self._way * self.sham_effect(name))

    @property
    def verdict(self) -> str:
        if len(self.effects) < MIN_PATIENTS:
            return UNDETERMINED
        fitting = (name for name, margins in self._rules() if self._are_positive(margins))
        return next(fitting, UNDETERMINED)

    @property
    def is_settled(self) -> bool:
        """Tell whether the far wider intervals of an early round give the same verdict."""
        early = replace(self, level=EARLY)
        if (verdict := early.verdict) == UNDETERMINED or verdict != self.verdict:
            return False
        return verdict != UNSPECIFIC or early.is_small  # it rests on no interval of the shams

    @property
    def patients_needed(self) -> float:
        """Return the patients that would give a verdict or rule a response out, 8 times in 10.

        It is NaN if the effect lies too near a limit for that.
        """
        ways = [margins for _, margins in self._rules()]
        ways += [
            [LEAST_EFFECT + sham - self.effects] for sham in (0, self.shams[self.closest_sham])
        ]
        sizes = [size_to_show(*margins) for margins in ways]
        unknown = MIN_PATIENTS if len(self.effects) < MIN_PATIENTS else np.nan
        return min((size for size in sizes if size > 0), default=unknown)

    @property
    def _way(self) -> int:
        return 1 if self.effects.mean() >= 0 else -1

    @property
    def is_small(self) -> bool:
        """Tell whether the effect, or its excess over a sham, is clearly too small to respond."""
        shams = 0, self.shams[self.closest_sham]
        return any(self._are_positive([LEAST_EFFECT + sham - self.effects]) for sham in shams)

    def _are_positive(self, margins: list[Array]) -> bool:
        return all(interval(values, self.level)[1] > 0 for values in margins)

    def _rules(self) -> Iterator[tuple[str, list[Array]]]:
        """Yield each verdict in order, with all that must clearly be positive for it."""
        effects, way = self.effects, self._way
        beyond = [way * (effects - sham) - LEAST_EFFECT for sham in (0, *self.shams.values())]
        yield RESPONDS if way > 0 else OPPOSITE, beyond
        yield NO_RESPONSE, [LEAST_EFFECT - effects, LEAST_EFFECT + effects]
        if way * self.sham_effect(self.closest_sham) >= SHAM_SHARE * way * effects.mean():
            yield UNSPECIFIC, beyond[:1]


def size_to_show(*margins: Array) -> float:
    """Return the patients with whom all these means would clearly be positive, 8 times in 10."""
    least = max(MIN_PATIENTS, len(margins[0]) + 1)
    values = np.column_stack(margins)
    return size_for_power(values[~np.isnan(values).any(axis=1)], ALPHA / 2, least, _MOST_PATIENTS)


def interval(values: Array, level: float = 0.95) -> tuple[float, float, float]:
    """Return the mean of the values that are there, and the ends of its t interval.

    On the side of a long tail the t interval is too short, so that end moves out by the term for
    skewness of the Cornish-Fisher expansion.
    """
    mean, low, high = t_interval(values := values[~np.isnan(values)])
    if not high > low:
        return mean, low, high
    count, spread = len(values), values.std(ddof=1)
    half = (t := t_quantile((1 + level) / 2, count - 1)) * spread / np.sqrt(count)
    skewness = np.mean(((values - mean) / values.std()) ** 3)
    further = skewness * (2 * t**2 + 1) * spread / (6 * count)
    return mean, mean - half + min(further, 0), mean + half + max(further, 0)
