"""What a model takes as its input, and where each setting of it is from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from foveal.data.geometry import size_in_words
from foveal.data.preprocessing import Preprocessing
from foveal.models.card import IMAGENET_MEAN, IMAGENET_STD, ModelCard
from foveal.models.declared import Source, Statement, declared_by
from foveal.options import validated
from foveal.stats.arrays import Array

_DEFAULTS: Statement = Source.ASSUMED, {"mean": IMAGENET_MEAN, "std": IMAGENET_STD}


@dataclass(frozen=True)
class Normalization:
    mean: Sequence[float]
    std: Sequence[float]

    def apply(self, pictures: Tensor) -> Tensor:
        return (pictures - _per_channel(self.mean, pictures)) / _per_channel(self.std, pictures)

    def undo(self, images: Tensor) -> Tensor:
        return images * _per_channel(self.std, images) + _per_channel(self.mean, images)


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
    def settle(cls, statements: Iterable[Statement]) -> Self:
        """Take each setting from the first statement that has it, or else Foveal's default."""
        values, sources = dict[str, Any](), dict[str, Source]()
        for source, said in chain(statements, [_DEFAULTS]):
            for key, value in said.items():
                if key not in values and value is not None:
                    values[key], sources[key] = value, source
        normalization = Normalization(values.pop("mean"), values.pop("std"))
        return cls(validated(Preprocessing, values), normalization, sources)

    @classmethod
    def of(
        cls,
        network: nn.Module,
        mean: Sequence[float] | None = None,
        std: Sequence[float] | None = None,
    ) -> Self:
        """Return the input of a network that has a card, or whose images are prepared already.

        Prepared images bring their own size, so only their normalization is left to settle.
        """
        if (card := getattr(network, "foveal_card", None)) and mean is None and std is None:
            return cls.stored(card)
        statements = [(Source.GIVEN, {"mean": mean, "std": std}), *declared_by(network)]
        return cls.settle(
            (source, {key: said.get(key) for key in ("mean", "std")}) for source, said in statements
        )

    @classmethod
    def stored(cls, card: ModelCard) -> Self:
        sources = dict.fromkeys(("mean", "std", *Preprocessing.model_fields), Source.STORED)
        return cls(card.preprocessing, Normalization(card.mean, card.std), sources)

    def source(self, setting: str) -> Source:
        return self.sources.get(setting, Source.ASSUMED)

    def relabeled(self, old: Source, new: Source) -> Self:
        """Return the same input, with `new` as the source of all that was from `old`."""
        sources = {key: new if source is old else source for key, source in self.sources.items()}
        return replace(self, sources=sources)

    def with_one_channel(self) -> Self:
        """Return the input of a model for gray images, whose three colors are all the same."""
        mean, std = (
            (round(float(np.mean(three)), 6),) * 3
            for three in (self.normalization.mean, self.normalization.std)
        )
        steps = self.steps.model_copy(update={"gray": True})
        return replace(self, steps=steps, normalization=Normalization(mean, std))

    def images(self, pictures: Array | Tensor, device: torch.device) -> Tensor:
        """Turn (N, H, W, 3) bytes into the model's (N, 3, H, W) normalized floats."""
        return self.normalization.apply(as_tensor(pictures, device))

    def size_sentence(self) -> str:
        origins = {Source.GIVEN: "was given", Source.ASSUMED: "was assumed"}
        origin = origins.get(self.source("size"), "is the model's own")
        return f"The size of {size_in_words(self.steps.size)} {origin}."

    def normalization_sentence(self) -> str:
        of_mean, of_std = self.source("mean"), self.source("std")
        origin = f"These values were {of_mean}"
        if of_mean is not of_std:
            origin = f"The mean was {of_mean}, and the standard deviation was {of_std}"
        mean, std = (
            ", ".join(f"{value:g}" for value in three)
            for three in (self.normalization.mean, self.normalization.std)
        )
        return (
            f"Pixel values from 0 to 1 were normalized with the mean ({mean}) and the standard "
            f"deviation ({std}). {origin}."
        )


def as_tensor(pictures: Array | Tensor, device: torch.device) -> Tensor:
    """Turn (N, H, W, 3) bytes into (N, 3, H, W) floats from 0 to 1."""
    return torch.as_tensor(pictures).to(device).permute(0, 3, 1, 2).contiguous() / 255


def _per_channel(values: Sequence[float], like: Tensor) -> Tensor:
    column = like.new_tensor(values).view(-1, 1, 1)
    return column if len(column) == like.shape[1] else column.mean()
