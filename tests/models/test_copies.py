"""An altered form of a model is used only where it gives the model's own logits."""

import copy

import architectures
import pytest
import torch
from architectures import Calls
from builders import noise, small_cnn
from torch import nn
from torch.nn import functional

import foveal
from foveal.models.adapters import as_model
from foveal.models.needs import CannotGive
from foveal.models.recording import Taps

IMAGES = noise(2, 3, 24, 32)
METHODS = ["layer-cam", foveal.ScoreCAM(channels=4), foveal.IntegratedGradients(steps=2)]


def only_in_float32(values):
    if values.dtype != torch.float32:
        raise NotImplementedError("not implemented for 'BFloat16'")
    return values


def assert_same_maps(found, expected, within=1e-5):
    assert found.outputs == pytest.approx(expected.outputs, abs=within)
    for method in expected:
        assert not expected.empty[method].all()
        assert found[method] == pytest.approx(expected[method], abs=within), method


@pytest.fixture
def with_bfloat16(monkeypatch):
    monkeypatch.setattr("foveal.models.torch_model.has_bfloat16", lambda _: True)


@pytest.mark.usefixtures("with_bfloat16")
@pytest.mark.parametrize("precision", ["auto", "bf16"])
@pytest.mark.parametrize("step", [only_in_float32, lambda x: x + 500 - 500], ids=["fails", "lost"])
def test_bfloat16_gives_way_where_it_fails_or_loses_the_signal(step, precision):
    net = small_cnn()
    model = nn.Sequential(*net[:6], Calls(step), *net[6:])
    found, exact = (
        foveal.explain(model, IMAGES, methods=METHODS, precision=p) for p in (precision, "fp32")
    )
    assert_same_maps(found, exact)
    assert found.assumptions["heatmap precision"] == "The maps were computed in float32."


@pytest.mark.usefixtures("with_bfloat16")
def test_an_antialiased_resize_inside_the_model_runs():
    resize = Calls(lambda x: functional.interpolate(x, (16, 24), mode="bilinear", antialias=True))
    model = nn.Sequential(resize, small_cnn())
    found, exact = (
        foveal.explain(model, IMAGES, methods=METHODS, precision=p) for p in ("auto", "fp32")
    )
    assert_same_maps(found, exact, within=0.05)


@pytest.mark.parametrize("kind", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("casts", [False, True])
def test_a_model_of_16_bits_gives_the_maps_of_its_weights_in_float32(kind, casts):
    net, images = small_cnn().to(kind), IMAGES.to(kind)
    model = nn.Sequential(Calls(lambda x: x.to(kind) if casts else x), net)
    options = {"methods": ["layer-cam", "eigen-cam"], "precision": "fp32"}
    found = foveal.explain(model, images, **options)
    assert_same_maps(found, foveal.explain(copy.deepcopy(net).float(), images, **options))
    assert "float32" in found.assumptions["heatmap precision"]
    assert net[0].weight.dtype == kind
    copied = as_model(model).private_copy("cpu").logits(images.float())
    assert copied.numpy() == pytest.approx(found.outputs, abs=1e-5)


def test_a_model_that_is_another_in_float32_keeps_its_16_bits():
    net = small_cnn()
    model = nn.Sequential(*net[:6], Calls(lambda x: x + 2**15 - 2**15), *net[6:]).half()
    found = foveal.explain(model, 4 * IMAGES, methods="layer-cam")
    assert found.outputs == pytest.approx(model(4 * IMAGES.half()).detach().numpy(), abs=1e-3)
    assert found.assumptions["heatmap precision"] == "The maps were computed in float16."
    with pytest.raises(foveal.FovealError, match="An audit computes in float32"):
        as_model(model).require_same_when_copied(4 * IMAGES)


def test_attention_keeps_an_update_that_its_module_adds_in_each_call():
    class Adapted(nn.MultiheadAttention):
        def forward(self, *inputs, **options):
            frozen = self.in_proj_weight
            self._parameters["in_proj_weight"] = frozen + update
            try:
                return super().forward(*inputs, **options)
            finally:
                self._parameters["in_proj_weight"] = frozen

    model, merged = (architectures.fresh("torchvision/vit") for _ in range(2))
    update = 0.2 * noise(72, 24)
    for block, plain in zip(model.encoder.layers, merged.encoder.layers, strict=True):
        block.self_attention.__class__ = Adapted
        plain.self_attention.in_proj_weight.data += update
    images, methods = noise(1, 3, 64, 64), ["rollout", "self-attention", "legrad"]
    found, expected = (foveal.explain(m, images, methods=methods) for m in (model, merged))
    assert_same_maps(found, expected, within=1e-3)
    assert found.outputs == pytest.approx(model(images).detach().numpy(), abs=1e-4)


def test_attention_that_would_differ_in_the_open_is_not_read():
    model, images = architectures.fresh("torchvision/vit"), noise(1, 3, 64, 64)
    model.encoder.layers[-1].self_attention.bias_k = nn.Parameter(9 * noise(1, 1, 24))
    model.encoder.layers[-1].self_attention.bias_v = nn.Parameter(9 * noise(1, 1, 24))
    with pytest.raises(CannotGive, match="would differ from the model's own"):
        foveal.explain(model, images, methods="self-attention")


def test_a_failure_that_only_foveals_hooks_cause_is_not_the_users():
    net = small_cnn()
    model = nn.Sequential(*net[:6], Calls(lambda x: x + float(x.numpy().max() < 0)), *net[6:])
    with pytest.raises(CannotGive, match="though it runs on its own") as raised:
        foveal.explain(model, IMAGES, methods="layer-cam", layer="5")
    assert "Check" not in str(raised.value)


class Norm(nn.Module):
    """Its statistics are parameters, as in Keras."""

    def __init__(self, name):
        super().__init__()
        self.name = name
        self.register_parameter(name, nn.Parameter(torch.ones(8, 1, 1), requires_grad=False))

    def forward(self, values):
        return values / self.get_parameter(self.name).sqrt()


def test_random_weights_keep_a_variance_positive_and_own_up_to_nan():
    net = small_cnn()
    known, unknown = (nn.Sequential(net[0], Norm(n), *net[2:]) for n in ("moving_variance", "v"))
    assert not foveal.explain(known, IMAGES, methods="untrained").empty["untrained"].any()
    (model := as_model(unknown)).logits(IMAGES)
    with pytest.raises(CannotGive, match="random weights that Foveal drew"):
        model.randomized(0).record(IMAGES, Taps(), None)
