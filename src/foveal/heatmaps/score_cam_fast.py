"""An approximation of Score-CAM: run the masks that matter most, and guess the others' scores."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from foveal.heatmaps.capture import Capture
from foveal.heatmaps.method import Method, Needs, RawMap
from foveal.heatmaps.score_cam import ChannelMasks
from foveal.heatmaps.score_guess import Guess, ScoreGuesser
from foveal.stats.arrays import Array

#: The error is the share of the exact map's top 5% of the pixels that the map lacks.
TOP = 0.05
#: The first round has so many masks, or this share of the channels if that is more. Each later
#: round adds a quarter. All come in multiples of the step.
_FIRST, _FIRST_SHARE, _STEP = 16, 1 / 40, 8
#: Past this share of the masks, guessing saves too little, and the rest is run.
_WORTH_GUESSING = 0.7
#: The error is estimated from so many possible exact maps, of at most this side.
_DRAWS, _DRAWN_SIDE, _CERTAINTY = 64, 84, 0.95
_COMPARED_SIDE = 28
#: Real scores stray further than the regression expects, so its doubt is widened by this factor.
_CAUTION = 1.5


@dataclass(frozen=True, kw_only=True)
class FastScoreCAM(Method):
    """Approximate Score-CAM, until the estimated error is at most `tolerance`.

    The error is the share of the exact map's top-5% pixels that the map lacks.

    1. Run 16 masks, or about a fortieth of the channels if that is more. Predict the other scores,
       each with its doubt, by Gaussian-process regression on the masks at the layer's resolution.
    2. Draw 64 sets of scores that the masks could have, with 1.5 times that doubt, and make a map
       of each. The estimated error is the one that 95% of these maps stay under.
    3. Stop if that is tolerable. Otherwise run the masks that remove most doubt from the map, and
       predict again.

    If 70% of the masks do not meet the tolerance, all are run, and the map is exact. That is common
    on a transformer, probably because its channels nearly cancel, so that small differences between
    scores decide the map. The error leaves out the rounding of bfloat16.
    """

    name: ClassVar[str] = "score-cam-fast"
    needs: ClassVar[Needs] = Needs.ACTIVATIONS

    tolerance: Annotated[float, Field(ge=0, lt=1)] = 0.05

    def passes(self, seen: Capture) -> int:
        channels = seen.activations.shape[1]
        return min(channels, max(3 * _FIRST, _next_round(0, channels)))

    def __call__(self, seen: Capture) -> RawMap:
        maps, passes, errors = [], [], []
        for image, activations, target in zip(
            seen.images, seen.activations, seen.targets, strict=True
        ):
            masks = ChannelMasks(activations)

            def run(chosen: Tensor) -> Tensor:
                return masks.scores(seen, image, target, chosen)  # noqa: B023, used at once

            found = approximate(masks, run, self.tolerance)
            maps.append(masks.map(found.scores.to(activations)))
            passes.append(found.passes)
            errors.append(found.error)
        return RawMap(torch.cat(maps), passes=torch.tensor(passes), error=torch.tensor(errors))


def approximation(key: str, passes: Array, errors: Array) -> str:
    """Return the sentence that goes with these maps wherever they are reported."""
    return (
        f"The maps of {key} are an approximation, from {np.mean(passes):.0f} masked passes for an "
        f"image on average. By its own estimate, which has a certainty of {_CERTAINTY:.0%}, each "
        f"map lacks at most {np.max(errors):.1%} of the exact map's top-5% pixels."
    )


@dataclass(frozen=True)
class Approximation:
    scores: Tensor
    passes: int
    error: float


def approximate(
    masks: ChannelMasks, run: Callable[[Tensor], Tensor], tolerance: float
) -> Approximation:
    """Run masks until the error is tolerable. `run` scores the masks at some positions."""
    count, channels = len(masks.distinct), int(masks.copies.sum())
    known, scores = torch.zeros(0, dtype=torch.long), torch.zeros(0, dtype=torch.float64)
    search = _Search(masks) if tolerance and masks.distinct.isfinite().all() else None
    most = _WORTH_GUESSING * count
    while search and (more := _next_round(len(known), channels)) + len(known) <= most:
        chosen = search.most_useful(known, more)
        known, scores = torch.cat([known, chosen]), torch.cat([scores, run(chosen).cpu()])
        if not scores.isfinite().all():
            break
        search.learn(known, scores)
        if (error := search.error()) <= tolerance:
            return Approximation(search.scores(), len(known), error)
    everything = torch.zeros(count, dtype=torch.float64).index_copy_(0, known, scores)
    rest = torch.ones(count, dtype=torch.bool).index_fill_(0, known, False).nonzero()[:, 0]
    return Approximation(everything.index_copy_(0, rest, run(rest).cpu().double()), count, 0.0)


def _next_round(done: int, channels: int) -> int:
    if done:
        return _STEP * math.ceil(done / 4 / _STEP)
    return max(_FIRST, _STEP * int(_FIRST_SHARE * channels / _STEP))


class _Search:
    """What is known of one image's scores. It is all on the processor, in float64."""

    def __init__(self, masks: ChannelMasks) -> None:
        channels = masks.distinct.detach().cpu().double()
        small = min(channels.shape[1], _COMPARED_SIDE), min(channels.shape[2], _COMPARED_SIDE)
        self._channels, self._copies = channels, masks.copies.cpu().double()
        self._small = functional.adaptive_avg_pool2d(channels, small).flatten(1)
        low, high = channels.flatten(1).aminmax(dim=1, keepdim=True)
        self._guesser = ScoreGuesser((self._small - low) / (high - low + 1e-8))
        self._guess: Guess = self._guesser.prior()
        self._random = torch.Generator().manual_seed(0)

    def learn(self, known: Tensor, scores: Tensor) -> None:
        self._guess = self._guesser.guess(known, scores)

    def scores(self) -> Tensor:
        """Return the guesses plus half their variance, so each weight is its expected value."""
        return self._guess.mean + self._guess.covariance.diagonal().clamp(min=0) / 2

    def most_useful(self, known: Tensor, count: int) -> Tensor:
        """Choose, in turn, the masks whose scores would remove most of the map's variance."""
        covariance, weights = self._guess.covariance, self._weights(self.scores())
        # The map is scaled in the end, so neither its level nor its height matters.
        centered = self._small - self._small.mean(dim=1, keepdim=True)
        direction = functional.normalize(weights @ centered, dim=0)
        effects = weights[:, None] * (centered - torch.outer(centered @ direction, direction))
        told, variances = covariance @ effects, covariance.diagonal().clone()
        is_open = torch.ones(len(weights), dtype=torch.bool).index_fill_(0, known, False)
        chosen, columns = [], covariance.new_zeros(count, len(weights))
        for turn in range(count):
            gains = told.square().sum(dim=1) / variances.clamp(min=1e-300)
            chosen.append(best := int(gains.masked_fill_(~is_open, -1).argmax()))
            spread = variances[best].clamp(min=1e-300).sqrt()
            columns[turn] = (covariance[best] - columns[:, best] @ columns) / spread
            told -= torch.outer(columns[turn], told[best] / spread)
            variances -= columns[turn].square()
            is_open[best] = False
        return torch.tensor(chosen)

    def error(self) -> float:
        """Return the error that 95% of the possible exact maps stay under."""
        draws = self._guess.mean.lerp(self._guess.draws(_DRAWS, self._random), _CAUTION)
        possible = torch.cat([self.scores()[None], draws])
        maps = (self._weights(possible) @ self._channels.flatten(1)).float()
        maps = functional.interpolate(
            maps.view(-1, 1, *self._channels.shape[1:]), _DRAWN_SIDE, mode="bilinear"
        )
        top = top_pixels(maps)
        return float(lost_share(top[1:], top[:1]).quantile(_CERTAINTY))

    def _weights(self, scores: Tensor) -> Tensor:
        return (scores + self._copies.log()).softmax(dim=-1)


def top_pixels(maps: Tensor) -> Tensor:
    """Mark each map's top pixels, as (maps, pixels). Those that tie with the last are in."""
    flat = maps.flatten(1)
    highest = flat.topk(math.ceil(TOP * flat.shape[1]), sorted=False).values
    return flat >= highest.amin(dim=1, keepdim=True)


def lost_share(exact: Tensor, approximate: Tensor) -> Tensor:
    """Return the share of the exact top pixels that the approximate ones lack."""
    return (exact & ~approximate).sum(dim=1) / exact.sum(dim=1)
