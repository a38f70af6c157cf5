"""How a Keras model takes its images and gives its outputs, in Keras 2 or on any backend."""

from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor

from foveal.errors import FovealError
from foveal.models.failures import ModelFailure
from foveal.models.inputs import FixedShape

_USUAL_SIDE = 224


@dataclass(frozen=True)
class Layout:
    height: int | None
    width: int | None
    channels: int
    #: The axis of the channels: 1, 3, or None for gray images that have none.
    axis: int | None
    #: Whether the model takes no other size. One with its own `call` does not say.
    is_fixed: bool
    takes_bytes: bool
    #: The layers whose outputs it returns, if it has a graph.
    outputs: tuple[str, ...]

    @classmethod
    def of(cls, model: Any) -> Self:
        if not model.built or not model.weights:
            raise FovealError(
                f"The Keras model {model.name} has no weights yet. Give a trained model, or call "
                "it on a batch of images and load its weights."
            )
        inputs = getattr(model, "inputs", None) or []
        if len(inputs) > 1:
            names = ", ".join(one.name for one in inputs)
            raise FovealError(
                f"The Keras model {model.name} has several inputs ({names}), and Foveal passes "
                "only images. Give a function that adds the others, as in "
                "lambda images: model.predict_on_batch([images, np.repeat(values, len(images), 0)])"
            )
        built_for = (model.get_build_config() or {}).get("input_shape")
        takes_bytes = any("uint8" in str(one.dtype) for one in inputs)
        known = bool(inputs), takes_bytes, tuple(getattr(model, "output_names", None) or ())
        match shape := tuple(inputs[0].shape if inputs else built_for or (None, None, None, 3)):
            case _, height, width, 1 | 3 as channels:
                return cls(height, width, channels, 3, *known)
            case _, 1 | 3 as channels, height, width:
                return cls(height, width, channels, 1, *known)
            case _, height, width:
                return cls(height, width, 1, None, *known)
        raise FovealError(
            f"The Keras model {model.name} takes the shape {shape}, which is no batch of images "
            "with one or three channels. Give a function that makes its input from such images."
        )

    @property
    def fixed_shape(self) -> FixedShape:
        return (
            (self.channels, self.height, self.width)
            if self.is_fixed
            else (self.channels, None, None)
        )

    def plain_image(self, value: float) -> Tensor:
        shape = self.channels, self.height or _USUAL_SIDE, self.width or _USUAL_SIDE
        return torch.full((1, *shape), value)

    def arrange(self, images: Tensor) -> Tensor:
        """Turn (N, channels, height, width) into the model's own order of axes."""
        sides = zip(self.fixed_shape, images.shape[1:], strict=True)
        if any(fixed not in (None, side) for fixed, side in sides):
            shape = ", ".join(str(side or "any") for side in self.fixed_shape)
            raise ModelFailure(
                f"The Keras model takes images of the shape ({shape}), as (channels, height, "
                f"width), not {tuple(images.shape[1:])}. Foveal's tensors have the channels first."
            )
        return images.squeeze(1) if self.axis is None else images.movedim(1, self.axis)

    def named(self, outputs: Any) -> Any:
        """Give several outputs the names of their layers, or else their positions."""
        if not isinstance(outputs, list | tuple):
            return outputs
        return dict(zip(self._keys(len(outputs)), outputs, strict=True))

    def key_of(self, output: str | int | None) -> str | int | None:
        """Return the name of the output that the user chose by its name or its position."""
        by_position = {str(place): key for place, key in enumerate(self._keys(len(self.outputs)))}
        return by_position.get(str(output), output)

    def _keys(self, count: int) -> tuple[str, ...]:
        return self.outputs if len(set(self.outputs)) == count else tuple(map(str, range(count)))
