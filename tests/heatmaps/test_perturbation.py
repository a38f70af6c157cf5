import architectures
import numpy as np
import pytest
import pytorch_grad_cam as peer
import torch
from builders import noise, small_cnn
from torch import nn

import foveal
from foveal.models.borrow import borrowed
from foveal.models.families import adapt
from foveal.models.streamline import streamlined


def peer_score_cam(model, layer, images, reshape=None):
    with peer.ScoreCAM(model, [model.get_submodule(layer)], reshape) as cam:
        return cam(images, None)


def test_score_cam_equals_pytorch_grad_cam_on_a_fundus(resnet_and_fundi):
    model, fundi = resnet_and_fundi
    image = nn.functional.interpolate(fundi[:1], fundi.shape[-1] // 2, mode="area")
    maps = foveal.explain(model, image, methods=["score-cam"], precision="fp32")
    assert not maps.empty["score-cam"].any()
    expected = peer_score_cam(model, "layer4", image)
    assert np.abs(maps["score-cam"] - expected).max() < 1e-3


@pytest.mark.parametrize(
    ("name", "reshape"),
    [
        ("timm/resnet", None),
        ("timm/swinv2", lambda tokens: tokens.permute(0, 3, 1, 2)),
        ("timm/deit", lambda tokens: tokens[:, 1:].unflatten(1, (8, 12)).permute(0, 3, 1, 2)),
    ],
)
def test_score_cam_equals_pytorch_grad_cam(name, reshape):
    model, images = architectures.fresh(name), noise(2, 3, 64, 96)
    maps = foveal.explain(model, images, methods=["score-cam"], precision="fp32")
    assert not maps.empty["score-cam"].any()
    expected = peer_score_cam(model, maps.layer["score-cam"], images, reshape)
    assert np.abs(maps["score-cam"] - expected).max() < 1e-3


def test_dead_channels_keep_their_weight():
    model, images = small_cnn(), noise(2, 3, 16, 16)
    with torch.no_grad():
        model[4].weight[:4], model[4].bias[:4] = 0, -1
        activations = model[:6](images)
    raw = foveal.explain(model, images, methods=["score-cam"], target=0, precision="fp32").raw
    assert raw["score-cam"][0, 0] == pytest.approx(
        plain(model, images[0], activations[0]), abs=1e-5
    )


def plain(model, image, activations):
    logits = []
    for channel in activations:
        mask = nn.UpsamplingBilinear2d(image.shape[1:])(channel[None, None])
        mask = (mask - mask.min()) / (mask.max() - mask.min() + 1e-8)
        logits.append(model(image * mask)[0, 0].detach())
    return torch.tensordot(torch.stack(logits).softmax(0), activations, dims=1).numpy()


def test_score_cam_can_keep_to_the_channels_of_highest_variance():
    model, images = small_cnn(), noise(1, 3, 16, 16)
    activations = model[:6](images)[0].detach()
    chosen = activations[np.argsort([-channel.var() for channel in activations])[:5]]
    method = foveal.ScoreCAM(channels=5)
    raw = foveal.explain(model, images, methods=[method], target=0, precision="fp32").raw
    assert raw["score-cam"][0, 0] == pytest.approx(plain(model, images[0], chosen), abs=1e-5)


class Formula(nn.Module):
    """One logit: the sum of w x^power."""

    def __init__(self, weights, power):
        super().__init__()
        self.weights, self.power = nn.Parameter(weights), power

    def forward(self, images):
        return (self.weights * images**self.power).sum(dim=(1, 2, 3))[:, None]


@pytest.mark.parametrize(("baseline", "blank"), [("mean", 0), ("black", -2)])
def test_integrated_gradients_give_each_pixel_its_part_of_the_logit(baseline, blank):
    weights, images = noise(3, 8, 12, seed=1), noise(2, 3, 8, 12)
    method = foveal.IntegratedGradients(steps=5, baseline=baseline)
    maps = foveal.explain(
        Formula(weights, 2), images, methods=[method], target=1, mean=[0.5] * 3, std=[0.25] * 3
    )
    parts = (weights * (images**2 - blank**2)).sum(dim=1).relu()
    assert maps.raw["integrated-gradients"][:, 0] == pytest.approx(parts.numpy(), abs=1e-4)


def test_occlusion_is_the_mean_fall_over_the_windows_that_cover_a_cell():
    weights, image = noise(3, 12, 20, seed=1).abs(), noise(1, 3, 12, 20).abs()
    falls = [[[] for _ in range(5)] for _ in range(3)]
    for top, left in np.ndindex(2, 4):
        fall = (weights * image)[..., 4 * top : 4 * top + 8, 4 * left : 4 * left + 8].sum()
        for y, x in np.ndindex(2, 2):
            falls[top + y][left + x].append(fall)
    method = foveal.Occlusion(cells=5)
    raw = foveal.explain(Formula(weights, 1), image, methods=[method], precision="fp32").raw
    expected = np.array([[np.mean(cell) for cell in row] for row in falls])
    assert raw["occlusion"][0, 0] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("name", architectures.CONVOLUTIONAL)
def test_folding_the_norms_changes_no_logit(name):
    model, images = architectures.fresh(name), noise(2, 3, 64, 64)
    for norm in model.modules():
        if isinstance(norm, nn.BatchNorm2d):
            norm.running_mean += 0.1 * noise(norm.num_features)
            norm.running_var += noise(norm.num_features).abs()
    with borrowed(model):
        fast, expected = streamlined(adapt(model), images[:1]), adapt(model).logits(images)
        assert fast.logits(images) == pytest.approx(expected, rel=1e-3, abs=1e-5)
    if "resnet" in name:
        assert not any(isinstance(module, nn.BatchNorm2d) for module in fast.model.modules())


@pytest.mark.parametrize("name", architectures.VITS)
def test_a_shortened_last_block_changes_no_logit(name):
    model, images = architectures.fresh(name), noise(2, 3, 64, 64)
    with borrowed(model):
        fast, expected = streamlined(adapt(model), images[:1]), adapt(model).logits(images)
        assert fast.logits(images) == pytest.approx(expected, rel=1e-3, abs=1e-5)
    assert adapt(model).is_stock and (name != "timm/deit" or fast.model is not model)


@pytest.mark.parametrize(("has_it", "dtype"), [(False, torch.float32), (True, torch.bfloat16)])
def test_auto_uses_bfloat16_only_for_masked_passes_on_hardware_that_has_it(
    monkeypatch, has_it, dtype
):
    monkeypatch.setattr("foveal.models.torch_model.has_bfloat16", lambda _: has_it)
    model, seen = small_cnn(), []
    model[0].register_forward_hook(lambda _m, _i, output: seen.append(output.dtype))
    foveal.explain(model, noise(1, 3, 16, 16), methods=["score-cam"], layer="5")
    assert (seen[0], seen[-1]) == (torch.float32, dtype)
