"""Check on a model's own pictures whether bfloat16 could change what the tests find."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from foveal.models.model import Model
from foveal.stats.arrays import Array

#: So many pictures are checked, each untouched and with two edits.
CHECKED = 8
#: The rules judge mean effects from 0.2 in log-odds, and sways from 0.2 of the difference between
#: two eyes. Rounding may move one effect, and so the mean of many, by a quarter of either.
MOST_ERROR = MOST_SHARE = 0.05
#: In gray levels, about the least that an edit changes.
_FAINT = 2


@dataclass(frozen=True)
class Rounding:
    """How far bfloat16 moves an edit's effect, as a root mean square, for the worst target."""

    #: In log-odds, and over the standard deviation of the pictures' log-odds.
    error: float
    share: float

    @property
    def is_harmless(self) -> bool:
        return self.error <= MOST_ERROR and self.share <= MOST_SHARE


def rounding_of(model: Model, pictures: Array) -> Rounding | None:
    """Score edits of these pictures in both precisions. None means that bfloat16 gains nothing."""
    whole = torch.tensor(pictures, dtype=torch.float32)
    if len(whole) < CHECKED or not (short := model.rounding(model.images(pictures[:1]))):
        return None
    images = model.images(torch.cat([whole, *_edited(whole)]).numpy())
    logits = [one.probe_logits(images).cpu().double() for one in (model, short)]
    exact, rounded = (model.task.log_odds(one).unflatten(0, (-1, len(whole))) for one in logits)
    moved = rounded - exact
    errors = (moved[1:] - moved[0]).square().mean(dim=(0, 1)).sqrt()
    worst = torch.stack([errors, errors / exact[0].std(dim=0)]).nan_to_num(torch.inf, torch.inf)
    return Rounding(*worst.amax(dim=1).tolist())


def _edited(pictures: Tensor) -> tuple[Tensor, Tensor]:
    """Return the pictures with a faint change in the middle, and blurred inside or outside it."""
    height, width = pictures.shape[1:3]
    middle = torch.zeros(height, width, 1, dtype=torch.bool)
    middle[height // 3 : -height // 3, width // 3 : -width // 3] = True
    coarse = functional.adaptive_avg_pool2d(pictures.movedim(3, 1), 8)
    blurred = functional.interpolate(coarse, (height, width), mode="bilinear").movedim(1, 3)
    hidden = torch.stack([~middle if place % 2 else middle for place in range(len(pictures))])
    return (pictures + _FAINT * middle).clamp(max=255), torch.where(hidden, blurred, pictures)
