"""The raw maps of one batch of images."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from foveal.errors import FovealError
from foveal.heatmaps.method import RawMap
from foveal.heatmaps.scaling import is_flat
from foveal.stats.arrays import Array


@dataclass(frozen=True)
class Batch:
    """Raw maps as (N, layers, h, w): never negative, and all zero where they were constant."""

    raw: dict[str, Tensor]
    #: For each method, what it says of each map: `ambiguous`, and perhaps `passes` and `error`.
    facts: dict[str, dict[str, Array]]
    targets: Array
    probabilities: Array
    logits: Array

    def empty(self, key: str) -> Array:
        return ~self.raw[key].flatten(1).any(dim=1).cpu().numpy()

    def fact(self, name: str) -> dict[str, Array]:
        """Return this fact for each method that states it."""
        return {key: facts[name] for key, facts in self.facts.items() if name in facts}

    @classmethod
    def joined(cls, parts: list["Batch"]) -> "Batch":
        return cls(
            {key: torch.cat([part.raw[key] for part in parts]) for key in parts[0].raw},
            {key: joined_facts([part.facts[key] for part in parts]) for key in parts[0].raw},
            np.concatenate([part.targets for part in parts]),
            np.concatenate([part.probabilities for part in parts]),
            np.concatenate([part.logits for part in parts]),
        )


def joined_facts(parts: list[dict[str, Array]]) -> dict[str, Array]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def cleaned(key: str, drawn: Tensor | RawMap, count: int) -> tuple[Tensor, dict[str, Array]]:
    result = drawn if isinstance(drawn, RawMap) else RawMap(drawn)
    maps = result.values.detach().float()
    if maps.ndim not in (3, 4) or len(maps) != count or (maps.ndim == 4 and maps.shape[1] > 2):
        raise FovealError(f"'{key}' must return (images, height, width), not {tuple(maps.shape)}.")
    maps = maps[:, None] if maps.ndim == 3 else maps
    broken = ~maps.isfinite().flatten(2).all(dim=2)
    maps = maps.relu()
    maps.masked_fill_((broken | is_flat(maps))[..., None, None], 0)
    said = {"ambiguous": result.ambiguous, "passes": result.passes, "error": result.error}
    facts = {name: values.cpu().numpy() for name, values in said.items() if values is not None}
    return maps, {"ambiguous": np.zeros(count, dtype=bool)} | facts
