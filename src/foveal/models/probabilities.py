"""Turn a model's final probabilities back into logits, as far as their rounding allows."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

#: The steps of probabilities that were rounded for show, or stored as bytes. The coarsest is first.
_STEPS = 1e-2, 1 / 255, 1 / 256, 1e-3, 1e-4
#: A row's sum may miss 1 by this much, as it does in half precision.
_SUM_TOLERANCE = 2e-3
#: Half of the least number in float32.
_LEAST = 2.0**-150
#: Fewer distinct values than this can look rounded by chance.
_ENOUGH = 3


def are_shares(values: Tensor) -> bool:
    return bool(values.min() >= 0 and values.max() <= 1 + 1e-6)


@dataclass(frozen=True)
class Probabilities:
    #: Whether each row sums to 1, as after a softmax. Otherwise each column stands alone.
    exclusive: bool
    #: What 0 stands for, and how far from 1 that which 1 stands for lies: half a step of rounding.
    above_zero: float
    below_one: float
    tolerance: float

    @classmethod
    def seen_in(cls, values: Tensor, step: float = 0) -> Self:
        """Describe probabilities like these rows. Give their `step` if they are quantized."""
        inner = values[(values > 0) & (values < 1)].double().unique()
        number, step = torch.finfo(_type_of(inner, values.dtype)), step or _step_of(inner)
        tolerance = max(_SUM_TOLERANCE, values.shape[1] * (step or number.eps))
        exclusive = values.shape[1] > 1 and _sum_to_one(values, tolerance)
        if step:
            return cls(exclusive, step / 2, step / 2, tolerance)
        return cls(exclusive, max(number.tiny * number.eps / 2, _LEAST), number.eps / 4, tolerance)

    def fit(self, values: Tensor) -> bool:
        """Say whether further rows are probabilities of the same kind."""
        return are_shares(values) and (
            not self.exclusive or _sum_to_one(values, 5 * self.tolerance)
        )

    def logits(self, values: Tensor) -> Tensor:
        """Return logits whose softmax or sigmoid gives the values. Gradients pass.

        A softmax hides what all logits share, so they are given the mean 0. The logarithm alone
        would stay near 0 for a likely class, whatever is hidden from the model.
        """
        exact = values.cpu().double()
        logits = exact.clamp(min=self.above_zero).log()
        if self.exclusive:
            logits = logits - logits.mean(dim=1, keepdim=True)
        else:
            logits = logits - (1 - exact).clamp(min=self.below_one).log()
        return logits.float().to(values.device)

    def rounded(self, logits: Tensor) -> Tensor:
        """Say for each row of such logits whether one of its probabilities was 0 or 1."""
        exact = logits.cpu().double()
        values = exact.softmax(dim=1) if self.exclusive else exact.sigmoid()
        return ((values < 1.2 * self.above_zero) | (1 - values < 1.2 * self.below_one)).any(dim=1)


def of_rounding(rounded: int, images: int) -> dict[str, str]:
    """Return what to say, by its topic, of so many images with a probability of 0 or 1."""
    said = (
        f"For {rounded} of {images} images, the model rounded a probability to 0 or 1. Such images "
        "can tie in the curves, and their maps and tests miss any change that the rounding hides. "
        "A model that returns logits has no such limit."
    )
    return {"rounded probabilities": said} if rounded else {}


def _sum_to_one(values: Tensor, tolerance: float) -> bool:
    return bool(((values.float().sum(dim=1) - 1).abs() <= tolerance).all())


def _step_of(values: Tensor) -> float:
    """Return the step of which all values are multiples, or 0 if they are not rounded."""
    for step in _STEPS if len(values) >= _ENOUGH else ():
        if ((values / step).round() * step).allclose(values, rtol=2e-7, atol=0):
            return step
    return 0


def _type_of(values: Tensor, given: torch.dtype) -> torch.dtype:
    """Return the type in which they were computed, which a list or a conversion hides."""
    for dtype in (torch.half, torch.float32) if len(values) >= _ENOUGH else ():
        if values.to(dtype).double().equal(values) and given != torch.bfloat16:
            return dtype
    return given
