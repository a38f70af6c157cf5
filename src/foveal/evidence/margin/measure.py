"""The margin: the target's log-odds with only a map's top pixels, less that without them."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from foveal.evidence.cost import costs
from foveal.evidence.margin.tables import SHARES
from foveal.evidence.probe_batch import ImageProbe, ProbeBatch
from foveal.heatmaps.controls import Control
from foveal.stats.arrays import Array, same_maps


def batch_margins(batch: ProbeBatch) -> Iterator[dict[str, object]]:
    """Yield the margin of each map of each image.

    Stored maps are not drawn again, and methods that drew the same map share its passes.
    """
    maps = batch.maps_reusing([m for m in batch.methods if not isinstance(m, Control)])
    passes = costs(batch, maps)
    for i, row in enumerate(batch.rows):
        found = margins(batch.image_probe(i, "blur"), [maps[key][i] for key in maps])
        for key, margin in zip(maps, found, strict=True):
            yield {"row": row, "method": key, "margin": margin, "passes": passes[key][i]}


def margins(probe: ImageProbe, maps: list[Array]) -> Array:
    """Return each map's margin on the probe's image: four passes for each distinct map."""
    first = [next(i for i, other in enumerate(maps) if same_maps(one, other)) for one in maps]
    distinct, position = np.unique(first, return_inverse=True)
    places = torch.stack([probe.order.ranks(maps[i]) for i in distinct])
    counts = places.new_tensor([round(share * places[0].numel()) for share in SHARES])
    top = places[:, None] < counts[:, None, None]
    kept = torch.stack([top, ~top], dim=2).flatten(0, 2)[:, None]

    def changed(part: slice) -> Tensor:
        return torch.where(kept[part], probe.image, probe.blank)

    logits = probe.outputs(changed, len(kept))  # first, since a pass tells what the outputs are
    odds = probe.network.task.log_odds(logits)[:, probe.target]
    with_only, without = odds.view(len(distinct), len(SHARES), 2).unbind(dim=2)
    return (with_only - without).mean(dim=1).numpy()[position]
