import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.calibration import calibration_curve

from foveal.evidence.anatomy.correlation import correlation_table
from foveal.evidence.performance import delong
from foveal.evidence.performance.curves import calibration_table
from foveal.stats.classification import youden_threshold
from foveal.stats.delong import auc_influence, auc_variance
from foveal.tasks import Classes

TASK = Classes(("ill", "well"), "ill")


def delong_table(by_model):
    return delong.delong_table({name: (TASK, rows) for name, rows in by_model.items()})


def predictions(truth, score, patients=None):
    count = np.arange(len(truth))
    table = {"dataset": "d", "round": "1", "image": count, "label": np.where(truth, "ill", "well")}
    table |= {"patient": count if patients is None else patients}
    return pd.DataFrame(table | {"predicted": "", "p_ill": score, "p_well": 1 - score})


def test_delong_equals_the_published_values(real_data):
    asah = pd.read_csv(real_data / "statistics/asah.csv")
    reference = json.loads((real_data / "statistics/reference_values.json").read_text())["asah"]
    truth, markers = (asah.outcome == "Poor").to_numpy(), ["wfns", "ndka", "s100b"]
    table = delong_table({name: predictions(truth, asah[name] / 1024) for name in markers})
    for row in table.itertuples():
        published = reference["published"][f"{row.model_a}_vs_{row.model_b}"]
        assert (row.z, row.p_delong) == pytest.approx((published["z"], published["p"]), rel=1e-9)
        assert row.p_patients == pytest.approx(row.p_delong)
        assert [row.low, row.high] == pytest.approx(published.get("ci", [row.low, row.high]))
    for name in markers:
        auc, influence = auc_influence(truth, asah[name].to_numpy())
        known = reference["recomputed"][name]
        variance = auc_variance(influence, truth, np.arange(len(truth)))
        assert (auc, variance) == pytest.approx((known["auc"], known["var"]))


def test_copies_of_a_patients_image_do_not_make_a_difference_surer():
    rng = np.random.default_rng(0)
    truth = np.arange(40) % 2 == 0
    scores = {"a": truth + rng.normal(size=40), "b": truth + 2 * rng.normal(size=40)}
    once = delong_table({k: predictions(truth, s) for k, s in scores.items()}).iloc[0]
    copies = np.repeat(np.arange(40), 5)
    often = delong_table(
        {k: predictions(truth[copies], s[copies], copies) for k, s in scores.items()}
    )
    assert often.p_patients.item() == pytest.approx(once.p_delong)
    assert often.p_delong.item() < once.p_delong / 2


def test_equal_models_do_not_differ():
    same = predictions(np.arange(8) % 2 == 0, np.linspace(0, 1, 8))
    row = delong_table({"a": same, "b": same}).iloc[0]
    assert row.p_delong == 1 and np.isnan([row.low, row.high]).all()


@given(st.integers(0, 10_000))
def test_no_threshold_beats_youdens(seed):
    rng = np.random.default_rng(seed)
    truth, score = np.r_[True, False, rng.random(15) < 0.4], rng.integers(0, 6, 17) / 5

    def index(cut):
        return (score[truth] >= cut).mean() - (score[~truth] >= cut).mean()

    assert index(youden_threshold(truth, score)) == pytest.approx(max(map(index, score)))


def test_calibration_equals_scikit_learn():
    rng = np.random.default_rng(0)
    score = rng.random(200)
    truth = rng.random(200) < score
    table = calibration_table(predictions(truth, score), TASK)
    observed, probability = calibration_curve(truth, score, n_bins=10)
    assert (
        pytest.approx(np.array([observed, probability]))
        == table[["observed", "probability"]].to_numpy().T
    )


def test_the_papers_correlation_counts_each_model_once_for_each_method():
    rng = np.random.default_rng(0)
    auroc, ratio = rng.random(6), rng.random(6)
    points = pd.DataFrame({"fold": range(6), "auroc": auroc, "activation_ratio": ratio})
    points = pd.concat([points] * 5).assign(model="m", dataset="d", structure="disc")
    paper, sound = correlation_table(points).itertuples()
    assert (sound.pearson_r, sound.p_pearson) == pytest.approx(tuple(stats.pearsonr(auroc, ratio)))
    assert sound.spearman_rho == pytest.approx(stats.spearmanr(auroc, ratio)[0])
    assert paper.pearson_r == pytest.approx(sound.pearson_r) and paper.p_pearson < sound.p_pearson
