"""One adapter per family of architectures."""

from torch import nn

from foveal.models.families.base import Family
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
