"""Maps from the gradient at the input, with a value for every pixel.

x is the image, and G(x) the gradient of the target's logit. A pixel's value is the sum of the
magnitudes of its colors.
"""

import zlib
from dataclasses import dataclass
from typing import ClassVar

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor

from foveal.errors import FovealError
from foveal.heatmaps.cams import GradCAM
from foveal.heatmaps.capture import Capture
from foveal.heatmaps.method import Method, Needs
from foveal.heatmaps.scaling import resized


@dataclass(frozen=True, kw_only=True)
class GuidedBackprop(Method):
    """The gradient, if each ReLU passes back only its positive part (Springenberg et al., 2015).

    L(p) = sum_color |G(x)|, with that rule
    """

    name: ClassVar[str] = "guided-backprop"
    needs: ClassVar[Needs] = Needs.BACKWARD_PASSES

    def passes(self, seen: Capture) -> int:
        _guided(self.name, seen, slice(1))  # to refuse a model without ReLUs before any training
        return 2

    def __call__(self, seen: Capture) -> Tensor:
        return _guided(self.name, seen, slice(None))


@dataclass(frozen=True, kw_only=True)
class GuidedGradCAM(GuidedBackprop):
    """Guided backpropagation, where Grad-CAM is positive (Selvaraju et al., 2017).

    L(p) = guided-backprop(p) x max(grad-cam, 0), resized to the image
    """

    name: ClassVar[str] = "guided-grad-cam"
    needs: ClassVar[Needs] = GradCAM.needs | Needs.BACKWARD_PASSES

    def __call__(self, seen: Capture) -> Tensor:
        return super().__call__(seen) * resized(GradCAM()(seen).relu(), seen.size)


def _guided(name: str, seen: Capture, chosen: slice) -> Tensor:
    gradient = seen.model.guided_gradient(seen.images[chosen], seen.targets[chosen])
    if gradient is None:
        raise FovealError(
            f"'{name}' is defined for networks with ReLUs, and the feature layers of "
            f"{seen.model.name} have none. Use smoothgrad or "
            "integrated-gradients instead."
        )
    return gradient.abs().sum(dim=1)


@dataclass(frozen=True, kw_only=True)
class SmoothGrad(Method):
    """Average the gradient over noisy copies of the image (Smilkov et al., 2017).

    L(p) = sum_color |mean_i G(x + e_i)|, for `samples` draws of normal noise e_i, whose standard
    deviation is `noise` x (max x - min x)
    """

    name: ClassVar[str] = "smoothgrad"
    needs: ClassVar[Needs] = Needs.BACKWARD_PASSES

    samples: PositiveInt = 50
    noise: NonNegativeFloat = 0.15
    seed: int = 0

    def passes(self, seen: Capture) -> int:
        return 2 * self.samples

    def __call__(self, seen: Capture) -> Tensor:
        each = zip(seen.images, seen.targets, strict=True)
        return torch.stack([self._one(seen, image, target) for image, target in each])

    def _one(self, seen: Capture, image: Tensor, target: Tensor) -> Tensor:
        # Seeded by the image, so that batching and order do not change the map.
        random = torch.Generator().manual_seed(zlib.crc32(image.cpu().numpy().tobytes(), self.seed))
        deviation, total = self.noise * (image.max() - image.min()), torch.zeros_like(image)
        # Fewer at once than in masked passes, because the graph is kept.
        for part in torch.arange(self.samples).split(-(-seen.model.chunk(seen.size) // 3)):
            noise = torch.stack([torch.randn(image.shape, generator=random) for _ in part])
            total += seen.model.gradient(image + deviation * noise.to(image), target).sum(dim=0)
        return total.abs().sum(dim=0) / self.samples
