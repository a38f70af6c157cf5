"""Whole runs with grades, findings, values and no labels, on synthetic spots."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from builders import (
    IMAGENET,
    TINY,
    TINY_MODEL,
    as_input,
    as_mailed,
    command,
    for_paper,
    run,
    stamps,
    tiny_study,
    write_dataset,
)
from sklearn import metrics as sk

import foveal
from foveal.errors import FovealError
from foveal.findings.cases_to_rate import pool_from_results
from foveal.findings.page import report_page

TASKS = {
    "ordinal": {"kind": "ordinal", "label": "grade"},
    "multilabel": {},
    "regression": {"kind": "regression", "label": "age"},
}
PROBES = {"sample": 4, "patients": 12, "steps": 2, "road": [], "known_answer": False}


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    path = write_dataset(tmp_path_factory.mktemp("spots"), patients=24, labels=("0", "1", "2"))
    table = pd.read_csv(path).rename(columns={"label": "grade"})
    table = table.assign(age=40 + 15 * table.grade + table.index % 4 / 2)
    table = table.assign(label_large=table.grade // 2, label_small=1 * (table.grade == 0))
    table["label_rare"] = ["1", "", *["0"] * 46]
    table.to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def runs(manifest, tmp_path_factory):
    training = {"epochs": 12, "learning_rate": 0.02}
    return {
        kind: run(
            tiny_study(manifest, task=task, trust=PROBES, training=training),
            tmp_path_factory.mktemp(kind),
        )
        for kind, task in TASKS.items()
    }


def overall(results, metric):
    return results.table("classification", metric=metric, **{"class": "all"}).value.item()


def test_the_stored_metrics_follow_from_the_stored_predictions(runs):
    rows = runs["ordinal"].table("predictions")
    kappa = sk.cohen_kappa_score(rows.label, rows.predicted, weights="quadratic")
    assert overall(runs["ordinal"], "kappa_quadratic") == pytest.approx(kappa)
    rows = runs["regression"].table("predictions")[["label", "predicted"]].astype(float)
    assert overall(runs["regression"], "r2") == pytest.approx(sk.r2_score(*rows.T.to_numpy()))
    rows = runs["multilabel"].table("predictions")
    area = sk.roc_auc_score(rows.label.str.contains("large"), rows.p_large)
    stored = runs["multilabel"].table("classification", metric="auroc").set_index("class").value
    assert stored["large"] == pytest.approx(area)


@pytest.mark.parametrize(
    ("kind", "accuracy", "explained", "targets"),
    [
        ("ordinal", "quadratic kappa", "the predicted grade or", "grade [12] or worse"),
        ("multilabel", "mean AUROC", "the likeliest finding", "large|small|rare"),
        ("regression", "guessing the mean", "higher age", "higher age"),
    ],
)
def test_each_kind_is_learned_ranked_and_worded(runs, kind, accuracy, explained, targets):
    results = runs[kind]
    finding = results.table("findings", question="accuracy").iloc[0]
    assert accuracy in finding.sentence
    assert finding.answer == "yes" or kind == "multilabel"
    assert results.table("ranking").margin.notna().all()
    assert results.table("splits", part="test").groupby("patient").fold.nunique().max() == 1
    assert report_page(as_mailed(results.root)) == (results.root / "report.html").read_text()
    methods = for_paper(results.root).read_text()
    assert f"Heatmaps of {explained}" in methods
    assert "class-balanced" not in methods
    index = pd.read_csv(results.root / "maps/tiny/fold-1/grad-cam/index.csv")
    assert index.target.str.fullmatch(targets).all()
    shown = pd.Series([case.diagnosis for case in pool_from_results(results.root, None).cases])
    assert len(shown) and shown.str.fullmatch(rf"({targets})( \(\d\d\.\d+\))?").all()


def test_a_finding_that_one_fold_lacks_is_named_and_stops_nothing(runs):
    results = runs["multilabel"]
    assert "Under 10 images have rare (1)" in " ".join(results.table("notes").note)
    areas = results.table("classification_folds", metric="auroc", **{"class": "rare"})
    assert areas.value.isna().sum() == 1


@pytest.mark.parametrize("kind", TASKS)
def test_a_saved_model_knows_its_task(runs, manifest, kind, tmp_path):
    stored = runs[kind].table("predictions", fold="1").head(3)
    files, folder = [manifest.parent / name for name in stored.image], runs[kind].root / "models"
    assert command("explain", *files, "--model", folder / "tiny/fold-1", "--out", tmp_path) == 0
    drawn = pd.read_csv(tmp_path / "maps/index.csv", dtype={"predicted": str})
    if kind == "regression":
        maps = foveal.explain(foveal.load_model(folder / "tiny/fold-1"), as_input(files, 32, 2))
        assert maps.outputs[:, 0] == pytest.approx(stored.predicted.astype(float), abs=0.02)
        assert list(drawn.predicted.astype(float)) == pytest.approx(maps.outputs[:, 0], abs=0.01)
    else:
        assert list(drawn.predicted) == list(stored.predicted)
        assert drawn.filter(like="p_").to_numpy() == pytest.approx(
            stored.filter(like="p_").to_numpy(), abs=1e-4
        )


def plain_weights(results, path, *, scale=1, offset=0):
    weights = foveal.load_model(results.root / "models/tiny/fold-1").state_dict()
    weights["fc.weight"] = scale * weights["fc.weight"]
    weights["fc.bias"] = scale * weights["fc.bias"] + offset
    torch.save(weights, path)
    return {
        "name": "own",
        "backbone": "resnet10t",
        "backbone_options": TINY,
        "checkpoint": str(path),
        **IMAGENET,
    }


@pytest.mark.usefixtures("without_figures")
def test_a_given_regressor_has_the_same_margins_in_any_unit(runs, manifest, tmp_path):
    task = json.loads((runs["regression"].root / "run.json").read_text())
    task = task["settings"]["models"][0]["task"]
    mean, std = task["offset"], task["scale"]
    years = plain_weights(runs["regression"], tmp_path / "a.pt", scale=std, offset=mean)
    standard = plain_weights(runs["regression"], tmp_path / "b.pt")
    models = [years, standard | {"name": "standard", "label_mean": mean, "label_std": std}]
    study = tiny_study(manifest, task=TASKS["regression"], models=models, trust=PROBES)
    results = run(study, tmp_path / "out")
    own = runs["regression"].table("predictions", fold="1").set_index("image").predicted
    for name in ("own", "standard"):
        given = results.table("predictions", model=name).set_index("image").predicted[own.index]
        assert list(given.astype(float)) == pytest.approx(list(own.astype(float)), abs=0.02)
    first, second = (results.table("margin", model=name).margin for name in ("own", "standard"))
    assert list(first) == pytest.approx(list(second), abs=0.01)


@pytest.mark.usefixtures("without_figures")
def test_a_given_grader_may_have_its_outputs_in_another_order(runs, manifest, tmp_path):
    model = plain_weights(runs["ordinal"], tmp_path / "a.pt")
    weights = torch.load(tmp_path / "a.pt")
    torch.save(
        weights | {k: weights[k][[2, 0, 1]] for k in ("fc.weight", "fc.bias")}, tmp_path / "a.pt"
    )
    models = [model | {"classes": ["2", "0", "1"]}]
    study = tiny_study(manifest, task=TASKS["ordinal"], models=models, heatmaps={"target": 2})
    results = run(study, tmp_path / "out")
    own, given = runs["ordinal"].table("predictions", fold="1"), results.table("predictions")
    column = "p_grade 2 or worse"
    assert list(given.set_index("image")[column][own.image]) == pytest.approx(
        list(own[column]), abs=1e-5
    )
    assert "Heatmaps of grade 2 or worse" in for_paper(results.root).read_text()


@pytest.mark.parametrize("kind", ["ordinal", "regression", "multilabel"])
@pytest.mark.usefixtures("without_figures")
def test_images_without_labels_get_all_evidence_that_needs_none(runs, manifest, kind, tmp_path):
    bare = manifest.with_name("bare.csv")
    pd.read_csv(manifest)[["image", "patient", "mask_spot"]].to_csv(bare, index=False)
    models = [{"name": "own", "checkpoint": str(runs[kind].root / "models/tiny/fold-1")}]
    with pytest.raises(FovealError, match=f"Add --task {kind}"):
        run(tiny_study(bare, models=models), tmp_path)
    results = run(tiny_study(bare, models=models, task={"kind": kind}, trust=PROBES), tmp_path)
    findings = results.table("findings").set_index("question")
    assert findings.rule["accuracy"] == "no-labels"
    assert "not-tested" not in (findings.answer["method"], findings.answer["anatomy"])
    assert results.table("classification").empty
    own = runs[kind].table("predictions", fold="1").set_index("image").predicted
    assert results.table("predictions").set_index("image").predicted[own.index].equals(own)


@pytest.mark.usefixtures("without_figures")
def test_an_external_set_may_lack_labels_but_a_training_set_may_not(tmp_path):
    labeled, bare = write_dataset(tmp_path / "a"), write_dataset(tmp_path / "b", seed=1)
    pd.read_csv(bare).rename(columns={"label": "dx"}).to_csv(bare, index=False)
    with pytest.raises(FovealError, match=r"name it with --label: dx\. Training needs labels"):
        run(tiny_study(bare), tmp_path / "out")
    assert not stamps(tmp_path / "out")
    datasets = [{"source": str(labeled)}, {"source": str(bare), "role": "external"}]
    results = run(tiny_study(labeled, datasets=datasets), tmp_path / "out")
    assert set(results.table("classification").dataset) == {"a"}
    assert set(results.table("alignment").dataset) == {"a", "b"}


@pytest.mark.parametrize("kind", ["ordinal", "regression"])
@pytest.mark.usefixtures("without_figures")
def test_the_twins_tell_two_variants_whatever_the_task(manifest, kind, tmp_path, brief_twins):
    trust = PROBES | {"known_answer": True}
    results = run(tiny_study(manifest, task=TASKS[kind], trust=trust), tmp_path)
    right = results.table("known_answer", measure="right", kind="control").value
    assert np.array_equal(right, [0.5] * 4)


@pytest.mark.parametrize(
    ("kind", "changes", "said"),
    [
        ("ordinal", {"heatmaps": {"target": "0"}}, "has no target"),
        ("ordinal", {"models": [TINY_MODEL | {"threshold": 0.3}]}, "has no threshold"),
        ("multilabel", {"models": [TINY_MODEL | {"threshold": "youden"}]}, "to a number"),
        ("regression", {"models": [TINY_MODEL | {"positive_class": "1"}]}, "heatmaps.target"),
    ],
)
def test_settings_that_do_not_fit_the_task_are_refused(manifest, kind, changes, said, tmp_path):
    with pytest.raises(FovealError, match=said):
        run(tiny_study(manifest, task=TASKS[kind], **changes), tmp_path)


def test_init_keeps_every_label_and_the_task(manifest, tmp_path, capsys):
    options = "--task", "regression", "--label", "age"
    assert command("init", manifest.parent, "--out", tmp_path / "s", *options) == 0
    written, given = pd.read_csv(tmp_path / "s/manifest.csv"), pd.read_csv(manifest)
    pd.testing.assert_frame_equal(
        written[given.columns[1:]].drop(columns="mask_spot"),
        given.drop(columns=["image", "mask_spot"]),
    )
    assert command("check", tmp_path / "s/study.toml", "--out", tmp_path / "c") == 0
    assert "measured values (age), from 40 to 71.5" in capsys.readouterr().out
