"""What an edit is, and the one runner that scores edited pictures."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, starmap
from typing import Any, NamedTuple, TypeVar, cast

import cv2
import numpy as np

from foveal.data.patches import Changed
from foveal.stats.arrays import Array

T = TypeVar("T")
#: Pictures wait for their pass until they have so many values: 40 of the usual size.
_VALUES_AT_ONCE = 40 * 3 * 224**2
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

    def versions(
        self, picture: Picture, *, shown: bool = True
    ) -> Iterator[tuple[Version, Changed]]:
        """Yield all that is to be scored of an original, or raise `Unfit`.

        A picture that is not `shown` to people needs only the versions that enter a verdict.
        """
        if not self.fits(picture):
            raise Unfit("The edit does not fit it.")
        yield Version(self.name, self.amount), self.apply(picture)


def in_color(plane: Array) -> Array:
    """Repeat a plane for the three colors. Broadcasting it would take several times as long."""
    return cv2.merge(3 * [plane.astype(np.float32, copy=False)])


class Scores(NamedTuple):
    """What the model gives for an edited picture, and on average for the edit's shams."""

    edited: Array
    #: NaN if the edit found no sham for this picture.
    sham: Array


def score_edits(
    work: Iterable[tuple[Picture, Iterable[Edit]]], score: Callable[[Array], Array]
) -> Iterator[tuple[Array, dict[str, Scores]]]:
    """Yield each picture's own scores, and by name those of each of its edits that fits."""

    def drawn(picture: Picture, edits: Iterable[Edit]) -> tuple[dict[str, int], list[Array]]:
        own = {e.name: [e.apply(picture), *e.shams(picture)] for e in edits if e.fits(picture)}
        counts = {name: len(versions) for name, versions in own.items()}
        return counts, [picture.pixels, *chain(*own.values())]

    for counts, outputs in score_together(starmap(drawn, work), score):
        (own,), *parts = np.split(outputs, np.cumsum([1, *counts.values()])[:-1])
        shams = (part[1:].mean(axis=0) if len(part) > 1 else np.nan * own for part in parts)
        yield own, dict(zip(counts, map(Scores, (part[0] for part in parts), shams), strict=True))


def score_together(
    groups: Iterable[tuple[T, Sequence[Array]]], score: Callable[[Array], Array]
) -> Iterator[tuple[T, Array]]:
    """Yield each group's key with its pictures' scores. Several groups share a call of `score`."""
    remaining = iter(groups)
    while True:
        keys, ends, pictures = list[T](), list[int](), list[Array]()
        for key, own in remaining:
            keys.append(key)
            pictures += own
            ends.append(len(pictures))
            if len(pictures) * pictures[0].size >= _VALUES_AT_ONCE:
                break
        if not keys:
            return
        yield from zip(keys, np.split(score(np.stack(pictures)), ends[:-1]), strict=True)
