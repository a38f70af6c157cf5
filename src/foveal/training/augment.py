"""Augment a batch on its device, with a draw of its own for each picture."""

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.transforms import v2

from foveal.training.recipe import Augmentation


def augment(pictures: Tensor, how: Augmentation) -> Tensor:
    """Change (N, 3, H, W) pictures at random. They are in [0, 1] before and after."""
    if how.flip:
        pictures = torch.where(_uniform(pictures, 0, 1) < how.flip, pictures.flip(-1), pictures)
    if how.rotation or how.shift or how.scale != (1, 1):
        pictures = _warped(pictures, how)
    if how.brightness or how.contrast:
        jitter = v2.ColorJitter(brightness=how.brightness, contrast=how.contrast)
        pictures = torch.stack([jitter(picture) for picture in pictures])
    if how.gamma_chance:
        chosen = _uniform(pictures, 0, 1) < how.gamma_chance
        pictures = pictures ** torch.where(chosen, _uniform(pictures, *how.gamma), 1)
    if how.blur_chance:
        blur = v2.RandomApply([v2.GaussianBlur(3)], p=how.blur_chance)
        pictures = torch.stack([blur(picture) for picture in pictures])
    return pictures


def _uniform(pictures: Tensor, low: float, high: float) -> Tensor:
    return torch.empty(len(pictures), 1, 1, 1).uniform_(low, high).to(pictures.device)


def _warped(pictures: Tensor, how: Augmentation) -> Tensor:
    """Rotate, scale and shift in one resampling, so that the picture is blurred only once."""
    angle = _uniform(pictures, -how.rotation, how.rotation).deg2rad().flatten()
    zoom = _uniform(pictures, *how.scale).flatten()
    cos, sin = angle.cos() / zoom, angle.sin() / zoom
    # The sampling grid spans -1 to 1 along each side. So a rotation must allow for their ratio,
    # or it would shear, and a share of a side counts twice.
    ratio = pictures.shape[3] / pictures.shape[2]
    inverse = torch.stack([cos, -sin / ratio, sin * ratio, cos], dim=1).view(-1, 2, 2)
    shift = torch.cat([2 * _uniform(pictures, -how.shift, how.shift)[:, 0] for _ in "xy"], dim=1)
    matrix = torch.cat([inverse, inverse @ shift], dim=2)
    grid = _grid(matrix, *pictures.shape[2:])
    return functional.grid_sample(pictures, grid, align_corners=False).clamp_(0, 1)


def _grid(matrix: Tensor, height: int, width: int) -> Tensor:
    """Return what `affine_grid` does, without its slow product for each pixel."""
    y, x = (torch.linspace(-1, 1, n, device=matrix.device) * (n - 1) / n for n in (height, width))
    of_x, of_y, offset = matrix[:, None].unbind(dim=3)
    along, down = of_x * x[:, None] + offset, of_y * y[:, None]
    rows = down.repeat(1, 1, width).add_(along.flatten(1)[:, None])
    return rows.view(-1, height, width, 2)
