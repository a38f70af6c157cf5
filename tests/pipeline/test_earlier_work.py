"""No command destroys a trained model, or the results of another study."""

import errno
import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from builders import TINY_MODEL, command, run, small_cnn, stamps, tiny_study, write_dataset
from torch import nn

import foveal
from foveal import FovealError

pytestmark = pytest.mark.usefixtures("without_figures")
HEATMAPS = {"methods": ["grad-cam@last:bn2"], "controls": ["center"]}
SETTINGS = {"trust": {"sample": 0}, "bootstrap_draws": 100, "heatmaps": {"controls": []}}
#: What `Switched` reads, and no digest can see.
OUTSIDE = {"blind": False}


def study_of(data, **changes):
    return tiny_study(data, **{"heatmaps": HEATMAPS, "training": {"epochs": 1}} | changes)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    manifest = write_dataset(tmp_path_factory.mktemp("earlier") / "data", per_patient=1)
    run(study_of(manifest), manifest.parent.with_name("out"))
    return manifest


@pytest.fixture
def out(data, tmp_path):
    return shutil.copytree(data.parent.with_name("out"), tmp_path / "out")


def contents(folder, *patterns):
    return {f.relative_to(folder): f.read_bytes() for p in patterns for f in folder.glob(p)}


def audit(model, data, out, **options):
    rows = pd.read_csv(data)
    images = options.pop("images", [data.parent / name for name in rows.image])
    usual = {"classes": ["normal", "sick"], "size": 32, "mean": 0, "std": 1, "methods": "grad-cam"}
    return foveal.audit(
        model, images, rows.label, out=out, settings=SETTINGS, progress=False, **usual, **options
    )


def test_a_layer_with_a_colon_gets_a_folder_without_one(out):
    assert not list(out.rglob("*:*")) and "grad-cam@last:bn2" in foveal.open_results(out).maps()


def test_retraining_keeps_the_earlier_models_and_their_results(data, out):
    patterns = "models/*/*/model.safetensors", "tables/*.csv", "report.html"
    before = contents(out, *patterns)
    run(study_of(data), out)
    assert not (out / "earlier").exists()
    run(study_of(data, splits={"scheme": "permutations", "folds": 3}), out)
    assert not (out / "models/tiny/fold-1").exists()
    assert contents(out / "earlier/1", *patterns) == before
    assert len(foveal.open_results(out / "earlier/1").tables["predictions"]) == 12


def test_another_model_keeps_the_results_of_the_one_before(data, out):
    before = contents(out, "tables/*.csv", "report.html")
    run(study_of(data, models=[TINY_MODEL | {"name": "other"}]), out)
    assert contents(out / "earlier/1", "tables/*.csv", "report.html") == before
    assert (out / "models/tiny/fold-1/model.safetensors").exists()


def test_a_study_of_other_images_is_refused(out, tmp_path):
    other = write_dataset(tmp_path / "other", per_patient=1, seed=1)
    pd.read_csv(other).drop(columns="mask_spot").to_csv(other, index=False)
    with pytest.raises(FovealError, match="holds a study of other images"):
        run(study_of(other), out)


def test_an_interrupted_run_is_replaced_by_neither_an_audit_nor_the_demo(data, out, capsys):
    interrupted = {"format": "foveal-results", "format_version": 1, "complete": False}
    (out / "run.json").write_text(json.dumps(interrupted))
    before = stamps(out)
    with pytest.raises(FovealError, match="holds a study of `foveal run`"):
        audit(small_cnn(2), data, out)
    assert command("demo", "--out", out) == 2 and "another study" in capsys.readouterr().err
    assert stamps(out) == before


def test_an_audit_is_replaced_by_neither_other_weights_nor_a_run(data, tmp_path):
    audit(model := small_cnn(2), data, tmp_path, device=torch.device("cpu"))
    before = stamps(tmp_path)
    audit(model, data, tmp_path, device=torch.device("cpu"))
    model[-1].bias.data[0] += 1
    with pytest.raises(FovealError, match="other weights"):
        audit(model, data, tmp_path)
    with pytest.raises(FovealError, match=r"results of foveal\.audit"):
        run(study_of(data), tmp_path)
    assert stamps(tmp_path) == before


class Switched(nn.Module):
    """Either switch leaves the outputs for the first images as they were."""

    detached = False

    def __init__(self):
        super().__init__()
        self.body = small_cnn(2)

    def forward(self, images):
        logits = self.body(images)
        if self.detached:  # the same outputs, with gradients of the other sign
            logits = 2 * logits.detach() - logits
        return logits + OUTSIDE["blind"] * (images.amin(dim=(1, 2, 3)) > 0.9)[:, None] * logits


@pytest.mark.parametrize("switch", ["attribute", "global"])
def test_the_same_weights_with_another_behavior_are_computed_again(
    data, tmp_path, monkeypatch, switch
):
    images = np.random.default_rng(0).integers(0, 255, (12, 32, 32, 3), np.uint8)
    images[-1] = 240 + images[-1] // 32
    first = audit(model := Switched(), data, tmp_path / "same", images=images).tables["predictions"]
    if switch == "attribute":
        model.detached = True
    else:
        monkeypatch.setitem(OUTSIDE, "blind", True)
    again, fresh = (audit(model, data, tmp_path / out, images=images) for out in ("same", "new"))
    assert again.tables["predictions"].equals(fresh.tables["predictions"])
    assert first.equals(fresh.tables["predictions"]) == (switch == "attribute")
    assert contents(again.folder, "maps/*/*/*/raw.npy") == contents(
        fresh.folder, "maps/*/*/*/raw.npy"
    )
    assert (tmp_path / "same/earlier/1/report.html").exists()


def test_a_full_disk_in_an_audit_is_named(data, monkeypatch):
    def full(**_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("tempfile.mkdtemp", full)
    with pytest.raises(FovealError, match="The disk is full"):
        audit(small_cnn(2), data, None)
