"""Lay the feature maps of all branches and views on the given image, as channels of one layer.

A CAM is a sum over channels. So the CAM of that layer is the sum of the CAMs of its parts.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from foveal.models.needs import CannotGive
from foveal.models.recording import Features
from foveal.models.whole.frames import APART, Frames

#: A crop's edge can lie anywhere, so the joined grid then has at least this many cells a side.
_LEAST_CELLS = 32
#: The joined grid is made coarser if one image's activations would be more numbers than this.
_MOST_VALUES = 2**23
#: A frame whose corners are this near to the image's, in cells, is taken to be the image.
_SLIGHT = 0.1


@dataclass(frozen=True)
class Part:
    """One call of one layer. Its tensors are (rows, channels, height, width)."""

    frames: Frames
    activations: Tensor
    before_norm: Tensor
    gradients: Tensor | None

    @property
    def size(self) -> tuple[int, int]:
        return self.activations.shape[2], self.activations.shape[3]

    def is_whole(self) -> bool:
        """Say whether each row shows all of an image, perhaps mirrored or turned."""
        frames, slight = self.frames, 2 * _SLIGHT / max(*self.size, 8)
        center = frames.center - APART * frames.images
        sides = torch.view_as_real(torch.stack([frames.across, frames.down]))
        fills = (sides - sides.round()).abs().max() < slight and center.abs().max() < slight
        return bool(fills and (sides.round().abs().sum(dim=2) == 1).all())

    def is_as_given(self, count: int) -> bool:
        frames = self.frames
        upright = bool((frames.across.real > 0.5).all() and (frames.down.imag > 0.5).all())
        return upright and frames.images.tolist() == list(range(count)) and self.is_whole()


def joined(name: str, parts: Sequence[Part], images: torch.Size) -> Features:
    """Return the parts as one layer on images of this shape."""
    count, first = images[0], parts[0]
    if len(parts) == 1 and first.is_as_given(count):
        return Features(name, first.activations, first.before_norm, first.gradients)
    size = joined_size(parts, images)
    each: list[list[list[Tensor]]] = [[] for _ in range(count)]
    for part in parts:
        for image, *tensors in zip(part.frames.images, *_placed(part, size), strict=True):
            if image >= 0:
                each[image].append(tensors)
    if len({sum(len(view[0]) for view in views) for views in each}) > 1:
        raise CannotGive(f"The model runs the layer '{name}' on some images more than on others.")
    activations, before_norm, even, gain, gradients = (
        torch.stack([torch.cat([view[kind] for view in views]) for views in each])
        for kind in range(5)
    )
    found = None if first.gradients is None else gradients
    return Features(name, activations, before_norm, found, even, gain)


def added(maps: Tensor, parts: Sequence[Part], images: torch.Size) -> Tensor:
    """Lay one (height, width) map for each row of the parts on its image, and add them up."""
    if len(parts) == 1 and parts[0].is_as_given(images[0]):
        return maps
    each = maps[:, None].split([len(part.activations) for part in parts])
    single = [Part(part.frames, own, own, None) for part, own in zip(parts, each, strict=True)]
    return joined("attention", single, images).activations.sum(dim=1)


def joined_size(parts: Sequence[Part], images: torch.Size) -> tuple[int, int]:
    """Choose the joined grid. It must not depend on where a batch's crops happen to lie."""
    if all(part.is_whole() for part in parts):
        sizes = [p.size if p.frames.across[0].real.abs() > 0.5 else p.size[::-1] for p in parts]
        return max(size[0] for size in sizes), max(size[1] for size in sizes)
    views = sum(len(part.activations) for part in parts) / images[0]
    channels = sum(part.activations.shape[:2].numel() for part in parts) / images[0]
    cells = max(max(part.size) for part in parts)
    side = min(
        max(_LEAST_CELLS, cells * max(2, math.sqrt(views))),
        max(cells, math.sqrt(_MOST_VALUES / channels)),
    )
    share = min(1, side / max(images[2:]))
    return max(1, round(share * images[2])), max(1, round(share * images[3]))


def _placed(part: Part, size: tuple[int, int]) -> list[Tensor]:
    """Return the tensors of `Features` for each row. What the row does not show gets no weight."""
    frames, like = part.frames, part.activations
    cells = Frames.of_images(1).cells(*size) + APART * frames.images[:, None, None]
    points = frames.points(cells).nan_to_num().float().to(like.device)
    # A cell that the frame's edge cuts through is covered in part.
    step = 2 * torch.stack([frames.across.abs(), frames.down.abs()], dim=1).reciprocal() / max(size)
    inside = ((1 - points.abs()) / step.float().to(like.device)[:, None, None] + 0.5).clamp(0, 1)
    covered = inside.prod(dim=3)[:, None]
    is_whole = part.is_whole()

    def sampled(maps: Tensor) -> Tensor:
        return functional.grid_sample(maps, points, padding_mode="border", align_corners=False)

    def even(maps: Tensor, placed: Tensor) -> Tensor:
        return placed if is_whole else maps.mean(dim=(2, 3), keepdim=True).lerp(placed, covered)

    placed = sampled(like)
    evened = even(like, placed)
    before = part.before_norm
    before = evened if before is like else even(before, sampled(before))
    # A gradient is an amount for each cell, so a smaller cell gets less of it.
    gain = (math.prod(part.size) / math.prod(size) / frames.area.abs()).float().to(like.device)
    gain = gain.view(-1, 1, 1, 1).expand(-1, like.shape[1], -1, -1)
    gradients = gain
    if part.gradients is not None:
        gradients = gain * even(part.gradients, sampled(part.gradients))
    return [placed if is_whole else placed * covered, before, evened, gain, gradients]
