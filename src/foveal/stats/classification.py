"""Classification metrics under many weightings of the same observations at once.

Weights are (draws, observations), and every metric is (draws,). An undefined metric is NaN.
"""

import numpy as np

from foveal.stats.arrays import Array


def ratio(top: Array, bottom: Array) -> Array:
    return np.divide(top, bottom, out=np.full(top.shape, np.nan), where=bottom > 0)


def ranking_metrics(truth: Array, score: Array, weights: Array) -> dict[str, Array]:
    """Return the area under the ROC curve, and average precision as that under the PR curve.

    The sensitivity is that of the curve's last point with a specificity of 95% or more.
    """
    order = np.argsort(-score, kind="stable")
    starts = np.flatnonzero(np.r_[True, np.diff(score[order]) != 0])
    ranked = weights[:, order]
    hits = np.add.reduceat(ranked * truth[order], starts, axis=1)
    alarms = np.add.reduceat(ranked * ~truth[order], starts, axis=1)
    all_hits, all_alarms = hits.cumsum(axis=1), alarms.cumsum(axis=1)
    positives, negatives = all_hits[:, -1], all_alarms[:, -1]
    precision = all_hits / np.maximum(all_hits + all_alarms, 1e-12)
    found = np.where(20 * all_alarms <= negatives[:, None], all_hits, 0).max(axis=1)
    return {
        "auroc": ratio((alarms * (all_hits - hits / 2)).sum(axis=1), positives * negatives),
        "auprc": ratio((hits * precision).sum(axis=1), positives * (negatives > 0)),
        "sensitivity_at_95_specificity": ratio(found, positives * (negatives > 0)),
    }


def auroc_within(truth: Array, score: Array, groups: Array, weights: Array) -> Array:
    """Return the AUROC over the pairs of observations that lie in one group."""
    members = [groups == group for group in np.unique(groups)]
    areas = [ranking_metrics(truth[m], score[m], weights[:, m])["auroc"] for m in members]
    pairs = np.array([(weights @ (m & truth)) * (weights @ (m & ~truth)) for m in members])
    return ratio(np.nansum(areas * pairs, axis=0), pairs.sum(axis=0))


def decision_metrics(truth: Array, called: Array, weights: Array) -> dict[str, Array]:
    """Return sensitivity, specificity and the predictive values of a yes-or-no call."""
    hits, rejections = weights @ (truth & called), weights @ (~truth & ~called)
    return {
        "sensitivity": ratio(hits, weights @ truth),
        "specificity": ratio(rejections, weights @ ~truth),
        "ppv": ratio(hits, weights @ called),
        "npv": ratio(rejections, weights @ ~called),
    }


def share(flags: Array, weights: Array) -> Array:
    """Return the weighted mean of `flags`."""
    return ratio(weights @ flags, weights.sum(axis=1))


def quadratic_kappa(truth: Array, called: Array, weights: Array) -> Array:
    """Return Cohen's kappa with quadratic weights, for grades numbered by their place.

    It is 1 less the mean squared difference, as a share of that of independent calls.
    """
    x, y, xx, yy = (share(values, weights) for values in (truth, called, truth**2, called**2))
    return 1 - ratio(share((truth - called) ** 2, weights), xx + yy - 2 * x * y)


def youden_threshold(truth: Array, score: Array) -> float:
    """Return the highest s at which calling `score >= s` maximizes sensitivity + specificity."""
    if truth.all() or not truth.any():
        return np.nan
    candidates = np.unique(score)[::-1]
    hits, alarms = (
        len(s) - np.searchsorted(np.sort(s), candidates) for s in (score[truth], score[~truth])
    )
    # In whole numbers, so that rounding breaks no tie.
    return float(candidates[np.argmax(hits * (~truth).sum() - alarms * truth.sum())])
