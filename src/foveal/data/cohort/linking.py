"""Number the images so that those which belong together share a number."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from foveal.stats.arrays import Array


def linked_groups(*keys: Sequence[str]) -> Array:
    """Number the images so that those joined by any key, even through others, share a number."""
    count = len(keys[0])
    firsts = []
    for key in keys:
        _, first, inverse = np.unique(np.asarray(key), return_index=True, return_inverse=True)
        firsts.append(first[inverse])
    return joined(
        count, np.column_stack([np.tile(np.arange(count), len(keys)), np.concatenate(firsts)])
    )


def joined(count: int, pairs: Array) -> Array:
    """Number `count` things so that those which a chain of pairs joins share a number."""
    links = coo_array((np.ones(len(pairs)), pairs.T), shape=(count, count))
    return connected_components(links, directed=False)[1]
