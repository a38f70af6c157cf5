"""How far does the prediction fall when a structure is hidden, against its shape elsewhere?"""

import zlib
from collections.abc import Iterator

import numpy as np
import torch

from foveal.evidence.imputation import imputed
from foveal.evidence.probe_batch import ImageProbe, ProbeBatch
from foveal.models.borrow import borrowed
from foveal.stats.arrays import Array

_COPIES, _TRIES = 4, 200
_LEAST_INSIDE, _MOST_OVERLAP = 0.9, 0.2


def batch_falls(batch: ProbeBatch) -> Iterator[dict[str, object]]:
    masks, valid = batch.prepared.masks, batch.prepared.stored.valid
    for i, row in enumerate(batch.rows):
        with borrowed(batch.network):
            probe = batch.image_probe(i)
            falls = {
                structure: hiding_falls(probe, masks.coverage[position], valid[row])
                for structure, position in masks.positions.get(row, {}).items()
            }
        for structure, (fall, elsewhere) in falls.items():
            yield {"row": row, "structure": structure, "fall": fall, "fall_elsewhere": elsewhere}


def hiding_falls(probe: ImageProbe, mask: Array, valid: Array) -> tuple[float, float]:
    """The fall for the structure, and the mean for its copies; NaN if no copy finds room.

    A region is painted over from its surroundings, since a blurred disc would still be bright.
    """
    pixels, mask = probe.image.cpu().numpy(), mask > 0
    if mask.all() or not mask.any():
        return np.nan, np.nan
    # Places shared by all images would give all patients one error, which a t-test takes for real.
    rng = np.random.default_rng([probe.seed, zlib.crc32(pixels.tobytes() + mask.tobytes())])
    copies = copies_elsewhere(mask, valid, rng)
    hidden = torch.from_numpy(np.stack([imputed(pixels, cover) for cover in (mask, *copies)]))
    hidden = hidden.to(probe.image)
    falls = probe.whole - probe.follow(hidden.__getitem__, len(hidden))
    return falls[0], falls[1:].mean() if copies else np.nan


def copies_elsewhere(mask: Array, valid: Array, rng: np.random.Generator) -> list[Array]:
    """The mask mirrored or moved, whole, within the valid area and off the structure itself."""
    rows, columns = np.nonzero(mask)
    shape, copies = mask[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1], []
    for _ in range(_TRIES):
        turned = shape[:: rng.choice([-1, 1]), :: rng.choice([-1, 1])]
        top, left = rng.integers(np.subtract(mask.shape, shape.shape) + 1)
        place = np.s_[top : top + shape.shape[0], left : left + shape.shape[1]]
        inside, overlap = ((turned * other[place]).sum() / shape.sum() for other in (valid, mask))
        if inside >= _LEAST_INSIDE and overlap <= _MOST_OVERLAP:
            copies.append(np.zeros_like(mask))
            copies[-1][place] = turned
        if len(copies) == _COPIES:
            break
    return copies
