"""LeGrad, which asks what each of a ViT's last blocks would answer if it were the last."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from pydantic import PositiveInt
from torch import Tensor

from foveal.heatmaps.capture import Capture
from foveal.heatmaps.method import Method, Needs


@dataclass(frozen=True, kw_only=True)
class LeGrad(Method):
    """How a block's own answer depends on its attention (Bousselham et al., 2024).

    s_l is the target's logit when the head reads the mean of block l's output tokens, and P_l is
    that block's attention. L(key) = mean over the last `depth` blocks, heads and queries of
    max(ds_l / dP_l, 0)
    """

    name: ClassVar[str] = "legrad"
    needs: ClassVar[Needs] = Needs.TOKENS | Needs.BACKWARD_PASSES  # the tokens give the grid
    blocks: ClassVar[tuple[int, ...]] = (-1,)
    fits_windows: ClassVar[bool] = False

    depth: PositiveInt = 2

    def passes(self, seen: Capture) -> int:
        return 2

    def __call__(self, seen: Capture) -> Tensor:
        grid = seen.tokens[0].shape[2:]
        gradients = seen.model.early_exit_gradients(seen.images, seen.targets, self.depth)
        relevance = [gradient.float().relu().mean(dim=(1, 2)) for gradient in gradients]
        return torch.stack(relevance).mean(dim=0)[:, -grid.numel() :].unflatten(1, grid)
