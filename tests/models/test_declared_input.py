"""What a model's files say of its input is repeated exactly. All weights are synthetic."""

import json
from argparse import Namespace
from unittest.mock import patch

import numpy as np
import pytest
import timm
import torch
import torchvision
from builders import TINY
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from safetensors.torch import save_file
from torch import nn

import foveal
from foveal import FovealError
from foveal.data.preprocessing import Preprocessing
from foveal.models.adapters import checkpoint_model, new_model
from foveal.models.card import ModelCard
from foveal.models.declared import Source
from foveal.models.files import save_model
from foveal.models.input_settings import given_input
from foveal.models.inputs import InputSpec, Normalization
from foveal.models.processor import of_processor
from foveal.models.saved_input import of_timm

MEAN, STD = [0.4, 0.25, 0.1], [0.3, 0.15, 0.08]
VIT = {"embed_dim": 8, "depth": 1, "num_heads": 1, "patch_size": 8}
CPU = torch.device("cpu")


def picture(height=75, width=110):
    coarse = np.random.default_rng(height).integers(0, 256, (12, 12, 3), np.uint8)
    return Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC)


def fed(spec, image):
    return spec.images(spec.steps.picture(image)[None].copy(), CPU)[0]


def levels_apart(spec, image, expected):
    """The largest difference between Foveal's input and another, in gray levels."""
    return (255 * (fed(spec, image) - expected).abs() * max(spec.normalization.std)).max()


def card(backbone="resnet10t", options=TINY, size=None, **more):
    architecture = {"backbone": backbone, "backbone_options": options}
    steps = {"size": size} if size else {}
    return ModelCard(architecture=architecture, classes=("a", "b"), preprocessing=steps, **more)


def resnet(**options):
    return timm.create_model("resnet10t", num_classes=2, **TINY | options).eval()


@given(
    st.tuples(st.integers(30, 130), st.integers(30, 130)),
    st.sampled_from([0.875, 0.9, 0.95, 1]),
    st.sampled_from(["center", "squash"]),
)
def test_timms_crop_is_repeated_to_the_pixel(shape, share, mode):
    said = {"input_size": (3, 32, 32), "mean": MEAN, "std": STD, "interpolation": "bicubic"}
    said |= {"crop_pct": share, "crop_mode": mode}
    spec, image = InputSpec.settle([(Source.STORED, of_timm(said))]), picture(*shape)
    assert torch.allclose(fed(spec, image), timm.data.create_transform(**said)(image), atol=1e-5)


SQUARE = {"height": 64, "width": 64}


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("Bit", {"size": {"shortest_edge": 73}, "crop_size": SQUARE, "image_mean": MEAN}),
        ("ConvNext", {"size": {"shortest_edge": 64}, "crop_pct": 0.875}),
        ("DeiT", {"size": {"height": 80, "width": 72}, "crop_size": SQUARE}),
        ("Levit", {"size": {"shortest_edge": 64}, "crop_size": SQUARE}),
        ("MobileViT", {"size": {"shortest_edge": 72}, "crop_size": SQUARE}),  # blue first
        ("ViT", {"size": {"height": 32, "width": 64}, "do_rescale": False, "do_normalize": False}),
    ],
)
def test_an_image_processor_is_repeated(kind, options, tmp_path):
    processor = getattr(pytest.importorskip("transformers"), f"{kind}ImageProcessor")(**options)
    processor.save_pretrained(tmp_path)
    said = Source.PROCESSOR, of_processor(str(tmp_path), 3, download=False)
    for image in picture(96, 128), picture(131, 77):
        expected = processor(image, return_tensors="pt")["pixel_values"][0]
        assert levels_apart(InputSpec.settle([said]), image, expected) < 2.5
    whole = InputSpec.settle([(Source.GIVEN, {"size": 64}), said])
    assert not whole.steps.has_center_crop and whole.source("std") is Source.PROCESSOR


