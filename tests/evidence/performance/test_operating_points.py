"""Thresholds, calibration and predictive values, against scikit-learn, statsmodels and algebra."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from planted_scores import TWO, two_classes
from scipy.special import logit
from sklearn.metrics import roc_curve

from foveal.evidence.performance.metrics import all_metrics
from foveal.evidence.performance.operating_points import operating_points
from foveal.evidence.performance.settings import AccuracySettings
from foveal.stats.classification import ranking_metrics
from foveal.stats.thresholds import fitted_threshold


def measured(rows, **settings):
    table = all_metrics(rows, TWO, AccuracySettings(**settings), draws=200, seed=0)
    return table[table["class"] == "sick"].set_index("metric")


@given(st.integers(0, 10_000), st.sampled_from([0.5, 0.8, 0.95]))
def test_operating_points_equal_scikit_learns(seed, wanted):
    rng = np.random.default_rng(seed)
    truth = np.r_[True, False, rng.random(70) < 0.4]
    score = (rng.integers(1, 30, 72) + 10 * truth) / 41
    alarms, hits, _ = roc_curve(truth, score, drop_intermediate=False)

    def point(*aim):
        called = score >= fitted_threshold(truth, score, *aim)
        return called[truth].mean(), called[~truth].mean()

    assert np.subtract(*point()) == pytest.approx(max(hits - alarms))
    assert point("sensitivity", wanted)[1] == alarms[hits >= wanted].min()
    assert point("sensitivity", wanted)[0] >= wanted
    assert point("specificity", wanted)[0] == hits[alarms <= 1 - wanted + 1e-9].max()
    assert point("specificity", wanted)[1] <= 1 - wanted + 1e-9
    found = ranking_metrics(truth, score, np.ones((1, 72)))["sensitivity_at_95_specificity"]
    assert found.item() == pytest.approx(hits[alarms <= 0.05].max())


def test_a_threshold_is_not_judged_on_the_patients_that_it_was_fitted_on():
    """On noise, Youden's threshold always looks useful on its own patients."""
    sums = []
    for seed in range(15):
        rows = two_classes(20, 1e-3, each=2, seed=seed)
        settings = AccuracySettings(sensitivity=(), specificity=())
        (point,) = operating_points(rows, TWO, settings, draws=20, seed=0)
        own = (rows.p_sick >= point["threshold"]) == (rows.label == "sick")
        sums.append([own.mean(), (point["sensitivity"] + point["specificity"]) / 2])
    fitted, reported = np.mean(sums, axis=0)
    assert fitted > 0.58 and reported == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize(("gap", "shift"), [(1, 0), (2.5, -9), (0.2, 2)])
def test_calibration_equals_statsmodels(gap, shift):
    rows = two_classes(90, gap, shift, each=2)
    truth, z, found = 1.0 * (rows.label == "sick"), logit(rows.p_sick), measured(rows)
    clusters = {"groups": pd.factorize(rows.patient)[0], "use_correction": False}
    fit = {"cov_type": "cluster", "cov_kwds": clusters}
    slope = sm.Logit(truth, sm.add_constant(z)).fit(disp=0, **fit)
    level = sm.GLM(truth, np.ones(len(z)), sm.families.Binomial(), offset=z).fit(**fit)
    for name, peer in (("calibration_slope", slope), ("calibration_intercept", level)):
        expected = peer.params.iloc[-1], peer.bse.iloc[-1]
        assert (found.value[name], found.se[name]) == pytest.approx(expected, rel=1e-4)


def test_separated_classes_have_no_slope():
    assert np.isnan(measured(two_classes(20, 9)).value["calibration_slope"])


def test_predictive_values_follow_bayes_and_keep_their_doubt_without_a_mistake():
    rows = two_classes(200, 2)
    found = measured(rows, prevalence=0.02).value
    hits, alarms = 0.02 * found.sensitivity, 0.98 * (1 - found.specificity)
    assert found.ppv_at_prevalence == pytest.approx(hits / (hits + alarms))
    as_tested = measured(rows, prevalence=0.5).value
    assert as_tested.npv_at_prevalence == pytest.approx(as_tested.npv)
    perfect = measured(two_classes(40, 20), prevalence=0.02).loc["ppv_at_prevalence"]
    assert perfect.value == perfect.high == 1
    assert perfect.low == pytest.approx(0.02 / (0.02 + 0.98 * (1 - 0.025 ** (1 / 20))), abs=0.01)
