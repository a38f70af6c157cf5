"""The adapter for a plain function, from (images, height, width, channels) to scores."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from torch import Tensor

from foveal.errors import FovealError
from foveal.models.declared import Source
from foveal.models.failures import ModelFailure
from foveal.models.final_numbers import FinalNumbers
from foveal.models.inputs import InputSpec
from foveal.models.memory import is_out_of_memory
from foveal.models.model import PerColor


@dataclass(frozen=True, eq=False, kw_only=True)
class FunctionModel(FinalNumbers):
    function: Callable[[Any], object]

    @classmethod
    def adapt(
        cls, given: object, output: str | int | None, mean: PerColor, std: PerColor
    ) -> Self | None:
        if not callable(given):
            return None
        if inspect.isclass(given):
            raise FovealError(
                f"The model is the class {given.__name__}. Give a trained instance of it, or a "
                "function."
            )
        spec = InputSpec.settle([(Source.GIVEN, {"mean": mean, "std": std})])
        return cls(name=_name_of(given), spec=spec, function=given, output=output)

    def outputs(self, images: Tensor) -> object:
        # Always a copy, since the function may change its input in place.
        pixels = np.array(images.detach().cpu().permute(0, 2, 3, 1).numpy(), np.float32, order="C")
        try:
            return self.function(pixels)
        except Exception as error:  # the user's code can raise anything
            if is_out_of_memory(error):
                raise
            raise ModelFailure(
                f"{self.name} failed ({type(error).__name__}: {error}). It was given a float32 "
                f"NumPy array of the shape {pixels.shape}: images, height, width and channels. It "
                "must take any number of images, and return a row of scores for each."
            ) from error


def _name_of(function: object) -> str:
    if isinstance(function, partial):
        return _name_of(function.func)
    name = getattr(function, "__name__", type(function).__name__)
    return "function" if name == "<lambda>" else name
