"""Evidence uses bfloat16 only where it moves no effect, and scores no picture twice."""

import architectures
import numpy as np
import pytest
import torch
from architectures import Calls
from builders import small_cnn
from torch import nn

from foveal.models.adapters import as_model
from foveal.models.hardware import has_bfloat16
from foveal.models.rounding import rounding_of
from foveal.tasks import DEFAULT_TASK

needs_bfloat16 = pytest.mark.skipif(not has_bfloat16(torch.device("cpu")), reason="needs bfloat16")
_RANDOM = np.random.default_rng(0)
PICTURES = (
    _RANDOM.integers(0, 128, (8, 32, 32, 3)) + 16 * np.arange(8)[:, None, None, None]
).astype(np.uint8)


def model_with(inside=lambda values: values, scale=1.0):
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 16, 3), nn.ReLU(), nn.Conv2d(16, 16, 3), Calls(inside), nn.ReLU()
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, 2), Calls(lambda x: scale * x)
    return as_model(nn.Sequential(*layers, *head))


@pytest.fixture
def any_size(monkeypatch):
    monkeypatch.setattr("foveal.models.torch_model._WORTH_ROUNDING", 1)


@needs_bfloat16
@pytest.mark.usefixtures("any_size")
def test_only_a_model_whose_effects_stay_passes():
    plain = rounding_of(model_with(), PICTURES)
    assert plain.is_harmless and plain.error > 0
    steep = rounding_of(model_with(scale=1e4), PICTURES)
    assert steep.share == pytest.approx(plain.share, rel=0.1) and not steep.is_harmless
    lost = rounding_of(model_with(lambda values: values + 100 - 100, 0.01), PICTURES)
    assert lost.error < 0.05 and not lost.is_harmless
    assert not rounding_of(model_with(lambda values: 0 * values), PICTURES).is_harmless


@needs_bfloat16
def test_it_is_not_tried_where_it_gains_nothing_fails_or_is_not_wanted(request):
    assert rounding_of(model_with(), PICTURES) is None
    request.getfixturevalue("any_size")
    assert rounding_of(model_with(), PICTURES[:7]) is None
    assert rounding_of(model_with().using(DEFAULT_TASK, "fp32"), PICTURES) is None
    assert rounding_of(model_with(lambda x: torch.tensor(x.numpy())), PICTURES) is None


@needs_bfloat16
@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize(
    "name", ["timm/deit", "timm/swin", "torchvision/resnet", "torchvision/vit"]
)
def test_rounded_logits_are_near_and_the_same_in_any_batch(name):
    model = as_model(architectures.fresh(name))
    images = model.images(PICTURES[:3].repeat(2, axis=1).repeat(2, axis=2))
    short, exact = model.rounding(images[:1]), model.logits(images)
    found = short.probe_logits(images)
    assert 1e-5 < (found - exact).abs().max() / exact.abs().max() < 0.03
    assert short.probe_logits(images[2:]) == pytest.approx(found[2:], rel=1e-5, abs=1e-6)
    assert short.quick_logits(images, fine=True) == pytest.approx(exact, rel=1e-3, abs=1e-5)


def test_no_picture_is_scored_twice():
    seen = []
    model = as_model(nn.Sequential(Calls(lambda x: seen.append(len(x)) or x), small_cnn()))
    first = model.log_odds(PICTURES[:3])
    seen.clear()
    faint = PICTURES[0] + np.float32(0.01)
    again = model.log_odds(np.stack([PICTURES[2], faint, PICTURES[0], faint]))
    assert sum(seen) == 1
    assert (again[[0, 2]] == first[[2, 0]]).all() and (again[1] == again[3]).all()
    assert (again[1] != again[2]).any()


@pytest.mark.parametrize("change", [0, 0.5, 256, -256])
def test_a_picture_keeps_the_values_that_bytes_cannot_hold(change):
    model, pictures = as_model(small_cnn()), PICTURES[:2] + np.float32(change)
    model.log_odds(PICTURES[:2])
    expected = model.task.log_odds(model.probe_logits(model.images(pictures)).double())
    assert model.log_odds(pictures) == pytest.approx(expected.numpy(), abs=1e-6)
