"""What each cue is in an image, and how one image is given another patient's."""

from abc import abstractmethod
from collections.abc import Mapping
from math import ceil

import cv2
import numpy as np

from foveal.edits.edit import Edit, Picture
from foveal.stats.arrays import Array
from foveal.store.arrays import ArrayFile
from foveal.store.pictures import StoredPictures

#: The pixels by which the rim of the valid area glows into the background.
_RIM = 2
_THUMBNAIL, _MOST_FEATURES = 24, 1500


class Cue(Edit):
    """Take a cue from a patient of another class. The sham takes it from one of the same class.

    Images are named by their rows.
    """

    def __init__(self, stored: StoredPictures) -> None:
        self.stored = stored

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


def grown(mask: Array, pixels: int) -> Array:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * pixels + 1,) * 2)
    return cv2.dilate(mask.astype(np.uint8), disc).astype(bool)


def detail(picture: Array) -> Array:
    return picture - cv2.GaussianBlur(picture.astype(np.float32), (0, 0), 1.5)


def _pasted(picture: Array, where: Array, onto: Array) -> Array:
    return cv2.copyTo(picture, where.astype(np.uint8), onto)


class Background(Cue):
    """The cue is all outside the valid area. No retina is covered, or taken from the donor."""

    name = "background"

    def _alone(self, row: int) -> Array:
        """Return the picture with its retina painted over in the background's usual color."""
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
    """The cue is the original's size. `places` says where in `resized` each swap lies."""

    name = "size"

    def __init__(
        self, stored: StoredPictures, resized: ArrayFile, places: Mapping[tuple[int, int], int]
    ) -> None:
        super().__init__(stored)
        self.resized, self.places = resized, places

    def features(self, row: int) -> Array:
        """The steps are thousandths, since two cameras' sizes may differ by a few pixels."""
        return np.rint(1000 * np.log(original_size(self.stored, row)))

    def swapped(self, row: int, donor: int) -> Array:
        place = self.places.get((row, donor))
        return self.stored.pictures[row] if place is None else self.resized[place]


def original_size(stored: StoredPictures, row: int) -> tuple[int, int]:
    geometry = stored.geometry(row)
    return geometry.original_width, geometry.original_height


class Color(Cue):
    """The cue is the mean of red, green and blue within the valid area."""

    name = "color"

    def _mean(self, row: int) -> Array:
        valid = self.stored.valid[row].astype(np.uint8)
        return np.array(cv2.mean(self.stored.pictures[row], valid)[:3])

    def features(self, row: int) -> Array:
        return np.rint(self._mean(row))

    def swapped(self, row: int, donor: int) -> Array:
        """Each color gets a gain, as from another flash. What doubling cannot reach is added."""
        picture, valid = self.stored.pictures[row], self.stored.valid[row]
        own, wanted = self._mean(row), self._mean(donor)
        gain = (wanted / own.clip(min=1)).clip(0.5, 2)
        levels = np.rint(np.arange(256)[:, None] * gain + wanted - own * gain).clip(0, 255)
        return _pasted(cv2.LUT(picture, levels[None].astype(np.uint8)), valid, picture)


class AtPlace(Cue):
    """The cue is what an image shows at one place. A fixed pattern stays at the same pixels."""

    def __init__(self, stored: StoredPictures, name: str, mask: Array, *, is_fixed: bool) -> None:
        super().__init__(stored)
        self.name, self.mask, self.is_fixed = name, mask, is_fixed
        self._around = grown(mask, 3) & ~mask

    def features(self, row: int) -> Array:
        """A fixed pattern gives only its detail, so that the color under it says nothing."""
        picture = self.stored.pictures[row]
        shown = detail(picture) if self.is_fixed else cv2.GaussianBlur(picture, (0, 0), 2)
        pixels = shown[self.mask]
        return np.rint(pixels[:: ceil(pixels.size / _MOST_FEATURES)]).ravel()

    def swapped(self, row: int, donor: int) -> Array:
        """The donor's pixels are shifted to the color that lies round the place in this image."""
        picture, given = self.stored.pictures[np.array([row, donor])]
        shift = np.median(picture[self._around] - given[self._around].astype(float), axis=0)
        picture[self.mask] = np.rint(given[self.mask] + shift).clip(0, 255)
        return picture
