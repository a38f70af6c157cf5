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
_MOST_VALUES = 2**22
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
    placed = [_placed(part, size) for part in parts]
    rows = [(n, row) for n, part in enumerate(parts) for row in range(len(part.activations))]
    shown = torch.cat([part.frames.images for part in parts]).tolist()
    views = [[at for at, own in zip(rows, shown, strict=True) if own == i] for i in range(count)]
    if len({sum(parts[n].activations.shape[1] for n, _ in own) for own in views}) > 1:
        raise CannotGive(f"The model runs the layer '{name}' on some images more than on others.")

    def gathered(tensors: Sequence[Tensor]) -> Tensor:
        if len(parts) == 1 and shown == list(range(count)):
            return tensors[0]
        channels = torch.cat([tensors[n][row] for own in views for n, row in own])
        return channels.unflatten(0, (count, -1))

    kinds, done = list(zip(*placed, strict=True)), dict[tuple[int, ...], Tensor]()
    for tensors in kinds:  # several kinds are often the same tensors
        if (key := tuple(map(id, tensors))) not in done:
            done[key] = gathered(tensors)
    activations, before_norm, filled, gain, gradients = (done[tuple(map(id, k))] for k in kinds)
    found = None if first.gradients is None else gradients
    return Features(name, activations, before_norm, found, filled, gain)


def added(maps: Tensor, parts: Sequence[Part], images: torch.Size) -> Tensor:
    """Lay one (height, width) map for each row of the parts on its image, and add them up."""
    if len(parts) == 1 and parts[0].is_as_given(images[0]):
        return maps
    each = maps[:, None].split([len(part.activations) for part in parts])
    single = [Part(part.frames, own, own, None) for part, own in zip(parts, each, strict=True)]
    return joined("attention", single, images).activations.sum(dim=1)


def joined_size(parts: Sequence[Part], images: torch.Size) -> tuple[int, int]:
    """Choose the joined grid. It must not depend on where a batch's crops happen to lie."""
    sizes = [p.size if p.frames.across[0].real.abs() > 0.5 else p.size[::-1] for p in parts]
    finest = max(size[0] for size in sizes), max(size[1] for size in sizes)
    if not all(part.is_whole() for part in parts):
        views = sum(len(part.activations) for part in parts) / images[0]
        cells = max(max(part.size) for part in parts) * max(2, math.sqrt(views))
        finest = _scaled(images[2:], max(_LEAST_CELLS, cells) / max(images[2:]))
    channels = sum(part.activations.shape[:2].numel() for part in parts) / images[0]
    values = max(_MOST_VALUES, sum(part.activations.numel() for part in parts) / images[0])
    return _scaled(finest, math.sqrt(values / channels / math.prod(finest)))


def _scaled(size: Sequence[int], share: float) -> tuple[int, int]:
    """Return that share of each side, but never more than the whole of it."""
    return max(1, round(min(1, share) * size[0])), max(1, round(min(1, share) * size[1]))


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

    def filled(maps: Tensor) -> Tensor:
        if is_whole:
            return sampled(maps)
        return sampled(maps).lerp_(maps.mean(dim=(2, 3), keepdim=True), 1 - covered)

    even, mean = filled(like), like.mean(dim=(2, 3), keepdim=True)
    before = even if part.before_norm is like else filled(part.before_norm)
    # A gradient is an amount for each cell, so a smaller cell gets less of it.
    gain = (math.prod(part.size) / math.prod(size) / frames.area.abs()).float().to(like.device)
    gain = gain.view(-1, 1, 1, 1).expand(-1, like.shape[1], -1, -1)
    gradients = gain if part.gradients is None else filled(gain * part.gradients)
    return [
        even if is_whole else even.addcmul(mean, 1 - covered, value=-1),
        before,
        even,
        gain,
        gradients,
    ]
