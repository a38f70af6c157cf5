"""Each task's metrics against scikit-learn and SciPy, with and without weights."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import pearsonr
from sklearn import metrics as sk

from foveal.evidence.performance.by_task import measure_of, metric_names
from foveal.evidence.performance.metrics import metrics_table
from foveal.evidence.performance.questions import (
    averaged_questions,
)
from foveal.tasks import Classes, Multilabel, Ordinal, Regression
from foveal.tasks.multilabel import findings_label

SEEDS = range(4)


def measured(task, table, weights):
    table = table.assign(patient=range(len(table)))
    values = measure_of(task, table, table.label, task.questions)(weights[None].astype(float))[0]
    return dict(zip(metric_names(task), values, strict=True))


def weights_of(rng, seed, count):
    return rng.integers(0, 4, count) if seed else np.ones(count, int)


@pytest.mark.parametrize("seed", SEEDS)
def test_grades(seed):
    rng, grades = np.random.default_rng(seed), ("none", "mild", "moderate", "severe", "worst")
    task = Ordinal(grades, grades=grades)
    truth = rng.choice([0, 1, 2, 4], 80)  # one grade never occurs, and still keeps its place
    chances = 1 / (1 + np.exp(np.arange(0.5, 4) - truth[:, None] - rng.normal(size=(80, 1))))
    table = pd.DataFrame(chances, columns=task.columns).assign(
        label=np.array(grades)[truth], predicted=task.predict(chances)
    )
    called, weights = task.encode(table.predicted), weights_of(rng, seed, 80)
    found, same = measured(task, table, weights), {"sample_weight": weights}
    kappa = sk.cohen_kappa_score(truth, called, labels=range(5), weights="quadratic", **same)
    assert found["all", "kappa_quadratic"] == pytest.approx(kappa)
    assert found["all", "mae"] == pytest.approx(sk.mean_absolute_error(truth, called, **same))
    assert found["all", "accuracy"] == pytest.approx(sk.accuracy_score(truth, called, **same))
    areas = [sk.roc_auc_score(truth > k, chances[:, k], **same) for k in range(4)]
    assert [found[cut, "auroc"] for cut in task.target_names] == pytest.approx(areas)
    assert found["all", "auroc"] == pytest.approx(np.mean(areas))
    recall = sk.recall_score(truth >= 2, called >= 2, **same)
    assert found["moderate or worse", "sensitivity"] == pytest.approx(recall)


@pytest.mark.parametrize("seed", SEEDS)
def test_findings_leave_out_unknown_cells_and_findings_that_nobody_has(seed):
    rng, names = np.random.default_rng(seed), ("amd", "myopia", "rare")
    task = Multilabel(names, findings=names)
    truth, known = rng.random((90, 3)) < [0.3, 0.5, 0], rng.random((90, 3)) < 0.8
    chances = (rng.random((90, 3)) + 0.4 * truth) / 1.4
    cells = np.where(known, truth, None)
    table = pd.DataFrame(chances, columns=task.columns).assign(
        label=[findings_label(dict(zip(names, row, strict=True))) for row in cells],
        predicted=task.predict(chances),
    )
    found = measured(task, table, weights := weights_of(rng, seed, 90))
    peers = {
        "auroc": sk.roc_auc_score,
        "auprc": sk.average_precision_score,
        "sensitivity": lambda y, p, **k: sk.recall_score(y, p >= 0.5, **k),
        "ppv": lambda y, p, **k: sk.precision_score(y, p >= 0.5, **k),
    }
    for metric, peer in peers.items():
        each = [
            peer(truth[own, i], chances[own, i], sample_weight=weights[own])
            for i, own in enumerate(known.T[:2])
        ]
        assert [found[name, metric] for name in names[:2]] == pytest.approx(each)
        assert found["all", metric] == pytest.approx(np.mean(each))
    assert np.isnan(found["rare", "auroc"])


@pytest.mark.parametrize("seed", SEEDS)
def test_values(seed):
    rng = np.random.default_rng(seed)
    truth = rng.normal(60, 10, 70).round(1)
    called = (30 + truth / 2 + rng.normal(0, 5, 70)).round(2)
    table = pd.DataFrame({"label": truth.astype(str), "predicted": called.astype(str)})
    found = measured(Regression(), table, weights := weights_of(rng, seed, 70))
    x, y = np.repeat(truth, weights), np.repeat(called, weights)
    mae, guessing = sk.mean_absolute_error(x, y), abs(x - x.mean()).mean()
    bias, limit = (y - x).mean(), 1.96 * (y - x).std(ddof=1)
    assert {metric: value for (_, metric), value in found.items()} == pytest.approx(
        {"correlation": pearsonr(x, y)[0], "mae": mae, "mae_guessing": guessing}
        | {"mae_gain": 1 - mae / guessing, "rmse": sk.root_mean_squared_error(x, y)}
        | {"r2": sk.r2_score(x, y), "bias": bias}
        | {"agreement_low": bias - limit, "agreement_high": bias + limit}
    )


def test_always_answering_the_median_has_a_smaller_error_but_no_correlation():
    truth = np.array([1, 1, 1, 1, 2, 2, 30.0])
    table = pd.DataFrame({"label": truth.astype(str), "predicted": "1.1"})
    found = measured(Regression(), table, np.ones(7))
    assert found["all", "mae_gain"] > 0.3
    assert found["all", "correlation"] == 0


def test_images_of_one_class_give_a_sensitivity_and_no_accuracy():
    table = pd.DataFrame({"label": "dme", "predicted": ["dme", "dme", "dme", "normal"]})
    table = table.assign(p_dme=[0.9, 0.8, 0.7, 0.2], p_normal=[0.1, 0.2, 0.3, 0.8])
    found = measured(Classes(("dme", "normal")), table, np.ones(4))
    defined = {name: value for name, value in found.items() if not np.isnan(value)}
    assert defined == {("dme", "sensitivity"): 0.75, ("normal", "specificity"): 0.75}


def test_a_finding_of_one_patient_has_no_interval_and_stays_out_of_the_mean():
    names, rng = ("common", "rare", "always"), np.random.default_rng(0)
    flags = [dict(zip(names, (n % 2, n == 0, True), strict=True)) for n in range(40)]
    table = pd.DataFrame(rng.random((40, 3)), columns=[f"p_{name}" for name in names])
    table = table.assign(label=list(map(findings_label, flags)), predicted="always", round="1")
    table = table.assign(patient=range(40))
    task = Multilabel(names, findings=names)
    averaged = averaged_questions(task, table)
    assert averaged == ["common"]
    fold = (
        metrics_table(table[:3], task, draws=100, seed=0, averaged=averaged)
        .set_index(["metric", "class"])
        .value
    )
    assert fold["auroc", "all"] == fold["auroc", "common"]  # rare in this fold, but not in all
    found = metrics_table(table, task, draws=100, seed=0)
    found = found.set_index(["metric", "class"])
    assert found.loc["auroc", "all"].tolist() == found.loc["auroc", "common"].tolist()
    assert found.value["auroc", "rare"] == sk.roc_auc_score(table.index == 0, table.p_rare)
    assert np.isnan([found.low["auroc", "rare"], found.value["ppv", "always"]]).all()
