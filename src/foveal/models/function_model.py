"""The adapter for a plain function, from (images, height, width, channels) to scores."""

import inspect
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from foveal import how_to
from foveal.errors import FovealError
from foveal.models.assumptions import WEIGHTS
from foveal.models.card import ModelCard
from foveal.models.declared import Source
from foveal.models.failures import ModelFailure
from foveal.models.final_numbers import FinalNumbers
from foveal.models.function_state import state_digest
from foveal.models.inputs import InputSpec
from foveal.models.meaning import trial_images
from foveal.models.memory import is_out_of_memory
from foveal.models.model import PerColor


@dataclass(frozen=True, eq=False, kw_only=True)
class FunctionModel(FinalNumbers):
    function: Callable[[Any], object]
    #: Not empty once the function was seen to be steady. All copies share it.
    _checked: list[bool] = field(default_factory=list)
    #: What its last answer called its scores, as a data frame's columns do. Shared likewise.
    _names: list[str] = field(default_factory=list)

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

    def logits(self, images: Tensor) -> Tensor:
        logits = super().logits(images)
        if not self._checked:
            with self.running():
                self._require_steady(images[:1])
            self._checked.append(True)
        return logits

    def with_card(self, card: ModelCard) -> Self:
        """Stop if the function names these classes itself, in another order."""
        given = {name.casefold(): name for name in card.classes}
        own = [name.casefold() for name in self._names]
        if len(own) == 1 and len(given) == 2:  # one output stands for the second class
            own = [*(name for name in given if name != own[0]), *own]
        if own != list(given) and sorted(own) == sorted(given):
            names = [given[name] for name in own]
            remedy = how_to.worded(
                f"--classes {','.join(names)}, or classes = {names} in a study file",
                in_python=f"classes={names}, and the labels by their names",
            )
            raise FovealError(
                f"{self.name} returns the scores of {', '.join(self._names)}, which is not the "
                f"order of the classes {', '.join(card.classes)}. Give {remedy}."
            )
        return super().with_card(card)

    def private_copy(self, device: str) -> Self:
        said = "The model was given as a function, so Foveal saw only its outputs."
        return replace(self, card=None, assumptions={WEIGHTS: said})

    def makeup(self) -> tuple[list[type], list[dict[str, str]]]:
        """Describe its code, and its answers to images such as those that the tests make."""
        trials = trial_images(torch.zeros(1, *self.spec.shape))
        trials[-1, :, : trials.shape[2] // 2] = 0
        answers = str([f"{value:.4g}" for value in self.logits(trials).flatten().tolist()])
        return [], [{"state": state_digest(self.function), "answers": answers}]

    def outputs(self, images: Tensor) -> object:
        # Always a copy, since the function may change its input in place.
        pixels = np.array(images.detach().cpu().permute(0, 2, 3, 1).numpy(), np.float32, order="C")
        try:
            returned = self.function(pixels)
        except Exception as error:  # the user's code can raise anything
            if is_out_of_memory(error):
                raise
            cause = textwrap.shorten(f"{type(error).__name__}: {error}", 300)
            raise ModelFailure(
                f"{self.name} failed ({cause}). It was given a float32 "
                f"NumPy array of the shape {pixels.shape}: images, height, width and channels. It "
                "must take any number of images, and return a row of scores for each. If it needs "
                "another shape, give size and channels."
            ) from error
        names = getattr(chosen := self._chosen(returned), "columns", ())
        if isinstance(returned, Mapping) and not len(names):
            names = [key for key, part in returned.items() if part is chosen][:1]
        self._names[:] = [name for name in names if isinstance(name, str)]
        return tree_map_only(Tensor, lambda one: one.detach().to("cpu", copy=True), returned)

    def _require_steady(self, image: Tensor) -> None:
        """Stop unless an image's answer is the same each time, and beside any other images."""
        first, again = (self.rows(image).double() for _ in range(2))
        if not first.allclose(again, rtol=1e-3, atol=1e-4, equal_nan=True):
            raise FovealError(
                f"{self.name} gives other outputs each time. Turn off what is random in it, such "
                "as dropout or augmentation."
            )
        # The other images differ in their mean and their range, as do the changed ones of a test.
        white = self.spec.normalization.apply(torch.ones(1, 3, *image.shape[2:]))
        among = self.rows(torch.cat([white[:, : image.shape[1]].maximum(image), image, 0 * image]))
        if not among[1:2].double().allclose(first, rtol=1e-2, atol=1e-2, equal_nan=True):
            raise FovealError(
                f"What {self.name} says of an image depends on the other images that it is given. "
                "Check that a network in it is in evaluation mode, that a softmax runs along the "
                "last axis, and that it scales each image by itself, not by the whole batch."
            )


def _name_of(function: object) -> str:
    if isinstance(function, partial):
        return _name_of(function.func)
    name = getattr(function, "__name__", type(function).__name__)
    return "function" if name == "<lambda>" else name
