"""The bootstrap, with each draw written as a vector of counts so that draws vectorize."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from foveal.stats.arrays import Array

_CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Estimate:
    """Statistics with their 95% percentile intervals and standard errors."""

    value: Array
    low: Array
    high: Array
    se: Array


def bootstrap(
    statistic: Callable[[Array], Array], clusters: Array, *, draws: int, seed: int
) -> Estimate:
    """Resample whole clusters.

    `statistic` turns weights (draws, observations) into values (draws, statistics). Draws in
    which a statistic is undefined (NaN) are left out of its interval.
    """
    names, cluster_of = np.unique(clusters, return_inverse=True)
    step = max(1, _CELLS_AT_ONCE // len(clusters))
    parts = _counts_in_parts(seed, draws, len(names), step)
    if not np.array_equal(cluster_of, np.arange(len(clusters))):
        parts = (counts[:, cluster_of] for counts in parts)
    resampled = np.concatenate([statistic(weights) for weights in parts])
    if len(names) < 2:
        resampled[:] = np.nan
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        has_gaps = np.isnan(resampled).any()
        percentile, spread = (np.nanpercentile, np.nanstd) if has_gaps else (np.percentile, np.std)
        low, high = percentile(resampled, [2.5, 97.5], axis=0)
        se = spread(resampled, axis=0, ddof=1)
    return Estimate(statistic(np.ones((1, len(clusters))))[0], low, high, se)


def bootstrap_means(values: Array, *, draws: int, seed: int) -> Estimate:
    """Return the mean of each column, resampling rows."""
    rows = np.arange(len(values))
    return bootstrap(lambda weights: weights @ values / len(values), rows, draws=draws, seed=seed)


def _counts_in_parts(seed: int, draws: int, clusters: int, step: int) -> Iterable[Array]:
    if draws <= step:
        return [_all_counts(seed, draws, clusters)]
    rng = np.random.default_rng(seed)
    return (resampled_counts(rng, min(step, draws - n), clusters) for n in range(0, draws, step))


@lru_cache(maxsize=4)
def _all_counts(seed: int, draws: int, clusters: int) -> Array:
    """Keep the draws, since a study's methods and measures all share them."""
    return resampled_counts(np.random.default_rng(seed), draws, clusters)


def resampled_counts(rng: np.random.Generator, draws: int, clusters: int) -> Array:
    """Return how often each cluster is picked in each draw."""
    picks = rng.integers(clusters, size=(draws, clusters)) + clusters * np.arange(draws)[:, None]
    return np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape).astype(float)
