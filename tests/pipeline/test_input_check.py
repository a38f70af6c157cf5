"""An assumed input is checked, and the line that a stop gives works at its door.

The models are planted: each is built for one normalization, and finds the synthetic spots with it.
"""

import re
import shlex
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from builders import IMAGENET, TINY, command, write_dataset
from PIL import Image
from sklearn.metrics import roc_auc_score
from torch import nn

import foveal
from foveal import FovealError
from foveal.data.records import Record
from foveal.models.adapters import as_model
from foveal.pipeline.input_check import check_input
from foveal.pipeline.input_check.labels import fit_of
from foveal.tasks import Classes, task_named

TASK = Classes(("normal", "sick"))
MEAN, STD = map(np.array, IMAGENET.values())
#: Each is written as its users write it, for an array of bytes.
USUAL = {
    "ImageNet's values": lambda x: (x / 255 - MEAN) / STD,
    "0 to 1": lambda x: x / 255,
    "-1 to 1": lambda x: x / 127.5 - 1,
    "0 to 255": lambda x: x / 1,
    "Caffe's means": lambda x: x[..., ::-1] - np.array([103.939, 116.779, 123.68]),
}
QUICK = {"bootstrap_draws": 100, "heatmaps": {"controls": []}, "trust": {"sample": 0}}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Orange pictures with black margins, as photographs of the fundus are."""
    manifest = write_dataset(tmp_path_factory.mktemp("data"), patients=16, per_patient=1)
    rows = pd.read_csv(manifest).drop(columns="mask_spot")
    rows.to_csv(manifest, index=False)
    rows["path"] = [manifest.parent / name for name in rows.image]
    for path in rows.path:
        pixels = (np.asarray(Image.open(path)) * [1, 0.6, 0.3]).astype(np.uint8)
        pixels[:2] = pixels[-2:] = 0
        Image.fromarray(pixels).save(path)
    return rows


def inputs(data, name):
    pixels = USUAL[name](np.stack([Image.open(path) for path in data.path]))
    return torch.tensor(pixels, dtype=torch.float32).permute(0, 3, 1, 2).contiguous()


def with_batch_norm(images):
    torch.manual_seed(0)
    network = timm.create_model("resnet10t", num_classes=2, **TINY)
    torch.optim.swa_utils.update_bn([images], network)
    return network.eval()


class SpotCounter(nn.Module):
    """It has no batch norm. It counts the pixels whose green has the level of the spots."""

    def __init__(self, name):
        super().__init__()
        self.green = nn.Conv2d(3, 1, 1)
        low, high = USUAL[name](np.array([[122] * 3, [153] * 3]))[:, 1]
        self.green.weight.data[0, :, 0, 0] = torch.tensor([0, 2 / (high - low), 0])
        self.green.bias.data[:] = (high + low) / (low - high)

    def forward(self, images):
        count = (self.green(images).abs() < 1).sum(dim=(1, 2, 3)) / 20 - 6
        return torch.stack([-count, count], dim=1)


def checked(network, data, *, labeled=True, **given):
    model = as_model(network).using(TASK)
    model = replace(model, spec=model.settle_input({"size": 48} | given))
    records = [Record("", path.name, path, "", "") for path in data.path]
    return check_input(model, records, list(data.label) if labeled else [])


def first_lines(message):
    return re.search(r":\n((?: {4}.*\n)+)", str(message))[1].strip()


@pytest.mark.parametrize("name", list(USUAL)[1:])
def test_a_batch_norm_tells_the_right_normalization_without_labels(name, data):
    with pytest.raises(FovealError, match=f"first batch norm fit {name} better"):
        checked(with_batch_norm(inputs(data, name)), data, labeled=False)


@pytest.mark.parametrize("brightness", [0.7, 1, 1.3])
def test_a_batch_norm_confirms_imagenets_values_also_for_another_camera(brightness, data):
    black = torch.tensor(-MEAN / STD).float().view(3, 1, 1)
    network = with_batch_norm(black + brightness * (inputs(data, "ImageNet's values") - black))
    assert "first batch norm" in checked(network, data, labeled=False)["normalization"]


def test_statistics_of_a_data_sets_own_normalization_confirm_nothing(data):
    std, mean = torch.std_mean(images := inputs(data, "0 to 1"), (0, 2, 3), keepdim=True)
    with pytest.raises(FovealError, match="does not know the normalization"):
        checked(with_batch_norm((images - mean) / std), data, labeled=False)


@pytest.mark.parametrize("name", USUAL)
def test_without_a_batch_norm_labels_confirm_or_stop(name, data):
    if name == "ImageNet's values":
        assert "On 16 labeled images" in checked(SpotCounter(name), data)["normalization"]
    else:
        with pytest.raises(FovealError, match=f"does better with {name} than"):
            checked(SpotCounter(name), data)


def test_a_model_that_ranks_well_but_is_sure_of_one_class_confirms_nothing(data):
    saturated = SpotCounter("ImageNet's values")
    saturated.register_forward_hook(lambda _, __, logits: logits + torch.tensor([0, 40]))
    with pytest.raises(FovealError, match=r"2\.0 times that of a constant answer"):
        checked(saturated, data)


def test_without_evidence_the_run_stops(data):
    right = SpotCounter("ImageNet's values")
    untrained = timm.create_model("resnet10t", num_classes=2, **TINY)
    for network, rows, labeled in (
        (right, data, False),
        (untrained, data, False),
        (right, data[::2], True),
    ):
        with pytest.raises(FovealError, match=r"Neither a batch norm .* nor differing labels"):
            checked(network, rows, labeled=labeled)
    with pytest.raises(FovealError, match="not clearly better than chance"):
        checked(right, data[:2])


@pytest.mark.parametrize("given", [{}, IMAGENET])
def test_a_batch_norm_tells_that_the_training_had_blue_first(given, data):
    blue_first = inputs(data, "0 to 1").flip(1).permute(0, 2, 3, 1)
    network = with_batch_norm(((blue_first - MEAN) / STD).float().permute(0, 3, 1, 2))
    with pytest.raises(FovealError, match="batch norm fit blue first better") as stop:
        checked(network, data, labeled=False, **given)
    assert first_lines(stop.value) == 'channels = "bgr"'
    checked(network, data, labeled=False, channels="bgr", **given)
    assert checked(network, data, labeled=False, channels="rgb", **IMAGENET) == {}


def test_labels_tell_it_too(data):
    network = SpotCounter("0 to 1")  # now it looks in the last channel for the red of the spots
    network.green.weight.data[0, :, 0, 0] = network.green.weight.data[0, [0, 2, 1], 0, 0] * 0.6
    with pytest.raises(FovealError, match="does better with blue first"):
        checked(network, data, mean=0, std=1)


def test_gray_pictures_have_no_order_to_try(data, tmp_path):
    gray = data.assign(path=[tmp_path / name for name in data.image])
    for path, copy in zip(data.path, gray.path, strict=True):
        Image.open(path).convert("L").save(copy)
    network, passed = SpotCounter("0 to 1"), []
    network.green.register_forward_hook(lambda _, given, __: passed.append(given[0].any()))
    assert checked(network, gray, mean=0, std=1) == {} and not any(passed)


def test_what_was_given_is_not_questioned(data):
    assert checked(SpotCounter("0 to 255"), data, mean=0.5, std=0.5) == {}


def test_an_assumed_size_at_which_the_model_does_clearly_worse_stops(data):
    network = SpotCounter("0 to 1")
    network.pretrained_cfg = {"mean": (0,) * 3, "std": (1,) * 3, "input_size": (3, 96, 96)}
    with pytest.raises(FovealError, match=r"(?s)better at 48 pixels than at the .*size = 48"):
        checked(network, data, size=None, mean=0, std=1)
    network.pretrained_cfg["input_size"] = 3, 48, 48
    said = checked(network, data, size=None, mean=0, std=1)["preprocessing"]
    assert "not clearly better at 24 pixels or 96 pixels" in said


@pytest.mark.parametrize("kind", ["classes", "ordinal", "regression"])
def test_the_fit_is_the_mean_auroc_of_the_tasks_questions(kind):
    rng = np.random.default_rng(0)
    labels = pd.Series((truth := np.arange(30) % 3).astype(str))
    task = task_named(kind).for_data(list(labels)).to_learn(labels)
    logits = torch.tensor(rng.normal(size=(30, len(task.outputs))) + truth[:, None])
    said = task.probabilities(logits).numpy().T
    answers = {"classes": [truth == n for n in range(3)], "ordinal": [truth > 0, truth > 1]}
    each = map(roc_auc_score, answers.get(kind, [truth > 1]), said)
    assert fit_of(task, logits, labels).auroc == pytest.approx(np.mean(list(each)))


@pytest.mark.usefixtures("without_figures")
@pytest.mark.parametrize("door", ["audit", "explain", "foveal explain", "foveal run", "study file"])
def test_the_line_of_a_stop_gives_the_models_own_probabilities_when_pasted(
    door, data, tmp_path, capsys
):
    network = with_batch_norm(images := inputs(data, "Caffe's means"))
    torch.save(network.state_dict(), file := tmp_path / "mine.pth")
    out, study = tmp_path / "out", tmp_path / "study.toml"

    def in_python(line):
        options = eval(f"dict({line})") | {"size": 48, "methods": "grad-cam"}
        if door == "explain":
            return foveal.explain(network, list(data.path), **options).probabilities[:, 1]
        options |= {"classes": TASK.outputs, "settings": QUICK, "out": out, "progress": False}
        audit = foveal.audit(network, data.path, data.label, **options)
        return audit.tables["predictions"].sort_values("image").p_sick

    def by_command(line):
        options = ", ".join(f"{key} = {value}".lower() for key, value in TINY.items())
        study.write_text(
            f"bootstrap_draws = 100\n[[datasets]]\nsource = '{data.path[0].parent}/manifest.csv'\n"
            "[trust]\nsample = 0\n[heatmaps]\nmethods = ['grad-cam']\ncontrols = []\n"
            f"[[models]]\nbackbone = 'resnet10t'\nbackbone_options = {{ {options} }}\n"
            + (
                f"checkpoint = '{file}'\n{line}\nsize = 48\nclasses = {list(TASK.outputs)}"
                if door == "study file"
                else ""
            )
        )
        words = ["run", study]
        if door == "foveal explain":
            words = ["explain", *data.path, "--backbone", "resnet10t", "--method", "grad-cam"]
            words += [f"--backbone-option={key}={value}" for key, value in TINY.items()]
        if door != "study file":
            words += ["--model", file, "--classes", "normal,sick", "--size", 48, *shlex.split(line)]
        if command(*words, "--out", out):
            raise FovealError(capsys.readouterr().err)
        table = "maps/index.csv" if door == "foveal explain" else "tables/predictions.csv"
        return pd.read_csv(out / table).sort_values("image").p_sick

    attempt = in_python if door in ("audit", "explain") else by_command
    with pytest.raises(FovealError, match="For Caffe's means, add") as stop:
        attempt("")
    expected = network(images).softmax(dim=1)[:, 1].tolist()
    assert list(attempt(first_lines(stop.value))) == pytest.approx(expected, abs=1e-4)
