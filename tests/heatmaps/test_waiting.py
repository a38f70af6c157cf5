"""A GPU stalls whenever Python asks for a value. That must not happen for each chunk of masks."""

from collections import Counter

import pytest
import torch
from torch import nn
from torch.overrides import TorchFunctionMode

import foveal
from foveal.models.memory import pixels_at_once
from foveal.models.model import Model

WAITS = {
    *("item", "tolist", "numpy", "cpu", "__bool__", "__int__", "__float__", "__index__"),
    *("nonzero", "unique", "equal", "allclose", "tensor", "as_tensor", "new_tensor"),
}


class Waits(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.counts.update({getattr(function, "__name__", "")} & WAITS)
        return function(*args, **kwargs or {})


def explaining(method):
    return lambda model, images: foveal.explain(model, images, methods=method, layer="1")


@pytest.mark.parametrize(
    "work",
    [
        *map(explaining, ["score-cam", "score-cam-fast", "occlusion", "integrated-gradients"]),
        lambda model, images: foveal.faithfulness(model, images, images[:, 0]),
    ],
)
def test_smaller_chunks_do_not_wait_more_often(work, monkeypatch):
    # These kernels never run on a GPU.
    monkeypatch.setattr("foveal.models.torch_model.is_quicker_with_onednn", lambda _: False)
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 64, 8, 8), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    model, images, found = nn.Sequential(*layers, nn.Linear(64, 2)), torch.randn(1, 3, 32, 32), []
    for chunk in (64, 3):
        monkeypatch.setattr(Model, "chunk", lambda *_, chunk=chunk: chunk)
        with Waits() as waits:
            work(model, images)
        found.append(waits.counts)
    assert found[0] and found[0] == found[1]


def test_a_gpu_takes_as_many_pixels_as_its_free_memory_holds(monkeypatch):
    """With torch's answers about the memory mocked."""
    found = []
    for free, cached in ((2e9, 0), (8e9, 0), (2e9, 6e9)):
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _, free=free: (int(free), 0))
        monkeypatch.setattr(torch.cuda, "memory_reserved", lambda _, own=cached: int(own + 1e9))
        monkeypatch.setattr(torch.cuda, "memory_allocated", lambda _: int(1e9))
        found.append(pixels_at_once(torch.device("cuda")))
    assert 4 * found[0] == found[1] == found[2] > 0