def test_steps_that_cannot_be_repeated_stop_unless_a_size_is_given(tmp_path):
    transformers = pytest.importorskip("transformers")
    uncropped = transformers.BitImageProcessor(size={"shortest_edge": 64}, do_center_crop=False)
    uncropped.save_pretrained(tmp_path)
    said = Source.PROCESSOR, of_processor(str(tmp_path), 3, download=False)
    with pytest.raises(FovealError, match="cannot repeat the way in which BitImageProcessor"):
        InputSpec.settle([said])
    assert InputSpec.settle([(Source.GIVEN, {"size": 48}), said]).steps.size == 48


@pytest.mark.parametrize("place", ["args", "config.json"])
def test_a_checkpoints_own_size_crop_and_normalization_are_followed(place, tmp_path):
    said = {"input_size": [3, 48, 48], "mean": MEAN, "std": STD, "crop_pct": 0.9}
    said["interpolation"], weights = "bicubic", resnet().state_dict()
    if place == "args":
        file = tmp_path / "best.pth.tar"
        torch.save({"state_dict": weights, "args": Namespace(img_size=None, **said)}, file)
    else:
        save_file(weights, file := tmp_path / "model.safetensors")
        config = {"architecture": "resnet10t", "pretrained_cfg": said}
        (tmp_path / "config.json").write_text(json.dumps(config))
    spec = checkpoint_model(file, card()).spec
    assert levels_apart(spec, picture(), timm.data.create_transform(**said)(picture())) < 0.01
    assert {spec.source(key) for key in ("size", "mean", "std")} == {Source.STORED}
    spec = checkpoint_model(file, card(size=32, mean=0)).spec
    assert (spec.steps.size, spec.steps.has_center_crop) == (32, False)
    assert spec.normalization == Normalization((0, 0, 0), tuple(STD))


