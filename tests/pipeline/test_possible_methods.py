"""Each model gets the evidence that it can give, and what is left out is named once."""

import html
import re

import numpy as np
import pytest
import torch
from builders import small_cnn, tiny_study, write_dataset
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
    text = (tmp_path / "honest/submission/methods.txt").read_text()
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
