import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from planted_scores import TWO, two_classes
from scipy.stats import binomtest

from foveal.evidence.performance.metrics import metrics_table
from foveal.evidence.performance.paired import key_metrics, paired_metrics
from foveal.stats.intervals import share_interval


@given(st.integers(2, 300), st.floats(0, 1))
def test_one_answer_a_patient_gives_clopper_and_pearsons_interval(n, share):
    p = np.array([round(share * n) / n])
    low, high = share_interval(p, np.sqrt(p * (1 - p) / n), np.array([n]), np.ones(1))
    assert (low[0], high[0]) == pytest.approx(binomtest(round(share * n), n).proportion_ci())


def test_no_interval_collapses_and_more_images_of_the_same_patients_narrow_none():
    once, often = (
        metrics_table(two_classes(20, 20, each=each), TWO, draws=100, seed=0) for each in (1, 8)
    )
    assert (once.high - once.low).dropna().min() > 0.1
    assert once.low.tolist() == pytest.approx(often.low.tolist(), nan_ok=True)
    assert once.query("metric == 'sensitivity'").low.tolist() == pytest.approx([0.025**0.1] * 2)


def test_a_paired_difference_is_narrower_than_either_metric():
    before, after = two_classes(200, 1.5), two_classes(200, 1.0).sample(frac=1, random_state=0)
    found = paired_metrics(before, after, TWO, key_metrics(TWO), draws=200, seed=0).iloc[0]
    alone = [metrics_table(rows, TWO, draws=200, seed=0).iloc[0] for rows in (before, after)]
    assert found.difference == pytest.approx(alone[1].value - alone[0].value)
    assert found.high < 0 and found.p < 0.001 and found.high - found.low < 2 * alone[0].se * 1.96


def test_of_two_classes_the_mean_auroc_is_as_sure_as_either_ones():
    rows = two_classes(90, 2).query("label == 'normal' or index < 24")
    areas = metrics_table(rows, TWO, draws=100, seed=0).query("metric == 'auroc'")
    assert set(areas.n_patients) == {12} and np.ptp(areas.low) < 1e-9
