"""The one training loop."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from foveal.segmentation.network import UNet, as_batch
from foveal.stats.arrays import Array

BATCH = 16
_RECENT = 1000
_WARM_UP = 30
_MOMENTUM = 0.9
_DECAY = 0.05


class Lesson(Protocol):
    """What a network is to learn."""

    def draw(self, rng: Generator) -> tuple[Array, Sequence[Array]]:
        """Return the features of one random view, and its targets."""

    def loss(self, maps: Tensor, targets: Sequence[Tensor]) -> Tensor:
        """Return the loss of a batch."""


def fit(
    network: UNet,
    lesson: Lesson,
    steps: int,
    *,
    rate: float,
    seed: int,
    after: Callable[[float], None],
    fresh: int = BATCH,
    bfloat16: bool = False,
) -> None:
    """Train the network in place. `after` gets each step's loss.

    A batch has `fresh` new views. The rest are recent ones, as a view costs as much to draw as to
    learn from.

    The inner convolutions are trained by Muon (Jordan et al., 2024), which suits short schedules.
    PyTorch's own takes only matrices, and works in bfloat16, which many CPUs lack.
    """
    rng = np.random.default_rng(seed)
    ends = {id(p) for part in (network.down[0], network.head) for p in part.parameters()}
    inner = [p for p in network.parameters() if p.ndim == 4 and id(p) not in ends]
    others = [p for p in network.parameters() if p.ndim < 4 or id(p) in ends]
    adam = torch.optim.Adam(others, betas=(_MOMENTUM, 0.99), fused=True)
    momenta = [torch.zeros_like(p) for p in inner]
    recent: deque[tuple[Array, Sequence[Array]]] = deque(maxlen=_RECENT if fresh < BATCH else 0)
    network.train()
    for step in range(steps):
        now = rate * min((step + 1) / _WARM_UP, 1, 1.4 * (1 - step / steps))
        again = rng.permutation(len(recent))[: BATCH - fresh]
        new = [lesson.draw(rng) for _ in range(BATCH - len(again))]
        views, targets = zip(*new, *(recent[index] for index in again), strict=True)
        recent.extend(new)
        stacked = [torch.from_numpy(np.stack(part)) for part in zip(*targets, strict=True)]
        network.zero_grad()
        with torch.enable_grad():
            with torch.autocast("cpu", enabled=bfloat16):
                maps = network(as_batch(views))
            loss = lesson.loss(maps.float(), stacked)
            loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5.0)
        adam.param_groups[0]["lr"] = now
        adam.step()
        with torch.autocast("cpu", enabled=bfloat16):
            for weights, momentum in zip(inner, momenta, strict=True):
                _muon(weights, momentum, now)
        after(loss.item())
    network.zero_grad()
    network.eval()


@torch.no_grad()
def _muon(weights: Tensor, momentum: Tensor, rate: float) -> None:
    """Step along the momentum, with its singular values brought near 1 by Newton and Schulz."""
    assert weights.grad is not None
    momentum.lerp_(weights.grad, 1 - _MOMENTUM)
    update = weights.grad.lerp(momentum, _MOMENTUM).flatten(1)
    update = update / (update.norm() + 1e-12)
    for _ in range(4):
        gram = update @ update.T
        update = torch.addmm(update, -4.775 * gram + 2.0315 * gram @ gram, update, beta=3.4445)
    size = 0.2 * max(update.shape) ** 0.5  # as large as a step of Adam's
    weights.mul_(1 - rate * _DECAY).sub_(update.view(weights.shape), alpha=rate * size)


def overlap_loss(logits: Tensor, target: Tensor, axes: tuple[int, ...]) -> Tensor:
    """Return the cross-entropy plus one less the soft Dice, which is pooled over `axes`."""
    marked = logits.sigmoid()
    overlap = (2 * (marked * target).sum(axes) + 10) / ((marked + target).sum(axes) + 10)
    return 2 * functional.binary_cross_entropy_with_logits(logits, target) + 1 - overlap.mean()
