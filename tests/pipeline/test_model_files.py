"""A file with a whole network, through the commands, a study file and `foveal.audit`."""

import pickle
import shutil
import zipfile

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from builders import command, for_paper, stamps, write_dataset
from PIL import Image
from runtime_files.networks import tflite, twin, write_onnx
from runtime_files.synthetic import SHAPE

import foveal
from foveal.config.study_file import load_study
from foveal.pipeline import run
from foveal.pipeline.origins import origin_of
from foveal.tasks import DEFAULT_TASK

pytestmark = pytest.mark.usefixtures("without_figures")

STUDY = """
bootstrap_draws = 100
[[datasets]]
source = "manifest.csv"
[model]
backbone = "resnet50"
[heatmaps]
methods = ["eigen-cam"]
controls = []
[trust]
sample = 0
"""
INPUT = "--mean", 0.5, "--std", 0.25


@pytest.fixture
def study(tmp_path):
    path = write_dataset(tmp_path / "data", patients=6, per_patient=1).with_name("study.toml")
    path.write_text(STUDY)
    return path


def prepared(folder, names, mean=0.5, std=0.25):
    pictures = [Image.open(folder / name).resize(SHAPE[::-1], Image.BILINEAR) for name in names]
    return ((np.stack(pictures) / 255 - mean) / std).transpose(0, 3, 1, 2).astype(np.float32)


def test_a_run_copies_the_file_resumes_and_notices_other_weights(study, tmp_path, monkeypatch):
    path, out = write_onnx(tmp_path / "hartmann.onnx", weights_in="w.bin"), tmp_path / "out"
    line = "run", study, "--model", path, "--classes", "normal,sick", *INPUT, "--out", out

    def assert_is_the_runtimes():
        found = pd.read_csv(out / "tables/predictions.csv")
        fed = {"image": prepared(study.parent, found.image)}
        (own,) = onnxruntime.InferenceSession(path).run(None, fed)
        assert found.p_sick.tolist() == pytest.approx(own[:, 1], abs=1e-5)
        return own

    assert command(*line) == 0
    first, before = assert_is_the_runtimes(), stamps(out)
    assert "hartmann" not in (out / "report.html").read_text()
    assert command(*line) == 0 and stamps(out) == before
    assert "was read from its ONNX file" in for_paper(out).read_text()

    def as_on_a_cluster(graph, reporter, *_):
        """Workers get the stages as a copy, and see nothing but the results folder."""
        for stage, sent in zip(graph.stages, pickle.loads(pickle.dumps(graph.stages)), strict=True):
            if stage.on_workers:
                hidden = path.rename(tmp_path / "hidden")
                sent.do(stage.jobs(), reporter)
                hidden.rename(path)
            stage.make(reporter)

    (tmp_path / "other").mkdir()
    other = write_onnx(tmp_path / "other/m.onnx", seed=1, weights_in="w.bin")
    shutil.copy(other.with_name("w.bin"), tmp_path)
    monkeypatch.setattr(run, "_make_here", as_on_a_cluster)
    assert command(*line) == 0
    second = assert_is_the_runtimes()
    assert np.abs(second - first).max() > 0.01

    image = study.with_name("00-0.png")
    for folder, expected in ((out, second), (out / "earlier/1", first)):
        stored, maps = folder / "models/hartmann/fold-1", tmp_path / "maps"
        options = "--model", stored, "--method", "eigen-cam", "--out", maps
        assert command("explain", image, *options) == 0
        assert pd.read_csv(maps / "maps/index.csv").p_sick[0] == pytest.approx(expected[0, 1], 1e-4)
    (model,) = load_study(study, model={"checkpoint": str(stored)}).models
    card = (origin := origin_of(model)).card(DEFAULT_TASK, synthetic=False)
    images = torch.from_numpy(prepared(study.parent, [image.name]))
    assert card.classes == ("normal", "sick")
    assert origin.skeleton(card).logits(images).softmax(1)[0].tolist() == pytest.approx(
        first[0], 1e-4
    )


