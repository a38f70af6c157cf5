"""What all cues share."""

from abc import abstractmethod
from functools import lru_cache
from typing import Generic, TypeVar

from foveal.edits.edit import Edit, Picture
from foveal.edits.swaps.scene import Scene, Scenes
from foveal.stats.arrays import Array

Measured = TypeVar("Measured")


class Cue(Edit, Generic[Measured]):
    """Take a cue from a patient of another class. The sham takes it from one of the same class.

    Images are named by their rows.
    """

    def __init__(self, scenes: Scenes) -> None:
        self.scenes = scenes
        #: Gives `measured` for a row.
        self.of = lru_cache(scenes.kept)(lambda row: self.measured(scenes(row)))

    def is_foreign(self, row: int) -> bool:
        """Tell whether a swap changes no part of the eye, so that its effect is the cue's."""
        return False

    def measured(self, scene: Scene) -> Measured:
        """Return what a swap needs to know of an image."""
        raise NotImplementedError

    @abstractmethod
    def features(self, row: int) -> Array:
        """Return the cue alone, in whole steps of about the least that could matter."""

    @abstractmethod
    def swapped(self, row: int, donor: int) -> Array:
        """Return the picture with the donor's cue."""

    def fits(self, picture: Picture) -> bool:
        return picture.donors is not None

    def apply(self, picture: Picture) -> Array:
        assert picture.donors
        return self.swapped(picture.row, picture.donors.other)

    def shams(self, picture: Picture) -> list[Array]:
        assert picture.donors
        return [self.swapped(picture.row, picture.donors.same)]
