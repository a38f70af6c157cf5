"""What a network says of its own input."""

from collections.abc import Iterator
from enum import StrEnum
from typing import Any

from torch import nn

from foveal.models.card import ModelCard


class Source(StrEnum):
    """Where a setting of the input is from, in the words that follow "These values were"."""

    GIVEN = "given"
    STORED = "stored with the model"
    PROCESSOR = "declared by the model's image processor"
    FUNCTION = "found in the results of preprocess"
    BACKBONE = "the backbone's own"
    ASSUMED = "assumed, because the weights do not say what they were trained with"


#: A source and what it says: any of `mean`, `std` and the keys of `[preprocessing]`.
Statement = tuple[Source, dict[str, Any]]


def given_in(card: ModelCard) -> Statement:
    """Return what the user wrote on a card that no network has completed yet."""
    size = card.preprocessing.model_dump(include={"size"}, exclude_unset=True)
    return Source.GIVEN, size | card.model_dump(include={"mean", "std"}, exclude_unset=True)


def declared_by(network: nn.Module, *, download: bool = False) -> Iterator[Statement]:
    """Yield what the network or a part of it declares, with the surest source first.

    A backbone's usual mean and deviation are only assumed, because a model still declares them
    after it was fine-tuned with others.
    """
    modules = list(network.modules())
    if cards := [card for one in modules if (card := getattr(one, "foveal_card", None))]:
        yield Source.STORED, stored_in(cards[0])
        return
    configs: Iterator[Any] = (getattr(module, "config", None) for module in modules)
    if config := next(filter(_is_from_transformers, configs), None):
        yield Source.PROCESSOR, _of_processor(str(config.name_or_path), download)
        yield Source.BACKBONE, {"size": getattr(config, "image_size", None)}
    for module in modules:
        if "mean" in (usual := getattr(module, "pretrained_cfg", {})):
            fixed = getattr(getattr(module, "patch_embed", None), "img_size", None)
            yield Source.BACKBONE, {"size": fixed or usual.get("input_size", ())[1:] or None}
            yield Source.ASSUMED, {"mean": tuple(usual["mean"]), "std": tuple(usual["std"])}
        elif type(module).__name__ == "ViTModel":
            yield Source.ASSUMED, {"mean": (0.5,) * 3, "std": (0.5,) * 3}


def stored_in(card: ModelCard) -> dict[str, Any]:
    return card.preprocessing.model_dump() | {"mean": card.mean, "std": card.std}


def _is_from_transformers(config: object) -> bool:
    return any(kind.__module__.startswith("transformers.") for kind in type(config).__mro__)


def _of_processor(name: str, download: bool) -> dict[str, Any]:
    """Read a `transformers` model's image processor, which is a file that may be missing."""
    from transformers import ImageProcessingMixin

    if not name:
        return {}
    try:
        said, _ = ImageProcessingMixin.get_image_processor_dict(name, local_files_only=not download)
    except OSError:
        return {}
    found = {key: said.get(f"image_{key}") for key in ("mean", "std")}
    if said.get("do_normalize") is False:
        found = {"mean": [0, 0, 0], "std": [1, 1, 1]}
    size = said.get("crop_size" if said.get("do_center_crop") else "size")
    if isinstance(size, dict):
        size = (size["height"], size["width"]) if "height" in size else size.get("shortest_edge")
    return {k: tuple(v) for k, v in found.items() if isinstance(v, list)} | {"size": size}
