"""From the scores of a few masks, guess those of all masks: Gaussian-process regression.

Masks that look alike get alike scores. All tensors here are float64, on the processor.
"""

from dataclasses import dataclass
from itertools import product

import torch
from torch import Tensor

#: The kernel is a trend plus a Matérn term plus noise. These are tried: the Matérn term's length,
#: in typical distances between masks, and the weights of the trend and of the noise.
_LENGTHS, _TRENDS, _NOISES = (0.5, 1, 2, 4), (0.1, 1, 10), (0.003, 0.03, 0.3)


@dataclass(frozen=True)
class Guess:
    """A guess holds every mask's score. Those that were run have no doubt."""

    mean: Tensor
    covariance: Tensor

    def draws(self, count: int, random: torch.Generator) -> Tensor:
        """Draw scores that all masks could have, as (count, masks)."""
        # Masks that were run have no variance, and a Cholesky factor needs some.
        least = 1e-8 * self.covariance.diagonal().max().clamp(min=1e-200)
        root = torch.linalg.cholesky(
            self.covariance.diagonal_scatter(self.covariance.diagonal() + least)
        )
        noise = torch.randn(count, len(root), generator=random, dtype=root.dtype)
        return self.mean + noise @ root.T


class ScoreGuesser:
    def __init__(self, masks: Tensor) -> None:
        """`masks` is (masks, positions)."""
        centered = masks - masks.mean(dim=0)
        centered /= centered.square().sum(dim=1).mean().sqrt().clamp(min=1e-12)
        self._products = centered @ centered.T
        squares = self._products.diagonal()
        self._distances = (squares[:, None] + squares - 2 * self._products).clamp_(min=0).sqrt_()

    def prior(self) -> Guess:
        """Return the guess before any mask is run. Only its shape means something."""
        covariance = _kernel(self._products, self._distances, 1, 1, 0.03)
        return Guess(torch.zeros_like(covariance[0]), 0.1 * covariance)

    def guess(self, known: Tensor, scores: Tensor) -> Guess:
        """Guess with the kernel that makes the `scores` of the masks at `known` likeliest."""
        among = self._products[known][:, known], self._distances[known][:, known]
        settings, centered = list(product(_LENGTHS, _TRENDS, _NOISES)), scores - scores.mean()
        roots = torch.linalg.cholesky(torch.stack([_kernel(*among, *one) for one in settings]))
        white = torch.linalg.solve_triangular(roots, centered[None, :, None], upper=False)[..., 0]
        scales = white.square().sum(dim=1).clamp(min=1e-24) / (len(known) - 1)
        costs = (len(known) - 1) * scales.log() / 2 + roots.diagonal(dim1=1, dim2=2).log().sum(1)
        best = int(costs.argmin())
        kernel = _kernel(self._products, self._distances, *settings[best])
        told = torch.linalg.solve_triangular(roots[best], kernel[known], upper=False)
        mean = (scores.mean() + white[best] @ told).index_copy_(0, known, scores)
        return Guess(mean, kernel.addmm_(told.T, told, alpha=-1).mul_(scales[best]))


def _kernel(
    products: Tensor, distances: Tensor, length: float, trend: float, noise: float
) -> Tensor:
    """Return the masks' covariance. Its constant leaves the scores' mean free."""
    scaled = distances * (3**0.5 / length)
    kernel = (-scaled).exp_().mul_(scaled.add_(1)).add_(products, alpha=trend).add_(100)
    kernel.diagonal().add_(noise)
    return kernel
