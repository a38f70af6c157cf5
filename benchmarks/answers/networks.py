"""The two networks: one whose weights are set by hand, and one that is trained."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

#: The side of every model's input.
SIZE = 64
_POINT = ((0, 0, 0), (0, 1, 0), (0, 0, 0))


@dataclass(frozen=True)
class Filter:
    """It answers with how far a mix of the colors, under a kernel, lies from `floor` to `top`."""

    colors: tuple[float, float, float]
    floor: float = 0
    top: float = 2
    kernel: tuple = _POINT


SEES_WHITE = Filter((0, 0, 1), 0.8)
SEES_VIOLET, SEES_LIME = Filter((-1, 0, 1), 0.05), Filter((-1, 1, 0), 0.05)
SEES_BLUE, SEES_LIGHT = Filter((0, 0, 1)), Filter((1, 0, 0), 0.03, 0.06)
SEES_DETAIL = Filter((0, 1, 0), 0, 0.02, ((0, -1, 0), (-1, 4, -1), (0, -1, 0)))


class Network(nn.Module):
    """Its last layer has 8 x 8 places, about as many as a ResNet's."""

    def __init__(self, *layers: nn.Module, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(*(nn.Sequential(one, nn.ReLU()) for one in layers))
        self.head = nn.Linear(width, 2)

    def features(self, images: torch.Tensor) -> torch.Tensor:
        return self.body(images).mean((2, 3))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.head(self.features(images))

    def set_head(self, weights, bias: float) -> None:
        """Make the log-odds of disease the features times `weights`, plus `bias`."""
        halves = torch.tensor([-0.5, 0.5])
        self.head.weight.data = halves[:, None] * torch.as_tensor(weights, dtype=torch.float32)
        self.head.bias.data = halves * float(bias)


def built(filters: list[Filter]) -> Network:
    """Return a network whose features are the filters' mean answers over the picture."""
    count = len(filters)
    first = nn.Conv2d(3, 2 * count, 3, padding=1, padding_mode="replicate")
    layers = [first, *(nn.Conv2d(wide * count, count, 2, 2) for wide in (2, 1, 1))]
    with torch.no_grad():
        for layer in layers:
            layer.weight.zero_(), layer.bias.zero_()
        for k, one in enumerate(filters):
            weights = np.multiply.outer(one.colors, one.kernel)
            first.weight[2 * k : 2 * k + 2] = torch.tensor(weights)
            first.bias[2 * k], first.bias[2 * k + 1] = -one.floor, -one.top
            layers[1].weight[k, 2 * k], layers[1].weight[k, 2 * k + 1] = 0.25, -0.25
            layers[2].weight[k, k] = layers[3].weight[k, k] = 0.25
    return Network(*layers, width=count).eval()


def untrained(seed: int) -> Network:
    torch.manual_seed(seed)
    widths = (3, 8), (8, 12), (12, 12)
    layers = [nn.Sequential(nn.Conv2d(a, b, 3, 2, 1), nn.BatchNorm2d(b)) for a, b in widths]
    return Network(*layers, width=12).eval()


def train(network: Network, inputs: torch.Tensor, labels: torch.Tensor, steps: int = 400) -> None:
    optimizer = torch.optim.Adam(network.train().parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.02, total_steps=steps)
    for _ in range(steps):
        batch = torch.randint(len(inputs), (32,))
        optimizer.zero_grad()
        logits = network(inputs[batch])
        nn.functional.cross_entropy(logits, labels[batch], label_smoothing=0.05).backward()
        optimizer.step(), schedule.step()
    network.eval()
