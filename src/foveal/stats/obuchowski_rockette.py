"""The Obuchowski-Rockette test with Hillis's degrees of freedom. Readers and cases are random.

For t arms and r readers (Obuchowski and Rockette, 1995; Hillis, 2007):

    D = MS(T:R) + r max(Cov2 - Cov3, 0)
    F = MS(T) / D, on t - 1 and D^2 (t - 1)(r - 1) / MS(T:R)^2 degrees of freedom

Cov2 is the mean jackknife covariance of two readers in one arm, and Cov3 that of two readers in
two arms. Leaving out a case moves only the values that it is part of. So the same sums serve for
missing answers and for arms that share all, some or none of their cases. With none, Cov3 is zero.
Where cases share a patient, the jackknife leaves out one patient at a time.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from foveal.stats.arrays import Array
from foveal.stats.readings import Readings
from foveal.stats.undefined import Undefined

#: The smallest study on which benchmarks/decisions.py checks the test.
LEAST_READERS, LEAST_CASES = 2, 5
# Squares of shares below this are rounding noise.
_NO_VARIANCE = 1e-20


@dataclass(frozen=True)
class Estimate:
    value: float
    variance: float
    #: Infinite where the readers agree exactly, and only the cases vary.
    df: float

    @property
    def interval(self) -> tuple[float, float]:
        half = scipy.stats.t.isf(0.025, self.df) * np.sqrt(self.variance)
        return self.value - half, self.value + half

    @property
    def f(self) -> float:
        """Return the square of t, for a test against zero."""
        return self.value**2 / self.variance

    @property
    def p(self) -> float:
        return _p_of_f(self.f, 1, self.df)


@dataclass(frozen=True)
class OverallTest:
    f: float
    df: int
    df_error: float
    p: float


@dataclass(frozen=True)
class Variances:
    """The mean difference of r readers on c cases varies by reader/r + case/c + residual/(r c)."""

    reader: float
    case: float
    residual: float


def arm_mean(readings: Readings) -> Estimate:
    """Return the readers' mean in the only arm of `readings` (Hillis, 2007)."""
    readings = _testable(readings)
    return _mean_of(readings.values[0], readings.deviations[0])


def difference(readings: Readings) -> Estimate:
    """Return the first arm less the second, over the readers who have a value in both."""
    readings = _testable(readings)
    (first, second), deviations = readings.values, readings.deviations
    return _mean_of(first - second, deviations[0] - deviations[1])


def difference_of_groups(readings: Readings) -> Estimate:
    """Return the first arm less the second, where no reader has a value in both.

    This is Hillis's (2014) test for readers nested in arms, with each arm's own variance among
    readers, as in Welch's t-test.
    """
    groups = [_testable(readings.of([arm])).values[0] for arm in (0, 1)]
    first, second = (d[own] for d, own in zip(readings.deviations, readings.has_value, strict=True))
    cov3 = first.mean(axis=0) @ second.mean(axis=0)
    by_case = max(_between_readers(first) + _between_readers(second) - 2 * cov3, 0)
    by_reader = np.array([group.var(ddof=1) / len(group) for group in groups])
    variance = by_reader.sum() + by_case
    df = _df(variance, by_reader, np.array([len(group) - 1 for group in groups]))
    return Estimate(groups[0].mean() - groups[1].mean(), variance, df)


def overall_test(readings: Readings) -> OverallTest:
    """Test whether the arms differ at all, over the readers who have a value in every arm."""
    readings = _testable(readings)
    arms, readers = readings.values.shape
    centered = readings.values - readings.values.mean(axis=0)
    effects, dfs = centered.mean(axis=1), (arms - 1) * (readers - 1)
    interaction = ((centered - effects[:, None]) ** 2).sum() / dfs
    deviations = readings.deviations - readings.deviations.mean(axis=0)
    cov2_less_cov3 = sum(map(_between_readers, deviations)) / (arms - 1)
    denominator = interaction + readers * max(cov2_less_cov3, 0)
    df = _df(denominator, np.array([interaction]), np.array([dfs]))
    f = readers * effects.var(ddof=1) / denominator
    return OverallTest(f, arms - 1, df, _p_of_f(f, arms - 1, df))


def variances(readings: Readings, cases: float) -> Variances:
    """Split the variance of two arms' difference, if a reader answers `cases` cases in an arm.

    These are the terms of Hillis, Obuchowski and Berbaum (2011). A negative one is set to zero.
    """
    readings = _testable(readings)
    deviations = readings.deviations[0] - readings.deviations[1]
    shared = max(_between_readers(deviations), 0)
    own = (deviations**2).sum(axis=1).mean() - shared
    among_readers = (readings.values[0] - readings.values[1]).var(ddof=1)
    if own < _NO_VARIANCE:
        raise Undefined("The readers do not differ in how the arms change their answers.")
    return Variances(max(among_readers - own, 0), cases * shared, cases * own)


def power(parts: Variances, true: float, readers: int, cases: int, level: float) -> float:
    """Return the chance that `difference` finds this true difference (Hillis et al., 2011)."""
    by_reader = (parts.reader + parts.residual / cases) / readers
    variance = by_reader + parts.case / cases
    df = (readers - 1) * (variance / by_reader) ** 2
    shift = min(true**2 / variance, 1e4)  # SciPy fails far beyond certainty
    return (
        float(scipy.stats.ncf.sf(scipy.stats.f.isf(level, 1, df), 1, df, shift)) if shift else level
    )


def _testable(readings: Readings) -> Readings:
    """Return only the readers who have a value in every arm."""
    arms = range(len(readings.values))
    readings = readings.of(arms, readings.has_value.all(axis=0))
    if (readers := readings.values.shape[1]) < LEAST_READERS:
        who = "readers" if len(arms) == 1 else "readers with answers in each of these arms"
        raise Undefined(f"A test or an interval needs {LEAST_READERS} {who}, not {readers}.")
    if (count := readings.fewest_patients) < LEAST_CASES:
        what = "cases" if readings.patients is None else "patients"
        raise Undefined(f"A test or an interval needs {LEAST_CASES} {what} in an arm, not {count}.")
    if readings.fewest_of_a_kind < 2:
        raise Undefined("A test or an interval needs two cases of each class in an arm.")
    return readings


def _mean_of(values: Array, deviations: Array) -> Estimate:
    by_reader = values.var(ddof=1) / len(values)
    variance = by_reader + max(_between_readers(deviations), 0)
    df = _df(variance, np.array([by_reader]), np.array([len(values) - 1]))
    return Estimate(values.mean(), variance, df)


def _between_readers(deviations: Array) -> float:
    """Return the mean covariance of two different readers. `deviations` is (readers, cases)."""
    readers, total = len(deviations), deviations.sum(axis=0)
    return float(total @ total - (deviations**2).sum()) / (readers * (readers - 1))


def _df(variance: float, reader_terms: Array, dfs: Array) -> float:
    """Return Satterthwaite's degrees of freedom, with the covariances taken as known."""
    if variance < _NO_VARIANCE:
        raise Undefined("The result is the same for all readers, so it has no test or interval.")
    if reader_terms.sum() < _NO_VARIANCE:
        return np.inf
    return float(variance**2 / (reader_terms**2 / dfs).sum())


def _p_of_f(f: float, df: int, df_error: float) -> float:
    return float(
        scipy.stats.chi2.sf(f * df, df) if np.isinf(df_error) else scipy.stats.f.sf(f, df, df_error)
    )
