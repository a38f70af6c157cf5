"""Measure the vertical cup-to-disc ratio, and compare it with a model's score."""

import numpy as np
import pandas as pd

from foveal.evidence.performance.doubt import intervals
from foveal.evidence.performance.questions import yes_or_no
from foveal.stats.arrays import Array
from foveal.stats.bootstrap import bootstrap
from foveal.stats.classification import ranking_metrics, ratio, share
from foveal.stats.distributions import mid_ranks
from foveal.tasks import Task

_MEASURES = "correlation", "auroc_ratio", "auroc_model"


def height(coverage: Array) -> float:
    """Return a mask's extent from top to bottom, to a part of a pixel.

    It is NaN if the picture's edge cuts the mask off.
    """
    profile = coverage.max(axis=1).astype(float)
    if not len(inside := np.flatnonzero(profile >= 0.5)):
        return 0
    top, bottom = inside[0], inside[-1]
    if top == 0 or bottom == len(profile) - 1:
        return np.nan
    beyond = [
        (profile[last] - 0.5) / (profile[last] - profile[outside])
        for last, outside in ((top, top - 1), (bottom, bottom + 1))
    ]
    return float(bottom - top + sum(beyond))


def vertical_ratio(cup: Array, disc: Array) -> float:
    """Return the cup's height as a share of the disc's. Stretching a picture leaves it as it is."""
    return min(height(cup) / whole, 1) if (whole := height(disc)) > 0 else np.nan


def compared(
    rows: pd.DataFrame, task: Task, target: str, *, draws: int, seed: int
) -> dict[str, float]:
    """Return cells of `cup_ratio.csv`, for predictions that each have their image's `ratio`.

    Both AUROCs come from the same images and the same resampled patients.
    """
    ratios, rounds = rows.ratio.to_numpy(), rows["round"].to_numpy()
    if task.has_probabilities:
        truth, _, scores = yes_or_no(task, rows, target)
        is_known = task.is_known(rows.label, target) & (rows.label != "").to_numpy()
    else:
        scores = rows.predicted.to_numpy(float) * (1 if target == task.target_names[0] else -1)
        truth = is_known = np.zeros(len(rows), bool)

    def of_round(own: Array, weights: Array) -> list[Array]:
        model, measured = (
            ranking_metrics(truth[own], values[own], (weights * is_known)[:, own])["auroc"]
            for values in (scores, ratios)
        )
        ranks = mid_ranks(scores[own]), mid_ranks(ratios[own])
        return [_correlation(*ranks, weights[:, own]), measured, model, model - measured]

    def statistics(weights: Array) -> Array:
        return np.mean([of_round(rounds == one, weights) for one in np.unique(rounds)], axis=0).T

    found = bootstrap(statistics, rows.patient.to_numpy(str), draws=draws, seed=seed)
    fewer = min(rows.patient[is_known & side].nunique() for side in (truth, ~truth))
    counts = np.array([rows.patient.nunique(), fewer, fewer])
    ends = intervals(["correlation", "auroc", "auroc"], found.value[:3], found.se[:3], counts)
    cells = {"difference": found.value[3], "low": found.low[3], "high": found.high[3]}
    for name, value, low, high in zip(_MEASURES, found.value, *ends, strict=False):
        cells |= {name: value, f"{name}_low": low, f"{name}_high": high}
    return cells


def _correlation(x: Array, y: Array, weights: Array) -> Array:
    mean_x, mean_y = share(x, weights), share(y, weights)
    spread = (share(x * x, weights) - mean_x**2) * (share(y * y, weights) - mean_y**2)
    return ratio(share(x * y, weights) - mean_x * mean_y, np.sqrt(spread.clip(0).round(6)))
