"""Agreement among raters. Tables are (raters, cases), with scores from 0 and NaN for gaps."""

from dataclasses import dataclass

import numpy as np
import scipy

from foveal.stats.arrays import Array
from foveal.stats.reader_case import mean_squares
from foveal.stats.undefined import Undefined


@dataclass(frozen=True)
class Agreement:
    value: float
    low: float
    high: float


def ordinal_alpha(table: Array, points: int) -> Agreement:
    """Return Krippendorff's alpha, with a jackknife over cases. A bootstrap is too narrow."""
    counts = _counts(table, points)
    counts = counts[counts.sum(axis=1) > 1]
    if np.count_nonzero(counts.sum(axis=0)) < 2:
        raise Undefined("All scores are the same.")
    # Pairs of equal scores are at no distance, so the diagonal needs no correction.
    pairs = counts[:, :, None] * counts[:, None] / (counts.sum(axis=1) - 1)[:, None, None]

    def alpha(totals: Array, paired: Array) -> Array:
        midranks = totals.cumsum(axis=1) - totals / 2
        distance = (midranks[:, :, None] - midranks[:, None]) ** 2
        with np.errstate(all="ignore"):
            expected = np.einsum("da,dab,db->d", totals, distance, totals) / (
                totals.sum(axis=1) - 1
            )
            return 1 - (paired * distance).sum(axis=(1, 2)) / np.where(
                expected > 0, expected, np.nan
            )

    totals, paired = counts.sum(axis=0, keepdims=True), pairs.sum(axis=0, keepdims=True)
    value, others = alpha(totals, paired)[0], len(counts) - 1
    margin = scipy.stats.t.ppf(0.975, others) * np.sqrt(
        others * alpha(totals - counts, paired - pairs).var()
    )
    return Agreement(value, np.maximum(-1, value - margin), np.minimum(1, value + margin))


def gwet_ac2(table: Array, points: int) -> Agreement:
    """Return AC2 with quadratic weights, and an interval by Gwet's (2008) linearization."""
    counts = _counts(table, points)
    raters, cases, scale = counts.sum(axis=1), len(counts), np.arange(points)
    weights, paired = 1 - ((scale[:, None] - scale) / (points - 1)) ** 2, raters > 1
    agreeing = (counts * (counts @ weights - 1)).sum(axis=1) / np.maximum(raters * (raters - 1), 1)
    shares = counts / raters[:, None]
    chance_each = weights.sum() / (points * (points - 1)) * shares @ (1 - shares.mean(axis=0))
    chance = chance_each.mean()
    each = paired / paired.mean() * (agreeing - chance) / (1 - chance)
    value = each.mean()
    if cases < 2:
        return Agreement(value, np.nan, np.nan)
    linear = each - 2 * (1 - value) * (chance_each - chance) / (1 - chance)
    margin = scipy.stats.t.ppf(0.975, cases - 1) * scipy.stats.sem(linear)
    return Agreement(value, value - margin, min(1, value + margin))


def icc(table: Array) -> Agreement:
    """Return ICC(2,1) with Shrout and Fleiss's (1979) interval, which gaps make approximate."""
    squares = mean_squares(table)
    (k, n), (by_rater, by_case, error) = (squares.readers, squares.cases), squares.components
    if (total := by_rater + by_case + error) < 1e-12:
        raise Undefined("All scores are the same.")
    value = by_case / total
    rater, case = n * by_rater + error, k * by_case + error  # as they would be without gaps
    a, b = k * value * rater, (n * (1 + (k - 1) * value) - k * value) * error
    if a**2 + b**2 < 1e-20 or abs(a + b) < 1e-10:
        return Agreement(value, np.nan, np.nan)
    df = (a + b) ** 2 / (a**2 / (k - 1) + b**2 / squares.residual_df)
    upper, lower = scipy.stats.f.ppf(0.975, n - 1, df), scipy.stats.f.ppf(0.975, df, n - 1)
    rest = k * rater + (k * n - k - n) * error
    with np.errstate(all="ignore"):
        low = n * (case - upper * error) / (upper * rest + n * case)
        return Agreement(value, low, n * (lower * case - error) / (rest + n * lower * case))


def _counts(table: Array, points: int) -> Array:
    """Count the raters who gave each score, as (cases, points), where anyone rated the case."""
    counts = np.stack([(table == score).sum(axis=0) for score in range(points)], axis=1)
    if not (counts.sum(axis=1) > 1).any():
        raise Undefined("No case has scores from two raters.")
    return counts[counts.any(axis=1)].astype(float)
