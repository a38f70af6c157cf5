"""Each model gets the evidence that it can give, and what is left out is named once."""

import html
import pickle
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from builders import for_paper, noise, small_cnn, tiny_study, write_dataset
from torch import nn

import foveal
from foveal.config.study_file import read_preset
from foveal.data.phantoms.fundus import draw_fundus, with_marker
from foveal.heatmaps.settings import HeatmapSettings
from foveal.models.adapters import as_model
from foveal.models.needs import Needs
from foveal.pipeline.possible_methods import names_methods, possible_with

SIZE = 64
QUICK = {"bootstrap_draws": 100, "trust": {"steps": 2, "road": [], "sample": 12}}
QUICK["anatomy"] = {"find": False}


def cup_size(pixels):
    """Call an eye glaucomatous if much of it is as pale as a cup."""
    pale = np.clip(10 * (pixels[..., 2] - 0.45), 0, 1) * (pixels[..., 0] > pixels[..., 2])
    logit = 2 * np.log((pale.sum(axis=(1, 2)) + 1) / 16)
    return np.stack([np.zeros_like(logit), logit], axis=1)


def blueness(pixels):
    """Call an eye glaucomatous if anything is blue. Only the marker is."""
    logit = 20 * (pixels[..., 2] - pixels[..., 0]).max(axis=(1, 2)) - 6
    return np.stack([np.zeros_like(logit), logit], axis=1)


@pytest.fixture(scope="module")
def phantoms():
    rng = np.random.default_rng(0)
    return [draw_fundus(rng, glaucoma=i % 2 == 0, eye="left", size=SIZE) for i in range(24)]


def audited(function, phantoms, out):
    return foveal.audit(
        function,
        [one.image for one in phantoms],
        [one.label for one in phantoms],
        classes=["normal", "glaucoma"],
        masks={"disc": [one.masks["disc"] for one in phantoms]},
        patients=range(len(phantoms)),
        **{"size": SIZE, "mean": 0, "std": 1, "settings": QUICK, "out": out, "progress": False},
    )


@pytest.mark.usefixtures("without_figures")
def test_scores_alone_tell_an_honest_function_from_one_with_a_shortcut(phantoms, tmp_path):
    honest = audited(cup_size, phantoms, tmp_path / "honest")
    found = honest.tables["findings"].set_index("question")
    assert found.answer[["method", "anatomy"]].tolist() == ["mask-search", "yes"]
    assert "disc" in found.headline["anatomy"] and found.answer["shortcut"] != "yes"
    marked = audited(blueness, list(map(with_marker, phantoms)), tmp_path / "marked")
    found = marked.tables["findings"].set_index("question")
    assert found.answer["shortcut"] == "yes" and found.answer["anatomy"] != "yes"

    assert honest.tables["ranking"].sanity_test.isin(["", np.nan]).all()
    text = for_paper(tmp_path / "honest").read_text()
    page = html.unescape(honest.report.read_text()).partition('id="submission"')[0]
    reason = "cannot give gradients, activations or a copy with random weights."
    for shown in (text, page):
        assert shown.count(reason) == shown.count("eigen-cam") == 1
        assert shown.count("cannot give a copy with random weights.") == 1
        assert shown.count("cannot give a copy that can be trained.") == 1
    assert "budget 56" in text and "those from random weights" not in text
    assert "margin test alone" in page and not re.search(r"Sanity test\s*<", page)


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    """A model's settings with the default methods, of which none needs a finer layer."""
    study = tiny_study(write_dataset(tmp_path_factory.mktemp("data"), patients=2))
    heatmaps = HeatmapSettings(**read_preset("quick")["heatmaps"])
    assert not names_methods(heatmaps, "quick") and names_methods(study.models[0].heatmaps, "quick")
    return study.models[0].model_copy(update={"heatmaps": heatmaps}).with_finer(None)


def test_a_network_with_gradients_keeps_all_that_is_usual(usual):
    found = possible_with(as_model(small_cnn()), usual, named=False)
    assert (found.settings, found.left_out) == (usual, {}) and Needs.RANDOM_COPY in found.gives


