"""What each cue is in an image, and how one image is given another's."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import cv2
import numpy as np

from foveal.evidence.shortcuts.places import Place, detail, grown
from foveal.evidence.shortcuts.tables import BACKGROUND, COLOR, SIZE
from foveal.stats.arrays import Array
from foveal.store.arrays import ArrayFile
from foveal.store.pictures import StoredPictures

#: The pixels by which the rim of the valid area glows into the background.
_RIM = 2
_THUMBNAIL, _MOST_FEATURES = 24, 1500


class Cue(ABC):
    """Images are named by their rows. Pictures are as the model sees them, in bytes."""

    name: str

    def __init__(self, stored: StoredPictures) -> None:
        self.stored = stored

    @abstractmethod
    def features(self, row: int) -> Array:
        """The cue alone, as whole numbers. A step of 1 is about the least that could matter."""

    @abstractmethod
    def swapped(self, row: int, donor: int) -> Array: ...

    def about(self) -> dict[str, object]:
        return {"box": "", "fixed": False, "outside": np.nan, "focus": np.nan, "structure": ""}


def _pasted(picture: Array, where: Array, onto: Array) -> Array:
    return cv2.copyTo(picture, where.astype(np.uint8), onto)


class Background(Cue):
    """All outside the valid area. No retina is covered, and none is taken from the donor."""

    name = BACKGROUND

    def _alone(self, row: int) -> Array:
        """The picture with its retina painted over in the background's usual color."""
        picture, inside = self.stored.pictures[row], grown(self.stored.valid[row], _RIM)
        usual = [0 if inside.all() else np.median(plane[~inside]) for plane in cv2.split(picture)]
        plain = cv2.merge([np.full(inside.shape, int(level), np.uint8) for level in usual])
        return _pasted(plain, inside, picture)

    def features(self, row: int) -> Array:
        small = (_THUMBNAIL, _THUMBNAIL)
        return cv2.resize(self._alone(row), small, interpolation=cv2.INTER_AREA).ravel()

    def swapped(self, row: int, donor: int) -> Array:
        inside = grown(self.stored.valid[row], _RIM)
        return _pasted(self.stored.pictures[row], inside, self._alone(donor))


class Size(Cue):
    """The original's width and height. `places` says where in `resized` each swap lies."""

    name = SIZE

    def __init__(
        self, stored: StoredPictures, resized: ArrayFile, places: Mapping[tuple[int, int], int]
    ) -> None:
        super().__init__(stored)
        self.resized, self.places = resized, places

    def features(self, row: int) -> Array:
        """In steps of a thousandth, since two cameras' sizes may differ by a few pixels."""
        return np.rint(1000 * np.log(original_size(self.stored, row)))

    def swapped(self, row: int, donor: int) -> Array:
        place = self.places.get((row, donor))
        return self.stored.pictures[row] if place is None else self.resized[place]


def original_size(stored: StoredPictures, row: int) -> tuple[int, int]:
    geometry = stored.geometry(row)
    return geometry.original_width, geometry.original_height


class Color(Cue):
    """The mean of red, green and blue within the valid area."""

    name = COLOR

    def _mean(self, row: int) -> Array:
        valid = self.stored.valid[row].astype(np.uint8)
        return np.array(cv2.mean(self.stored.pictures[row], valid)[:3])

    def features(self, row: int) -> Array:
        return np.rint(self._mean(row))

    def swapped(self, row: int, donor: int) -> Array:
        """A gain for each color, as with another flash. What a gain of 2 cannot reach is added."""
        picture, valid = self.stored.pictures[row], self.stored.valid[row]
        own, wanted = self._mean(row), self._mean(donor)
        gain = (wanted / own.clip(min=1)).clip(0.5, 2)
        levels = np.rint(np.arange(256)[:, None] * gain + wanted - own * gain).clip(0, 255)
        return _pasted(cv2.LUT(picture, levels[None].astype(np.uint8)), valid, picture)


class AtPlace(Cue):
    """What an image shows at one place."""

    def __init__(self, stored: StoredPictures, place: Place, name: str) -> None:
        super().__init__(stored)
        self.place, self.name, self._around = place, name, grown(place.mask, 3) & ~place.mask

    def features(self, row: int) -> Array:
        """Of a fixed pattern only the detail, so that the retina's color under it says nothing."""
        picture = self.stored.pictures[row]
        shown = detail(picture) if self.place.is_fixed else cv2.GaussianBlur(picture, (0, 0), 2)
        pixels = shown[self.place.mask]
        return np.rint(pixels[:: -(-pixels.size // _MOST_FEATURES)]).ravel()

    def swapped(self, row: int, donor: int) -> Array:
        """The donor's pixels, shifted to the color that lies round the place in this image."""
        picture, given = self.stored.pictures[np.array([row, donor])]
        shift = np.median(picture[self._around] - given[self._around].astype(float), axis=0)
        picture[self.place.mask] = np.rint(given[self.place.mask] + shift).clip(0, 255)
        return picture

    def about(self) -> dict[str, object]:
        place = self.place
        return {
            "box": " ".join(f"{side:g}" for side in place.box),
            "fixed": place.is_fixed,
            "outside": place.outside,
            "focus": place.focus,
            "structure": place.structure,
        }
