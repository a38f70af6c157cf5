"""Splits, thresholds and external sets, and that nothing leaks from a test image."""

import shutil

import numpy as np
import pandas as pd
import pytest
from builders import TINY_MODEL, cohort_of, run, stamps, tiny_study, write_dataset
from PIL import Image, ImageOps
from safetensors.numpy import load_file
from sklearn import metrics

from foveal import FovealError
from foveal.errors import raise_all
from foveal.pipeline.plan import make_plans

pytestmark = pytest.mark.usefixtures("without_figures")

STOPPING = {"epochs": 3, "schedule": "plateau", "early_stopping_patience": 1}


@pytest.fixture
def data(tmp_path):
    write_dataset(tmp_path / "other", patients=8, seed=1)
    return write_dataset(tmp_path / "home", patients=18)


def with_external(manifest, **changes):
    external = {"source": str(manifest.parent.parent / "other"), "role": "external"}
    return tiny_study(manifest, datasets=[{"source": str(manifest)}, external], **changes)


def planned(study):
    planned = make_plans(study, cohort_of(study))
    raise_all(planned.problems)
    return planned.plans[0]


def edit(manifest, **columns):
    pd.read_csv(manifest).assign(**columns).to_csv(manifest, index=False)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("splits", "count"),
    [
        ({"folds": 3, "repeats": 2}, 6),
        ({"scheme": "permutations", "external": "halves"}, 6),
        ({"scheme": "full"}, 1),
    ],
)
def test_no_patient_crosses_a_split(data, splits, count, seed):
    plan = planned(with_external(data, splits=splits, training=STOPPING, seed=seed))
    assert len({tuple(fold.train) for fold in plan.folds}) >= count / 2
    assert len(plan.folds) == count
    for fold in plan.folds:
        parts = [plan.images.loc[r] for r in (fold.train, fold.validation, fold.refit, fold.test)]
        assert sum(part.patient.nunique() for part in parts) == 26
        assert sorted(pd.concat(parts).index) == list(plan.images.index)
        assert not parts[0].external.any() and not parts[1].external.any()
        assert parts[1].label.nunique() == 2 and parts[2].external.all()


def test_the_thirds_are_stratified_by_label_and_kind_of_mask(data):
    edit(data, mask_spot=lambda t: t.mask_spot.where(t.index < 24))
    plan = planned(tiny_study(data, splits={"scheme": "permutations"}))
    for fold in plan.folds:
        counts = plan.images.loc[fold.test].groupby(["masks", "label"]).size()
        assert counts.tolist() == [2, 2, 4, 4]


def test_a_manifests_own_split_is_kept_unless_a_patient_crosses_it(data):
    edit(data, split=["train"] * 20 + ["val"] * 4 + ["test"] * 8 + ["external"] * 4)
    plan = planned(tiny_study(data, splits={"scheme": "manifest"}))
    (fold,) = plan.folds
    assert [len(rows) for rows in (fold.train, fold.validation, fold.test)] == [20, 4, 12]
    assert [(e.name, e.role) for e in plan.evaluations][1] == ("home-external", "external")
    edit(data, split=["train"] * 21 + ["test"] * 15)
    with pytest.raises(
        FovealError, match=r"row 22 and .*row 23: patient 'home010'.*train and test"
    ):
        planned(tiny_study(data, splits={"scheme": "manifest"}))


def test_an_external_set_may_share_no_patient_no_file_and_add_no_class(data):
    other = data.parent.parent / "other/manifest.csv"
    edit(other, patient=lambda t: t.patient.str.replace("other", "home"))
    with pytest.raises(FovealError, match=r"patient 'home000'.*own_patient_ids"):
        planned(with_external(data))
    sources = [{"source": str(data)}, {"source": str(other), "role": "external"}]
    sources[1]["own_patient_ids"] = True
    assert len(planned(tiny_study(data, datasets=sources)).tested) == 52
    shutil.copy(data.parent / "00-0.png", other.parent)
    with pytest.raises(FovealError, match="one image file"):
        planned(tiny_study(data, datasets=sources))
    edit(other, label=lambda t: t.label.replace("sick", "drusen"))
    with pytest.raises(FovealError, match="class 'drusen' of other is unknown"):
        planned(tiny_study(data, datasets=sources))


