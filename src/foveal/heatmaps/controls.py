"""Maps that know nothing of what the model learned. A method must beat them to mean anything."""

import zlib
from dataclasses import dataclass, replace
from typing import ClassVar

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn import functional

from foveal.data.geometry import scaled_to
from foveal.heatmaps.cams import GradCAM
from foveal.heatmaps.capture import Capture
from foveal.heatmaps.method import Method, Needs
from foveal.heatmaps.scaling import scaled
from foveal.models.recording import Taps

# The controls are smooth, so this many cells along the longer side hold all that they show.
_CELLS = 64


@dataclass(frozen=True, kw_only=True)
class Control(Method):
    uses_class: ClassVar[bool] = False


@dataclass(frozen=True, kw_only=True)
class Center(Control):
    """The same Gaussian blob in the middle of every image."""

    name: ClassVar[str] = "center"

    def __call__(self, seen: Capture) -> Tensor:
        y, x = ((torch.arange(n) + 0.5 - n / 2) / min(_coarse(seen)) for n in _coarse(seen))
        blob = torch.exp(-(y[:, None] ** 2 + x**2) / (2 * 0.25**2))
        return blob.to(seen.images.device).expand(len(seen.images), -1, -1)


@dataclass(frozen=True, kw_only=True)
class Brightness(Control):
    """The gray image, blurred with a Gaussian of `sigma` times the longer side."""

    name: ClassVar[str] = "brightness"

    sigma: PositiveFloat = 0.03

    def __call__(self, seen: Capture) -> Tensor:
        return scaled(_blurred(seen.pictures.mean(dim=1), seen, self.sigma))


@dataclass(frozen=True, kw_only=True)
class Edges(Control):
    """The length of the gray image's gradient, blurred."""

    name: ClassVar[str] = "edges"

    sigma: PositiveFloat = 0.015

    def __call__(self, seen: Capture) -> Tensor:
        slopes = torch.gradient(seen.pictures.mean(dim=1), dim=(1, 2))
        return _blurred(torch.hypot(*slopes), seen, self.sigma)


@dataclass(frozen=True, kw_only=True)
class Random(Control):
    """Smooth noise. It is seeded by the image, so that batching and order do not change it."""

    name: ClassVar[str] = "random"

    seed: int = 0

    def __call__(self, seen: Capture) -> Tensor:
        return torch.stack([smooth_noise(image, self.seed) for image in seen.images]).to(
            seen.images.device
        )


@dataclass(frozen=True, kw_only=True)
class Untrained(Control):
    """Grad-CAM of the same network with random weights, averaged over `networks` of them."""

    name: ClassVar[str] = "untrained"
    needs: ClassVar[Needs] = Needs.ACTIVATIONS | Needs.BACKWARD_PASSES | Needs.RANDOM_COPY

    networks: PositiveInt = 3
    seed: int = 0

    def passes(self, seen: Capture) -> int:
        return self.networks

    def __call__(self, seen: Capture) -> Tensor:
        seeds = range(self.seed * self.networks, (self.seed + 1) * self.networks)
        return torch.stack([self._one(seen, seed) for seed in seeds]).mean(dim=0)

    def _one(self, seen: Capture, seed: int) -> Tensor:
        layer = seen.features.name
        fresh = seen.randomized(seed).record(seen.images, Taps({layer: True}), seen.targets)
        raw = GradCAM()(replace(seen, layer=fresh.layers[layer]))
        # A random head is as likely with its sign flipped, so a wholly negative map need not be
        # wasted: an empty control would be too easy to beat.
        negative = raw.amax(dim=(1, 2), keepdim=True) <= 0
        return scaled(torch.where(negative, -raw, raw).relu())


def smooth_noise(image: Tensor, seed: int) -> Tensor:
    seed = zlib.crc32(image.cpu().numpy().tobytes(), seed)
    cells = scaled_to(image.shape[-2:], _CELLS)
    noise = torch.randn(cells, generator=torch.Generator().manual_seed(seed))
    # Filtering round a torus leaves no place likelier than another to be in the focus.
    down, across = (torch.fft.fftfreq(count, 1 / _CELLS) for count in cells)
    low_pass = torch.exp(-(down[:, None] ** 2 + across**2) / (2 * 3.0**2))
    return scaled(torch.fft.ifft2(torch.fft.fft2(noise) * low_pass).real)


def _coarse(seen: Capture) -> tuple[int, int]:
    shrink = max(1, max(seen.size) / _CELLS)
    return max(1, round(seen.size[0] / shrink)), max(1, round(seen.size[1] / shrink))


def _blurred(gray: Tensor, seen: Capture, sigma: float) -> Tensor:
    small = functional.interpolate(gray[:, None], _coarse(seen), mode="bilinear", antialias=True)
    width = sigma * max(_coarse(seen))
    rows, columns = (_smoother(cells, width).to(gray.device) for cells in _coarse(seen))
    return rows @ small[:, 0] @ columns.T


def _smoother(cells: int, sigma: float) -> Tensor:
    """Return a Gaussian filter as a matrix, whose rows sum to one at the borders too."""
    positions = torch.arange(cells)
    return (-((positions[:, None] - positions) ** 2) / (2 * sigma**2)).softmax(dim=1)
