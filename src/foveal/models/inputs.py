"""Between pictures and the normalized tensors that a model takes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from foveal.errors import FovealError
from foveal.models.card import IMAGENET_MEAN, IMAGENET_STD
from foveal.models.memory import is_out_of_memory
from foveal.stats.arrays import Array

ONE_INPUT = (
    "Foveal passes only images, in batches of any size. Wrap the model in a module that holds one "
    "patient's other values and repeats them for each image, as in self.net(images, "
    "self.values.expand(len(images), -1)), and explain one patient at a time."
)
_MODELS_ERRORS = RuntimeError, AssertionError, ValueError, TypeError, LookupError, AttributeError


@dataclass(frozen=True)
class Normalization:
    mean: Sequence[float]
    std: Sequence[float]

    @classmethod
    def of(cls, model: nn.Module) -> "Normalization":
        """What the model declares, else ImageNet's."""
        for module in model.modules():
            if card := getattr(module, "foveal_card", None):
                return cls(card.mean, card.std)
            if "mean" in (declared := getattr(module, "pretrained_cfg", {})):
                return cls(declared["mean"], declared["std"])
            if type(module).__name__ == "ViTModel":
                return cls((0.5,) * 3, (0.5,) * 3)
        return cls(IMAGENET_MEAN, IMAGENET_STD)

    def apply(self, pictures: Tensor) -> Tensor:
        return (pictures - _per_channel(self.mean, pictures)) / _per_channel(self.std, pictures)

    def undo(self, images: Tensor) -> Tensor:
        return images * _per_channel(self.std, images) + _per_channel(self.mean, images)


def as_tensor(pictures: Array | Tensor, device: torch.device) -> Tensor:
    """(N, H, W, 3) bytes as (N, 3, H, W) floats in [0, 1]."""
    return torch.as_tensor(pictures).to(device).permute(0, 3, 1, 2).contiguous() / 255


def is_built_by_foveal(model: nn.Module) -> bool:
    card = getattr(model, "foveal_card", None)
    return card is not None and not card.architecture.is_in_memory


class ModelFailure(FovealError, RuntimeError):
    """The model's own code failed. Callers that expect torch's error can still catch it."""


@contextmanager
def naming_failures(model: nn.Module, images: Tensor) -> Iterator[None]:
    """Libraries refuse a wrong input each with an error of their own."""
    try:
        yield
    except _MODELS_ERRORS as error:
        if isinstance(error, FovealError) or is_out_of_memory(error):
            raise
        remedy = "Check the picture size: many backbones take only their own."
        if not is_built_by_foveal(model):
            remedy = (
                f"Check the images' shape and type. If the model needs more inputs: {ONE_INPUT}"
            )
        raise ModelFailure(
            f"{type(model).__name__} failed on images of the shape {tuple(images.shape)} "
            f"({type(error).__name__}: {error}). {remedy}"
        ) from error


def _per_channel(values: Sequence[float], like: Tensor) -> Tensor:
    column = like.new_tensor(values).view(-1, 1, 1)
    return column if len(column) == like.shape[1] else column.mean()