class Wrapper(nn.Module):
    """It has a parameter, but the weights that matter are out of reach."""

    def __init__(self):
        super().__init__()
        self.unused, self.features = nn.Parameter(torch.ones(1)), nn.AvgPool2d(32)

    def forward(self, images):
        return self.features(images).square().mean(dim=(2, 3))


def test_no_sanity_test_is_made_where_random_weights_change_nothing(usual):
    settings = usual.model_copy(
        update={"heatmaps": usual.heatmaps.model_copy(update={"layer": "features"})}
    )
    found = possible_with(as_model(Wrapper()), settings, named=False)
    assert not found.gives & (Needs.RANDOM_COPY | Needs.TRAINABLE_COPY)
    assert list(found.left_out) == ["untrained"]
    assert found.settings.heatmaps.methods == usual.heatmaps.methods


@pytest.mark.parametrize(
    ("heatmaps", "message"),
    [
        (
            {"methods": ["occlusion", "grad-cam"]},
            "'grad-cam' .* gradients.* Use mask-search or occ",
        ),
        ({"controls": ["untrained"]}, "'untrained' .* random weights. Remove it from heatmaps.con"),
        ({"layer": "conv5"}, "'conv5' of blueness .* activations. Name no layer"),
    ],
)
def test_what_the_user_named_is_never_left_out(usual, heatmaps, message):
    own = HeatmapSettings(**usual.heatmaps.model_dump() | heatmaps)
    settings = usual.model_copy(update={"heatmaps": own})
    with pytest.raises(foveal.FovealError, match=message):
        possible_with(as_model(blueness), settings, named="methods" in heatmaps)


class Shifted(nn.Module):
    """It rolls the image sideways, so that no layer's grid lies on it."""

    def __init__(self):
        super().__init__()
        self.net = small_cnn()

    def forward(self, images):
        return self.net(images.roll(9, -1))


WITHOUT_GRADIENTS = ["mask-search", "score-cam-fast", "score-cam", "eigen-cam"]
TFLITE = Path(__file__).parents[1] / "runtime_files"


@pytest.mark.parametrize(
    ("model", "drawn", "cause"),
    [
        (blueness, ["mask-search"], "cannot give gradients"),
        (TFLITE / "softmax.tflite", WITHOUT_GRADIENTS, "cannot give gradients"),
        (TFLITE / "cropping.tflite", ["mask-search"], "cannot give gradients"),
        (Shifted(), ["mask-search"], "rearranges"),
    ],
)
def test_explain_and_a_run_choose_alike_and_a_named_method_is_refused(usual, model, drawn, cause):
    images = noise(1, 3, 32, 48)
    maps = foveal.explain(model, images)
    assert list(maps) == drawn
    assert re.match(f"Left out: grad-cam. .*{cause}", maps.assumptions["left out"])
    with pytest.raises(foveal.FovealError, match=f"'grad-cam' .*{cause}.* Use mask-search") as stop:
        foveal.explain(model, images, methods=["occlusion", "grad-cam", "center"])
    assert str(pickle.loads(pickle.dumps(stop.value))) == str(stop.value)

    network = as_model(model)
    network = replace(network, spec=network.settle_input({"size": (32, 48)}))
    found = possible_with(network, usual, named=False)
    assert [entry.name for entry in found.settings.heatmaps.methods] == drawn
    assert {"grad-cam", "untrained"} <= set(found.left_out) and not found.left_out.keys() & drawn


def test_with_many_channels_the_fast_score_cam_stands_in_alone(monkeypatch):
    monkeypatch.setattr("foveal.heatmaps.choice.MOST_CHANNELS", 7)
    maps = foveal.explain(TFLITE / "softmax.tflite", noise(1, 3, 32, 48))
    assert list(maps) == ["mask-search", "score-cam-fast", "eigen-cam"]
    assert "Left out: score-cam. It takes 8 passes" in maps.assumptions["left out"]
