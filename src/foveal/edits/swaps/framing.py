"""How the eye lies in the picture: the original's size, the field's outline, and the position."""

from collections.abc import Mapping
from functools import cache

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d

from foveal.edits.edit import Picture
from foveal.edits.swaps.cue import Cue
from foveal.edits.swaps.regions import usual_color
from foveal.edits.swaps.scene import RIM, Scene, Scenes, blended, grown, pasted
from foveal.stats.arrays import Array
from foveal.store.arrays import ArrayFile
from foveal.store.pictures import StoredPictures

_RAYS = 720
#: Within this share of the nearer outline, no pixel moves.
_STILL = 0.6
#: A disc nearer to the middle than this share of the width is on neither side.
_OFF_CENTER = 0.1


class Size(Cue[None]):
    """The cue is the original's size. `places` says where in `resized` each swap lies."""

    name = "size"

    def __init__(
        self, scenes: Scenes, resized: ArrayFile, places: Mapping[tuple[int, int], int]
    ) -> None:
        super().__init__(scenes)
        self.resized, self.places = resized, places

    def features(self, row: int) -> Array:
        """The steps are thousandths, since two cameras' sizes may differ by a few pixels."""
        return np.rint(1000 * np.log(original_size(self.scenes.stored, row)))

    def swapped(self, row: int, donor: int) -> Array:
        place = self.places.get((row, donor))
        return self.scenes(row).picture if place is None else self.resized[place]


def original_size(stored: StoredPictures, row: int) -> tuple[int, int]:
    geometry = stored.geometry(row)
    return geometry.original_width, geometry.original_height


@cache
def _polar(height: int, width: int) -> tuple[Array, Array, Array, Array]:
    """Return each pixel's x, y and distance from the picture's middle, and its ray."""
    y, x = np.indices((height, width), np.float32)
    x, y = x - (width - 1) / 2, y - (height - 1) / 2
    ray = np.rint(np.arctan2(y, x) * _RAYS / (2 * np.pi)).astype(int) % _RAYS
    return x, y, np.hypot(x, y).clip(min=1e-3), ray


class Outline(Cue[Array]):
    """The cue is the size and the shape of a photograph's field of view.

    The outer retina is stretched to the donor's outline, so that none of it is lost or made up.
    """

    name = "outline"

    def measured(self, scene: Scene) -> Array:
        """Return how far the field reaches along each ray from the picture's middle."""
        height, width = scene.valid.shape
        steps, middle = scene.side * 2, ((width - 1) / 2, (height - 1) / 2)
        flags = cv2.INTER_LINEAR | cv2.WARP_FILL_OUTLIERS
        lit = scene.lit * np.uint8(255)
        rays = cv2.warpPolar(lit, (steps, _RAYS), middle, scene.side, flags) > 127
        reach = np.where(rays.any(axis=1), steps - rays[:, ::-1].argmax(axis=1), 2) / 2
        return gaussian_filter1d(reach, 1.5, mode="wrap", output=np.float32)

    def fits(self, picture: Picture) -> bool:
        assert picture.donors
        return not any(self.scenes(row).is_bscan for row in (picture.row, *picture.donors))

    def features(self, row: int) -> Array:
        return np.rint(self.of(row).reshape(-1, 10).mean(axis=1))

    def swapped(self, row: int, donor: int) -> Array:
        scene = self.scenes(row)
        if np.abs(self.of(row) - self.of(donor)).max() <= 1:
            return scene.picture
        x, y, distance, ray = _polar(*scene.valid.shape)
        own, wanted = self.of(row)[ray], self.of(donor)[ray]
        still = _STILL * np.minimum(own, wanted)
        moved = (own - wanted) * ((distance - still) / (wanted - still)).clip(0, 1) / distance
        across, down = (at * moved + at - at.flat[0] for at in (x, y))
        stretched = cv2.remap(scene.without_anatomy, across, down, cv2.INTER_NEAREST)
        background = ~grown(scene.valid, RIM)
        around = pasted(usual_color(scene, background), distance <= own + RIM, scene.picture)
        changed = pasted(stretched, distance <= wanted + RIM, around)
        return blended(changed, np.maximum(scene.free, ~scene.lit), scene.picture)


class Position(Cue[Array]):
    """The cue is how high a B-scan's retina lies and how it tilts, or the side of the disc."""

    name = "position"

    def measured(self, scene: Scene) -> Array:
        """Return the band's height and its slope, in pixels, and the side as -1, 0 or 1."""
        width = scene.valid.shape[1]
        if scene.is_bscan and len(columns := np.flatnonzero(scene.valid.any(axis=0))) > 1:
            # The lower edge, since a swollen retina rises.
            bottom = len(scene.valid) - scene.valid[::-1, columns].argmax(axis=0)
            return np.array([*np.polyfit(columns / width - 0.5, bottom, 1)[::-1], 0])
        disc = np.nonzero(scene.masks.get("disc", scene.valid[:0]))[1]
        away = disc.mean() / width - 0.5 if len(disc) else 0
        return np.array([0, 0, np.sign(away) if abs(away) > _OFF_CENTER else 0])

    def fits(self, picture: Picture) -> bool:
        assert picture.donors
        return len({self.scenes(row).is_bscan for row in (picture.row, *picture.donors)}) == 1

    def features(self, row: int) -> Array:
        return np.rint(self.of(row) * [1, 1, 10])

    def swapped(self, row: int, donor: int) -> Array:
        scene, own, wanted = self.scenes(row), self.of(row), self.of(donor)
        if scene.is_bscan:
            return _with_band_moved(scene, *(wanted - own)[:2])
        if own[2] * wanted[2] >= 0:
            return scene.picture
        mirrored = cv2.flip(scene.picture, 1)
        return pasted(mirrored, grown(scene.valid | scene.valid[:, ::-1], RIM), scene.picture)


def _with_band_moved(scene: Scene, down: float, slope: float) -> Array:
    """Move the band whole, as far as it stays in the picture. What lies round it is stretched."""
    (height, width), band = scene.valid.shape, scene.valid | scene.anatomy
    if not len(columns := np.flatnonzero(band.any(axis=0))):
        return scene.picture
    every, rows = np.arange(width), np.arange(height)[:, None]
    top = np.interp(every, columns, band[:, columns].argmax(axis=0))
    bottom = np.interp(every, columns, height - 1 - band[::-1, columns].argmax(axis=0))
    shift = down + slope * (every / width - 0.5)
    room = np.where(shift < 0, top, height - 1 - bottom)
    shift *= np.quantile((room / np.abs(shift).clip(min=1e-6)).clip(max=1), 0.05)
    above = rows / (top + shift).clip(min=1)
    below = (height - 1 - rows) / (height - 1 - bottom - shift).clip(min=1)
    source = rows - shift * np.minimum(above, below).clip(max=1)
    grid = np.broadcast_to(every, source.shape).astype(np.float32), source.astype(np.float32)
    return cv2.remap(scene.picture, *grid, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
