"""Compare what a batch norm stored in training with what it receives under a normalization."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from foveal.models.inputs import Normalization, as_tensor
from foveal.pipeline.input_check.trial import FIRST, Trial

#: A feature with less than this share of a usual one's variance has died in training.
_DEAD = 1e-4
_AT_ONCE = 4
#: Between public cameras, the right normalization was at most 1.22 away. It was nearer than any
#: other, or than the other order of colors, by at least 0.18 (benchmarks/cameras.py).
FARTHEST, _CONFIRMING_LEAD, REFUTING_LEAD = 1.5, 0.15, 0.1


def distances(trial: Trial, rivals: Sequence[Normalization]) -> list[float]:
    """Return the distances of the model's normalization, of `standardizing`, and of each rival.

    There are none if no batch norm has stored anything.
    """
    model, spec = trial.model, trial.model.spec
    if not (norm := model.first_batch_norm()) or not norm.has_learned:
        return []
    pictures = as_tensor(trial.pictures(spec.steps, 0, FIRST), model.device)
    tried = spec.normalization, standardizing(pictures, spec.normalization), *rivals
    with model.running():
        seen = [moments(norm.receives, one.apply(pictures)) for one in tried]
    return [distance(one, (norm.mean, norm.variance)) for one in seen]


def confirms(own: float, rival: float, standardized: float) -> bool:
    """Say whether these distances speak for the first way of feeding the model.

    Statistics that stayed frozen in fine-tuning fit standardized images best. So do those of a
    model with its data set's own values. Neither says anything for another normalization.
    """
    return own <= min(FARTHEST, rival - _CONFIRMING_LEAD, standardized + REFUTING_LEAD)


def moments(receives: Callable[[Tensor], Tensor], images: Tensor) -> tuple[Tensor, Tensor]:
    """Return the mean and the variance of each feature that a batch norm `receives`."""
    parts = [
        torch.var_mean(receives(part).float(), (2, 3), correction=0)
        for part in images.split(_AT_ONCE)
    ]
    variances, means = (torch.cat(each) for each in zip(*parts, strict=True))
    return means.mean(dim=0), variances.mean(dim=0) + means.var(dim=0, correction=0)


def distance(seen: tuple[Tensor, Tensor], stored: tuple[Tensor, Tensor]) -> float:
    """Return how far two such pairs are apart, as a mean over the features.

    d = |m - M| / sqrt(s S) + |log(s / S)|, for the means m, M and the standard deviations s, S
    """
    mean, variance, stored_mean, stored_variance = (
        one.detach().cpu().double() for one in (*seen, *stored)
    )
    std, stored_std = (one.clamp(min=1e-24).sqrt() for one in (variance, stored_variance))
    each = (mean - stored_mean).abs() / (std * stored_std).sqrt() + (std / stored_std).log().abs()
    return float(each[stored_variance >= _DEAD * stored_variance.quantile(0.75)].mean())


def standardizing(pictures: Tensor, like: Normalization) -> Normalization:
    """Return the normalization by the pictures' own mean and deviation."""
    channels = Normalization((0,), (1,), like.channels).apply(pictures)
    std, mean = torch.std_mean(channels, (0, 2, 3))
    return Normalization(mean.tolist(), std.clamp(min=1e-3).tolist(), like.channels)
