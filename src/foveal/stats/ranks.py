"""Rank tests for repeated measures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from itertools import permutations

import numpy as np
import scipy

from foveal.stats.arrays import Array
from foveal.stats.distributions import mid_ranks, normal_tail
from foveal.stats.undefined import Undefined

EXACT_UP_TO = 25
_ALL_ORDERS_UP_TO = 8


@dataclass(frozen=True)
class RankTest:
    statistic: float
    p: float
    #: Kendall's W for Friedman's test, and the rank-biserial correlation for Wilcoxon's.
    effect: float


def friedman(table: Array) -> RankTest:
    """Test (raters, methods), with the tie correction. Rows with a gap are left out.

    Equal values must be equal floats, as they are for quotients of whole numbers.
    """
    table = table[~np.isnan(table).any(axis=1)]
    raters, methods = table.shape
    if methods < 2:
        raise Undefined("There is only one method.")
    if raters < 2:
        raise Undefined("Friedman's test needs two raters who rated every method.")
    centered = scipy.stats.rankdata(table, axis=1) - (methods + 1) / 2
    if not centered.any():
        raise Undefined("Every rater gave all methods the same score.")
    statistic = (methods - 1) * (centered.sum(axis=0) ** 2).sum() / (centered**2).sum()
    return RankTest(
        statistic, scipy.stats.chi2.sf(statistic, methods - 1), statistic / raters / (methods - 1)
    )


def wilcoxon(differences: Sequence[Fraction], *, exact: bool = True) -> RankTest:
    """Test two-sided, without zeros. It takes fractions, because rounding noise breaks ties.

    The p-value counts sign flips if `exact` and there are few pairs, and else is the normal one.
    """
    values = np.array([float(difference) for difference in differences if difference])
    if len(differences) < 2:
        raise Undefined("Wilcoxon's test needs two raters who rated both methods.")
    if not len(values):
        raise Undefined("Every rater gave both methods the same mean.")
    ranks = scipy.stats.rankdata(np.abs(values))
    above, below = ranks[values > 0].sum(), ranks[values < 0].sum()
    if exact and len(values) <= EXACT_UP_TO:
        ways = np.ones(1)  # to reach each sum of doubled ranks
        for doubled in (2 * ranks).astype(int):
            ways = np.pad(ways, (0, doubled)) + np.pad(ways, (doubled, 0))
        p = min(1, 2 * ways[: int(2 * min(above, below)) + 1].sum() / ways.sum())
    else:
        p = 2 * scipy.stats.norm.sf(abs(above - below) / np.sqrt((ranks**2).sum()))
    return RankTest(min(above, below), p, (above - below) / ranks.sum())


def spearman(first: Array, second: Array) -> tuple[float, float]:
    """Return rho and its two-sided p, counted for few points, where the usual t can give 0."""
    rho, p = scipy.stats.spearmanr(first, second)
    if len(first) > _ALL_ORDERS_UP_TO:
        return rho, max(p, math.exp(math.log(2) - math.lgamma(len(first) + 1)))
    x, y = (scipy.stats.rankdata(values) - (len(first) + 1) / 2 for values in (first, second))
    return rho, (np.abs(x[_orders(len(x))] @ y) >= abs(x @ y)).mean()


@cache
def _orders(count: int) -> Array:
    return np.array(list(permutations(range(count))))


def rank_sum(values: Array, own: Array) -> tuple[float, float]:
    """Return the AUROC of `own` against the rest, and Mann and Whitney's two-sided p-value."""
    n, m, ties = int(own.sum()), int((~own).sum()), np.unique(values, return_counts=True)[1]
    wins = mid_ranks(values)[own].sum() - n * (n + 1) / 2
    if min(n, m) <= 8 and ties.max() == 1:  # it is then exact
        return wins / n / m, scipy.stats.mannwhitneyu(values[own], values[~own]).pvalue
    variance = n * m / 12 * (n + m + 1 - (ties**3 - ties).sum() / ((n + m) * (n + m - 1)))
    return wins / n / m, min(1, 2 * normal_tail((abs(wins - n * m / 2) - 0.5) / np.sqrt(variance)))
