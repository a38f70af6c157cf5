"""What a model takes as its input, and where each setting of it is from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from statistics import fmean
from typing import Any, Self

import torch
from torch import Tensor, nn

from foveal.data.geometry import size_in_words
from foveal.data.preprocessing import Preprocessing, resizing_in_words
from foveal.errors import FovealError
from foveal.models.card import IMAGENET_MEAN, IMAGENET_STD, ModelCard
from foveal.models.declared import Source, Statement, declared_by
from foveal.models.input_settings import Channels, three_numbers
from foveal.models.processor import UNFOLLOWED
from foveal.options import validated
from foveal.stats.arrays import Array

_DEFAULTS: Statement = (
    Source.ASSUMED,
    {"mean": IMAGENET_MEAN, "std": IMAGENET_STD, "channels": "rgb"},
)
#: The settings that are left to settle for images that have their size already.
COLORS = "mean", "std", "channels"
_ORDERS = {"rgb": "", "bgr": ", in the order blue, green, red,", "gray": ", in one gray channel,"}
#: An input's channels, height and width. Each is None where the model takes any.
FixedShape = tuple[int | None, int | None, int | None]


@dataclass(frozen=True)
class Normalization:
    """Turns red, green and blue from 0 to 1 into a model's channels.

    `mean` and `std` are in the order of those channels.
    """

    mean: Sequence[float]
    std: Sequence[float]
    channels: Channels = "rgb"

    @property
    def count(self) -> int:
        return 1 if self.channels == "gray" else 3

    def apply(self, pictures: Tensor) -> Tensor:
        pictures = pictures.mean(1, keepdim=True) if self.count == 1 else self._ordered(pictures)
        return (pictures - _per_channel(self.mean, pictures)) / _per_channel(self.std, pictures)

    def undo(self, images: Tensor) -> Tensor:
        """Return red, green and blue, or the one gray channel."""
        pictures = images * _per_channel(self.std, images) + _per_channel(self.mean, images)
        return self._ordered(pictures)

    def _ordered(self, colors: Tensor) -> Tensor:
        return colors.flip(1) if self.channels == "bgr" else colors


@dataclass(frozen=True)
class InputSpec:
    """How an image becomes a model's input.

    `steps.apply(image)` gives the picture and its `Geometry`, which takes a mask in and a map out.
    `images(pictures, device)` gives the tensor for the model.
    """

    #: The size, the resizing, the cropping and the changes of color.
    steps: Preprocessing
    normalization: Normalization
    #: By the setting's name, such as "size" or "mean". A setting that is not here was assumed.
    sources: Mapping[str, Source]

    @classmethod
    def settle(cls, statements: Iterable[Statement] = ()) -> Self:
        """Take each setting from the first statement that has it, or else Foveal's default.

        A center crop belongs to its size, so an earlier size or way of resizing switches it off.
        """
        values, sources = dict[str, Any](), dict[str, Source]()
        for source, said in chain(statements, [_DEFAULTS]):
            for key, value in (
                _uncropped(said) if {"size", "resize"} & {*values} else said
            ).items():
                if key not in values and value is not None:
                    values[key], sources[key] = value, source
        if UNFOLLOWED in values:
            raise FovealError(
                f"Foveal cannot repeat {values[UNFOLLOWED]}. Give the model's own transform to "
                "foveal.audit as preprocess. Or give a size, to which whole images are stretched."
            )
        mean, std = (three_numbers(values.pop(key)) for key in ("mean", "std"))
        channels = values.pop("channels")
        spec = cls(validated(Preprocessing, values), Normalization(mean, std, channels), sources)
        return spec.in_gray() if channels == "gray" else spec

    @classmethod
    def of_prepared(cls, statements: Iterable[Statement]) -> Self:
        """Settle the input for images that are prepared already, and so bring their own size."""
        return cls.settle(
            (source, {key: said.get(key) for key in COLORS}) for source, said in statements
        )

    @classmethod
    def of(
        cls,
        network: nn.Module,
        mean: Sequence[float] | None = None,
        std: Sequence[float] | None = None,
    ) -> Self:
        """Return the input of a network that has a card, or whose images are prepared already."""
        if (card := getattr(network, "foveal_card", None)) and mean is None and std is None:
            return cls.stored(card)
        return cls.of_prepared([(Source.GIVEN, {"mean": mean, "std": std}), *declared_by(network)])

    @classmethod
    def stored(cls, card: ModelCard) -> Self:
        sources = {
            key: Source(card.sources.get(key, Source.STORED))
            for key in (*COLORS, *Preprocessing.model_fields)
        }
        return cls(card.preprocessing, Normalization(card.mean, card.std, card.channels), sources)

    def on(self, card: ModelCard) -> ModelCard:
        """Return the card with this input."""
        sources = {key: self.source(key) for key in (*COLORS, "size")}
        update = {"preprocessing": self.steps, "sources": sources} | vars(self.normalization)
        return card.model_copy(update=update)

    @property
    def shape(self) -> tuple[int, int, int]:
        """Return the channels, the height and the width of one image's tensor."""
        return self.normalization.count, *self.steps.shape

    def source(self, setting: str) -> Source:
        return self.sources.get(setting, Source.ASSUMED)

    def relabeled(self, old: Source, new: Source) -> Self:
        """Return the same input, with `new` as the source of all that was from `old`."""
        sources = {key: new if source is old else source for key, source in self.sources.items()}
        return replace(self, sources=sources)

    def in_gray(self, count: int = 1) -> Self:
        """Return the input of a model that takes gray pictures, in one channel or in three."""
        steps = self.steps.model_copy(update={"gray": True})
        if count == 3:
            normalization = replace(self.normalization, channels="rgb")
        else:
            both = self.normalization.mean, self.normalization.std
            mean, std = (v if len(set(v)) == 1 else (round(fmean(v), 6),) * 3 for v in both)
            normalization = Normalization(mean, std, "gray")
        return replace(self, steps=steps, normalization=normalization)

    def images(self, pictures: Array | Tensor, device: torch.device) -> Tensor:
        """Turn (N, H, W, 3) bytes into the model's (N, channels, H, W) normalized floats."""
        return self.normalization.apply(as_tensor(pictures, device))

    def size_sentence(self) -> str:
        origins = {Source.GIVEN: "was given", Source.ASSUMED: "was assumed"}
        origin = origins.get(self.source("size"), "is the model's own")
        said = f"The size of {size_in_words(self.steps.size)} {origin}."
        if self.steps.has_center_crop:
            said += f" Images were {resizing_in_words(self.steps.model_dump())}."
        return said

    def normalization_sentence(self) -> str:
        of_mean, of_std = self.source("mean"), self.source("std")
        origin = f"These values were {of_mean}"
        if of_mean is not of_std:
            origin = f"The mean was {of_mean}, and the standard deviation was {of_std}"
        mean, std = (
            ", ".join(f"{value:g}" for value in three[: self.normalization.count])
            for three in (self.normalization.mean, self.normalization.std)
        )
        order = _ORDERS[self.normalization.channels]
        return (
            f"Pixel values from 0 to 1{order} were normalized with the mean ({mean}) and the "
            f"standard deviation ({std}). {origin}."
        )


def as_tensor(pictures: Array | Tensor, device: torch.device) -> Tensor:
    """Turn (N, H, W, 3) bytes into (N, 3, H, W) floats from 0 to 1."""
    return torch.as_tensor(pictures).to(device).permute(0, 3, 1, 2).contiguous() / 255


def _uncropped(said: dict[str, Any]) -> dict[str, Any]:
    crop = {"resize_to", "round_crop", UNFOLLOWED}
    if said.get("resize") == "cover":
        crop.add("resize")
    return {key: value for key, value in said.items() if key not in crop}


def _per_channel(values: Sequence[float], like: Tensor) -> Tensor:
    column = like.new_tensor(values).view(-1, 1, 1)
    return column if len(column) == like.shape[1] else column.mean()
