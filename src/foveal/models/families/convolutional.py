"""Convolutional networks: CAMs read the last feature map, which the head pools."""

from torch import Tensor, nn

from foveal.models.families.base import Family, find_module, library_of
from foveal.models.families.finer import finer_than

_FEATURES = {
    "timm.ResNet": "layer4",
    "timm.VGG": "features",
    "timm.DenseNet": "features",
    "timm.EfficientNet": "bn2",
    "timm.ConvNeXt": "stages",
    "torchvision.ResNet": "layer4",
    "torchvision.VGG": "features",
    "torchvision.DenseNet": "features",
    "torchvision.EfficientNet": "features",
    "torchvision.ConvNeXt": "features",
    "transformers.ResNetModel": "encoder",
    "transformers.ConvNextModel": "encoder",
    "transformers.ConvNextV2Model": "encoder",
    "transformers.EfficientNetModel": "encoder",
}


class Convolutional(Family):
    backbones = tuple(_FEATURES)

    def __init__(self, model: nn.Module) -> None:
        super().__init__(model)
        self._features = ""
        for kind, features in _FEATURES.items():
            if (found := find_module(model, [kind])) and hasattr(found[1], features):
                self._features = found[0] + features
        # A user's own forward may call `view`, which channels-last tensors refuse.
        self.channels_last = bool(self._features) and all(
            library_of(type(module)) in ("torch", "timm", "torchvision", "transformers", "foveal")
            for module in model.modules()
        )

    @classmethod
    def recognizes(cls, model: nn.Module) -> bool:
        kinds = {type(module) for module in model.modules()}
        has_tokens = any(
            issubclass(kind, nn.LayerNorm) or kind.__name__.endswith("Attention") for kind in kinds
        )
        plain = any(issubclass(kind, nn.Conv2d) for kind in kinds) and not has_tokens
        return plain or find_module(model, _FEATURES) is not None

    def default_layer(self, images: Tensor) -> str:
        return self._features or self.last_spatial(images, nn.Module)

    @property
    def knows_layer(self) -> bool:
        """Say whether it is a known backbone, whose default layer needs no pass to be found."""
        return bool(self._features)

    def finer_layer(self, images: Tensor) -> str | None:
        return finer_than(self.default_layer(images), self.model, lambda: self.logits(images[:1]))
