"""One adapter per family of architectures."""

from collections.abc import Iterator

from torch import Tensor, nn

from foveal.models.families.base import Family, is_one_of
from foveal.models.families.convolutional import Convolutional
from foveal.models.families.swin import Swin
from foveal.models.families.vit import ViT
from foveal.models.outputs import Output

_FAMILIES: list[type[Family]] = [Swin, ViT, Convolutional]


def register_family(family: type[Family]) -> type[Family]:
    """Make Foveal try this adapter before its own. Works as a class decorator."""
    _FAMILIES.insert(0, family)
    return family


def adapt(model: nn.Module, output: str | int | None = None) -> Family:
    """Return the model's family. `output` names the logits among several tensors."""
    family = next((family for family in _FAMILIES if family.recognizes(model)), Family)(model)
    if output is not None:
        family.output_reader = Output(model, output)
    return family


def backbone_layers(
    model: nn.Module, images: Tensor, prefix: str = ""
) -> Iterator[tuple[str, str]]:
    """Yield the prefix and the default layer of each known backbone in the model."""
    for kind in (Swin, ViT, Convolutional):
        if is_one_of(model, kind.backbones):
            family = kind(model)
            if not isinstance(family, Convolutional) or family.knows_layer:
                yield prefix, prefix + family.default_layer(images)
                return
    for name, child in model.named_children():
        yield from backbone_layers(child, images, f"{prefix}{name}.")
