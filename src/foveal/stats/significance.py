"""Tests of a mean, and the correction for multiple tests."""

from bisect import bisect_left
from typing import Literal

import numpy as np
from scipy import special

from foveal.stats.arrays import Array

ALPHA = 0.05
# Differences of shares below this are rounding noise, in which a t-test would find "effects".
_NOISE = 1e-9


def t_test(
    values: Array,
    *,
    alternative: Literal["two-sided", "greater"] = "two-sided",
    variance_factor: float = 1.0,
    df: int | None = None,
) -> float:
    """Return the p-value of a one-sample t-test against zero; NaN for fewer than two values."""
    if len(values) < 2:
        return np.nan
    if np.abs(values).max() < _NOISE:
        return 1.0
    error = np.sqrt(variance_factor * values.var(ddof=1) / len(values))
    with np.errstate(divide="ignore"):
        t = values.mean() / error
    df = len(values) - 1 if df is None else df
    return float(
        special.stdtr(df, -t) if alternative == "greater" else 2 * special.stdtr(df, -abs(t))
    )


def holm(p: Array) -> Array:
    """Apply Holm's step-down adjustment. Tests that could not be run (NaN) do not count."""
    p = np.asarray(p, dtype=float)
    order = np.argsort(p)[: np.isfinite(p).sum()]
    adjusted = np.full_like(p, np.nan)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted


def t_interval(values: Array, level: float = 0.95) -> tuple[float, float, float]:
    """Return the mean and the ends of its interval, which are NaN for under two values."""
    mean, count = values.mean(), len(values)
    if count < 2:
        return mean, np.nan, np.nan
    half = special.stdtrit(count - 1, (1 + level) / 2) * values.std(ddof=1) / np.sqrt(count)
    return mean, mean - half, mean + half


def size_for_power(values: Array, alpha: float, least: int, most: int) -> float:
    """Return the sample size at which all columns' one-sided t-tests succeed, with 80% power.

    It takes the columns' means and spreads as true, and the tests as independent, which errs on
    the safe side if they go together. NaN if no size from `least` to `most` is enough. A column
    may end in NaN.
    """
    if len(values) < 2 or ((means := np.nanmean(values, axis=0)) <= _NOISE).any():
        return np.nan
    effects = means / np.nanstd(values, axis=0, ddof=1).clip(min=_NOISE)

    def is_enough(size: int) -> bool:
        shifts = (effects * np.sqrt(size)).clip(max=30)  # SciPy fails far beyond certainty
        return special.nctdtr(size - 1, -shifts, special.stdtrit(size - 1, alpha)).prod() >= 0.8

    size = least + bisect_left(range(least, most + 1), True, key=is_enough)
    return size if size <= most else np.nan
