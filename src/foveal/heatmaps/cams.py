"""Class activation maps that one pass serves.

A is the layer's output, G the gradient of the target's logit, k a channel and p a position.
"""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
import torch
from torch import Tensor

from foveal.heatmaps.capture import Capture
from foveal.heatmaps.method import Method, Needs, RawMap

_CANCELLED = 1e-3
_AMBIGUOUS = 0.2


def weighted_sum(weights: Tensor, activations: Tensor) -> Tensor:
    """Return sum_k w_k A_k, or zeros where the terms cancel and leave only rounding noise.

    They cancel if the sum is under 0.1% of their magnitudes.
    """
    terms = weights * activations
    total = terms.sum(dim=1)
    cancelled = total.abs().sum(dim=(1, 2)) < _CANCELLED * terms.abs_().sum(dim=(1, 2, 3))
    return total.masked_fill_(cancelled[:, None, None], 0)


def _over_positions(values: Tensor) -> Tensor:
    return values.sum(dim=(2, 3), keepdim=True)


@dataclass(frozen=True, kw_only=True)
class GradCAM(Method):
    """Weight each channel by its mean gradient (Selvaraju et al., 2017).

    L(p) = sum_k mean_p(G_k) A_k(p)
    """

    name: ClassVar[str] = "grad-cam"
    needs: ClassVar[Needs] = Needs.ACTIVATIONS | Needs.GRADIENTS

    def __call__(self, seen: Capture) -> Tensor:
        return weighted_sum(seen.gradients.mean(dim=(2, 3), keepdim=True), seen.activations)


@dataclass(frozen=True, kw_only=True)
class GradCAMPlusPlus(Method):
    """Weight each channel by its positive gradients (Chattopadhay et al., 2018).

    w_k = sum_p a max(G_k, 0), with a = G_k^2 / (2 G_k^2 + G_k^3 sum_p A_k + 1e-6)

    At a layer with negative values the denominator can come near zero, and rounding then decides.
    """

    name: ClassVar[str] = "grad-cam++"
    needs: ClassVar[Needs] = Needs.ACTIVATIONS | Needs.GRADIENTS

    def __call__(self, seen: Capture) -> Tensor:
        gradients, squares = seen.gradients, seen.gradients.square()
        totals, least = _over_positions(seen.activations), 1e-6 * seen.features.gain**2
        a = squares / (2 * squares + totals * squares * gradients + least)
        weights = _over_positions(torch.where(gradients > 0, a * gradients, 0))
        return weighted_sum(weights, seen.activations)


@dataclass(frozen=True, kw_only=True)
class XGradCAM(Method):
    """Weight each channel by its gradient where it is active (Fu et al., 2020).

    w_k = sum_p(G_k A_k) / (sum_p A_k + 1e-7)
    """

    name: ClassVar[str] = "xgrad-cam"
    needs: ClassVar[Needs] = Needs.ACTIVATIONS | Needs.GRADIENTS

    def __call__(self, seen: Capture) -> Tensor:
        totals = _over_positions(seen.activations) + 1e-7
        weights = _over_positions(seen.gradients * seen.activations) / totals
        return weighted_sum(weights, seen.activations)


@dataclass(frozen=True, kw_only=True)
class HiResCAM(Method):
    """Weight each activation by its own gradient (Draelos and Carin, 2020).

    L(p) = sum_k G_k(p) A_k(p)
    """

    name: ClassVar[str] = "hires-cam"
    needs: ClassVar[Needs] = Needs.ACTIVATIONS | Needs.GRADIENTS

    def __call__(self, seen: Capture) -> Tensor:
        return weighted_sum(seen.gradients, seen.activations)


@dataclass(frozen=True, kw_only=True)
class LayerCAM(Method):
    """Weight each activation by its own positive gradient (Jiang et al., 2021).

    L(p) = sum_k max(G_k(p), 0) A_k(p)
    """

    name: ClassVar[str] = "layer-cam"
    needs: ClassVar[Needs] = Needs.ACTIVATIONS | Needs.GRADIENTS

    def __call__(self, seen: Capture) -> Tensor:
        return weighted_sum(seen.gradients.relu(), seen.activations)


@dataclass(frozen=True, kw_only=True)
class EigenCAM(Method):
    """Project the activations on their first principal component (Muhammad and Yeasin, 2020).

    The component's sign is arbitrary. `sign="norm"` makes the map rise with the activations'
    norm, taken before any LayerNorm; `sign="svd"` keeps what the decomposition returns. The map is
    flagged as ambiguous if its correlation with that norm is within 0.2 of zero.
    """

    name: ClassVar[str] = "eigen-cam"
    needs: ClassVar[Needs] = Needs.ACTIVATIONS
    uses_class: ClassVar[bool] = False

    sign: Literal["norm", "svd"] = "norm"

    def __call__(self, seen: Capture) -> RawMap:
        centered = _centered(seen.features.even.flatten(2))
        projection = _by_svd(centered) if self.sign == "svd" else _by_gram_matrix(centered)
        norms = _centered(torch.linalg.vector_norm(seen.features.before_norm, dim=1).flatten(1))
        lengths = projection.norm(dim=1) * norms.norm(dim=1)
        correlation = ((projection * norms).sum(dim=1) / lengths).nan_to_num()
        if self.sign == "norm":
            projection = torch.where(correlation[:, None] < 0, -projection, projection)
        grid = seen.activations.shape[2:]
        return RawMap(projection.unflatten(1, grid), ambiguous=correlation.abs() < _AMBIGUOUS)


def _centered(values: Tensor) -> Tensor:
    # Taking off the first value makes a constant row exactly zero, whatever the mean's rounding.
    shifted = values - values[..., :1]
    return shifted - shifted.mean(dim=-1, keepdim=True)


def _by_gram_matrix(centered: Tensor) -> Tensor:
    """Return the first component of (N, channels, positions), from the smaller Gram matrix."""
    unit = centered / centered.abs().amax(dim=(1, 2), keepdim=True).clamp(min=1e-30)
    few_positions = unit.shape[2] <= unit.shape[1]
    gram = unit.mT @ unit if few_positions else unit @ unit.mT
    values, vectors = torch.linalg.eigh(gram.cpu() if gram.is_mps else gram)
    first = (vectors[..., -1] * values[:, -1:].clamp(min=0).sqrt()).to(unit.device)
    return first if few_positions else (first[:, None] @ unit)[:, 0]


def _by_svd(centered: Tensor) -> Tensor:
    """Use NumPy's decomposition, because its sign is the one that pytorch-grad-cam shows."""
    rows = centered.mT.cpu().numpy()
    first = np.linalg.svd(rows, full_matrices=False).Vh[:, 0]
    return (torch.from_numpy(first).to(centered.device)[:, None] @ centered)[:, 0]
