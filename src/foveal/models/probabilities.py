"""Turn a model's final probabilities back into logits, as far as their rounding allows."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

#: The steps of probabilities that were rounded for show, or stored as bytes. The coarsest is first.
_STEPS = 1e-2, 1 / 255, 1 / 256, 1e-3, 1e-4
#: A row's sum may miss 1 by this much, as it does in half precision.
_SUM_TOLERANCE = 2e-3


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
        number = torch.finfo(torch.float32 if values.dtype == torch.float64 else values.dtype)
        step = step or _step_of(values.double())
        tolerance = max(_SUM_TOLERANCE, values.shape[1] * max(step, number.eps))
        exclusive = values.shape[1] > 1 and _sum_to_one(values, tolerance)
        if step:
            return cls(exclusive, step / 2, step / 2, tolerance)
        own = torch.finfo(values.dtype)
        return cls(exclusive, number.tiny * number.eps / 2, own.eps / 4, tolerance)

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


def _sum_to_one(values: Tensor, tolerance: float) -> bool:
    return bool(((values.float().sum(dim=1) - 1).abs() <= tolerance).all())


def _step_of(values: Tensor) -> float:
    """Return the step of which all values are multiples, or 0 if they are not rounded."""
    inner = values[(values > 0) & (values < 1)].unique()
    if len(inner) < 3:
        return 0
    for step in _STEPS:
        if ((inner / step).round() * step).allclose(inner, rtol=2e-7, atol=0):
            return step
    return 0
