"""The papers' five architectures, under their presets' recipes."""

from pathlib import Path

import numpy as np
import pytest
import torch

import foveal
from foveal.config.study_file import resolve
from foveal.heatmaps.selection import chosen_methods
from foveal.models.adapters import as_model
from foveal.models.build import build
from foveal.models.card import ModelCard
from foveal.models.files import save_model
from foveal.models.initialize import reinitialized
from foveal.store.arrays import ArrayFile
from foveal.training.batches import Examples
from foveal.training.loop import Job, fit

SIZE = 64
_SMALL = {"datasets": [{"source": "x.csv"}], "preprocessing": {"size": SIZE}}
_SMALL["training"] = {"epochs": 1, "batch_size": 2}
MODELS = [
    *resolve(_SMALL, Path(), preset="glaucoma-paper").models,
    resolve(_SMALL, Path(), preset="oct-paper").models[0],
]


@pytest.mark.parametrize("settings", MODELS, ids=lambda settings: settings.name)
def test_it_trains_is_saved_and_is_explained(settings, tmp_path):
    np.save(tmp_path / "x.npy", np.random.default_rng(0).integers(0, 255, (6, SIZE, SIZE, 3), "u1"))
    examples = Examples(ArrayFile(tmp_path / "x.npy"), np.arange(6), np.arange(6) % 2)
    if settings.name == "vgg11":  # its head would hold 120 million weights
        settings = settings.model_copy(update={"backbone_options": {"mlp_ratio": 1 / 32}})
    card = ModelCard(
        architecture=settings.architecture, classes=("a", "b"), preprocessing=settings.preprocessing
    )
    torch.manual_seed(0)
    model = reinitialized(build(card), 0)
    before = next(model.parameters()).clone()
    job = Job(examples, examples, settings.training, 0, torch.device("cpu"), tmp_path / "x.ckpt")
    assert np.isfinite(fit(as_model(model), job).validation_loss).all()
    assert not next(model.parameters()).equal(before)
    if hasattr(model, "norm"):  # or it is luck whether a few of its channels sum to more than 0
        torch.nn.init.ones_(model.norm.bias)
    save_model(as_model(model), tmp_path / "model.safetensors")
    methods = [c.method for c in chosen_methods(settings.heatmaps, 0) if not c.is_control]
    methods = [foveal.ScoreCAM(channels=12) if m.name == "score-cam" else m for m in methods]
    images = torch.randn(2, 3, SIZE, SIZE).repeat(2, 1, 1, 1)
    maps = foveal.explain(foveal.load_model(tmp_path), images, methods=methods, target=[0, 0, 1, 1])
    assert maps.probabilities == pytest.approx(model(images).softmax(1).detach().numpy(), abs=1e-5)
    assert [name for name in maps if maps.empty[name].all()] == []
