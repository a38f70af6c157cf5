"""Batches of pictures that were decoded beforehand."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from foveal.stats.arrays import Array
from foveal.store.arrays import ArrayFile


@dataclass(frozen=True)
class Examples:
    """Some rows of the stored pictures, with their labels as `Task.encode` gives them."""

    pictures: ArrayFile
    rows: Array
    truth: Array
    #: How often each is drawn, in relation to the others.
    weights: Array | None = None

    def __len__(self) -> int:
        return len(self.rows)


@dataclass
class Batches:
    """With a seed, each epoch has an order of its own that a resumed run repeats."""

    examples: Examples
    size: int
    seed: int | None = None
    #: If given, each epoch draws the examples with these weights, and with replacement.
    weights: Array | None = None
    epoch: int = 0

    def __len__(self) -> int:
        return max(1, min(-(-len(self.examples) // self.size), len(self.examples) // 2))

    def __iter__(self) -> Iterator[list[Tensor]]:
        """Yield the pictures and the labels of each batch."""
        own = self.examples
        # Batches of equal size: a last one of two or three pictures would upset batch norm.
        for chosen in np.array_split(self._order(), len(self)):
            pictures, truth = own.pictures[own.rows[chosen]], own.truth[chosen]
            yield [torch.from_numpy(pictures), torch.from_numpy(truth)]

    def _order(self) -> Array:
        count = len(self.examples)
        if self.seed is None:
            return np.arange(count)
        rng = np.random.default_rng([self.seed, self.epoch])
        if self.weights is None:
            return rng.permutation(count)
        return rng.choice(count, count, p=self.weights / self.weights.sum())
