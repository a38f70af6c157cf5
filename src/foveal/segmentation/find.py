"""The entry to the segmenter: one picture in, its anatomy out."""

from collections.abc import Collection

from foveal.segmentation.anatomy import PHOTOGRAPH_STRUCTURES, Anatomy
from foveal.stats.arrays import Array

VERSION = 1  # Raise it when the weights or the rules change, so that stored masks are made again.


def find_anatomy(picture: Array, structures: Collection[str] | None = None) -> Anatomy:
    """Mark the structures in a picture of RGB bytes, (height, width, 3), of any size.

    `structures` limits the work to those named. The eye's side is always given if it can be told.
    """
    wanted = PHOTOGRAPH_STRUCTURES if structures is None else structures
    return Anatomy(kind="other", declined=dict.fromkeys(wanted, "The segmenter has no weights."))
