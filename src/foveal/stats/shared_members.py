"""The interval of a mean whose observations share patients, as recipients or as donors."""

import numpy as np
from scipy import sparse

from foveal.stats.arrays import Array
from foveal.stats.distributions import t_quantile


def shared_members_interval(values: Array, members: Array, df: int) -> tuple[float, float, float]:
    """Return the mean over first members, and its 95% interval. `members` is (values, roles).

    Two observations may covary if they have a member in common (Aronow et al., 2015). That
    estimate is noisy, so the variance is never taken below the one by first members alone.
    """
    ids = np.unique(members, return_inverse=True)[1].reshape(members.shape)
    sizes = np.bincount(ids[:, 0])
    count = np.count_nonzero(sizes)
    weights = 1 / (count * sizes[ids[:, 0]])
    mean = float(weights @ values)
    if df < 1 or count < 2:
        return mean, np.nan, np.nan
    errors, rows = weights * (values - mean), np.indices(ids.shape)[0]
    has = sparse.csr_array((np.ones(ids.size), (rows.ravel(), ids.ravel())))
    shared = errors @ ((has @ has.T > 0) @ errors)
    variance = max(shared, np.square(np.bincount(ids[:, 0], errors)).sum()) * (df + 1) / df
    half = t_quantile(0.975, df) * np.sqrt(variance)
    return mean, mean - half, mean + half
