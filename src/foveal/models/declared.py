"""What a network says of its own input."""

from collections.abc import Iterator
from enum import StrEnum
from typing import Any

from torch import nn

from foveal.models.card import ModelCard
from foveal.models.processor import of_processor


class Source(StrEnum):
    """Where a setting of the input is from, in the words that follow "These values were"."""

    GIVEN = "given"
    STORED = "stored with the model"
    PROCESSOR = "declared by the model's image processor"
    FUNCTION = "found in the results of preprocess"
    INFERRED = "inferred from the range of pixels that the model is built for"
    BACKBONE = "the backbone's own"
    ASSUMED = "assumed, because the weights do not say what they were trained with"


#: A source and what it says: any of `mean`, `std`, `channels` and the keys of `[preprocessing]`.
Statement = tuple[Source, dict[str, Any]]


def given_in(card: ModelCard) -> Statement:
    """Return what the user wrote on a card that no network has completed yet."""
    colors = card.model_dump(include={"mean", "std", "channels"}, exclude_unset=True)
    steps = card.preprocessing
    return Source.GIVEN, {key: getattr(steps, key) for key in steps.model_fields_set} | colors


def declared_by(network: nn.Module, *, download: bool = False) -> Iterator[Statement]:
    """Yield what the network or a part of it declares, with the surest source first.

    A backbone's usual size, mean and deviation are only assumed, because a model still declares
    them after it was fine-tuned with others.
    """
    modules = list(network.modules())
    if cards := [card for one in modules if (card := getattr(one, "foveal_card", None))]:
        yield Source.STORED, stored_in(cards[0])
        return
    configs: Iterator[Any] = (getattr(module, "config", None) for module in modules)
    if config := next(filter(_is_from_transformers, configs), None):
        name, channels = str(config.name_or_path), getattr(config, "num_channels", 3)
        yield Source.PROCESSOR, of_processor(name, channels, download=download)
        yield Source.BACKBONE, {"size": getattr(config, "image_size", None)}
    for module in modules:
        if "mean" in (usual := getattr(module, "pretrained_cfg", {})):
            fixed = getattr(getattr(module, "patch_embed", None), "img_size", None)
            yield Source.BACKBONE, {"size": fixed}
            yield Source.ASSUMED, {"size": usual.get("input_size", ())[1:] or None}
            yield Source.ASSUMED, {"mean": tuple(usual["mean"]), "std": tuple(usual["std"])}
        elif type(module).__name__ == "ViTModel":
            yield Source.ASSUMED, {"mean": (0.5,) * 3, "std": (0.5,) * 3}


def stored_in(card: ModelCard) -> dict[str, Any]:
    return card.preprocessing.model_dump() | card.model_dump(include={"mean", "std", "channels"})


def _is_from_transformers(config: object) -> bool:
    return any(kind.__module__.startswith("transformers.") for kind in type(config).__mro__)
