"""A tiny network of every family from every library, with random weights that pass a signal."""

from functools import cache, partial

import timm
import torch
import torchvision.models as tv
import transformers as hf
from torchvision.models.convnext import CNBlockConfig
from torchvision.models.swin_transformer import PatchMergingV2, SwinTransformerBlockV2

from foveal.models.initialize import reinitialized


def _timm(name, **options):
    return partial(timm.create_model, name, num_classes=3, **options)


def _hf(name, head="ForImageClassification", **options):
    return lambda: getattr(hf, name + head)(getattr(hf, f"{name}Config")(num_labels=3, **options))


def _small_vgg():
    with torch.device("meta"):  # its classifier has 120 million weights
        model = tv.VGG(tv.vgg.make_layers([8, "M", 16, "M"], batch_norm=True))
    model.classifier = torch.nn.Linear(16 * 49, 3)
    return model.to_empty(device="cpu")


_VIT = {"img_size": 64, "patch_size": 8, "embed_dim": 24, "depth": 5, "num_heads": 2}
_ANY_SIZE = _VIT | {"dynamic_img_size": True}
_HF_VIT = {"image_size": 64, "patch_size": 8, "hidden_size": 24, "num_hidden_layers": 5}
_HF_VIT |= {"num_attention_heads": 2, "intermediate_size": 48}
# Windows of 5 divide no grid here, so every stage pads.
_STAGES = {"embed_dim": 16, "depths": [2, 2], "num_heads": [2, 2]}
_SWIN = _STAGES | {"img_size": 64, "window_size": 5, "strict_img_size": False}
_HF_SWIN = _STAGES | {"image_size": 64, "window_size": 5}
_TV_SWIN = _STAGES | {"patch_size": [4, 4], "window_size": [5, 5], "num_classes": 3}

CONVOLUTIONAL = {
    "timm/vgg": partial(timm.models.vgg.VGG, [8, "M", 16, "M", 16, "M"], 3, mlp_ratio=0.01),
    "timm/resnet": _timm("resnet10t", channels=[8, 8, 8, 16]),
    "timm/densenet": _timm("densenet121", block_config=(1, 1, 2), growth_rate=8),
    "timm/efficientnet": _timm("test_efficientnet"),
    "timm/convnext": _timm("convnext_atto", depths=(1, 1, 1, 1), dims=(8, 8, 16, 16)),
    "torchvision/vgg": _small_vgg,
    "torchvision/resnet": partial(tv.ResNet, tv.resnet.BasicBlock, [1, 1, 1, 1], 3),
    "torchvision/densenet": partial(tv.DenseNet, 8, (1, 1, 2), 16, num_classes=3),
    "torchvision/efficientnet": partial(tv.efficientnet_b0, num_classes=3),
    "torchvision/convnext": partial(
        tv.ConvNeXt, [CNBlockConfig(8, 16, 1), CNBlockConfig(16, None, 1)], num_classes=3
    ),
    "transformers/resnet": _hf("ResNet", embedding_size=8, hidden_sizes=[16, 16], depths=[1, 1]),
    "transformers/convnext": _hf("ConvNext", num_stages=2, hidden_sizes=[8, 16], depths=[1, 1]),
    "transformers/efficientnet": _hf(
        "EfficientNet", width_coefficient=0.25, depth_coefficient=0.1, hidden_dim=320
    ),
}
VITS = {
    "timm/deit": _timm("deit_tiny_patch16_224", **_ANY_SIZE),
    "timm/deit-distilled": _timm("deit_tiny_distilled_patch16_224", **_ANY_SIZE),
    "timm/dinov2-registers": _timm("vit_small_patch14_reg4_dinov2", **_ANY_SIZE),
    "timm/vit-pooled": _timm("vit_tiny_patch16_224", global_pool="avg", **_ANY_SIZE),
    "torchvision/vit": partial(tv.VisionTransformer, 64, 8, 5, 2, 24, 48, num_classes=3),
    "transformers/vit": _hf("ViT", **_HF_VIT),
    "transformers/deit-distilled": _hf("DeiT", "ForImageClassificationWithTeacher", **_HF_VIT),
    "transformers/beit": _hf("Beit", **_HF_VIT),
    "transformers/dinov2": _hf("Dinov2", **_HF_VIT),
    "transformers/dinov2-registers": _hf("Dinov2WithRegisters", **_HF_VIT),
}
SWINS = {
    "timm/swin": _timm("swin_tiny_patch4_window7_224", **_SWIN),
    "timm/swinv2": _timm("swinv2_tiny_window8_256", **_SWIN),
    "torchvision/swin": partial(tv.SwinTransformer, **_TV_SWIN),
    "torchvision/swinv2": partial(
        tv.SwinTransformer,
        **_TV_SWIN,
        block=SwinTransformerBlockV2,
        downsample_layer=PatchMergingV2,
    ),
    "transformers/swin": _hf("Swin", **_HF_SWIN),
    "transformers/swinv2": _hf("Swinv2", **_HF_SWIN),
}
TRANSFORMERS = VITS | SWINS
ALL = CONVOLUTIONAL | TRANSFORMERS


def fresh(name):
    return reinitialized(ALL[name](), 0).eval()


#: For tests that leave the model alone.
shared = cache(lambda name: fresh(name))


def input_size(name):
    """Not square, but for torchvision's ViT, which takes one size only."""
    return (64, 64) if name == "torchvision/vit" else (64, 96)


def logits(model, images):
    if getattr(getattr(model, "config", None), "model_type", "") in ("vit", "deit", "beit"):
        return model(images, interpolate_pos_encoding=True).logits
    return getattr(output := model(images), "logits", output)


class Calls(torch.nn.Module):
    """A layer that calls a function."""

    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, values):
        return self.function(values)
