"""The base of adapters whose runtime hands over finished numbers, with no view of how they came."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from foveal import how_to
from foveal.errors import FovealError
from foveal.models.meaning import trial_images
from foveal.models.model import Model


@dataclass(frozen=True, eq=False, kw_only=True)
class FinalNumbers(Model):
    """An adapter writes `outputs`, and overrides `ending` and `step` if its file tells them."""

    #: The user's choice among several outputs: a name or a position.
    output: str | int | None = None

    @abstractmethod
    def outputs(self, images: Tensor) -> object:
        """Run the model, and return its numbers: an array or a tensor with a row for each image.

        Several outputs go in a dictionary or a tuple. Raise `ModelFailure` if the runtime fails.
        """

    @property
    def ending(self) -> str:
        """Name the function that `outputs` leaves off, "softmax" or "sigmoid", to give logits.

        It must leave off nothing if `meaning.is_value`. Return `LINEAR` if the model is known to
        end in a layer, and "" if the numbers must speak for themselves.
        """
        return ""

    @property
    def step(self) -> float:
        """Return the distance between two neighboring outputs, if they are quantized."""
        return 0

    def logits(self, images: Tensor) -> Tensor:
        with self.running():
            return self.read(self.outputs(images), images)

    def read(self, outputs: object, images: Tensor) -> Tensor:
        """Return the logits behind the outputs of any pass over these images. Gradients pass."""
        values = self._rows(outputs, len(images))
        if not self.meaning.width:
            with torch.no_grad():
                self.meaning.settle(values, self.ending, partial(self._tried, images), self.step)
        elif values.shape[1] != self.meaning.width:
            raise FovealError(
                f"{self.name} returned {self.meaning.width} numbers for each image at first, and "
                f"now {values.shape[1]}. It must return one row of scores for each image."
            )
        return self.meaning.as_logits(values)

    def rows(self, images: Tensor) -> Tensor:
        """Return the numbers as the model gives them, with a row for each image."""
        return self._rows(self.outputs(images), len(images))

    def _tried(self, images: Tensor, gain: float) -> Tensor:
        return self.rows(gain * trial_images(images))

    def _rows(self, outputs: object, count: int) -> Tensor:
        """Return the chosen output as (images, outputs), in the precision in which it came."""
        values = self._as_tensor(self._chosen(outputs))
        has_rows = values.ndim > 0 and len(values) == count
        is_squeezed = count == 1 and values.ndim < 2
        is_flat = sum(side > 1 for side in values.shape[1:]) < 2
        if not ((has_rows or is_squeezed) and is_flat and values.numel()):
            raise FovealError(
                f"{self.name} must return scores of the shape (images, outputs). For {count} "
                f"image(s) it returned {tuple(values.shape)}."
            )
        if not values.is_floating_point():
            if not self.meaning.is_value:
                raise FovealError(
                    f"{self.name} returns whole numbers, such as its chosen classes. Let it "
                    "return its probabilities or logits, since heatmaps follow small changes in "
                    "them."
                )
            values = values.float()
        return values.reshape(count, -1)

    def _chosen(self, outputs: object) -> object:
        parts = outputs
        if isinstance(outputs, tuple) and not all(map(np.isscalar, outputs)):
            parts = dict(
                zip(getattr(outputs, "_fields", range(len(outputs))), outputs, strict=True)
            )
        if not isinstance(parts, Mapping):
            if self.output is not None:
                raise FovealError(f"{self.name} has only one output. Leave output out.")
            return outputs
        named = {str(name): part for name, part in parts.items()}
        if self.output is None and len(named) == 1:
            return next(iter(named.values()))
        if (wanted := "logits" if self.output is None else str(self.output)) in named:
            return named[wanted]
        if wanted.isdecimal() and int(wanted) < len(named):
            return list(named.values())[int(wanted)]
        first = next(iter(named), "0")
        raise FovealError(
            f"{self.name} returns several outputs: {', '.join(named)}. Name the one with the "
            f"classes' scores, as in {how_to.name_output(first)}."
        )

    def _as_tensor(self, output: object) -> Tensor:
        if isinstance(output, Tensor):
            return output
        try:
            if isinstance(output, list) and output and isinstance(output[0], Tensor):
                return torch.stack(output)
            # A copy, since a runtime may write its next answer into the same memory.
            return torch.from_numpy(np.array(output))
        except (TypeError, ValueError, RuntimeError):
            raise FovealError(
                f"{self.name} must return numbers, with one row of scores for each image. It "
                f"returned {repr(output)[:100]}."
            ) from None
