"""The seam between Foveal and a runtime: an adapter with scores alone, and who may look in."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from builders import noise, small_cnn
from torch import nn

import foveal
from foveal.models.adapters import ADAPTERS, as_model
from foveal.models.declared import Source
from foveal.models.inputs import InputSpec
from foveal.models.model import Model
from foveal.models.needs import EVERYTHING, Needs, why_not
from foveal.store.arrays import ArrayFile
from foveal.tasks import Regression
from foveal.training.predict import predict


@dataclass(frozen=True, eq=False, kw_only=True)
class Function(Model):
    function: Callable

    @classmethod
    def adapt(cls, given, output, mean, std):
        spec = InputSpec.settle([(Source.GIVEN, {"mean": mean, "std": std})])
        return cls(name=given.__name__, spec=spec, function=given) if callable(given) else None

    def logits(self, images):
        return torch.from_numpy(self.function(images.numpy())).float()


@pytest.fixture(autouse=True)
def adapter():
    ADAPTERS.append(Function)
    yield
    ADAPTERS.remove(Function)


def spot_area(images):
    """Call an image sick if its bright spot is large."""
    logit = ((images.mean(axis=1) > 1).mean(axis=(1, 2)) - 0.05) * 100
    return np.stack([np.zeros_like(logit), logit], axis=1)


def test_scores_alone_give_the_maps_and_curves_of_the_module_behind_them():
    module, images = small_cnn(), noise(2, 3, 24, 32)

    def function(pixels):
        return module(torch.from_numpy(pixels)).numpy()

    found, expected = (foveal.explain(m, images, methods="occlusion") for m in (function, module))
    assert found["occlusion"].any()
    assert found["occlusion"] == pytest.approx(expected["occlusion"], abs=1e-3)
    assert found.probabilities == pytest.approx(expected.probabilities, abs=1e-6)
    curves = [foveal.faithfulness(m, images, found["occlusion"]) for m in (function, module)]
    pd.testing.assert_frame_equal(*curves, atol=1e-5)


@pytest.mark.parametrize(
    ("method", "lacking"),
    [
        ("grad-cam", "gradients or activations"),
        ("smoothgrad", "gradients"),
        ("score-cam", "activations"),
        ("rollout", "attention"),
        ("untrained", "gradients, activations or a copy with random weights"),
    ],
)
def test_a_method_that_needs_more_is_refused_with_the_reason(method, lacking):
    with pytest.raises(foveal.FovealError, match=f"cannot give {lacking}. Use "):
        foveal.explain(spot_area, noise(1, 3, 16, 16), methods=method)


def test_every_need_has_its_words():
    assert all(why_not(need) and not why_not(need, EVERYTHING) for need in Needs)
    assert why_not(foveal.GradCAM.needs, Needs.ACTIVATIONS).endswith("gradients.")
    assert not why_not(foveal.ScoreCAM.needs, Needs.ACTIVATIONS)


def test_a_regressor_that_ends_in_a_sigmoid_is_predicted_as_it_answers(tmp_path):
    module = nn.Sequential(small_cnn(1), nn.Sigmoid())
    pictures = np.random.default_rng(0).integers(0, 255, (3, 16, 16, 3), "u1")
    np.save(tmp_path / "x.npy", pictures)
    model = as_model(module).using(Regression())
    found = predict(model, ArrayFile(tmp_path / "x.npy"), np.arange(3))
    assert found[:, 0] == pytest.approx(module(model.images(pictures))[:, 0].tolist(), abs=1e-6)


def test_only_models_and_training_look_inside_a_network():
    inside = re.compile(
        r"\bfoveal_card\b|\.(named_)?(modules|parameters)\(|\.state_dict\("
        r"|register_\w*hook|get_submodule|\.module\b|(isinstance|hasattr)\([^)]*(\bnn\.|\bModel\b|Trainable)"
    )
    root = Path(foveal.__file__).parent
    looking = {
        path.relative_to(root).as_posix()
        for path in root.rglob("*.py")
        if inside.search(path.read_text(encoding="utf-8"))
    }
    exempt = "models/", "training/", "segmentation/"  # The last has networks of its own.
    others = {name for name in looking if not name.startswith(exempt)}
    # These two train: the twins, and the step that the dry run times.
    assert others == {"evidence/known_answer/twins.py", "pipeline/dry_run.py"}
