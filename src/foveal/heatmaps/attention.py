"""Maps from a transformer's attention. P is a block's probabilities and G their gradient.

Prefix tokens are left out of a map. Windows are put back on the grid, with their padding cropped
and their shift undone. Each block's map is scaled and resized before blocks are averaged.
"""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from foveal.heatmaps.capture import Capture
from foveal.heatmaps.method import Method, Needs
from foveal.heatmaps.scaling import block_mean
from foveal.options import Share


@dataclass(frozen=True, kw_only=True)
class SelfAttention(Method):
    """The attention in the last block that raises the target's logit (Chefer et al., 2021).

    L(key) = sum_query mean_head max(P G, 0), over the queries that the head reads
    """

    name: ClassVar[str] = "self-attention"
    needs: ClassVar[Needs] = Needs.ATTENTION_GRADIENTS
    blocks: ClassVar[tuple[int, ...]] = (-1,)

    def __call__(self, seen: Capture) -> Tensor:
        return _relevance(seen)[0]


@dataclass(frozen=True, kw_only=True)
class ELGWAA(Method):
    """Early-late gradient-weighted window attention aggregation, from the OCT paper.

    L = (1 - late_weight) early + late_weight late, where early and late are the means of
    the self-attention maps of the first two and the last two blocks
    """

    name: ClassVar[str] = "el-gwaa"
    needs: ClassVar[Needs] = Needs.ATTENTION_GRADIENTS

    late_weight: Share = 0.6

    def __call__(self, seen: Capture) -> Tensor:
        maps = _relevance(seen)
        early, late = block_mean(maps[:2], seen.size), block_mean(maps[2:], seen.size)
        return early.lerp(late, self.late_weight)


@dataclass(frozen=True, kw_only=True)
class Rollout(Method):
    """Follow attention and the residual path through all blocks (Abnar and Zuidema, 2020).

    R = prod_block (mean_head P + I) / 2, read in the rows of the tokens that the head reads
    """

    name: ClassVar[str] = "rollout"
    needs: ClassVar[Needs] = Needs.ATTENTION
    blocks: ClassVar[None] = None
    uses_class: ClassVar[bool] = False
    fits_windows: ClassVar[bool] = False

    def __call__(self, seen: Capture) -> Tensor:
        flow = torch.eye(seen.attention[0].weights.shape[-1], device=seen.images.device)
        for block in seen.attention:
            flow = (block.weights @ flow + flow) / 2
        return seen.attention[-1].to_grid(flow)


def _relevance(seen: Capture) -> list[Tensor]:
    return [block.to_grid(block.relevance) for block in seen.attention]