def test_the_settings_of_another_network_beside_a_checkpoint_are_not_taken(tmp_path):
    save_file(resnet().state_dict(), file := tmp_path / "model.safetensors")
    config = {"architecture": "resnet50", "pretrained_cfg": {"mean": MEAN, "input_size": 48}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    spec = checkpoint_model(file, card()).spec
    assert {spec.source(key) for key in ("size", "mean")} == {Source.ASSUMED}


@pytest.mark.parametrize(
    ("saved", "steps"),
    [
        ({"args": Namespace(input_size=3, mean=[124, 116, 104], std=[58, 57, 57])}, {}),
        ({"hyper_parameters": {"input_size": 512, "mean": 0.0, "std": 0.02}}, {}),
        ({"hyper_parameters": {"image_size": [32, 64]}}, {"size": (32, 64)}),
        (
            {"args": Namespace(val_resize_size=40, val_crop_size=32)},
            {"size": 32, "resize": "cover", "resize_to": 40, "round_crop": True},
        ),
    ],
)
def test_of_other_trainers_arguments_only_the_sure_ones_are_taken(saved, steps, tmp_path):
    torch.save({"model": resnet().state_dict()} | saved, tmp_path / "other.pth")
    spec = checkpoint_model(tmp_path / "other.pth", card()).spec
    assert spec.steps == Preprocessing(**steps) and spec.source("std") is Source.ASSUMED


def test_a_vits_position_embedding_tells_its_size(tmp_path):
    vit = timm.create_model("vit_tiny_patch16_224", num_classes=2, img_size=40, **VIT)
    torch.save(vit.state_dict(), tmp_path / "vit.pth")
    model = checkpoint_model(tmp_path / "vit.pth", card("vit_tiny_patch16_224", VIT))
    assert model.spec.size_sentence() == "The size of 40 pixels is the model's own."
    assert model.module.pos_embed.equal(vit.pos_embed)


@pytest.mark.parametrize(
    ("taken", "said"), [(1, {}), (1, {"channels": "gray"}), (3, {"channels": "gray"})]
)
def test_a_checkpoint_for_gray_scans_gives_its_own_outputs(taken, said, tmp_path):
    network = resnet(in_chans=taken)
    torch.save(network.state_dict(), tmp_path / "gray.pth")
    described = card(size=(32, 64), mean=0.5, std=0.25, **said)
    model = checkpoint_model(tmp_path / "gray.pth", described)
    gray = picture().convert("L").resize((64, 32), Image.Resampling.BILINEAR)
    own = (torch.tensor(np.asarray(gray)).expand(1, taken, -1, -1) / 255 - 0.5) / 0.25
    assert torch.allclose(model.logits(fed(model.spec, picture())[None]), network(own), atol=1e-5)


def test_a_backbone_that_is_built_for_gray_starts_as_if_it_saw_three_equal_colors(tmp_path):
    torch.save((colored := resnet()).state_dict(), file := tmp_path / "start.pth")
    model, gray = new_model(card(channels="gray"), str(file)), torch.rand(2, 1, 32, 32)
    expected = colored.forward_features(gray.expand(-1, 3, -1, -1))
    assert torch.allclose(model.module.eval().forward_features(gray), expected, atol=1e-5)


def test_torchvisions_rescaling_survives_a_reload_and_is_asked_of_a_checkpoint(tmp_path):
    def small(_name, weights, transform_input=None, aux_logits=None):
        """Like torchvision's builder, it turns the rescaling on along with pretrained weights."""
        network = nn.Sequential(nn.Conv2d(3, 2, 1), nn.Flatten(), nn.Linear(2, 2))
        network.transform_input = bool(weights) if transform_input is None else transform_input
        network.aux_logits = not weights if aux_logits is None else aux_logits
        return network

    described, file = card("torchvision:googlenet", {}), tmp_path / "model.safetensors"
    with patch.object(torchvision.models, "get_model", small):
        save_model(new_model(described, "pretrained"), file)
        reloaded = foveal.load_model(file)
        # An earlier release stored the card as it was given.
        described_earlier = card("torchvision:inception_v3", {})
        save_model(new_model(described_earlier, "pretrained").with_card(described_earlier), file)
        assert foveal.load_model(file).transform_input
    assert (reloaded.transform_input, reloaded.aux_logits) == (True, False)
    torch.save(reloaded.state_dict(), tmp_path / "own.pth")
    with pytest.raises(FovealError, match=r"backbone_options = \{ transform_input = true \}"):
        checkpoint_model(tmp_path / "own.pth", described)


@pytest.mark.parametrize("channels", ["rgb", "bgr"])
def test_a_normalization_is_in_the_order_of_the_models_channels_and_can_be_undone(channels):
    red = torch.tensor([1.0, 0, 0]).view(1, 3, 1, 1)
    normalization = Normalization((0.1, 0.2, 0.3), (0.5, 1, 2), channels)
    expected = {"rgb": [1.8, -0.2, -0.15], "bgr": [-0.2, -0.2, 0.35]}[channels]
    assert normalization.apply(red).flatten().tolist() == pytest.approx(expected)
    assert torch.allclose(normalization.undo(normalization.apply(red)), red, atol=1e-6)


def test_numbers_are_read_as_people_write_them():
    read = given_input(torch.Size([32, 64]), "BGR", "0.1, 0.2,0.3", "1/255")
    assert read == {"size": (32, 64), "channels": "bgr", "mean": (0.1, 0.2, 0.3)} | {
        "std": (1 / 255,) * 3
    }
    assert given_input(mean=torch.full((3, 1, 1), 0.5))["mean"] == (0.5,) * 3


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        ({"mean": 127.5}, "divide them by 255"),
        ({"mean": 0, "std": 255}, "the std 1/255"),
        ({"std": 0}, "above 0"),
        ({"std": "1/0"}, "one number, or three"),
        ({"mean": [0.5, 0.5]}, "one number, or three"),
        ({"mean": float("nan")}, "finite"),
        ({"channels": 1}, "'rgb', 'bgr' or 'gray'"),
    ],
)
def test_wrong_numbers_are_refused_with_what_they_should_be(wrong, said):
    with pytest.raises(FovealError, match=said):
        given_input(**wrong)