def test_no_test_or_external_image_influences_training_stopping_or_the_threshold(data, tmp_path):
    edit(data, split=["train"] * 28 + ["test"] * 8)
    changes = {"splits": {"scheme": "manifest"}, "model": {"threshold": "youden"}}
    first = run(with_external(data, training=STOPPING, **changes), tmp_path / "first")
    for name, row in first.table("predictions").set_index("image").iterrows():
        path = tmp_path / row.dataset / name
        ImageOps.invert(Image.open(path)).save(path)
    swapped = {"normal": "sick", "sick": "normal"}
    edit(data, label=lambda t: t.label.where(t.split == "train", t.label.map(swapped)))
    edit(tmp_path / "other/manifest.csv", label=lambda t: t.label.map(swapped))
    second = run(with_external(data, training=STOPPING, **changes), tmp_path / "second")
    a, b = (load_file(r.root / "models/tiny/fold-1/model.safetensors") for r in (first, second))
    assert all(np.array_equal(a[key], b[key]) for key in a)
    assert first.table("history").equals(second.table("history"))
    assert first.table("predictions").threshold.equals(second.table("predictions").threshold)
    assert not first.table("predictions").p_sick.equals(second.table("predictions").p_sick)


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    """The glaucoma paper's protocol on two tiny models, with two internal sets and one external."""
    root = tmp_path_factory.mktemp("paper")
    sets = [
        {"source": str(write_dataset(root / name, patients=count, seed=len(name)))}
        for name, count in (("a", 12), ("bb", 6), ("far", 12))
    ]
    sets[2]["role"] = "external"
    models = [TINY_MODEL, TINY_MODEL | {"name": "slow", "training": {"learning_rate": 1e-5}}]
    changes = {"preset": "glaucoma-paper", "datasets": sets, "models": models}
    return run(tiny_study(root / "a/manifest.csv", **changes), root / "out")


def test_thresholds_are_youdens_on_validation_and_on_the_external_half(paper):
    splits = paper.table("splits", model="tiny", fold="213").set_index(["dataset", "image"])
    tested = paper.table("predictions", model="tiny", fold="213", dataset="far")
    assert len(tested) == 12
    for part, suffix in (("validation", ""), ("refit", "_refit")):
        scores = pd.read_csv(paper.root / f"predictions/tiny/fold-213/{part}/probabilities.csv")
        rows = splits.loc[pd.MultiIndex.from_frame(scores[["dataset", "image"]])]
        assert set(rows.part) == {part}
        alarms, hits, cuts = metrics.roc_curve(rows.label == "sick", scores.p_sick)
        best = cuts[1:][np.argmax((hits - alarms)[1:].round(9))]
        assert tested["threshold" + suffix].to_numpy() == pytest.approx(best)
        assert ((tested["predicted" + suffix] == "sick") == (tested.p_sick >= best)).all()


@pytest.mark.parametrize(("dataset", "members"), [("all-internal", ["a", "bb"]), ("far", ["far"])])
def test_metrics_are_means_over_the_six_splits(paper, dataset, members):
    tested = paper.table("predictions", model="tiny").query("dataset in @members")
    folds = [rows for _, rows in tested.groupby("fold")]
    areas = [metrics.roc_auc_score(rows.label == "sick", rows.p_sick) for rows in folds]
    table = paper.table("classification", model="tiny", dataset=dataset, metric="auroc").iloc[0]
    assert len(folds) == 6
    assert (table.value, table.fold_mean) == pytest.approx((np.mean(areas),) * 2)
    assert paper.table("delong", dataset=dataset).auroc_a.item() == pytest.approx(table.value)
    cells = paper.table("confusion", model="tiny", dataset=dataset)
    assert cells.n.sum() == pytest.approx(len(tested[["dataset", "image"]].drop_duplicates()))


def test_the_report_has_the_glaucoma_papers_tables(paper):
    assert paper.table("correlation", dataset="far").n.tolist() == [24, 12]
    assert set(paper.table("alignment_groups").group) >= {"normal", "sick", "correct"}
    assert set(pd.read_csv(paper.root / "maps/tiny/fold-123/grad-cam/index.csv").target) == {"sick"}
    page = (paper.root / "report.html").read_text()
    for text in ("The splits of tiny", "As the papers report it", "refitted", "Spearman"):
        assert text in page
    assert ">nan" not in page and "The models compared" in page and "DeLong" not in page


def test_the_same_seed_gives_the_same_tables(data, tmp_path):
    for out in ("first", "second"):
        run(tiny_study(data), tmp_path / out)
    for table in (tmp_path / "first/tables").glob("*.csv"):
        assert table.read_bytes() == (tmp_path / "second/tables" / table.name).read_bytes()


def test_the_oct_protocols_without_an_external_set(data, tmp_path):
    results = run(tiny_study(data, preset="oct-paper"), tmp_path / "out")
    assert set(results.table("findings").model) == {"tiny-cross-validation"}
    assert (tmp_path / "out/models/tiny-full/fold-full/model.safetensors").exists()
    assert "Left out" in results.table("notes", about="tiny-special").note.item()


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        ({"training": {"learning_rate": 1e30}}, r"'second', fold 1: The train loss became NaN"),
        ({"weights": "pretrained"}, "could not be loaded or downloaded"),
        ({"checkpoint": "wrong.pt", "classes": ["normal", "sick"]}, "do not fit"),
    ],
)
def test_a_failure_keeps_the_finished_folds(data, tmp_path, monkeypatch, broken, message):
    import torch

    def offline(*_, **__):
        raise ConnectionError("no network")

    monkeypatch.setattr("timm.models._builder.load_state_dict_from_hf", offline)
    torch.save({"weight": torch.zeros(1)}, data.parent / "wrong.pt")
    run(tiny_study(data), tmp_path / "out")
    before = stamps(tmp_path / "out")
    models = [TINY_MODEL, TINY_MODEL | {"name": "second"} | broken]
    with pytest.raises(FovealError, match=message):
        run(tiny_study(data, models=models), tmp_path / "out")
    assert stamps(tmp_path / "out") == before
