"""The size is swapped in the original files, before any preprocessing."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import numpy as np
from PIL import Image

from foveal.data.decoded import Decoded, reduction_of
from foveal.data.preprocessing import Preprocessing
from foveal.data.reading import read_all
from foveal.data.records import Record
from foveal.edits.swaps.framing import Size, original_size
from foveal.edits.swaps.scene import Scenes
from foveal.evidence.shortcuts.donors import SwapPlan
from foveal.progress import Reporter
from foveal.stats.arrays import Array
from foveal.store.arrays import ArrayFile
from foveal.store.pictures import StoredPictures

_FILE = "resized.npy"


def _to_resize(plans: Iterable[SwapPlan], stored: StoredPictures) -> list[tuple[int, int]]:
    """Pair each row with each of its donors whose size is another."""
    return [
        (pair.row, donor)
        for plan in plans
        for pair in plan.pairs.itertuples()
        for donor in (pair.same, pair.other)
        if original_size(stored, donor) != original_size(stored, pair.row)
    ]


def write_resized(
    plans: Iterable[SwapPlan],
    stored: StoredPictures,
    records: Sequence[Record],
    steps: Preprocessing,
    folder: Path,
    reporter: Reporter,
) -> None:
    pairs = _to_resize(plans, stored)
    donors = [(row, [pair[1] for pair in own]) for row, own in groupby(pairs, itemgetter(0))]

    def read(place: int) -> Array:
        """If the image's own file is reduced in decoding, a file of the donor's size would be."""
        row, its_donors = donors[place]
        files, pictures = Decoded(records[row]), []
        for size in (original_size(stored, donor) for donor in its_donors):
            factor = reduction_of(size, steps) if files.reduction(steps) > 1 else 1
            sides = size[0] // factor, size[1] // factor
            pictures.append(
                steps.picture(files.image(steps).resize(sides, Image.Resampling.BICUBIC))
            )
        return np.stack(pictures)

    for pictures in read_all(reporter, "Swapping sizes", [records[row] for row, _ in donors], read):
        ArrayFile(folder / _FILE).append(pictures, total=len(pairs))


def size_cue(plans: Iterable[SwapPlan], scenes: Scenes, folder: Path) -> Size:
    places = {pair: place for place, pair in enumerate(_to_resize(plans, scenes.stored))}
    return Size(scenes, ArrayFile(folder / _FILE), places)
