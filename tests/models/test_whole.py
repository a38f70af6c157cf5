"""Maps are of the whole model, and lie on the given image, whatever the model does to it."""

import architectures
import numpy as np
import pytest
import torch
from builders import noise, small_cnn
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional

import foveal
from foveal.heatmaps.scaling import finished, resized
from foveal.models.initialize import reinitialized
from foveal.models.needs import CannotGive

CAMS = ["grad-cam", "grad-cam++", "xgrad-cam", "hires-cam", "layer-cam", "eigen-cam", "score-cam"]
#: Each image's red spot, which decides its class, as (row, column).
SPOTS = np.array([[20, 44], [42, 26]])
IMAGES = noise(2, 3, 32, 48)


class Made(nn.Module):
    """A model from its parts, and a function of them and the images."""

    def __init__(self, call, **parts):
        super().__init__()
        self.call = call
        for name, part in parts.items():
            self.add_module(name, part)

    def forward(self, images):
        return self.call(self, images)


def spotted(*colors_and_places):
    image = torch.zeros(1, 3, 64, 80)
    for color, (row, column) in colors_and_places:
        image[0, color, row - 4 : row + 4, column - 4 : column + 4] = 1
    return image


def with_weights(layer, weights):
    layer.weight.data = torch.as_tensor(weights, dtype=torch.float32).reshape(layer.weight.shape)
    return layer


def detector(color=0, cell=2):
    """Its first channel is the mean of one color in each cell, and its second that of green."""
    weights = torch.eye(3)[[color, 1], :, None].repeat(1, 1, cell**2) / cell**2
    return nn.Sequential(with_weights(nn.Conv2d(3, 2, cell, cell, bias=False), weights), nn.ReLU())


def head():
    return with_weights(nn.Linear(2, 2, bias=False), [[-80, 0], [80, 0]])


def finder(color=0, cell=2):
    return nn.Sequential(detector(color, cell), nn.AdaptiveAvgPool2d(1), nn.Flatten(), head())


def assert_on_the_spots(model, methods=("grad-cam",), within=1.0):
    images = torch.cat([spotted((0, place)) for place in SPOTS])
    maps = foveal.explain(model, images, target=1, methods=methods, precision="fp32")
    for method in methods:
        found = np.array([np.argwhere(one > 0.5).mean(axis=0) + 0.5 for one in maps[method]])
        assert np.abs(found - SPOTS).max() < within, method
    return maps


def raw(model, images=IMAGES, method="grad-cam", **options):
    """Return the CAM before its negative values are cut off, from those for both signs."""
    both = (model, Made(lambda m, x: -m.net(x), net=model))
    found = [foveal.explain(m, images, target=1, methods=method, **options) for m in both]
    return torch.tensor(found[0].raw[method] - found[1].raw[method])[:, 0]


def turned(images, degrees):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    theta = torch.tensor([[cos, -sin, 0], [sin, cos, 0]]).float().expand(len(images), 2, 3)
    grid = functional.affine_grid(theta, images.shape, align_corners=False)
    return functional.grid_sample(images, grid, align_corners=False)


def on_canvas(images):
    canvas = images.new_zeros(len(images), 3, 96, 96)
    canvas[:, :, 24:88, 4:84] = images
    return canvas


def tiles(images):
    return images.unfold(2, 32, 32).unfold(3, 40, 40).permute(0, 2, 3, 1, 4, 5).flatten(0, 2)


