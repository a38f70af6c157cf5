"""Inference on a readers x cases table in which both are random samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from foveal.stats.arrays import Array
from foveal.stats.undefined import Undefined

#: With fewer readers or cases, the test rejects too often.
LEAST = 4
_NO_VARIANCE = 1e-12


@dataclass(frozen=True)
class MeanSquares:
    """The mean and the mean squares are numbers, or arrays with one entry for each simulation."""

    readers: int
    cases: int
    mean: Any
    reader: Any
    case: Any
    residual: Any
    residual_df: int
    #: How many times the residual variance is in the reader's mean square, the case's, and
    #: R C times the mean's variance. Gaps raise these above one.
    noise: tuple[float, float, float] = (1, 1, 1)

    @property
    def components(self) -> tuple[float, float, float]:
        """Return the variances of reader, case and residual. An estimate can be negative."""
        reader = (self.reader - self.noise[0] * self.residual) / self.cases
        return reader, (self.case - self.noise[1] * self.residual) / self.readers, self.residual

    @property
    def terms(self) -> Array:
        """Return the reader, case and residual parts of the mean's variance, none dropped."""
        excess = self.noise[0] + self.noise[1] - self.noise[2]
        return (
            np.array([self.reader, self.case, excess * self.residual]) / self.readers / self.cases
        )

    @property
    def dfs(self) -> Array:
        return np.array([self.readers - 1, self.cases - 1, self.residual_df])


@dataclass(frozen=True)
class MeanTest:
    mean: float
    low: float
    high: float
    df: float
    p: float


def mean_squares(table: Array) -> MeanSquares:
    """Fit reader + case by least squares, so that gaps (NaN) bias nothing.

    The mean weights all readers alike, and all cases. Without gaps, this is two-way ANOVA.
    With gaps, the residual mean square is weighted by the exact noise that they add.
    """
    seen = ~np.isnan(table)
    table = table[seen.any(axis=1)][:, seen.any(axis=0)]
    if min(table.shape) < 2:
        raise Undefined("It needs at least two raters and two cases.")
    if len(table) <= table.shape[1]:
        return _fitted(table)
    turned = _fitted(table.T)  # the work grows with the square of the rows
    noise = turned.noise[1], turned.noise[0], turned.noise[2]
    squares = turned.mean, turned.case, turned.reader, turned.residual
    return MeanSquares(turned.cases, turned.readers, *squares, turned.residual_df, noise)


def _fitted(table: Array) -> MeanSquares:
    (rows, columns), seen, values = table.shape, ~np.isnan(table), np.nan_to_num(table)
    counts = seen.sum(axis=0)
    shares, column_means = seen / counts, values.sum(axis=0) / counts
    # The rows' normal equations, with the columns' effects absorbed.
    information = np.diag(seen.sum(axis=1)) - shares @ seen.T
    if np.linalg.eigvalsh(information)[1] < 1e-9 or (df := seen.sum() - rows - columns + 1) < 1:
        raise Undefined("The raters have too few cases in common.")
    covariance = np.linalg.inv(information + 1 / rows) - 1 / rows
    row_effects = covariance @ (values.sum(axis=1) - seen @ column_means)
    column_effects = column_means - row_effects @ shares
    residuals = (values - row_effects[:, None] - column_effects)[seen]
    overall, own = shares.mean(axis=1), (1 / counts).sum()
    spread = shares - overall[:, None]
    noise = (
        columns * np.trace(covariance) / (rows - 1),
        rows * (own / columns + (spread * (covariance @ spread)).sum() / (columns - 1)),
        rows * (own / columns + columns * overall @ covariance @ overall),
    )
    squares = columns * row_effects.var(ddof=1), rows * column_effects.var(ddof=1)
    residual = residuals @ residuals / df
    return MeanSquares(rows, columns, column_effects.mean(), *squares, residual, int(df), noise)


def variance_and_df(terms: Array, dfs: Array) -> tuple[Any, Any]:
    """Return reader + max(case - residual, 0), and Satterthwaite's df over the terms used.

    Where case and residual nearly cancel, Satterthwaite's df falls toward zero and no difference
    could be found. So it is never less than the readers' or the cases' own, whichever is smaller.
    """
    reader, case, residual = terms
    variance = reader + np.maximum(case - residual, 0)
    of_cases = np.where(case > residual, case**2 / dfs[1] + residual**2 / dfs[2], 0)
    spread = reader**2 / dfs[0] + of_cases
    return variance, np.maximum(variance**2 / np.maximum(spread, 1e-300), min(dfs[:2]))


def testable(table: Array) -> MeanSquares:
    seen = ~np.isnan(table)
    if min(seen.any(axis=0).sum(), seen.any(axis=1).sum()) < LEAST:
        raise Undefined(f"The reader-and-case test needs {LEAST} raters and {LEAST} cases.")
    return mean_squares(table)


def mean_test(squares: MeanSquares) -> MeanTest:
    """Return the mean's 95% interval, and a two-sided test against zero."""
    variance, df = _checked(*variance_and_df(squares.terms, squares.dfs))
    margin, mean = scipy.stats.t.ppf(0.975, df) * np.sqrt(variance), squares.mean
    return MeanTest(mean, mean - margin, mean + margin, df, p_of_mean(squares))


def p_of_mean(squares: MeanSquares) -> Any:
    """Return the two-sided p-value against zero, of one table or of many simulated ones."""
    variance, df = variance_and_df(squares.terms, squares.dfs)
    return 2 * scipy.stats.t.sf(np.abs(squares.mean) / np.sqrt(variance), df)


def quasi_f(pairs: Sequence[MeanSquares], methods: int) -> tuple[float, float, float]:
    """Return F, its second degrees of freedom, and p, from all pairwise differences.

    Without gaps, F = MS_method / (MS_method:reader + max(MS_method:case - MS_residual, 0)).
    """
    if methods < 2:
        raise Undefined("There is only one method.")
    terms, dfs = (np.mean([getattr(s, part) for s in pairs], axis=0) for part in ("terms", "dfs"))
    variance, df = _checked(*variance_and_df(terms, dfs * (methods - 1)))
    statistic = np.mean([squares.mean**2 for squares in pairs]) / variance
    return statistic, df, scipy.stats.f.sf(statistic, methods - 1, df)


def _checked(variance: float, df: float) -> tuple[float, float]:
    if variance < _NO_VARIANCE:
        raise Undefined("Neither raters nor cases vary, so there is no error to measure against.")
    return variance, df
