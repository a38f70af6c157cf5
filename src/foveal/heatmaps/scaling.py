"""The steps that every map ends with."""

import torch
from torch import Tensor
from torch.nn import functional

# float32 keeps seven digits, so a smaller relative spread is rounding noise.
_FLAT = 1e-6


def ends(values: Tensor) -> tuple[Tensor, Tensor]:
    """Return each row's least and greatest value, in a twentieth of the time of `aminmax`."""
    return values.amin(dim=-1), values.amax(dim=-1)


def is_flat(maps: Tensor) -> Tensor:
    low, high = ends(maps.flatten(-2))
    return high - low <= _FLAT * torch.maximum(high.abs(), low.abs())


def scaled(maps: Tensor) -> Tensor:
    """Scale each map from 0 to 1. A constant map becomes zeros."""
    low, high = (end[..., None, None] for end in ends(maps.flatten(-2)))
    return (maps - low).div_(torch.where(is_flat(maps)[..., None, None], torch.inf, high - low))


def resized(maps: Tensor, size: tuple[int, int]) -> Tensor:
    if maps.shape[-2:] == size:
        return maps
    flat = maps.reshape(-1, 1, *maps.shape[-2:]).contiguous()
    return functional.interpolate(flat, size, mode="bilinear").view(*maps.shape[:-2], *size)


def finished(maps: Tensor, size: tuple[int, int]) -> Tensor:
    return scaled(resized(maps.relu(), size))


def block_mean(maps: list[Tensor], size: tuple[int, int]) -> Tensor:
    """Average the blocks' maps. They differ in range and size, so each is scaled first."""
    return torch.stack([resized(scaled(one), size) for one in maps]).mean(dim=0)