MOVES = {
    "crop": lambda x: x[..., 10:-4, 6:-14],
    "pad": lambda x: functional.pad(x, [20, 0, 4, 12]),
    "resize": lambda x: functional.interpolate(x, (72, 60), mode="bilinear", antialias=True),
    "mirror": lambda x: x.flip(-1),
    "turn": lambda x: x.rot90(1, (2, 3)),
    "transpose": lambda x: x.mT,
    "colors": lambda x: x[:, [2, 1, 0]].flip(1),
}
VIEWS = {
    "flips in turn": lambda net, x: (net(x) + net(x.flip(-1)) + net(x.flip(-2))) / 3,
    "flips in a batch": lambda net, x: net(torch.cat([x, x.flip(-1)])).view(2, len(x), -1).mean(0),
    "probabilities": lambda net, x: (net(x).softmax(1) + net(x.flip(-1)).softmax(1)) / 2,
    "two crops": lambda net, x: net(x[..., :56, :64]) + net(x[..., 8:, 16:]),
    "two sizes": lambda net, x: net(x) + net(functional.avg_pool2d(x, 2)),
    "tiles": lambda net, x: net(tiles(x)).view(len(x), 4, -1).mean(1),
    "one by one": lambda net, x: torch.cat([net(one[None].flip(-1)) for one in x]),
    "less a blank": lambda net, x: net(x) - net(torch.zeros_like(x)),
    "a canvas": lambda net, x: net(on_canvas(x)),
    "a fixed rotation": lambda net, x: net(turned(x, 25)),
    "a mirror by index": lambda net, x: net(x[..., torch.arange(79, -1, -1)]),
    "mirrored features": lambda net, x: net[1:](net[0](x).flip(-1)[..., 2:, :]),
    "standardized": lambda net, x: net(x[..., 8:] / (1 + x.std((1, 2, 3), keepdim=True))),
}


@settings(max_examples=15)
@given(st.lists(st.sampled_from(list(MOVES)), max_size=4, unique=True))
def test_any_chain_of_moves_is_followed(names):
    def call(model, images):
        for name in names:
            images = MOVES[name](images)
        return model.net(images)

    assert_on_the_spots(Made(call, net=finder()), within=1.5)


@pytest.mark.parametrize("name", VIEWS)
def test_every_cam_lies_on_the_spot(name):
    assert_on_the_spots(Made(lambda m, x: VIEWS[name](m.net, x), net=finder()), CAMS)


def test_flip_averaging_gives_the_mean_of_the_views_maps():
    net = small_cnn()
    model = Made(lambda m, x: (m.net(x) + m.net(x.flip(-1))) / 2, net=net)
    expected = (raw(net) + raw(net, IMAGES.flip(-1)).flip(-1)) / 2
    assert raw(model) == pytest.approx(expected, abs=1e-6)


def test_flip_averaging_has_the_networks_finer_layer():
    model = Made(lambda m, x: m.net(x) + m.net(x.flip(-1)), net=architectures.shared("timm/resnet"))
    assert (
        foveal.explain(model, noise(1, 3, 64, 64), layer="finer").layer["grad-cam"] == "net.layer3"
    )


def test_a_crop_gives_the_inner_networks_map_there_and_nothing_outside():
    net, images = small_cnn(), noise(2, 3, 64, 64)
    model = Made(lambda m, x: m.net(x[..., 8:40, 24:56]), net=net)
    inner = raw(net, images[..., 8:40, 24:56])
    expected = torch.zeros(2, 32, 32)  # a cell has a quarter of the area of the network's own
    expected[:, 4:20, 12:28] = resized(inner, (16, 16)) / 4
    assert raw(model, images) == pytest.approx(expected, abs=1e-6)
    for method, found in foveal.explain(model, images, methods=CAMS, target=1).items():
        assert found[:, 42:].max() < 1e-4 and found[..., :22].max() < 1e-4, method


def test_an_ensemble_shows_each_branch_by_its_weight():
    parts = {"red": finder(0, cell=2), "blue": finder(2, cell=4)}
    model = Made(lambda m, x: m.red(x) + 0.25 * m.blue(x[..., 16:, :]), **parts)
    image = spotted((0, (20, 44)), (2, (44, 24)))
    maps = foveal.explain(model, image, target=1, methods=["grad-cam", "hires-cam"])
    assert maps.layer["grad-cam"] == "red.0+blue.0"
    for found in maps.values():  # the crop makes each pixel a third more of what its branch sees
        assert found[0, 32:].sum() / found[0, :32].sum() == pytest.approx(1 / 3, rel=0.02)
    assert foveal.explain(model, image, target=1, layer="blue.0")["grad-cam"][0, :32].max() == 0