def test_explain_and_audit_take_what_the_file_says(study, tmp_path):
    rows, path = pd.read_csv(study.with_name("manifest.csv")), tmp_path / "m.tflite"
    shutil.copy(tflite("softmax"), path)
    images = [study.with_name(name) for name in rows.image]
    fed = prepared(study.parent, rows.image, np.array([0.4, 0.2, 0.1]), 0.2)
    expected = twin()(torch.from_numpy(fed)).softmax(dim=1)[:, 1].tolist()
    options = "--classes", "normal,sick", "--method", "eigen-cam", "--out", tmp_path / "maps"
    assert command("explain", *images, "--model", path, *options) == 0
    index = pd.read_csv(tmp_path / "maps/maps/index.csv")
    assert index.p_sick.tolist() == pytest.approx(expected, abs=1e-5)
    assert "stored with the model" in (tmp_path / "maps/run.json").read_text()

    def audit():
        settings = {"bootstrap_draws": 100, "trust": {"sample": 0}, "heatmaps": {"controls": []}}
        named = {"classes": ["normal", "sick"], "methods": "eigen-cam", "out": tmp_path / "out"}
        return foveal.audit(
            str(path), images, rows.label, settings=settings, progress=False, **named
        )

    assert audit().tables["predictions"].p_sick.tolist() == pytest.approx(expected, abs=1e-5)
    shutil.copy(tflite("int8"), path)
    with pytest.raises(foveal.FovealError, match="a model with other weights"):
        audit()


def test_a_study_file_names_the_file_and_options_outrank_it(study):
    study.write_text(STUDY + '[[models]]\ncheckpoint = "a.onnx"\nclasses = ["x", "y"]\noutput = 1')
    (model,) = load_study(study).models
    assert (model.checkpoint, model.output) == (study.with_name("a.onnx").resolve(), 1)
    (model,) = load_study(study, model={"checkpoint": "/b.onnx", "classes": ["y", "x"]}).models
    assert (model.name, model.checkpoint.name, model.classes) == ("b", "b.onnx", ("y", "x"))
    study.write_text(study.read_text() + '\n[[models]]\nname = "second"')
    with pytest.raises(foveal.FovealError, match="--model can stand for only one"):
        load_study(study, model={"checkpoint": "/b.onnx"})


def cut_archive(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model/constants.pkl", bytes(500))
    path.write_bytes(path.read_bytes()[:300])


@pytest.mark.parametrize(
    ("name", "write", "said"),
    [
        ("net", lambda p: (p.mkdir(), (p / "saved_model.pb").touch()), 'save("model.h5")'),
        ("net", lambda p: (p.mkdir(), write_onnx(p / "m.onnx")), "such as"),
        ("frozen.pb", lambda p: p.write_bytes(b"graph"), "tf2onnx"),
        ("m.onnx", lambda p: p.touch(), "is empty"),
        ("m.onnx", lambda p: p.write_text("version https://git-lfs.github.com"), "git lfs pull"),
        ("m.tflite", lambda p: p.write_text("\n<!DOCTYPE html>"), "is a web page"),
        ("m.onnx", lambda p: shutil.copy(tflite("int8"), p), "is no ONNX file"),
        ("m.onnx.data", lambda p: p.write_bytes(b"weights"), "Give the .onnx file"),
        ("m.pt", cut_archive, "is cut short"),
        ("m.onnx", lambda p: None, "does not exist"),
    ],
)
def test_a_wrong_file_gets_its_cause_at_every_door(study, tmp_path, capsys, name, write, said):
    write(path := tmp_path / name)
    options = "--model", path, "--classes", "normal,sick", "--out", tmp_path / "out"
    for door in (("run", study), ("explain", study.parent)):
        assert command(*door, *options) == 2
        assert said in capsys.readouterr().err
    with pytest.raises(foveal.FovealError) as error:
        foveal.audit(path, [study.with_name("00-0.png")], progress=False)
    assert said in str(error.value) and not (tmp_path / "out").exists()


def test_a_missing_runtime_and_missing_classes_get_their_lines(
    study, tmp_path, capsys, monkeypatch
):
    line = "run", study, "--model", write_onnx(tmp_path / "m.onnx"), *INPUT, "--out", tmp_path / "o"
    assert command(*line) == 2
    assert "The labels are normal, sick" in capsys.readouterr().err
    monkeypatch.setattr("foveal.models.file_formats.find_spec", lambda name: None)
    assert command(*line) == 2
    assert 'pip install ".[onnx]"' in capsys.readouterr().err
