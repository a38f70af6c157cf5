import json
import shutil

import numpy as np
import pandas as pd
import pytest
from builders import as_input, disc, for_paper, run, stamps, tiny_study, write_dataset
from described import undescribed_columns
from PIL import Image

import foveal
from foveal.models.files import load_model
from foveal.store.maps import StoredMaps

pytestmark = pytest.mark.usefixtures("without_figures")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    root = tmp_path_factory.mktemp("finished")
    run(tiny_study(write_dataset(root / "data")), root / "out")
    return root


@pytest.fixture
def rerun(finished, tmp_path):
    """Run again on a copy, and name the kinds of stage that were written."""
    shutil.copytree(finished, tmp_path, dirs_exist_ok=True)

    def rerun(**changes):
        before = stamps(tmp_path / "out")
        run(tiny_study(tmp_path / "data/manifest.csv", **changes), tmp_path / "out")
        redone = [
            name for name, when in stamps(tmp_path / "out").items() if before.get(name) != when
        ]
        return set(redone) - {"check", "tables", "gallery", "figures", "submission"}

    return rerun


def test_the_folder_describes_every_column_that_it_holds(finished):
    assert undescribed_columns(finished / "out") == []


def test_each_image_is_tested_once_by_a_model_that_never_saw_its_patient(finished):
    splits = pd.read_csv(finished / "out/tables/splits.csv")
    predictions = pd.read_csv(finished / "out/tables/predictions.csv")
    assert len(predictions) == predictions.image.nunique() == 24
    for fold, tested in predictions.groupby("fold"):
        trained = splits[(splits.fold == fold) & (splits.part != "test")]
        assert len(trained) and not set(trained.patient) & set(tested.patient)


def test_stored_results_equal_the_public_functions(finished):
    out, data = finished / "out", finished / "data"
    predictions = pd.read_csv(out / "tables/predictions.csv")
    (prepared,) = (out / "images").glob("32px-*")
    rows = pd.read_csv(prepared / "pictures/index.csv").reset_index().set_index("image")["index"]
    rows = rows[predictions.image].to_numpy()
    maps = []
    for fold, tested in predictions.groupby("fold"):
        model = load_model(out / f"models/tiny/fold-{fold}")
        images = as_input([data / name for name in tested.image], 32, Image.Resampling.BILINEAR)
        found = foveal.explain(model, images, methods=["layer-cam"])
        assert found.probabilities[:, 1] == pytest.approx(tested.p_sick.to_numpy(), abs=1e-5)
        stored = StoredMaps(out / f"maps/tiny/fold-{fold}/layer-cam")
        maps += [stored.layers(row, (32, 32)).max(axis=0) for row in range(len(tested))]
        assert np.array(maps[-len(tested) :]) == pytest.approx(found["layer-cam"], abs=1e-3)
    expected = foveal.align(
        maps,
        np.load(prepared / "masks/masks.npy")[rows],
        valid=np.load(prepared / "pictures/valid.npy")[rows],
        patients=predictions.patient,
        strata=predictions[["label", "fold"]],
    )
    table = pd.read_csv(out / "tables/alignment.csv").set_index("method").loc["layer-cam"]
    for column in ("activation_ratio", "p_paired_t", "p_valid_area", "p_other_patients"):
        assert table[column] == pytest.approx(getattr(expected, column))


def test_the_run_is_described(finished):
    described = json.loads((finished / "out/run.json").read_text())
    assert (described["format_version"], described["complete"]) == (1, True)
    assert described["settings"]["models"][0]["training"]["epochs"] == 2
    assert len(described["input_hashes"]) == 48
    assert "torch" in described["versions"]


def test_an_unchanged_study_redoes_nothing(rerun):
    assert rerun() == set()


def test_a_new_method_is_the_only_one_drawn(rerun, tmp_path):
    redone = rerun(heatmaps={"methods": ["grad-cam", "eigen-cam"]})
    assert redone == {"maps/tiny/fold-1/eigen-cam", "maps/tiny/fold-2/eigen-cam"}
    assert not (tmp_path / "out/maps/tiny/fold-1/layer-cam").exists()


def test_a_changed_mask_or_focus_changes_the_tables_without_training(rerun, tmp_path):
    def ratios():
        return (
            pd.read_csv(tmp_path / "out/tables/alignment.csv").set_index("method").loc["brightness"]
        )

    first = ratios()
    assert rerun(anatomy={"top": 0.5}) == set()
    assert ratios().activation_ratio < first.activation_ratio
    Image.fromarray(disc(48, 24, 24, 23)).save(tmp_path / "data/mask-00-0.png")
    assert [name.rpartition("/")[2] for name in rerun()] == ["masks"]
    assert ratios().structure_ratio > first.structure_ratio


