"""Draw the maps again with other weights, another target or a disturbed image."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from foveal.digests import derived_seed
from foveal.evidence.probe_batch import ProbeBatch
from foveal.evidence.sanity.tables import RANDOM_NETWORKS
from foveal.heatmaps.engine import Explainer
from foveal.models.model import Model
from foveal.stats.arrays import Array
from foveal.tasks import Ordinal, Regression, Task

#: The share of the layers, from the head down, that gets random weights. The head always does.
CASCADE = {"randomized_head": 0, "randomized_third": 1 / 3, "randomized_two_thirds": 2 / 3}
_NOISE = 0.02
_CELLS = 56


def similarities(batch: ProbeBatch, *, every: bool) -> Iterator[tuple[str, dict[str, Array]]]:
    """Yield, for each change and each method, every image's similarity to its first map.

    Unless `every` change is wanted, that is only the one on which the advice rests.
    """
    model, images, maps, seed = batch.network, batch.images, batch.maps, batch.model.seed
    first = {key: centered_ranks(maps[key]) for key in maps}

    def compared(
        network: Model, inputs: Tensor, targets: Array, *, flip: bool = False
    ) -> dict[str, Array]:
        drawn = Explainer(network, batch.methods).explain(inputs, targets)
        again = {key: drawn[key][..., ::-1] if flip else drawn[key] for key in drawn}
        return {key: correlation(first[key], centered_ranks(again[key])) for key in again}

    # The randomization test of Adebayo et al. (2018). One network alone can give 0.4 or 0.7.
    seeds = [seed, *(derived_seed(seed, "sanity", n) for n in range(1, RANDOM_NETWORKS))]
    drawn = [compared(model.randomized(one), images, maps.targets) for one in seeds]
    yield "randomized_all", {key: np.mean([one[key] for one in drawn], axis=0) for key in maps}
    if not every:
        return
    cascade = model.randomized_from_head(seed, list(CASCADE.values()))
    for name, network in zip(CASCADE, cascade, strict=True):
        yield name, compared(network, images, maps.targets)
    probabilities = model.task.probabilities(batch.outputs(images)).cpu().numpy()
    others = _other_targets(batch.model.task, probabilities, maps.targets)
    alike = compared(model, images, others)
    yield "other_class", {k: np.where(others == maps.targets, np.nan, alike[k]) for k in alike}
    yield "flip", compared(model, images.flip(-1), maps.targets, flip=True)
    normalization = model.spec.normalization
    noise = torch.randn(images.shape, generator=torch.Generator().manual_seed(seed)).to(images)
    noisy = normalization.apply((normalization.undo(images) + _NOISE * noise).clamp(0, 1))
    yield "noise", compared(model, noisy, maps.targets)


def centered_ranks(maps: Array) -> Array:
    """Return the ranks of each map's cells less their mean. Tied cells share their mean rank."""
    step, ranks = max(1, min(maps.shape[1:]) // _CELLS), []
    # Rounded, so that noise in the last digits does not put equal pixels in an order.
    for cells in maps[:, ::step, ::step].reshape(len(maps), -1).round(5):
        _, level, counts = np.unique(cells, return_inverse=True, return_counts=True)
        ranks.append((counts.cumsum() - (counts + len(cells)) / 2)[level])
    return np.stack(ranks)


def correlation(x: Array, y: Array) -> Array:
    """Correlate each pair of centered ranks: NaN if the first map is empty, 0 if the second is."""
    lengths = np.linalg.norm(x, axis=1) * np.linalg.norm(y, axis=1)
    return np.where(x.any(axis=1), (x * y).sum(axis=1) / np.maximum(lengths, 1e-12), np.nan)


def _other_targets(task: Task, probabilities: Array, targets: Array) -> Array:
    """Choose for each image a target whose map should differ, or its own if there is no other."""
    count = probabilities.shape[1]
    if isinstance(task, Ordinal):  # the farthest cut
        return np.where(2 * targets < count - 1, count - 1, 0)
    if isinstance(task, Regression):  # the opposite direction
        return (targets + count // 2) % count
    return np.where(np.eye(count)[targets], -np.inf, probabilities).argmax(axis=1)
