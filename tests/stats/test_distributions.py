import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import precision_recall_curve, roc_curve

from foveal.evidence.performance.curves import _curves
from foveal.stats.distributions import mid_ranks, normal_quantile, normal_tail, t_quantile, t_tail
from foveal.stats.ranks import rank_sum


def test_quantiles_and_tails_are_scipys():
    df, values = np.array([0, 1, 2.5, 30, np.inf, np.nan]), np.array([[-3], [0], [9], [np.inf]])
    np.testing.assert_allclose(t_quantile(0.975, df), stats.t.ppf(0.975, df))
    np.testing.assert_allclose(t_tail(values, df), stats.t.sf(values, df))
    np.testing.assert_allclose(normal_tail(values), stats.norm.sf(values))
    assert normal_quantile(0.8) == pytest.approx(stats.norm.ppf(0.8))
    assert np.isnan(mid_ranks([1, np.nan])).all()


@pytest.mark.parametrize(("count", "levels"), [(2, 2), (6, 1), (9, 10**6), (40, 5), (90, 10**6)])
def test_ranks_and_curves_are_those_of_scipy_and_scikit_learn(count, levels):
    rng = np.random.default_rng(count)
    score, truth = rng.integers(levels, size=count) / levels, rng.permutation(count) % 2 == 0
    np.testing.assert_array_equal(mid_ranks(score), stats.rankdata(score))
    if np.ptp(score):
        wins, p = stats.mannwhitneyu(score[truth], score[~truth])
        assert rank_sum(score, truth) == pytest.approx((wins / truth.sum() / (~truth).sum(), p))
    precision, recall, _ = precision_recall_curve(truth, score)
    np.testing.assert_array_equal(_curves(truth, score)["roc"], roc_curve(truth, score)[:2])
    np.testing.assert_array_equal(_curves(truth, score)["pr"], (recall[::-1], precision[::-1]))
