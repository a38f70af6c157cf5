"""The margin: the target's log-odds with only a map's top pixels, less that without them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import torch

from foveal.evidence.cost import costs
from foveal.evidence.known_answer.tables import KNOWN_ANSWER
from foveal.evidence.margin.patients import planned_images
from foveal.evidence.margin.ruled_out import not_sane, wrong_mark
from foveal.evidence.margin.stopping import in_rounds
from foveal.evidence.margin.tables import SHARES
from foveal.evidence.probe_batch import AllFolds, ImageProbe, ProbeBatch
from foveal.evidence.probe_sample import IMAGE_CONTROLS
from foveal.evidence.rounds import by_fold
from foveal.evidence.sanity.tables import SANITY
from foveal.heatmaps.engine import BATCH_SIZE
from foveal.heatmaps.settings import HeatmapSettings
from foveal.models.model import finite
from foveal.stats.arrays import Array, same_maps


def tested_margins(folds: AllFolds, show: Callable[[float], None]) -> pd.DataFrame:
    """Return the rows of `MEASURED`. Data sets that are pooled go through their rounds together."""
    model, planned = folds.model, planned_images(folds.model)
    keys = [str(method.key) for method in folds.methods]
    compared = folds.results.compared
    compared = replace(compared, keys=keys, controls={*compared.controls, *IMAGE_CONTROLS})
    missing_marks, seen = wrong_mark(folds.earlier.table(KNOWN_ANSWER)), set[int]()

    def measure(rows: pd.Index, keys: list[str]) -> pd.DataFrame:
        found = list[dict[str, object]]()
        for fold, batch in _batches(folds, rows.to_numpy(), keys):
            found += ({"fold": fold} | row for row in _batch_margins(batch))
            seen.update(batch.rows)
            show(len(seen) / len(planned))
        return pd.DataFrame(found)

    parts, sanity = [], partial(folds.earlier.table, SANITY)
    for whole in (one for one in model.evaluations if one.role != "part"):
        rankings = [
            (one.of(planned), missing_marks | not_sane(sanity(dataset=one.name)))
            for one in model.evaluations
            if set(one.datasets) <= set(whole.datasets)
        ]
        parts.append(in_rounds(whole.of(planned), rankings, compared, measure))
    return pd.concat(parts)


def _batches(folds: AllFolds, rows: Array, keys: list[str]) -> Iterator[tuple[str, ProbeBatch]]:
    model, methods = folds.model, [method for method in folds.methods if method.key in keys]
    for name, network, own in by_fold(folds, rows):
        fold = next(one for one in folds.results.folds if one.fold == name)
        targets = model.task.targets(fold.predictions, model.options(HeatmapSettings).target)
        for start in range(0, len(own), BATCH_SIZE):
            part = own[start : start + BATCH_SIZE]
            bench, numbers = (network, methods), model.task.target_numbers(targets[part])
            yield name, ProbeBatch(model, *bench, folds.prepared, part, numbers, fold.maps)


def _batch_margins(batch: ProbeBatch) -> Iterator[dict[str, object]]:
    maps, passes = dict(batch.maps), costs(batch, batch.maps)
    for i, row in enumerate(batch.rows):
        found = margins(batch.image_probe(i, "blur"), [maps[key][i] for key in maps])
        for key, margin in zip(maps, found, strict=True):
            yield {"row": row, "method": key, "margin": margin, "passes": passes[key][i]}


def margins(probe: ImageProbe, maps: list[Array]) -> Array:
    """Return each map's margin on the probe's image: four passes for each distinct map."""
    first = [next(i for i, other in enumerate(maps) if _are_same(one, other)) for one in maps]
    distinct, position = np.unique(first, return_inverse=True)
    counts = [round(share * maps[0].size) for share in SHARES]
    top = torch.stack([probe.order.tops(maps[i], counts) for i in distinct])
    kept = torch.stack([top, ~top], dim=2).flatten(0, 2)[:, None]
    changed = (torch.where(part, probe.image, probe.blank) for part in kept.split(probe.batch_size))
    # The passes come first, since they tell what the outputs are.
    logits = finite(torch.cat([probe.network.probe_logits(part) for part in changed]))
    odds = probe.network.task.log_odds(logits.cpu().double())[:, probe.target]
    with_only, without = odds.view(len(distinct), len(SHARES), 2).unbind(dim=2)
    return (with_only - without).mean(dim=1).numpy()[position]


def _are_same(one: Array, other: Array) -> bool:
    """A few pixels tell most maps apart."""
    return same_maps(one[::8, ::8], other[::8, ::8]) and same_maps(one, other)
