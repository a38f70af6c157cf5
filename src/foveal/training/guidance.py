"""The energy loss (Rao et al., 2023): 1 less the share of the positive map inside the mask.

The map is HiResCAM, sum_k G_k A_k, of the log-odds of what the image's label claims.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from foveal.errors import FovealError
from foveal.models.families import adapt
from foveal.models.families.base import Grid
from foveal.models.model import Trainable
from foveal.models.recording import Taps
from foveal.tasks import Task


def energy_loss(maps: Tensor, masks: Tensor) -> Tensor:
    """For each of (N, h, w) maps, with (N, H, W) masks. A map without a positive part gets 1."""
    positive, grid = maps.relu(), (maps.shape[1], maps.shape[2])
    covered = functional.adaptive_avg_pool2d(masks, grid)
    return 1 - (positive * covered).sum(dim=(1, 2)) / (positive.sum(dim=(1, 2)) + 1e-6)


class Guide:
    def __init__(self, model: Trainable, task: Task, layer: str | None, example: Tensor) -> None:
        """`example` is one normalized picture. A layer that no CAM can read is refused."""
        self.family, self.task, self._grids = adapt(model.module), task, list[Grid]()
        self.layer = model.find_layer(layer, example)
        model.record(example, Taps({self.layer: True}), torch.tensor([0]))
        self._seen = torch.empty(0)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Put this round the forward pass whose `losses` are wanted."""
        self._grids.clear()
        with ExitStack() as stack:

            def keep(_module: nn.Module, _inputs: Any, output: Any) -> Any:
                # The loss differentiates the later layers twice, which fused attention cannot.
                stack.enter_context(sdpa_kernel(SDPBackend.MATH))
                first = output if isinstance(output, Tensor) else output[0]
                self._seen = first if first.requires_grad else first.detach().requires_grad_()
                copy = self._seen.clone()  # an in-place operation may follow
                if isinstance(output, dict):  # a `transformers` output record
                    output[next(iter(output))] = copy
                    return output
                return copy if isinstance(output, Tensor) else (copy, *output[1:])

            def note(_module: nn.Module, _inputs: Any, output: Tensor) -> None:
                self._grids.append((output.shape[-2], output.shape[-1]))

            for module in self.family.model.modules():
                if isinstance(module, nn.Conv2d):
                    stack.enter_context(module.register_forward_hook(note))
            tapped = self.family.model.get_submodule(self.layer)
            stack.enter_context(tapped.register_forward_hook(keep))
            yield

    def losses(self, logits: Tensor, claims: Tensor, masks: Tensor) -> Tensor:
        """One for each image that has a mask and a claim."""
        targets, signs = claims.unbind(dim=1)
        guided = masks.flatten(1).any(dim=1) & (signs != 0)
        if not guided.any():
            return logits.new_zeros(0)
        scores = signs * self.task.log_odds(logits).gather(1, targets[:, None])[:, 0]
        (gradients,) = torch.autograd.grad(scores[guided].sum(), self._seen, create_graph=True)
        products = self.family.to_grid(self.layer, gradients.float() * self._seen, self._grids)
        found = energy_loss(products.sum(dim=1)[guided], masks[guided])
        if not found.isfinite().all():
            raise FovealError(
                "The guidance loss became NaN or infinite. Lower training.learning_rate, or set "
                "training.precision to 'fp32'."
            )
        return found
