"""Fit a threshold, and give each patient one that was fitted on the others."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from foveal.stats.arrays import Array

FOLDS = 5
BALANCED = "balanced"


def fitted_threshold(truth: Array, score: Array, aim: str = BALANCED, wanted: float = 0) -> float:
    """Return the threshold for calling `score >= threshold`. Both answers must occur.

    The aim is a wanted "sensitivity" or "specificity", with as much of the other as that leaves, or
    else their largest sum (Youden, 1950). The threshold is a round number about halfway between two
    scores, since one that lay on a score would miss new images that are just below it.
    """
    candidates = np.r_[1.0, np.unique(score)[::-1], 0.0]
    hits, alarms = (
        np.r_[0, len(s) - np.searchsorted(np.sort(s), candidates[1:-1])]
        for s in (score[truth], score[~truth])
    )
    sick, healthy = hits[-1], alarms[-1]
    if aim == "sensitivity":
        merit = np.where(hits >= wanted * sick - 1e-9, hits - alarms * (sick + 1), -np.inf)
    elif aim == "specificity":
        merit = np.where(healthy - alarms >= wanted * healthy - 1e-9, hits, -np.inf)
    else:
        merit = hits * healthy - alarms * sick
    best = merit.argmax()
    if best == 0 and candidates[1] >= 1:  # no probability keeps these false alarms out
        return np.inf
    return _round_between(candidates[best + 1], candidates[best])


def _round_between(lower: float, upper: float) -> float:
    middle, reach = (lower + upper) / 2, (upper - lower) / 4
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 16))
    return next((one for one in rounded if abs(one - middle) < reach), float(upper))


def cross_fitted(
    fit: Callable[[Array, Array], float], truth: Array, score: Array, patients: Array, seed: int
) -> Array:
    """Return each row's threshold, fitted on the patients of the other folds.

    Each answer needs two patients or more, which the folds share out evenly.
    """
    is_sick = pd.Series(truth).groupby(patients).mean().sample(frac=1, random_state=seed)
    order = is_sick.sort_values(kind="stable").index
    folds = order.get_indexer(patients) % FOLDS
    each = np.array([fit(truth[folds != k], score[folds != k]) for k in range(FOLDS)])
    return each[folds]
