"""A column such as the site cannot be swapped. So the model is compared within its groups."""

import warnings

import numpy as np
import pandas as pd
from scipy.special import logit

from foveal.evidence.shortcuts.donors import SwapPlan
from foveal.evidence.shortcuts.estimates import predicts_label, testable_classes
from foveal.stats.arrays import Array
from foveal.stats.bootstrap import bootstrap
from foveal.stats.classification import auroc_within, ranking_metrics, ratio
from foveal.tasks import Task

_SUREST, _LEAST_COVERED = 1e-15, 0.9


def stored_log_odds(predictions: pd.DataFrame, task: Task) -> pd.DataFrame:
    """Return each image's log-odds for each target, averaged over the folds that tested it."""
    if task.has_probabilities:
        scores = logit(predictions[task.columns].clip(_SUREST, 1 - _SUREST))
    else:
        scores = pd.DataFrame(task.encode(predictions.predicted), predictions.index)
    return scores.groupby(level=0).mean()


def column_test(
    levels: pd.Series, plan: SwapPlan, log_odds: pd.DataFrame, *, draws: int, seed: int
) -> dict[str, float]:
    """Return cells of `shortcuts.csv`. Some are missing if no group holds two classes."""
    images = plan.surveyed
    groups = pd.get_dummies(levels[images.index].astype(str)).to_numpy(float)
    row = predicts_label(10 * groups, images, draws=draws, seed=seed)
    row |= {"n": len(images), "n_patients": images.group.nunique()}
    if not (names := testable_classes(images)):
        return row
    of_targets = log_odds.loc[images.index].to_numpy()
    classes = [
        ((images.side == name).to_numpy(), plan.classes[name].log_odds(of_targets))
        for name in (plan.classes if len(plan.classes) == 2 else names)
    ]

    def statistics(weights: Array) -> Array:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            return np.mean([_of_one_side(*side, groups, weights) for side in classes], axis=0)

    found = bootstrap(statistics, images.group.to_numpy(), draws=draws, seed=seed)
    row |= dict(zip(("reliance", "auroc_pooled", "auroc_within"), found.value, strict=False))
    row["gap"] = np.mean([scores[own].mean() - scores[~own].mean() for own, scores in classes])
    row |= {"gap_low": found.low[3], "gap_high": found.high[3]}
    return row if np.isnan(found.value[0]) else row | {"low": found.low[0], "high": found.high[0]}


def _of_one_side(own: Array, scores: Array, groups: Array, weights: Array) -> Array:
    """Return each draw's reliance, AUROC pooled and within groups, and their difference.

    The reliance is the side's mean score with its own mix of groups, less that with the other
    images' mix. A group that lacks either has no part in it, so such groups must be small.
    """
    inside, outside = weights * own @ groups, weights * ~own @ groups
    mixed = (inside > 0) & (outside > 0)
    means = np.nan_to_num(ratio(weights * own * scores @ groups, inside))
    ours, theirs = (
        ratio((n * mixed * means).sum(axis=1), (n * mixed).sum(axis=1)) for n in (inside, outside)
    )
    covered = ((inside + outside) * mixed).sum(axis=1) / weights.sum(axis=1)
    reliance = np.where(covered >= _LEAST_COVERED, ours - theirs, np.nan)
    within = auroc_within(own, scores, groups.argmax(axis=1), weights)
    pooled = ranking_metrics(own, scores, weights)["auroc"]
    return np.column_stack([reliance, pooled, within, pooled - within])