def test_backbones_whose_features_are_joined_keep_their_usual_layers():
    def call(model, images):
        return model.head(torch.cat([model.a(images), model.b(images)], dim=1))

    a, b = architectures.shared("timm/resnet"), architectures.shared("timm/deit")
    model = Made(call, a=a, b=b, head=reinitialized(nn.Linear(6, 2), 0))
    maps = foveal.explain(model, noise(1, 3, 64, 64), methods=["grad-cam", "hires-cam@finer"])
    assert list(maps.layer.values()) == ["a.layer4+b.blocks.4.norm1", "a.layer3+b.blocks.4.norm1"]
    with pytest.raises(CannotGive, match="only one branch"):
        foveal.explain(model, noise(1, 3, 64, 64), methods="rollout")


def test_a_head_that_reads_two_depths_counts_each_way_once():
    def call(model, images):
        early = model.early(images)
        return model.head(early.mean((2, 3)) + model.late(early).mean((2, 3)))

    late = with_weights(nn.Conv2d(2, 2, 1, bias=False), [[3, 0], [0, 1]])
    model, image = Made(call, early=detector(), late=late, head=head()), spotted((0, (20, 44)))
    maps = foveal.explain(model, image, target=1)
    assert maps.layer == {"grad-cam": "early+late"}
    assert maps.raw["grad-cam"].sum() == pytest.approx(maps.outputs[0, 1], rel=1e-5)


@pytest.mark.parametrize("divisor", [lambda gate: 100, lambda gate: gate.sum((2, 3))])
def test_a_spot_that_an_attention_gate_shuts_out_is_not_shown(divisor):
    def call(model, images):
        features = model.body(images)
        gate = model.gate(features)
        return model.head((features * gate).sum((2, 3)) / divisor(gate))

    shuts_green = with_weights(nn.Conv2d(2, 1, 1, bias=False), [0, -20])
    model = Made(call, body=detector(), gate=nn.Sequential(shuts_green, nn.Sigmoid()), head=head())
    image = spotted((0, (20, 44)), (0, (44, 24)), (1, (44, 24)))
    found = foveal.explain(model, image, target=1, methods=CAMS[:5])
    for one in found.values():
        assert one[0, 20, 44] == 1 and one[0, 32:].max() < 1e-3


@pytest.mark.parametrize("channels", [2, 32, 40])
def test_a_channels_last_layer_has_its_own_grid(channels):
    def call(model, images):
        last = model.mix(model.body(images).permute(0, 2, 3, 1))
        return model.head(last.mean((1, 2))[:, :2])

    mix = nn.Sequential(with_weights(nn.Linear(2, channels, False), torch.eye(channels, 2)))
    maps = assert_on_the_spots(Made(call, body=detector(), mix=mix, head=head()))
    assert maps.raw["grad-cam"].shape[2:] == (32, 40)


@pytest.mark.parametrize("batch_first", [False, True])
def test_tokens_in_either_order_with_a_class_token(batch_first):
    def call(model, images):
        patches = model.embed(images).flatten(2).permute(2, 0, 1)
        tokens = torch.cat([torch.ones_like(patches[:1]), patches])
        if batch_first:
            return model.head(model.block(tokens.transpose(0, 1))[:, 0])
        return model.head(model.block(tokens)[0])

    block = nn.TransformerEncoderLayer(8, 2, 16, batch_first=batch_first, norm_first=True)
    parts = {"embed": nn.Conv2d(3, 8, 8, 8), "block": block, "head": nn.Linear(8, 2)}
    model, seen = reinitialized(Made(call, **parts), 0).eval(), []
    found = foveal.explain(model, IMAGES, target=1, methods="layer-cam")
    with model.block.norm1.register_forward_hook(lambda *call: seen.append(call[2])):
        (gradient,) = torch.autograd.grad(model(IMAGES)[:, 1].sum(), seen)
    cam = (gradient.relu() * seen[0]).sum(2).detach()
    expected = finished((cam if batch_first else cam.T)[:, 1:].view(2, 4, 6), (32, 48))
    assert found.layer == {"layer-cam": "block.norm1"}
    assert found["layer-cam"] == pytest.approx(expected.numpy(), abs=1e-4)


