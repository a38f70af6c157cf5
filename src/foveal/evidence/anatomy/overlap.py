"""Per-image overlap of maps with masks, in time linear in the images and constant memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from foveal.evidence.focus.rule import FocusRule
from foveal.stats.arrays import Array

MEASURES = (
    "activation_ratio",
    "structure_ratio",
    "valid_activation_ratio",
    "valid_area_ratio",
    "other_patients_ratio",
    "own_fit",
    "ceiling",
)


@dataclass(frozen=True)
class Readers:
    """Functions of an image's position: its maps and masks as (count, H, W), its valid area."""

    maps: Callable[[int], Array]
    masks: Callable[[int], Array]
    valid: Callable[[int], Array] | None


def measure_overlap(
    images: pd.DataFrame,
    read: Readers,
    *,
    methods: Sequence[str],
    structures: Sequence[str],
    rule: FocusRule,
) -> pd.DataFrame:
    """Repeat each row of `images` per method and structure, and add the MEASURES.

    `images` has the columns `patient` and `stratum`; its index is what the readers are given.
    """
    values = np.full((len(images), len(MEASURES), len(methods), len(structures)), np.nan)
    for members in images.groupby("stratum").indices.values():
        values[members] = _Stratum(images.iloc[members], read, rule).measure(values.shape[1:])
    pairs = pd.MultiIndex.from_product([methods, structures], names=["method", "structure"])
    rows = images.merge(pairs.to_frame(index=False), how="cross")
    rows[list(MEASURES)] = values.transpose(0, 2, 3, 1).reshape(len(rows), len(MEASURES))
    return rows


@dataclass(frozen=True)
class _Stratum:
    images: pd.DataFrame
    read: Readers
    rule: FocusRule

    def measure(self, shape: tuple[int, ...]) -> Array:
        """Return the MEASURES.

        `own_fit` is the inner product of focus and mask, each less its stratum's mean.
        """
        ids, count = self.images.index.to_numpy(), len(self.images)
        values = np.full((count, *shape), np.nan)
        activation, structure, valid_activation, valid_area, others, own_fit, ceiling = (
            values.swapaxes(0, 1)
        )
        patients = self.images.groupby("patient").indices.values()
        all_masks, all_patients = (np.zeros_like(self._masks(ids[0])) for _ in range(2))
        for members in patients:
            all_masks += (own := self._mask_sum(ids[members]))
            all_patients += own / len(members)
        all_focus, best = np.zeros((shape[1], all_masks.shape[1])), FocusRule(top=self.rule.top)
        for members in patients:
            other_masks = all_patients - self._mask_sum(ids[members]) / len(members)
            for i in members:
                maps, masks = _flat(self.read.maps(ids[i])), self._masks(ids[i])
                against = np.concatenate([masks, other_masks, all_masks])
                on = np.empty((len(maps), len(against)))
                for method, (places, weights) in enumerate(map(self.rule.focus, maps)):
                    all_focus[method][places] += weights
                    on[method] = against.take(places, axis=1) @ weights
                activation[i], on_others, on_all = np.split(on, 3, axis=1)
                structure[i] = masks.mean(axis=1)
                ceiling[i] = [best.share_on(mask, mask) for mask in masks]
                if len(patients) > 1:
                    others[i] = on_others / (len(patients) - 1)
                    own_fit[i] = activation[i] - on_all / count
                if self.read.valid and len(inside := np.flatnonzero(self.read.valid(ids[i]))):
                    maps, masks = maps.take(inside, axis=1), masks.take(inside, axis=1)
                    valid_activation[i] = [self.rule.share_on(one, masks) for one in maps]
                    valid_area[i] = masks.mean(axis=1)
        for i in range(count):
            own_fit[i] -= all_focus @ (self._masks(ids[i]) - all_masks / count).T / count
        return values

    def _masks(self, image: int) -> Array:
        return _flat(self.read.masks(image)).astype(np.float64)

    def _mask_sum(self, images: Array) -> Array:
        return sum((self._masks(image) for image in images[1:]), self._masks(images[0]))


def _flat(stack: Array) -> Array:
    return stack.reshape(len(stack), -1)
