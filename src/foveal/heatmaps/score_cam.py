"""Score-CAM: each channel of a layer masks the image, and the model scores what is left."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from pydantic import PositiveInt
from torch import Tensor
from torch.nn import functional

from foveal.heatmaps.cams import weighted_sum
from foveal.heatmaps.capture import Capture
from foveal.heatmaps.method import Method, Needs


@dataclass(frozen=True, kw_only=True)
class ScoreCAM(Method):
    """Weight each channel by the logit of the input that it lets through (Wang et al., 2020).

    L(p) = sum_k softmax_k(logit(input x n(A_k))) A_k(p), over all channels or over the
    `channels` of highest variance
    """

    name: ClassVar[str] = "score-cam"
    needs: ClassVar[Needs] = Needs.ACTIVATIONS

    channels: PositiveInt | None = None

    def passes(self, seen: Capture) -> int:
        return len(seen.activations[0, : self.channels])

    def __call__(self, seen: Capture) -> Tensor:
        each = zip(seen.images, seen.activations, seen.targets, strict=True)
        return torch.cat([self._one(seen, *arguments) for arguments in each])

    def _one(self, seen: Capture, image: Tensor, activations: Tensor, target: Tensor) -> Tensor:
        if self.channels:
            order = activations.flatten(1).var(dim=1).argsort(descending=True, stable=True)
            activations = activations[order[: self.channels]]
        masks = ChannelMasks(activations)
        return masks.map(masks.scores(seen, image, target))


class ChannelMasks:
    """One image's channels. Every constant one masks the whole input, so they share a pass."""

    def __init__(self, activations: Tensor) -> None:
        low, high = activations.flatten(1).aminmax(dim=1)
        numbers = torch.arange(len(activations), device=activations.device)
        stand_ins = torch.where(low == high, (high - low).argmin(), numbers)
        kept, self._position, self.copies = stand_ins.unique(
            return_inverse=True, return_counts=True
        )
        self._activations, self.distinct = activations, activations[kept]

    def scores(
        self, seen: Capture, image: Tensor, target: Tensor, chosen: Tensor | None = None
    ) -> Tensor:
        """Return the target's logit under each distinct mask, or under the `chosen` ones."""
        channels = self.distinct if chosen is None else self.distinct[chosen.to(image.device)]
        chunks = seen.model.chunks(len(channels), seen.size)
        return torch.cat([seen.score(_masked(image, channels[c]), target) for c in chunks])

    def map(self, scores: Tensor) -> Tensor:
        weights = scores[self._position].softmax(dim=0)
        return weighted_sum(weights.view(1, -1, 1, 1), self._activations[None])


def _masked(image: Tensor, channels: Tensor) -> Tensor:
    masks = functional.interpolate(
        channels[:, None].contiguous(), image.shape[1:], mode="bilinear", align_corners=True
    )
    low, high = masks.amin(dim=(2, 3), keepdim=True), masks.amax(dim=(2, 3), keepdim=True)
    varies = channels.flatten(1).diff().any(dim=1).view(-1, 1, 1, 1)
    return image * masks.sub_(low).mul_(varies / (high - low + 1e-8))
