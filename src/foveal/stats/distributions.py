"""Quantiles, tails and ranks, as `scipy.stats` gives them. Its import would delay every audit."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from foveal.stats.arrays import Array


def t_quantile(share: ArrayLike, df: ArrayLike) -> Any:
    return special.stdtrit(df, share)


def t_tail(value: ArrayLike, df: ArrayLike) -> Any:
    """Return the chance of a larger value."""
    return special.stdtr(df, np.negative(value))


def normal_quantile(share: ArrayLike) -> Any:
    return special.ndtri(share)


def normal_tail(value: ArrayLike) -> Any:
    """Return the chance of a larger value."""
    return special.ndtr(np.negative(value))


def mid_ranks(values: ArrayLike) -> Array:
    """Rank the values from 1. Ties get the mean of their ranks, and one NaN makes all NaN."""
    if np.isnan(values := np.asarray(values, float)).any():
        return np.full(len(values), np.nan)
    _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - (counts - 1) / 2)[level]
