import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn import metrics

from foveal.evidence.performance.metrics import metrics_table
from foveal.stats.classification import ranking_metrics
from foveal.tasks import Classes


@given(st.integers(0, 10_000))
def test_weighted_areas_equal_scikit_learn_with_ties(seed):
    rng = np.random.default_rng(seed)
    truth, score = np.r_[True, False, rng.random(30) < 0.4], rng.integers(0, 6, 32) / 5
    weights = np.r_[1, 1, rng.integers(0, 4, 30)].astype(float)
    found = ranking_metrics(truth, score, weights[None])
    assert found["auroc"][0] == pytest.approx(
        metrics.roc_auc_score(truth, score, sample_weight=weights)
    )
    precision = metrics.average_precision_score(truth, score, sample_weight=weights)
    assert found["auprc"][0] == pytest.approx(precision)


def predictions(seed=0, count=90):
    rng = np.random.default_rng(seed)
    truth = np.arange(count) % 3
    p = rng.dirichlet([1, 1, 1], count) + 0.4 * np.eye(3)[truth]
    table = pd.DataFrame(p / 1.4, columns=["p_a", "p_b", "p_c"])
    names = np.array(list("abc"))
    return table.assign(
        label=names[truth], predicted=names[p.argmax(1)], patient=np.arange(count) // 2, round="1"
    )


def test_the_table_equals_scikit_learn():
    given = predictions()
    table = metrics_table(given, Classes(tuple("abc")), draws=200, seed=0).set_index(
        ["class", "metric"]
    )
    y, called, p = given.label, given.predicted, given[["p_a", "p_b", "p_c"]]
    expected = {
        ("all", "auroc"): metrics.roc_auc_score(y, p, multi_class="ovr"),
        ("all", "accuracy"): metrics.accuracy_score(y, called),
        ("all", "balanced_accuracy"): metrics.balanced_accuracy_score(y, called),
        ("b", "auprc"): metrics.average_precision_score(y == "b", p.p_b),
        ("b", "sensitivity"): metrics.recall_score(y == "b", called == "b"),
        ("b", "specificity"): metrics.recall_score(y != "b", called != "b"),
        ("b", "ppv"): metrics.precision_score(y == "b", called == "b"),
        ("b", "npv"): metrics.precision_score(y != "b", called != "b"),
    }
    assert table.value[list(expected)].tolist() == pytest.approx(list(expected.values()))
    assert (
        ((table.low <= table.value) & (table.value <= table.high)).sum() == table.low.count() > 20
    )


def test_probabilities_that_round_to_1_keep_the_order_of_their_logits():
    given = predictions().query("label != 'c'")
    logits = 50 * (given.p_b + 0.2 * given.p_a) + 15
    given = given.assign(p_a=expit(-logits), p_b=expit(logits), predicted="b")
    assert (given.p_b == 1).sum() > 20
    table = metrics_table(given, Classes(tuple("ab")), draws=100, seed=0)
    area = metrics.roc_auc_score(given.label == "b", logits)
    assert table.value[table.metric == "auroc"].tolist() == pytest.approx([area] * 3)
    assert table.value[table.metric == "brier"].item() == pytest.approx(0.5)


def test_a_set_of_one_class_gives_the_other_classes_specificity_and_no_area():
    given = predictions().query("label == 'a'")
    table = metrics_table(given, Classes(tuple("abc")), draws=100, seed=0).set_index(
        ["class", "metric"]
    )
    assert table.value["b", "specificity"] == pytest.approx((given.predicted != "b").mean())
    assert table.value[[("all", "auprc"), ("all", "auroc"), ("b", "sensitivity")]].isna().all()
