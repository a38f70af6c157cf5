"""How well predicted values match measured ones, under many weightings at once."""

import numpy as np

from foveal.stats.arrays import Array
from foveal.stats.classification import ratio, share

METRICS = (
    *("correlation", "mae", "mae_guessing", "mae_gain", "rmse", "r2"),
    *("bias", "agreement_low", "agreement_high"),
)


def regression_metrics(truth: Array, called: Array, weights: Array) -> dict[str, Array]:
    """Return `METRICS` for weights of (draws, observations). Guessing answers their mean.

    `bias` is the mean of predicted less measured, and Bland and Altman's limits of agreement lie
    1.96 standard deviations of that difference on both sides of it.
    """
    count = weights.sum(axis=1)

    def centered(values: Array) -> Array:
        offsets = values - share(values, weights)[:, None]
        return np.where(abs(offsets) > 1e-12 * abs(values).max(), offsets, 0)

    def mean(values: Array) -> Array:
        return ratio((weights * values).sum(axis=1), count)

    errors, x, y = called - truth, centered(truth), centered(called)
    mae, guessing, squared, bias = mean(abs(errors)), mean(abs(x)), mean(errors**2), mean(errors)
    limit = 1.96 * np.sqrt(ratio(count * mean(centered(errors) ** 2), count - 1))
    # A constant prediction is unrelated to labels that differ.
    related = ratio(mean(x * y), np.sqrt(mean(x**2) * np.where(mean(y**2) > 0, mean(y**2), 1)))
    values = (
        *(related, mae, guessing, 1 - ratio(mae, guessing)),
        *(np.sqrt(squared), 1 - ratio(squared, mean(x**2)), bias, bias - limit, bias + limit),
    )
    return dict(zip(METRICS, values, strict=True))
