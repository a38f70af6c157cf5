import numpy as np
import pytest
import pytorch_grad_cam as peer
import torch
from builders import noise, small_cnn

import foveal
from foveal.heatmaps.cams import EigenCAM

PEERS = {
    "grad-cam": peer.GradCAM,
    "grad-cam++": peer.GradCAMPlusPlus,
    "xgrad-cam": peer.XGradCAM,
    "hires-cam": peer.HiResCAM,
    "layer-cam": peer.LayerCAM,
    "eigen-cam": peer.EigenCAM,
}


def peer_maps(name, model, layer, images):
    # In Foveal's memory layout. In another, a ReLU at the edge of rounding can fall the other way.
    images = images.contiguous(memory_format=torch.channels_last)
    with PEERS[name](model, [model.get_submodule(layer)]) as cam:
        return cam(images, None)


@pytest.mark.parametrize("layer", ["layer4", "layer3", "layer2.1.conv2"])
def test_the_cams_equal_pytorch_grad_cam(resnet_and_fundi, layer):
    model, fundi = resnet_and_fundi
    methods = [*list(PEERS)[:5], EigenCAM(sign="svd")]
    maps = foveal.explain(model, fundi, methods=methods, layer=layer, precision="fp32")
    for name in PEERS:
        assert maps[name].std(axis=(1, 2)).max() > 0.05  # two flat maps would agree too
        assert np.abs(maps[name] - peer_maps(name, model, layer, fundi)).max() < 1e-3


@pytest.mark.parametrize("size", [12, 48], ids=["fewer positions", "fewer channels"])
def test_eigen_cam_is_the_first_component_rising_with_the_norm(size):
    model, images = small_cnn(), noise(4, 3, size, size)
    found = foveal.explain(model, images, methods=["eigen-cam"]).raw["eigen-cam"][:, 0]
    for activations, raw in zip(model[:6](images).detach().flatten(2).numpy(), found, strict=True):
        centered = (activations - activations.mean(axis=1, keepdims=True)).T
        component = centered @ np.linalg.svd(centered)[2][0]
        component *= np.sign(np.corrcoef(component, np.linalg.norm(activations, axis=0))[0, 1])
        assert raw.ravel() / raw.max() == pytest.approx(
            component.clip(0) / component.max(), abs=1e-3
        )


def test_three_cams_are_one_map_under_average_pooling(resnet_and_fundi):
    maps = foveal.explain(*resnet_and_fundi, methods=list(PEERS))
    assert maps.layer["grad-cam"] == "layer4"
    assert set(maps.identical) == {
        ("grad-cam", "xgrad-cam"),
        ("grad-cam", "hires-cam"),
        ("xgrad-cam", "hires-cam"),
    }


def test_a_dead_channel_is_harmless_and_a_negative_map_is_empty():
    model = small_cnn()
    with torch.no_grad():
        model[4].weight[0], model[4].bias[0] = 0, -1
        model[8].weight[0], model[8].weight[1] = -1, 1
    maps = foveal.explain(model, noise(2, 3, 16, 16), methods=list(PEERS), target=[0, 1])
    assert all(np.isfinite(found).all() for found in maps.values())
    assert maps.empty["grad-cam"].tolist() == [True, False]
    assert not maps["grad-cam"][0].any()
