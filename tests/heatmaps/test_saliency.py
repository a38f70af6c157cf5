import architectures
import numpy as np
import pytest
import torch
from architectures import Calls
from builders import noise, small_cnn
from captum import attr
from torch import nn

import foveal

IMAGES, TARGETS = noise(3, 3, 64, 64), [0, 1, 2]


def raw(model, method, images=IMAGES, target=TARGETS):
    return foveal.explain(model, images, methods=method, target=target).raw.popitem()[1][:, 0]


def magnitudes(attributions):
    return attributions.detach().abs().sum(dim=1).numpy()


def close(found, expected, share=1e-4):
    return expected.max() > 0 and np.abs(found - expected).max() < share * expected.max()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["timm/resnet", "torchvision/resnet", "torchvision/vgg"])
def test_guided_backprop_equals_captums(name):
    model = architectures.fresh(name)
    expected = attr.GuidedBackprop(model).attribute(IMAGES.clone(), target=TARGETS)
    assert close(raw(model, "guided-backprop"), magnitudes(expected), 1e-3)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_guided_grad_cam_equals_captums():
    model = architectures.fresh("timm/resnet")
    peer = attr.GuidedGradCam(model, model.layer4)
    expected = peer.attribute(IMAGES.clone(), target=TARGETS, interpolate_mode="bilinear")
    assert close(raw(model, "guided-grad-cam"), magnitudes(expected), 1e-3)


@pytest.mark.parametrize(
    "relu",
    [nn.ReLU(inplace=True), nn.ReLU6(), Calls(torch.relu), Calls(lambda x: x.relu_())],
)
def test_every_spelling_of_a_relu_is_guided(relu):
    model, small = small_cnn(), IMAGES / 10  # below ReLU6's upper bend
    expected = raw(model, "guided-backprop", small)
    model[2] = model[5] = relu
    assert close(raw(model, "guided-backprop", small), expected)
    plain = raw(model, foveal.SmoothGrad(samples=1, noise=0), small)
    assert not close(plain, expected, 0.1)


@pytest.mark.parametrize("name", ["timm/convnext", "timm/deit", "timm/swinv2"])
def test_a_network_without_relus_in_its_features_is_refused(name):
    with pytest.raises(foveal.FovealError, match=r"have none\. Use smoothgrad"):
        raw(architectures.shared(name), "guided-grad-cam")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_smoothgrad_equals_captums_up_to_their_noise():
    model, image = small_cnn(), noise(1, 3, 8, 8)
    torch.manual_seed(0)
    expected = attr.NoiseTunnel(attr.Saliency(model)).attribute(
        image, nt_samples=3000, stdevs=0.15 * np.ptp(image.numpy()).item(), target=1, abs=False
    )
    assert close(raw(model, foveal.SmoothGrad(samples=3000), image, 1), magnitudes(expected), 0.05)
    louder = raw(model, foveal.SmoothGrad(samples=300, noise=0.6), image, 1)
    assert not close(louder, magnitudes(expected), 0.1)


@pytest.mark.parametrize("depth", [1, 3, 99])
def test_legrad_is_the_papers_formula(depth):
    model = architectures.fresh("timm/deit-distilled")
    tokens, maps = model._pos_embed(model.patch_embed(IMAGES)), []
    for block in model.blocks:
        block.attn.fused_attn, seen = False, []
        with block.attn.attn_drop.register_forward_hook(lambda *call, s=seen: s.append(call[2])):
            tokens = block(tokens)
        mean = model.norm(tokens.mean(dim=1))
        score = ((model.head(mean) + model.head_dist(mean)) / 2)[range(3), TARGETS].sum()
        (gradient,) = torch.autograd.grad(score, seen, retain_graph=True)
        maps.append(gradient.relu().mean(dim=(1, 2))[:, 2:].view(3, 8, 8))
    expected = torch.stack(maps[-depth:]).mean(dim=0).numpy()
    assert close(raw(model, foveal.LeGrad(depth=depth)), expected, 1e-3)
    assert not any("forward" in vars(block) for block in model.blocks)
