"""Do the probabilities mean what they say? Cox's calibration slope and intercept."""

import numpy as np
from scipy.special import expit, log_expit

from foveal.stats.arrays import Array


def calibration(truth: Array, log_odds: Array) -> tuple[Array, Array]:
    """Return the slope and the intercept, and each observation's part in their errors.

    The slope is that of a logistic regression of the truth on the log-odds. It is NaN where they
    separate the answers. The intercept is fitted with the slope held at 1.
    """
    values, influence = np.full(2, np.nan), np.zeros((len(truth), 2))
    if truth.all() or not truth.any():
        return values, influence
    sick, healthy, ones = log_odds[truth], log_odds[~truth], np.ones((len(truth), 1))
    if sick.min() < healthy.max() and healthy.min() < sick.max():
        centered = np.column_stack([log_odds - log_odds.mean(), ones])
        fitted, parts = _logistic(truth, centered, np.zeros(len(truth)))
        values[0], influence[:, 0] = fitted[0], parts[:, 0]
    fitted, parts = _logistic(truth, ones, log_odds)
    values[1], influence[:, 1] = fitted[0], parts[:, 0]
    return values, influence


def _logistic(truth: Array, design: Array, offset: Array) -> tuple[Array, Array]:
    """Fit by Newton's method, halving each step until it helps."""

    def fit_of(weights: Array) -> float:
        return log_expit(np.where(truth, 1, -1) * (design @ weights + offset)).sum()

    weights = np.zeros(design.shape[1])
    for _ in range(100):
        chance = expit(z := design @ weights + offset)
        curvature = design.T * (chance * expit(-z)) @ design
        influence = (design * (truth - chance)[:, None]) @ np.linalg.pinv(curvature)
        step, before = influence.sum(axis=0), fit_of(weights)
        while abs(step).max() > 1e-9 and fit_of(weights + step) < before:
            step = step / 2
        if abs(step).max() <= 1e-9:
            break
        weights = weights + step
    return weights, influence
