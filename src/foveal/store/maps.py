"""One method's maps from one trained model, kept at their own resolution."""

from collections.abc import Sequence
from functools import cached_property, reduce
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from foveal.data.geometry import Shape
from foveal.stats.arrays import Array
from foveal.store.arrays import ArrayFile
from foveal.store.columns import flag, integer, optional, share, text
from foveal.store.common_columns import DATASET, IMAGE
from foveal.store.tables import Table

LAYER = text("layer", "The module that the method read, if any")
EMPTY = flag("empty", "The map is constant, and so all zeros")
AMBIGUOUS = flag("ambiguous", "The map's sign is a guess")
TARGET = text("target", "What the map explains")
_PRECISION = text(
    "precision", "`float32`, `float16`, `bfloat16`, or `mixed`: bfloat16 for any masked passes"
)
PASSES = integer("passes", "passes", "Of an approximation: the masked passes that it took")
ERROR = share("error", "Its estimate of how many of the exact map's top-5% pixels it lacks at most")
MAP_INDEX = Table(
    "index",
    "map in `raw.npy`",
    *(DATASET, IMAGE, TARGET, LAYER, EMPTY, AMBIGUOUS),
    *optional(_PRECISION, PASSES, ERROR),
)


class StoredMaps:
    """`raw.npy` is (images, layers, height, width); `index.csv` says which image each row is."""

    def __init__(self, folder: Path) -> None:
        self.raw = ArrayFile(folder / "raw.npy")
        self.folder = folder

    @cached_property
    def index(self) -> pd.DataFrame:
        return MAP_INDEX.read(self.folder)

    def join(self, parts: Sequence["StoredMaps"]) -> None:
        """Write these maps one after the other."""
        index = pd.concat(part.index for part in parts)
        for part in parts:
            self.raw.append(part.raw[:], total=len(index))
        MAP_INDEX.write(index, self.folder)

    def map(self, position: int, shape: Shape) -> Array:
        """Return the highest of the `layers` at each pixel."""
        return reduce(np.maximum, (_enlarged(layer, shape) for layer in self.raw[position]))

    def layers(self, position: int, shape: Shape) -> Array:
        """Return each color layer at the input's size, scaled to [0, 1]."""
        return np.stack([_enlarged(layer, shape) for layer in self.raw[position]])


def _enlarged(raw: Array, shape: Shape) -> Array:
    resized = cv2.resize(raw, shape[::-1], interpolation=cv2.INTER_LINEAR)
    resized -= resized.min()
    return resized / spread if (spread := resized.max()) > 0 else np.zeros_like(resized)
