"""Compare what a batch norm stored in training with what it receives under a normalization."""

import torch
from torch import Tensor

from foveal.models.batch_norm import FirstBatchNorm
from foveal.models.inputs import Normalization

#: A feature with less than this share of a usual one's variance has died in training.
_DEAD = 1e-4
_AT_ONCE = 4


def distance(norm: FirstBatchNorm, pictures: Tensor, normalization: Normalization) -> float:
    """Return how far the pictures are from the stored statistics, as a mean over the features.

    d = |m - M| / sqrt(s S) + |log(s / S)|, for the means m, M and the standard deviations s, S
    """
    parts = [
        torch.var_mean(norm.receives(normalization.apply(part)).float(), (2, 3), correction=0)
        for part in pictures.split(_AT_ONCE)
    ]
    variances, means = (torch.cat(each).cpu().double() for each in zip(*parts, strict=True))
    variance = variances.mean(dim=0) + means.var(dim=0, correction=0)
    stored_mean, stored = (one.detach().cpu().double() for one in (norm.mean, norm.variance))
    seen, learned = (one.clamp(min=1e-24).sqrt() for one in (variance, stored))
    shift = (means.mean(dim=0) - stored_mean).abs() / (seen * learned).sqrt()
    each = shift + (seen / learned).log().abs()
    return float(each[stored >= _DEAD * stored.quantile(0.75)].mean())


def standardizing(pictures: Tensor, like: Normalization) -> Normalization:
    """Return the normalization by the pictures' own mean and deviation."""
    channels = Normalization((0,), (1,), like.channels).apply(pictures)
    std, mean = torch.std_mean(channels, (0, 2, 3))
    return Normalization(mean.tolist(), std.clamp(min=1e-3).tolist(), like.channels)