def test_attention_maps_follow_a_mirror_and_join_views():
    net, images = architectures.shared("timm/deit"), noise(2, 3, 32, 32)
    options = {"methods": ["rollout", "self-attention", "trast"], "target": 1}
    own, other = (foveal.explain(net, x, **options) for x in (images, images.flip(-1)))
    mirrored = foveal.explain(Made(lambda m, x: m.net(x.flip(-1)), net=net), images, **options)
    for method in own:
        assert mirrored[method] == pytest.approx(other[method][..., ::-1], abs=1e-4)
    both = Made(lambda m, x: m.net(x) + m.net(x.flip(-1)), net=net)
    found = foveal.explain(both, images, **options)
    for method in ("rollout", "self-attention"):
        expected = own.raw[method] + other.raw[method][..., ::-1]
        assert found.raw[method] == pytest.approx(expected, rel=1e-3, abs=1e-7)
    with pytest.raises(CannotGive, match="several views"):
        foveal.explain(both, images, methods="legrad")


def learned_warp(model, images):
    shift = model.locate(images)[:, :, None] / 20
    theta = torch.cat([torch.eye(2).expand(len(images), 2, 2), shift], dim=2)
    grid = functional.affine_grid(theta, images.shape, align_corners=False)
    return model.net(functional.grid_sample(images, grid, align_corners=False))


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (learned_warp, "warps each image"),
        (lambda m, x: m.net(x.roll(20, -1)), "rearranges"),
        (lambda m, x: m.net(torch.cat([x, x.flip(-1)], dim=3)), "rearranges"),
        (lambda m, x: m.net(x + x.flip(-1)), "mixes"),
        (lambda m, x: m.net(torch.from_numpy(x.numpy()[..., ::-1].copy())), "outside of torch"),
    ],
)
@pytest.mark.parametrize("layer", [None, "net.0"])
def test_a_cam_that_cannot_be_placed_is_not_drawn(call, reason, layer):
    model = Made(call, locate=finder(), net=finder())
    with pytest.raises(CannotGive, match=reason):
        foveal.explain(model, spotted((0, (20, 44))), methods=["layer-cam"], layer=layer)


@pytest.mark.parametrize(
    "name",
    [
        "timm/convnext",
        "torchvision/densenet",
        "transformers/resnet",
        "timm/dinov2-registers",
        "torchvision/vit",
        "transformers/swinv2",
    ],
)
def test_a_traced_network_gives_the_maps_that_it_gives_bare(name):
    net, images = architectures.shared(name), noise(1, 3, *architectures.input_size(name))
    model = Made(lambda m, x: architectures.logits(m.net, x), net=net, unused=nn.Conv2d(3, 3, 1))
    methods = ["layer-cam", "eigen-cam", "layer-cam@finer"]
    found, bare = (foveal.explain(m, images, methods=methods, target=1) for m in (model, net))
    assert found.layer == {method: f"net.{layer}" for method, layer in bare.layer.items()}
    for method in methods:
        np.testing.assert_allclose(found.raw[method], bare.raw[method], rtol=1e-3, atol=1e-6)


def test_padding_that_a_convolution_uses_up_moves_nothing():
    net = small_cnn()
    expected = raw(net)
    net[0].padding = net[4].padding = (0, 0)
    padded = nn.Sequential(nn.ZeroPad2d(1), *net[:4], nn.ZeroPad2d(1), *net[4:])
    assert raw(padded) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("name", ["timm/swin", "timm/efficientnet"])
def test_a_networks_own_padding_of_odd_sides_moves_nothing(name):
    net, images = architectures.shared(name), noise(1, 3, 60, 44)
    wrapped = Made(lambda m, x: m.net(x), net=net)
    assert raw(wrapped, images).shape[1:] == foveal.explain(net, images).raw["grad-cam"].shape[2:]


def test_a_crop_that_differs_from_image_to_image():
    def around_the_spot(image):
        row, column = divmod(int(image[0].argmax()), 80)
        return image[:, row - 8 : row + 16, column - 6 : column + 18]

    model = Made(lambda m, x: m.net(torch.stack([*map(around_the_spot, x)])), net=finder())
    assert_on_the_spots(model)


def test_branches_that_pad_in_different_ways_are_one_layer():
    def both(model, features):
        pooled = functional.avg_pool2d(functional.pad(features, [1] * 4), 3, 1)
        return torch.cat([features[:, :1], pooled[:, 1:]], dim=1)

    net = finder()
    model = nn.Sequential(net[0], Made(both), *net[1:])
    assert assert_on_the_spots(model).layer == {"grad-cam": "1"}
