"""What an edit is, and the one runner that scores edited pictures."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from foveal.data.patches import Changed
from foveal.stats.arrays import Array

T = TypeVar("T")
#: The sham that every sign has, and its words.
MEAN_COLOR, MEAN_COLOR_WORDS = "mean-color", "the same change in mean color"


class Donors(NamedTuple):
    """The rows of two other patients' images: one of the same class, and one of another."""

    same: int
    other: int


@dataclass(frozen=True)
class Picture:
    """One tested image, as the model sees it or in the original, with all that an edit may need."""

    row: int
    #: (height, width, 3) bytes.
    pixels: Array
    #: True on the retina, and False on the border around it.
    valid: Array
    #: For each structure that is outlined here, the share of each pixel that it covers. In an
    #: original they are booleans, and "optic_disk" and the like are spelled "disc".
    masks: Mapping[str, Array] = field(default_factory=dict)
    donors: Donors | None = None
    #: The study's seed, and a checksum of the model's input.
    seed: int = 0
    checksum: int = 0
    #: Of an original: "photograph" or "b-scan".
    kind: str = ""
    _found: dict[Any, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    def once(self, find: Callable[["Picture"], T]) -> T:
        """Return what `find` makes of this picture, and keep it for the next amount or edit."""
        if find not in self._found:
            self._found[find] = find(self)
        return cast(T, self._found[find])

    def random(self, purpose: bytes) -> np.random.Generator:
        """Return numbers that are this picture's own, and the same in every run.

        Draws that all pictures shared would give all patients one error, which a test takes for
        an effect.
        """
        return np.random.default_rng([self.seed, zlib.crc32(purpose, self.checksum)])


class Version(NamedTuple):
    """Names one changed picture. `sham` is empty for the edit itself."""

    edit: str
    amount: float
    sham: str = ""


UNTOUCHED = Version("", 0)


class Unfit(Exception):
    """The edit has no place in this picture. The message is a sentence that says why."""


class Edit(ABC):
    """A change to a picture. Its effect is what it does beyond its shams."""

    name: str
    #: How strong it is. An edit with several strengths is listed once for each.
    amount: float = 1
    #: The kind of original that it is drawn on, or nothing for both kinds.
    kind: str = ""

    def fits(self, picture: Picture) -> bool:
        """Return whether the picture has what this edit needs, such as a mask or donors."""
        return True

    @abstractmethod
    def apply(self, picture: Picture) -> Array:
        """Return the changed pixels, from 0 to 255. They need not be whole numbers."""

    def shams(self, picture: Picture) -> list[Array]:
        """Return pictures that are disturbed as much, but lack what the edit is meant to test."""
        return [picture.pixels]

    def versions(self, picture: Picture) -> Iterator[tuple[Version, Changed]]:
        """Yield all that is to be scored of an original, or raise `Unfit`."""
        if not self.fits(picture):
            raise Unfit("The edit does not fit it.")
        yield Version(self.name, self.amount), self.apply(picture)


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
    scores = iter(score_once(every, score))
    own = next(scores)
    for edit, versions in drawn:
        edited, *shams = (next(scores) for _ in versions)
        yield edit, Scores(own, edited, float(np.mean(shams)) if shams else np.nan)


def score_once(pictures: Sequence[Array], score: Callable[[Array], Array]) -> Array:
    """Return what `score` gives for each picture. Equal pictures share one pass."""
    places: dict[bytes, int] = {}
    floats = np.stack(pictures, dtype=np.float32)
    order = [places.setdefault(pixels.tobytes(), len(places)) for pixels in floats]
    return score(floats[np.unique(order, return_index=True)[1]])[order]
