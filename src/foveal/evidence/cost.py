"""What it costs to draw a map."""

from typing import TYPE_CHECKING

import numpy as np

from foveal.stats.arrays import Array
from foveal.store.columns import integer

if TYPE_CHECKING:
    from foveal.evidence.probe_batch import ProbeBatch
    from foveal.heatmaps.result import Heatmaps

PASSES = integer("passes", "passes", "What one map costs, in forward passes. For several, the mean")


def costs(batch: "ProbeBatch", maps: "Heatmaps") -> dict[str, Array]:
    """Return, for each method and image, the forward passes that its map takes."""
    usual = dict.fromkeys(maps, 0)
    if any(method.has_own_passes for method in batch.methods):
        usual = batch.explainer.passes(batch.images[:1])
    return {key: 1 + maps.passes.get(key, np.full(len(batch.rows), usual[key])) for key in maps}
