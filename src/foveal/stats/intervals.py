"""95% intervals that keep their width when every case is right, and sums of such intervals."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from foveal.stats.arrays import Array
from foveal.stats.distributions import t_quantile


class Interval(NamedTuple):
    value: float
    low: float
    high: float


def share_interval(value: Array, se: Array, n: Array, unseen: Array) -> tuple[Array, Array]:
    """Return the ends for a mean between 0 and 1, from its bootstrap error over `n` patients.

    Resampling cannot draw a kind of patient that the sample lacks, so 20 right answers of 20 would
    give 1 to 1. Each end therefore allows for `unseen` more patients who are as bad, or as good, as
    can be (Gaffke, 2005). It is a quantile of the beta distribution with the mean and the variance
    of that Bayesian bootstrap. For one answer a patient and one unseen patient, this is exactly
    Clopper and Pearson's interval.
    """

    def lower(share: Array) -> Array:
        variance = np.minimum(se**2 * n / (n + 1), 0.99 * share * (1 - share))
        mean = share * n / (n + unseen)
        square = (share**2 + variance) * n * (n + 1) / ((n + unseen) * (n + unseen + 1))
        with np.errstate(divide="ignore", invalid="ignore"):
            size = mean * (1 - mean) / (square - mean**2) - 1
            end = betaincinv(mean * size, (1 - mean) * size, 0.025)
        return np.where(share == 0, variance, np.minimum(end, share))

    value = np.clip(value, 0, 1)
    return lower(value), 1 - lower(1 - value)


def margin_of(se: Array, n: Array) -> Array:
    """Return half the width of a t interval, from a bootstrap error over `n` patients."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return t_quantile(0.975, n - 1) * se * np.sqrt(np.divide(n, n - 1))


def difference(a: Interval, b: Interval) -> Interval:
    """Return `a` less `b`, for independent samples (Newcombe, 1998)."""
    gap = a.value - b.value
    below, above = (a.value - a.low, b.high - b.value), (a.high - a.value, b.value - b.low)
    return Interval(gap, gap - np.hypot(*below), gap + np.hypot(*above))


def predictive_value(hits: Interval, alarms: Interval, prevalence: float) -> Interval:
    """Return the share of right calls, from how often the sick and the healthy get the call.

    The ends are those of the ratio of the two, taken as independent (Donner and Zou, 2012).
    """

    def least_ratio(top: Interval, bottom: Interval) -> tuple[float, float]:
        below = top.low * (2 * top.value - top.low)
        above = bottom.high * (2 * bottom.value - bottom.high)
        both = top.value * bottom.value
        return (below, both + np.sqrt(max(both**2 - below * above, 0))) if below else (0, 1)

    def right(of_sick: float, of_healthy: float) -> float:
        called = prevalence * of_sick + (1 - prevalence) * of_healthy
        return prevalence * of_sick / called if called else np.nan

    low, high = right(*least_ratio(hits, alarms)), right(*least_ratio(alarms, hits)[::-1])
    value = right(hits.value, alarms.value)
    return Interval(value, np.nan, np.nan) if np.isnan(value) else Interval(value, low, high)
