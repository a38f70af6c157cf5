"""Take pixels out of an image: in which order, and what is put in their place."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from foveal.heatmaps.blur import blurred
from foveal.heatmaps.controls import smooth_noise
from foveal.heatmaps.scaling import resized
from foveal.stats.arrays import Array

Fill = Literal["mean", "blur"]


class PixelOrder:
    """Orders one image's pixels by a map. Ties go by smooth noise, seeded by the image.

    Ties broken pixel by pixel would strew the image with specks, which upset any network.
    """

    def __init__(self, image: Tensor, seed: int) -> None:
        noise = resized(smooth_noise(image, seed + 1), (image.shape[1], image.shape[2])).numpy()
        self._noise, self._device = noise.ravel(), image.device

    def tops(self, heatmap: Array, counts: Sequence[int]) -> Tensor:
        """Return the pixels whose `ranks` are under each count. This spares most of the sorting."""
        values, tops = heatmap.ravel(), np.zeros((len(counts), heatmap.size), bool)
        for top, count, cut in zip(tops, counts, np.sort(values)[::-1][[*counts]], strict=True):
            top[:], tied = values > cut, np.flatnonzero(values == cut)
            top[tied[self._noise[tied].argsort(kind="stable")[: count - top.sum()]]] = True
        return torch.from_numpy(tops).view(-1, *heatmap.shape).to(self._device)

    def ranks(self, heatmap: Array) -> Tensor:
        """Return each pixel's place, from 0 for the highest."""
        count, places = heatmap.size, np.empty(heatmap.size, np.int32)
        levels = np.unique(-heatmap.ravel()[self._by_noise], return_inverse=True)[1]
        # A stable sort by level. Sorting these numbers is several times as fast as `argsort`.
        order = np.sort(levels * count + np.arange(count)) % count
        places[self._by_noise[order]] = np.arange(count)
        return torch.from_numpy(places).view(heatmap.shape).to(self._device)

    @cached_property
    def _by_noise(self) -> Array:
        return self._noise.argsort(kind="stable")


def filling(image: Tensor, fill: Fill) -> Tensor:
    """Return the normalization's mean color, or the image blurred over 8% of its longer side."""
    return torch.zeros_like(image) if fill == "mean" else blurred(image)
