"""A rerun keeps the models of an earlier release, unless they may be wrong. All are synthetic.

The second release made `trained/guided.zip` from the study file in it. Its two models learned by
SGD from 12-bit color files, which both changed their stamps in that release, and one was guided.
"""

import json
import shutil
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from builders import command, for_paper, run

import foveal
from foveal.config.study_file import load_study

HERE = Path(__file__).parent
FOLDS = {"models/tiny/fold-1", "models/tiny/fold-2"}
pytestmark = pytest.mark.usefixtures("without_figures", "brief_twins")


@pytest.fixture
def unpack(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name: shutil.unpack_archive(HERE / f"{name}.zip", tmp_path)


def to_train():
    """Return the models that a rerun would train, and interrupt it there."""
    with (
        patch("foveal.pipeline.run.keep_replaced", side_effect=InterruptedError) as stopped,
        patch("foveal.pipeline.run.dry_run"),
        pytest.raises(InterruptedError),
    ):
        run(load_study(Path("study.toml")), Path("results"))
    folds = (fold for own in stopped.call_args.args[1].models for fold in own)
    return {name for fold in folds for name in fold.model.outdated()}


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


def weights(folder):
    return {f.relative_to(folder): f.read_bytes() for f in Path(folder).glob("models/*/*/model.*")}


def misread_one_picture():
    """Store the first picture as a negative, as an earlier release may have read it."""
    (path,) = Path("results/images").glob("*/pictures/pictures.npy")
    pictures = np.load(path)
    pictures[0] = 255 - pictures[0]
    np.save(path, pictures)


@pytest.mark.parametrize("name", ["v1", "v2", "trained/guided"])
def test_an_unchanged_study_trains_nothing_even_after_an_interruption(unpack, name):
    unpack(name)
    with patch("foveal.pipeline.run.Graph", side_effect=KeyError), pytest.raises(KeyError):
        to_train()  # the pictures are new by now, and no model has been looked at
    assert to_train() == set()


def test_a_changed_setting_trains_again(unpack):
    unpack("v2")
    edit("study.toml", "epochs = 2", "epochs = 3")
    assert to_train() == FOLDS


def test_only_the_fold_that_learned_from_a_misread_picture_is_trained_again_and_kept(unpack):
    unpack("v2")
    misread_one_picture()
    before, (wrong,) = weights("results"), to_train()
    assert command("run", "study.toml", "--out", "results") == 0
    file = Path(wrong, "model.safetensors")
    assert weights("results/earlier/1") == {file: before.pop(file)}
    assert before.items() <= weights("results").items()
    assert json.loads(Path("results", wrong, "stage.json").read_text()).get("adopted") is None


@pytest.mark.parametrize(
    "change",
    [('"optimizer": "adamw"', '"optimizer": "sgd"'), ('"complete": true', '"complete": false')],
    ids=["it lost SGD's momentum", "its pictures may have been replaced"],
)
def test_a_doubtful_model_of_the_first_release_is_trained_again(unpack, change):
    unpack("v1")
    edit("results/run.json", *change)
    assert to_train() == FOLDS


@pytest.mark.parametrize("line", ["report results", "run study.toml --out results"])
def test_a_guided_model_opens_and_stays_marked(unpack, line):
    unpack("trained/guided")
    before = weights("results")
    assert command(*line.split()) == 0 and weights("results") == before
    tables = foveal.open_results("results").tables
    alignment = tables["alignment"].query("method == 'grad-cam'").set_index("model")
    assert alignment.trained_for.to_dict() == {"plain": False, "guided": True}
    compared = tables["remedies"].set_index("measure")
    aurocs = tables["classification"].query("metric == 'auroc' and `class` == 'all'").value
    for measure, values in ("activation_ratio", alignment.activation_ratio), ("auroc", aurocs):
        assert compared.loc[measure, ["before", "after"]].tolist() == pytest.approx(values.tolist())
    assert compared.trained_for["activation_ratio"] and not compared.trained_for["auroc"]
    assert "Trained for" in Path("results/report.html").read_text()
    assert "Rao et al., 2023" in for_paper(Path("results")).read_text()
    assert foveal.load_model("results/models/guided/fold-1").foveal_card.guided == ("spot",)


@pytest.mark.parametrize(
    "change",
    [lambda: shutil.rmtree("results"), lambda: edit("study.toml", "weight = 2", "weight = 3")],
    ids=["a new folder", "another setting"],
)
def test_a_guided_study_never_trains_without_its_guidance_unless_told_to(unpack, change):
    unpack("trained/guided")
    change()
    with pytest.raises(foveal.FovealError, match=r"'guided' needs training.*remove that key"):
        to_train()
    edit("study.toml", "training = { guidance", "# training = { guidance")
    assert to_train() >= {"models/guided/fold-1", "models/guided/fold-2"}
