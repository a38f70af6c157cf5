"""What an edit is, and the one runner that scores edited pictures."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from foveal.stats.arrays import Array


class Donors(NamedTuple):
    """The rows of two other patients' images: one of the same class, and one of another."""

    same: int
    other: int


@dataclass(frozen=True)
class Picture:
    """One tested image as the model sees it, with all that an edit may need."""

    row: int
    #: (height, width, 3) bytes.
    pixels: Array
    #: True on the retina, and False on the border around it.
    valid: Array
    #: For each structure that is outlined here, the share of each pixel that it covers.
    masks: Mapping[str, Array] = field(default_factory=dict)
    donors: Donors | None = None
    #: The study's seed, and a checksum of the model's input.
    seed: int = 0
    checksum: int = 0

    def random(self, purpose: bytes) -> np.random.Generator:
        """Return numbers that are this picture's own, and the same in every run.

        Draws that all pictures shared would give all patients one error, which a test takes for
        an effect.
        """
        return np.random.default_rng([self.seed, zlib.crc32(purpose, self.checksum)])


class Edit(ABC):
    """A change to a picture. Its effect is what it does beyond its shams."""

    name: str
    #: How strong it is. An edit with several strengths is listed once for each.
    amount: float = 1

    def fits(self, picture: Picture) -> bool:
        """Return whether the picture has what this edit needs, such as a mask or donors."""
        return True

    @abstractmethod
    def apply(self, picture: Picture) -> Array:
        """Return the changed pixels, from 0 to 255. They need not be whole numbers."""

    def shams(self, picture: Picture) -> list[Array]:
        """Return pictures that are disturbed as much, but lack what the edit is meant to test."""
        return [picture.pixels]


class Scores(NamedTuple):
    """The model's score for a picture as it is, edited, and on average with the edit's shams."""

    own: float
    edited: float
    #: NaN if the edit found no sham for this picture.
    sham: float


def score_edits(
    picture: Picture, edits: Iterable[Edit], score: Callable[[Array], Array]
) -> Iterator[tuple[Edit, Scores]]:
    """Yield the scores of each edit that fits. `score` gives a number for each of some pictures.

    Equal pictures are scored once, so an edit that changes nothing costs no pass.
    """
    drawn = [(e, [e.apply(picture), *e.shams(picture)]) for e in edits if e.fits(picture)]
    if not drawn:
        return
    every = [picture.pixels, *(pixels for _, versions in drawn for pixels in versions)]
    distinct = {pixels.tobytes(): pixels for pixels in every}
    stacked = np.stack(list(distinct.values()), dtype=np.float32)
    scores = dict(zip(distinct, score(stacked), strict=True))
    own = scores[picture.pixels.tobytes()]
    for edit, versions in drawn:
        edited, *shams = (scores[pixels.tobytes()] for pixels in versions)
        yield edit, Scores(own, edited, float(np.mean(shams)) if shams else np.nan)
