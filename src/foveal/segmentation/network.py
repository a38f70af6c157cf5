"""The three small networks, and the file that holds their weights."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from foveal.errors import FovealError
from foveal.stats.arrays import Array

SHIPPED = Path(__file__).with_name("weights.safetensors")
FORMAT = "1"

FINDER_SIDE = 192
OUTLINER_SIDE = 128
OUTLINER_DIAMETERS = 2.7  # the side of the outliner's window
TRACER_DIAMETER = 110  # of the disc, in the pixels that the tracer sees
_CACHED_PIXELS = 150_000  # A larger batch is slower, as it outgrows the processor's cache.


class Finds(IntEnum):
    """The finder's output channels."""

    DISC = 0  # where its center is; see `places`
    FOVEA = 1
    DIAMETER = 2  # the logarithm of the disc's, as a share of `USUAL_DIAMETER`
    VESSELS = 3
    RIGHT_EYE = 4  # The mean over the map is a logit, here and in the next.
    PHOTOGRAPH = 5


USUAL_DIAMETER = 0.15  # as a share of the field's side


@dataclass(frozen=True)
class Design:
    """A U-Net whose levels each halve the size, and whose way back up ends at level `finest`."""

    inputs: int
    widths: tuple[int, ...]
    outputs: int
    finest: int


DESIGNS = {
    "finder": Design(4, (16, 32, 64, 96, 128), len(Finds), finest=2),  # in the whole field
    "outliner": Design(4, (16, 32, 48, 80, 112), 1, finest=1),  # the disc, in a window round it
    "tracer": Design(3, (32, 48, 64), 1, finest=0),  # the vessels
}


class UNet(nn.Module):
    """Its maps are 2 ** `finest` times smaller than its input."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        widths, steps = design.widths, list(pairwise(design.widths))
        self.down = nn.ModuleList([_layer(design.inputs, widths[0], kernel=4, stride=2)])
        self.down.extend(nn.Sequential(_layer(a, b, stride=2), _layer(b, b)) for a, b in steps)
        back = steps[design.finest :][::-1]
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1, bias=False) for a, b in back)
        self.up = nn.ModuleList(_layer(a, a) for a, _ in back)
        self.head = nn.Conv2d(widths[design.finest], 4 * design.outputs, 1)

    def forward(self, values: Tensor) -> Tensor:
        levels = []
        for layer in self.down:
            values = layer(values)
            levels.append(values)
        for narrow, layer, level in zip(self.narrow, self.up, levels[-2::-1], strict=False):
            values = layer(functional.interpolate(narrow(values), level.shape[2:]).add_(level))
        return functional.pixel_shuffle(self.head(values), 2)

    def maps(self, views: Sequence[Array]) -> Array:
        """Return (views, outputs, height, width) for features of (height, width, channels)."""
        at_once = max(1, _CACHED_PIXELS // views[0][..., 0].size)
        batches = (views[start : start + at_once] for start in range(0, len(views), at_once))
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            return np.concatenate([self(as_batch(batch)).contiguous().numpy() for batch in batches])

    def freeze(self) -> "UNet":
        """Fold each normalization into its convolution, which is quicker but ends training."""
        for layer in list(self.modules()):
            match list(layer.children()):
                case [nn.Conv2d() as convolution, nn.BatchNorm2d() as norm, _]:
                    layer.add_module("0", fuse_conv_bn_eval(convolution, norm))
                    layer.add_module("1", nn.Identity())
        return self


def _layer(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def as_batch(views: Sequence[Array]) -> Tensor:
    """Stack arrays of (height, width, channels). The channels stay last in memory, for speed."""
    return torch.from_numpy(np.stack(views)).permute(0, 3, 1, 2)


def places(maps: Tensor) -> Tensor:
    """Return the log-probability that a point is in each cell and, last, that it is in none."""
    return functional.pad(maps.flatten(-2), (0, 1)).log_softmax(-1)


def new_network(name: str, seed: int) -> UNet:
    with torch.random.fork_rng(devices=[]), torch.device("cpu"):
        torch.default_generator.manual_seed(seed)
        return UNet(DESIGNS[name]).to(torch.float32, memory_format=torch.channels_last)  # type: ignore[call-overload]


def save_networks(networks: Mapping[str, UNet], path: Path) -> None:
    tensors = nn.ModuleDict(networks).state_dict()
    halves = {
        k: (v.half() if v.is_floating_point() else v).contiguous() for k, v in tensors.items()
    }
    save_file(halves, path, metadata={"format": FORMAT})


@cache
def shipped_networks() -> Mapping[str, UNet]:
    return {name: network.freeze() for name, network in load_networks(SHIPPED).items()}


def load_networks(path: Path) -> dict[str, UNet]:
    with safe_open(path, "pt") as file:
        if (found := (file.metadata() or {}).get("format")) != FORMAT:
            raise FovealError(
                f"The segmenter's weights have format {found}, and this Foveal reads {FORMAT}. "
                "Install Foveal again, or remake them."
            )
        tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
    networks = {name: new_network(name, 0) for name in {key.split(".")[0] for key in tensors}}
    nn.ModuleDict(networks).eval().load_state_dict(tensors)
    return networks
