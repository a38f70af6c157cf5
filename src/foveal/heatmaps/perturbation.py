"""Methods that run the model again on changed images."""

import math
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Literal

import torch
from pydantic import PositiveInt
from torch import Tensor
from torch.nn import functional

from foveal.heatmaps.capture import Capture
from foveal.heatmaps.method import Method, Needs

Fill = Literal["mean", "black"]


@dataclass(frozen=True, kw_only=True)
class IntegratedGradients(Method):
    """Integrate the gradient along the line from a blank image (Sundararajan et al., 2017).

    L(p) = sum_color (x - b) mean_s G(b + s (x - b)), at the midpoints s of `steps` intervals
    """

    name: ClassVar[str] = "integrated-gradients"
    needs: ClassVar[Needs] = Needs.BACKWARD_PASSES

    steps: PositiveInt = 32
    baseline: Fill = "mean"

    def passes(self, seen: Capture) -> int:
        return 2 * self.steps

    def __call__(self, seen: Capture) -> Tensor:
        blank, maps = _blank(seen, self.baseline), []
        midpoints = (torch.arange(self.steps, device=blank.device) + 0.5) / self.steps
        points = midpoints.view(-1, 1, 1, 1)
        for image, target in zip(seen.images, seen.targets, strict=True):
            total = torch.zeros_like(image)
            # Fewer at once than in masked passes, because the graph is kept.
            for part in points.split(-(-seen.model.chunk(seen.size) // 3)):
                total += seen.model.gradient(blank + part * (image - blank), target).sum(dim=0)
            maps.append(((image - blank) * total).sum(dim=0) / self.steps)
        return torch.stack(maps)


@dataclass(frozen=True, kw_only=True)
class Occlusion(Method):
    """Hide one window after another (Zeiler and Fergus, 2014).

    The longer side has `cells` cells, and a window of `window` x `window` cells moves cell by cell.
    L(cell) = the mean fall of the target's logit over the windows that cover the cell

    The map is empty if every window raises the logit, as when the model mistakes the gray patch
    for an optic cup. The precision `auto` keeps float32, since bfloat16 would lose the small falls.
    """

    name: ClassVar[str] = "occlusion"

    cells: PositiveInt = 14
    window: PositiveInt = 2
    fill: Fill = "mean"

    def passes(self, seen: Capture) -> int:
        return 1 + math.prod(len(self._spans(side, seen)) for side in seen.size)

    def __call__(self, seen: Capture) -> Tensor:
        rows, columns = (self._spans(side, seen) for side in seen.size)
        windows = (rows[:, None, :, None] * columns[:, None]).flatten(0, 1)
        # Hiding nothing comes first, and goes through the same arithmetic as the rest.
        hidden = torch.cat([torch.zeros_like(windows[:1]), windows])[:, None]
        maps = []
        for image, target in zip(seen.images, seen.targets, strict=True):
            occluded = partial(_occluded, image, _blank(seen, self.fill), hidden)
            chunks = seen.model.chunks(len(hidden), seen.size)
            scores = torch.cat([seen.model.score(occluded(c), target, fine=True) for c in chunks])
            falls = scores[0] - scores[1:]
            is_noise = falls.abs().max() <= 1e-5 * scores.abs().max()
            falls.masked_fill_(is_noise, 0)
            maps.append(torch.tensordot(falls, windows, dims=1) / windows.sum(dim=0))
        return torch.stack(maps)

    def _spans(self, side: int, seen: Capture) -> Tensor:
        """Return (windows, cells) along one side, with ones where a window covers a cell."""
        cells = min(side, max(1, round(self.cells * side / max(seen.size))))
        width, positions = min(self.window, cells), torch.arange(cells, device=seen.images.device)
        offsets = positions - positions[: cells - width + 1, None]
        return ((offsets >= 0) & (offsets < width)).float()


def _occluded(image: Tensor, blank: Tensor, hidden: Tensor, chosen: slice) -> Tensor:
    covered = functional.interpolate(hidden[chosen], image.shape[1:], mode="nearest-exact")
    return image.lerp(blank, covered)


def _blank(seen: Capture, fill: Fill) -> Tensor:
    """Return the mean color or black. Against black, dark fluid would count for nothing."""
    zeros = torch.zeros_like(seen.images[:1])
    return (zeros if fill == "mean" else seen.model.spec.normalization.apply(zeros))[0]
