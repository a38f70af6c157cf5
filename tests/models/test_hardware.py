"""Memory and precision. No GPU is needed: a small model plays a full one."""

import numpy as np
import pytest
import torch
from builders import noise, small_cnn

import foveal
from foveal.models.adapters import as_model
from foveal.models.hardware import choose_device
from foveal.store.arrays import ArrayFile
from foveal.training.predict import predict

IMAGES = noise(5, 3, 16, 16)
METHODS = ["layer-cam", "score-cam", foveal.Occlusion(cells=3), foveal.IntegratedGradients(steps=4)]


def with_room_for(count, error):
    def check(_module, inputs):
        if len(inputs[0]) > count:
            raise error

    (model := small_cnn()).register_forward_pre_hook(check)
    return model


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory."),
        RuntimeError("MPS backend out of memory"),
        RuntimeError("DefaultCPUAllocator: can't allocate memory"),
    ],
)
def test_the_batch_shrinks_until_it_fits(error, tmp_path):
    models = with_room_for(1, error), small_cnn()
    found, expected = (foveal.explain(m, IMAGES, methods=METHODS, precision="fp32") for m in models)
    for method in expected:
        assert found[method] == pytest.approx(expected[method], abs=1e-3)
    np.save(tmp_path / "x.npy", np.random.default_rng(0).integers(0, 255, (5, 16, 16, 3), "u1"))
    found, expected = (
        predict(as_model(m), ArrayFile(tmp_path / "x.npy"), np.arange(5)) for m in models
    )
    assert found == pytest.approx(expected, abs=1e-6)
    with pytest.raises(foveal.FovealError, match="out of memory for a single image"):
        foveal.explain(with_room_for(0, error), IMAGES)


def test_float32_is_not_tf32_and_the_flags_are_left_as_found(request):
    def flags(*_):
        cudnn, matmul = torch.backends.cudnn, torch.backends.cuda.matmul
        seen.append((cudnn.allow_tf32, cudnn.conv.fp32_precision, matmul.allow_tf32))

    request.addfinalizer(lambda: torch.set_float32_matmul_precision("highest"))
    torch.set_float32_matmul_precision("high")
    seen, model = [], small_cnn()
    model.register_forward_hook(flags)
    foveal.explain(model, IMAGES, layer="5")
    flags()
    assert seen == [(False, "ieee", False), (True, "tf32", True)]


@pytest.mark.parametrize("device", [torch.device("cpu"), torch.device("cpu", 0), "cpu:0"])
def test_a_device_may_be_named_as_torch_names_it(device):
    assert choose_device(device) == torch.device("cpu")
