"""DeLong's comparison of areas under ROC curves (DeLong et al., 1988; Obuchowski, 1997)."""

import numpy as np

from foveal.stats.arrays import Array
from foveal.stats.distributions import mid_ranks


def auc_influence(truth: Array, score: Array) -> tuple[float, Array]:
    """Return the area, and each observation's part in its error. Both classes must be present."""
    ranks, placements = mid_ranks(score), np.empty(len(score))
    positives, negatives = truth.sum(), (~truth).sum()
    placements[truth] = (ranks[truth] - mid_ranks(score[truth])) / negatives
    placements[~truth] = 1 - (ranks[~truth] - mid_ranks(score[~truth])) / positives
    auc = float(placements[truth].mean())
    return auc, (placements - auc) / np.where(truth, positives, negatives)


def auc_variance(influence: Array, truth: Array, clusters: Array) -> float:
    """Return the variance of an area or a difference. With clusters of one, it is DeLong's."""
    names, cluster = np.unique(clusters, return_inverse=True)
    sums = [np.bincount(cluster, influence * side, len(names)) for side in (truth, ~truth)]
    counts = [len(np.unique(cluster[side])) for side in (truth, ~truth)]
    if min(counts) < 2:
        return np.nan
    within = sum(s @ s * n / (n - 1) for s, n in zip(sums, counts, strict=True))
    return float(within + 2 * sums[0] @ sums[1] * len(names) / (len(names) - 1))