def test_a_changed_image_retrains_only_the_folds_that_learned_from_it(rerun, tmp_path):
    Image.new("RGB", (48, 48), "red").save(tmp_path / "data/00-0.png")
    tested_in = (
        pd.read_csv(tmp_path / "out/tables/predictions.csv").set_index("image").fold["00-0.png"]
    )
    assert [name for name in rerun() if "models" in name] == [f"models/tiny/fold-{3 - tested_in}"]


@pytest.mark.parametrize(
    ("stage", "kinds"),
    [
        ("maps.DrawnMaps", {"maps"}),
        ("predictions.ModelPredictions", {"predictions", "maps"}),
        ("images.MasksStage", {"images"}),
        ("models.TrainedModel", {"models", "predictions", "maps"}),
    ],
)
def test_a_raised_version_redoes_its_stage_and_those_after_it(
    rerun, monkeypatch, tmp_path, stage, kinds
):
    monkeypatch.setattr(f"foveal.pipeline.stages.{stage}.version", 99)
    tables = stamps(tmp_path / "out")["tables"]
    assert {name.partition("/")[0] for name in rerun()} == kinds
    assert stamps(tmp_path / "out")["tables"] != tables and rerun() == set()


def test_a_changed_recipe_retrains(rerun):
    assert {"models/tiny/fold-1", "maps/tiny/fold-2/grad-cam"} <= rerun(training={"epochs": 1})


def test_the_order_of_the_rows_changes_nothing(rerun, tmp_path):
    manifest = tmp_path / "data/manifest.csv"
    pd.read_csv(manifest).sample(frac=1, random_state=0).to_csv(manifest, index=False)
    assert rerun() == set()


def test_missing_and_empty_masks_are_counted(rerun, tmp_path):
    manifest = tmp_path / "data/manifest.csv"
    manifest.write_text(manifest.read_text().replace("mask-00-0.png", ""))
    Image.new("L", (48, 48)).save(tmp_path / "data/mask-01-0.png")
    rerun()
    assert set(pd.read_csv(tmp_path / "out/tables/alignment.csv").n) == {22}
    page = (tmp_path / "out/report.html").read_text()
    assert "1 of 24 images has no spot mask" in page
    assert "1 of 24 images has an empty spot mask" in page


def test_three_classes_without_masks_whose_names_stay_text(tmp_path):
    manifest = write_dataset(tmp_path / "data", labels=("None", "<b>$x_$</b>", "=1+1"))
    table = pd.read_csv(manifest, keep_default_na=False)
    table[["image", "label"]].assign(patient="").to_csv(manifest, index=False)
    results = run(tiny_study(manifest), tmp_path / "out")
    assert set(results.table("predictions").label) == {"None", "<b>$x_$</b>", "=1+1"}
    assert results.table("alignment").empty
    page = (tmp_path / "out/report.html").read_text()
    assert "<b>$x_$" not in page and "&lt;b&gt;$x_$" in page
    assert "No tested image has a mask" in page and "no patient id" in page


def test_a_study_names_the_approximation_and_probes_its_stored_maps(tmp_path, monkeypatch):
    monkeypatch.setattr(foveal.FastScoreCAM, "passes", lambda *_: 1000)  # only a forecast
    heatmaps = {"methods": ["score-cam", "score-cam-fast"], "controls": []}
    trust = {"sample": 2, "steps": 2, "road": [], "known_answer": False, "swaps": 0}
    manifest = write_dataset(tmp_path / "data", per_patient=1)
    results = run(tiny_study(manifest, heatmaps=heatmaps, trust=trust), out := tmp_path / "out")
    maps = foveal.open_results(out).maps()
    assert (maps.passes["score-cam-fast"] <= 8).all()  # so few channels are all run
    assert maps["score-cam-fast"] == pytest.approx(maps["score-cam"], abs=1e-4)
    assert "score-cam-fast are an approximation" in for_paper(out).read_text()
    assert "score-cam-fast are an approximation" in (out / "report.html").read_text()
    cost = results.table("ranking", method="score-cam-fast").cost.item()
    assert maps.passes["score-cam-fast"].min() < cost <= 1 + maps.passes["score-cam-fast"].max()
    areas = results.table("faithfulness_images", method="score-cam")
    assert len(areas) == 2 and areas.deletion.between(0, 1).all()
