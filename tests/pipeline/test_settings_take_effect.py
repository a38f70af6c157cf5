"""A setting works, or Foveal says that it does not."""

import json
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch
from builders import TINY, command, noise, stamps, write_dataset

from foveal.config.study_file import resolve
from foveal.heatmaps.registry import METHODS
from foveal.models.build import build
from foveal.models.card import ModelCard
from foveal.models.checkpoint import load_checkpoint
from foveal.pipeline import plugins
from foveal.pipeline.idle_settings import idle_in_training
from foveal.training.objective import freeze, make_optimizer
from foveal.training.recipe import Recipe

pytestmark = pytest.mark.usefixtures("without_figures")

DEIT = "deit_tiny_distilled_patch16_224"


def models(preset="quick", **written):
    return resolve({"datasets": [{"source": "x.csv"}]} | written, Path(), preset=preset).models


@pytest.mark.parametrize("hidden", [0, 4])
@pytest.mark.parametrize(
    ("backbone", "options", "heads"),
    [
        ("dpn48b", {"k_sec": (1, 1, 1, 1)}, {"classifier"}),
        (DEIT, {"depth": 1}, {"head", "head_dist"}),
        ("torchvision:squeezenet1_1", {}, {"classifier"}),
    ],
)
def test_every_head_gets_the_heads_settings(backbone, options, heads, hidden, tmp_path):
    architecture = {"backbone": backbone, "backbone_options": options, "head_hidden": hidden}
    card = ModelCard(architecture=architecture, classes=("a", "b"), preprocessing={"size": 32})
    model, recipe = build(card).eval(), Recipe(head_learning_rate=0.1, frozen_share=1)
    names = {parameter: name for name, parameter in model.named_parameters()}
    group = make_optimizer(model, recipe).param_groups[1]["params"]
    assert {names[parameter].partition(".")[0] for parameter in group} == heads
    assert len(group) == len(heads) * (4 if hidden else 2)
    freeze(model, recipe, 0)
    assert all(parameter.requires_grad for parameter in group)
    torch.save(model.state_dict(), tmp_path / "mine.pth")
    images = noise(2, 3, 32, 32)
    found = load_checkpoint(tmp_path / "mine.pth", card)(images)
    assert found.shape == (2, 2) and found.equal(model(images))


def test_a_setting_without_effect_is_named_and_no_preset_has_one():
    (model,) = models(training={"momentum": 0.5, "min_epochs": 3}, model={"head_dropout": 0.1})
    named = [warning.split()[0] for warning in idle_in_training(model)]
    assert named == ["training.momentum", "training.min_epochs", "head_dropout"]
    for preset in ("quick", "oct-paper", "glaucoma-paper"):
        assert not any(idle_in_training(m) for m in models(preset))


PLUGIN = """
from dataclasses import dataclass
import foveal

@foveal.register_method
@dataclass(frozen=True, kw_only=True)
class Own(foveal.Method):
    name = "own"
    power: float = 1

    def __call__(self, seen):
        return FACTOR * seen.pictures[:, 0] ** self.power
"""
STUDY = f"""
bootstrap_draws = 100
datasets = [{{ source = "data/manifest.csv" }}]
preprocessing.size = 32
splits.folds = 2
training.epochs = 1
trust.sample = 0
heatmaps = {{ methods = [{{ name = "own", power = 2 }}], controls = [] }}
[model]
backbone = "resnet10t"
weights = "random"
backbone_options.channels = {json.dumps(TINY["channels"])}
"""


def test_a_plugins_method_runs_in_a_study_and_again_when_it_is_edited(
    tmp_path, monkeypatch, request
):
    request.addfinalizer(plugins.PLUGINS.clear)
    request.addfinalizer(lambda: (METHODS.pop("own"), sys.modules.pop("own_methods")))
    monkeypatch.chdir(tmp_path)
    write_dataset(Path("data"), patients=4, per_patient=1)
    Path("study.toml").write_text(STUDY)
    line = "run", "study.toml", "--out", "out", "--plugin"
    assert command(*line, "missing.py") == 2
    found = []
    for factor in (1, 0.0):
        Path("own_methods.py").write_text(PLUGIN.replace("FACTOR", str(factor)))
        assert command(*line, "own_methods.py") == 0
        (index,) = Path("out/maps").glob("*/fold-1/own/index.csv")
        found.append((pd.read_csv(index)["empty"].all(), stamps(Path("out/models"))))
    assert [empty for empty, _ in found] == [False, True] and found[0][1] == found[1][1]
