"""Each setting of a model's input comes from the surest source that has it."""

import json

import pytest
import timm
import torch
from torch import nn

from foveal import FovealError
from foveal.data.preprocessing import Preprocessing
from foveal.digests import fingerprint
from foveal.models.card import IMAGENET_MEAN, Architecture, ModelCard
from foveal.models.declared import Source, declared_by
from foveal.models.inputs import InputSpec
from foveal.models.weights import WeightsFile
from foveal.options import validated


def tiny_vit(size):
    options = {"patch_size": 8, "embed_dim": 12, "depth": 1, "num_classes": 2}
    return timm.create_model("vit_tiny_patch16_224", img_size=size, **options)


def settled(network, **given):
    return InputSpec.settle([(Source.GIVEN, given), *declared_by(network)])


def test_a_network_that_says_nothing_gets_the_defaults_as_assumptions():
    inputs = settled(nn.Identity())
    assert inputs.steps == Preprocessing() and inputs.normalization.mean == IMAGENET_MEAN
    assert inputs.size_sentence() == "The size of 224 pixels was assumed."
    assert "These values were assumed" in inputs.normalization_sentence()


def test_what_is_given_outranks_the_backbone_whose_normalization_is_only_assumed():
    inputs = settled(nn.Sequential(tiny_vit((16, 32))), mean=(0, 0, 0))
    assert inputs.steps.shape == (16, 32) and "is the model's own" in inputs.size_sentence()
    assert (inputs.normalization.mean, inputs.normalization.std) == ((0, 0, 0), (0.5, 0.5, 0.5))
    said = "The mean was given, and the standard deviation was assumed"
    assert said in inputs.normalization_sentence()
    assert settled(tiny_vit((16, 32)), size=48).size_sentence().endswith("48 pixels was given.")


def test_a_card_outranks_the_backbone_also_inside_a_wrapper():
    steps, network = Preprocessing(size=32, resize="letterbox"), tiny_vit(32)
    network.foveal_card = ModelCard(
        architecture=Architecture(), classes=("a", "b"), preprocessing=steps, mean=(0.1, 0.2, 0.3)
    )
    inputs = settled(nn.Sequential(network), interpolation="bicubic")
    assert inputs.steps == steps.model_copy(update={"interpolation": "bicubic"})
    assert inputs.normalization == InputSpec.of(network).normalization
    assert inputs.normalization.mean == (0.1, 0.2, 0.3)
    assert [inputs.source(key) for key in ("resize", "mean")] == [Source.STORED] * 2


def test_a_processor_outranks_the_configuration_and_gives_height_and_width(tmp_path):
    transformers = pytest.importorskip("transformers")
    said = {"size": {"width": 48, "height": 16}, "image_mean": [0.2] * 3, "image_std": [0.4] * 3}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(said))
    network = nn.Identity()
    network.config = transformers.ViTConfig(image_size=32, name_or_path=str(tmp_path))
    inputs = settled(network)
    assert inputs.steps.shape == (16, 48) and inputs.source("std") is Source.PROCESSOR
    assert InputSpec.of(network).normalization.std == (0.4, 0.4, 0.4)


def test_a_model_for_gray_images_gets_gray_pictures_and_the_mean_of_the_three_means():
    inputs = settled(nn.Identity(), mean=(0.1, 0.2, 0.6), channels="gray")
    assert inputs.steps.gray and inputs.shape == (1, 224, 224)
    assert inputs.normalization.mean == (0.3, 0.3, 0.3) and inputs.source("mean") is Source.GIVEN


def test_prepared_images_need_no_size_that_foveal_could_make():
    assert InputSpec.of(tiny_vit(8)).normalization.mean == (0.5, 0.5, 0.5)


def test_a_square_has_one_stamp_however_it_is_written():
    assert Preprocessing(size=[64, 64]).size == 64
    assert fingerprint(Preprocessing(size=[64, 64])) == fingerprint(Preprocessing(size=64))
    assert fingerprint(Preprocessing(size=[32, 64])) != fingerprint(Preprocessing(size=[64, 32]))


@pytest.mark.parametrize("size", [8, [8, 64], [64, 4096], [64], [3, 64, 64], "wide"])
def test_a_wrong_size_is_refused_with_what_it_should_be(size):
    with pytest.raises(FovealError, match=r"size: .*\[height, width\]"):
        validated(Preprocessing, {"size": size})


def test_a_position_embedding_is_resized_to_a_wide_grid_with_a_square_number_of_patches(tmp_path):
    square, wide = tiny_vit(24), tiny_vit((16, 64))
    with torch.no_grad():
        square.pos_embed[0, 1:, 0] = torch.arange(3.0).repeat(3)  # each patch's column
    torch.save(square.state_dict(), tmp_path / "square.pt")
    assert "from 3 x 3 to 2 x 8 patches" in WeightsFile(tmp_path / "square.pt").load(wide)
    upper, lower = wide.pos_embed[0, 1:, 0].view(2, 8)
    assert torch.allclose(upper, lower, atol=1e-5) and (upper.diff() > 0).all()
