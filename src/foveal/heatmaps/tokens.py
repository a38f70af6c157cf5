"""The OCT paper's maps of token contrast, alone (TRAST) and fused with Grad-CAM (CGFM).

A token's contrast is 1 - cosine(token, the image's mean token). `early` is its mean over the first
two blocks, and `late` over the last two.
"""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import functional

from foveal.heatmaps.cams import GradCAM
from foveal.heatmaps.capture import Capture
from foveal.heatmaps.method import Method, Needs
from foveal.heatmaps.scaling import block_mean, finished, scaled
from foveal.options import Share

# A smaller contrast is an angle of under a hundredth of a degree: rounding noise.
_NO_CONTRAST = 1e-8


def _contrast(blocks: list[Tensor], size: tuple[int, int]) -> Tensor:
    maps = []
    for tokens in blocks:
        mean = functional.normalize(tokens.mean(dim=(2, 3), keepdim=True))
        # Half the squared distance of unit vectors is 1 - cosine, without its loss of digits.
        contrast = (functional.normalize(tokens) - mean).square_().sum(dim=1) / 2
        is_noise = contrast.amax(dim=(1, 2), keepdim=True) <= _NO_CONTRAST
        maps.append(contrast.masked_fill_(is_noise, 0))
    return block_mean(maps, size)


@dataclass(frozen=True, kw_only=True)
class TRAST(Method):
    """TRAST vs1. L = (1 - late_weight) early + late_weight late"""

    name: ClassVar[str] = "trast"
    needs: ClassVar[Needs] = Needs.TOKENS
    uses_class: ClassVar[bool] = False

    late_weight: Share = 0.6

    def __call__(self, seen: Capture) -> Tensor:
        early, late = _contrast(seen.tokens[:2], seen.size), _contrast(seen.tokens[2:], seen.size)
        return early.lerp(late, self.late_weight)


@dataclass(frozen=True, kw_only=True)
class TRASTLayered(Method):
    """TRAST vs2. early and late as two color layers, late on top."""

    name: ClassVar[str] = "trast-layered"
    needs: ClassVar[Needs] = Needs.TOKENS
    uses_class: ClassVar[bool] = False

    def __call__(self, seen: Capture) -> Tensor:
        return torch.stack([_contrast(b, seen.size) for b in (seen.tokens[:2], seen.tokens[2:])], 1)


@dataclass(frozen=True, kw_only=True)
class _CGFM(Method):
    needs: ClassVar[Needs] = Needs.TOKENS | Needs.ACTIVATIONS | Needs.GRADIENTS
    blocks: ClassVar[tuple[int, ...]] = (-2, -1)

    def parts(self, seen: Capture) -> tuple[Tensor, Tensor]:
        """Return the late contrast and Grad-CAM, each from 0 to 1."""
        return scaled(_contrast(seen.tokens, seen.size)), finished(GradCAM()(seen), seen.size)


@dataclass(frozen=True, kw_only=True)
class CGFMLayered(_CGFM):
    """CGFM vs1. late and Grad-CAM as two color layers, Grad-CAM on top."""

    name: ClassVar[str] = "cgfm-layered"

    def __call__(self, seen: Capture) -> Tensor:
        return torch.stack(self.parts(seen), dim=1)


@dataclass(frozen=True, kw_only=True)
class CGFMProduct(_CGFM):
    """CGFM vs2. L = late x Grad-CAM"""

    name: ClassVar[str] = "cgfm-product"

    def __call__(self, seen: Capture) -> Tensor:
        return torch.mul(*self.parts(seen))


@dataclass(frozen=True, kw_only=True)
class CGFMWeighted(_CGFM):
    """L = (1 - cam_weight) late + cam_weight Grad-CAM"""

    name: ClassVar[str] = "cgfm-weighted"

    cam_weight: Share = 0.5

    def __call__(self, seen: Capture) -> Tensor:
        contrast, cam = self.parts(seen)
        return contrast.lerp(cam, self.cam_weight)
