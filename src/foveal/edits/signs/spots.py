"""Hemorrhages and hard exudates in a photograph. The amount is the share of the spots drawn."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import ClassVar, NamedTuple

import cv2
import numpy as np

from foveal.data.patches import Patch
from foveal.edits.edit import Picture, Unfit
from foveal.edits.signs.fundus import disc_of, plan_of, window
from foveal.edits.signs.sign import Sign
from foveal.stats.arrays import Array

_TOWARD_BLUE = np.array([-0.6, 0, 0.8])


class Spot(NamedTuple):
    """A window of the photograph, and the share of each of its pixels that the lesion covers."""

    top: int
    left: int
    ground: Array
    cover: Array

    def toward(self, color: Array) -> Patch:
        """Tint it, so that where it is wholly covered, retina of the mean color gets this one."""
        gain = (color / self.mean_color.clip(min=1) - 1).astype(np.float32)
        factors = cv2.merge([1 + one * self.cover for one in gain])
        return Patch(self.top, self.left, cv2.multiply(self.ground, factors, dtype=cv2.CV_8U))

    def plus(self, color: Array) -> Patch:
        """Do the same by adding light, which does not enlarge the noise of a dark color."""
        change = (color - self.mean_color).astype(np.float32)
        light = cv2.merge([one * self.cover for one in change])
        return Patch(self.top, self.left, cv2.add(self.ground, light, dtype=cv2.CV_8U))

    @property
    def mean_color(self) -> Array:
        return np.array(cv2.mean(self.ground)[:3])


class Spots(Sign):
    """Lesions that lie apart from each other, round the macula and never on the disc."""

    needs, amounts, version = ("disc",), (0, 1 / 3, 2 / 3, 1), 2
    sham_words: ClassVar[Mapping[str, str]] = {"blue": "the same shapes in blue"}
    #: In radii of the disc: half the side of each spot's window, and how far the spots scatter.
    sizes: tuple[float, ...]
    scatter: float

    @abstractmethod
    def shape(self, rng: np.random.Generator, direction: float) -> Array:
        """Return a square that is 0 at its edges. `direction` points away from the disc."""

    @abstractmethod
    def color(self, retina: Array) -> Array:
        """Return the lesion's color on retina of this color."""

    def colored(self, spot: Spot) -> Patch:
        return spot.plus(self.color(spot.mean_color))

    def draw(self, picture: Picture, amount: float) -> list[Patch]:
        return picture.once(self._lesions)[: round(amount * len(self.sizes))]

    def draw_shams(self, picture: Picture, amount: float) -> dict[str, list[Patch]]:
        """Green stays as it is, since what is dark or bright in green is a lesion of some kind."""
        spots = picture.once(self._spots)[: round(amount * len(self.sizes))]
        return {"blue": [spot.plus(self._blue(spot.mean_color)) for spot in spots]}

    def _blue(self, retina: Array) -> Array:
        """Return the color that lies as far from the retina's as the lesion's does, toward blue."""
        return retina + np.linalg.norm(self.color(retina) - retina) * _TOWARD_BLUE

    def _lesions(self, picture: Picture) -> list[Patch]:
        return list(map(self.colored, picture.once(self._spots)))

    def _spots(self, picture: Picture) -> list[Spot]:
        disc, plan = picture.once(disc_of), picture.once(plan_of)
        if not plan.is_in_color:
            raise Unfit("The photograph is not in color.")
        rng, spots = picture.random(self.name.encode()), []
        points, room = plan.points[::2, ::2].reshape(-1, 2), plan.room[::2, ::2].ravel()
        room = np.minimum(room, np.hypot(*(points - disc.center).T) - 1.3 * disc.reach)
        away = np.hypot(*(points - _pole(picture)).T) / (self.scatter * disc.radius)
        odds = np.exp(-0.5 * away**2) + 1e-6
        for size in self.sizes:
            if (reach := min(size * disc.radius, 0.9 * room.max())) < 0.5 * size * disc.radius:
                raise Unfit("Too little retina is in view.")
            chances = odds * (room > reach)
            center = rng.choice(points, p=chances / chances.sum())
            rows, columns = window(picture, center, reach)
            room = np.minimum(room, abs(points - center).max(axis=1) - reach - 3)
            ground = picture.pixels[rows, columns]
            shape = self.shape(rng, float(np.arctan2(*(center - disc.center)[::-1])))
            how = cv2.INTER_AREA if len(shape) > len(ground) else cv2.INTER_LINEAR
            cover = cv2.resize(shape, ground.shape[1::-1], interpolation=how) * plan.clarity
            spots.append(Spot(rows.start, columns.start, ground, cover))
        return spots


class Hemorrhages(Spots):
    """Dark red dots, blots and flames, of up to 0.4 disc diameters."""

    name, change = "hemorrhages", "hemorrhages are drawn in"
    sizes, scatter = 3 * (0.6, 0.42, 0.3, 0.22, 0.15, 0.12), 3.2

    def shape(self, rng: np.random.Generator, direction: float) -> Array:
        y, x = np.mgrid[-1:1:48j, -1:1:48j].astype(np.float32)
        turn = direction + rng.normal(0, 0.4)  # blood spreads along the nerve fibers
        along, across = x * np.cos(turn) + y * np.sin(turn), y * np.cos(turn) - x * np.sin(turn)
        radius = np.hypot(along, across * rng.uniform(1, 1.7))
        ragged = radius + 0.1 * _clouds(rng, 48, 6) + 0.045 * _clouds(rng, 48, 16)
        depth = rng.uniform(0.75, 1) + 0.09 * _clouds(rng, 48, 10)
        cover = _ramp(ragged, 0.8, 0.4) * _ramp(radius, 1, 0.8) * depth
        return cover.astype(np.float32)

    def color(self, retina: Array) -> Array:
        return retina * (0.82, 0.5, 0.55)

    def colored(self, spot: Spot) -> Patch:
        return spot.toward(self.color(spot.mean_color))


class Exudates(Spots):
    """Clusters of yellow specks with sharp edges, each about one disc diameter wide."""

    name, change = "exudates", "hard exudates are drawn in"
    sizes, scatter = 3 * (1.05, 0.6), 2

    def shape(self, rng: np.random.Generator, direction: float) -> Array:
        """Specks are densest along an arc, as round a leak, and run together there."""
        y, x = np.mgrid[-1:1:160j, -1:1:160j].astype(np.float32)
        radius, turn = np.sqrt(x * x + y * y), float(rng.uniform(0, 2 * np.pi))
        ring = np.exp(-(((radius + 0.1 * _clouds(rng, 160, 5) - 0.45) / 0.33) ** 2))
        side = x * np.float32(np.cos(turn)) + y * np.float32(np.sin(turn))
        density = ring * (0.85 + 0.45 * side + 0.17 * _clouds(rng, 160, 7))
        grains = 0.85 * _clouds(rng, 160, 22) + 0.5 * _clouds(rng, 160, 44)
        specks = _ramp(grains + 2.6 * density, 2.45, 3.4) * _ramp(radius, 1, 0.85)
        return cv2.GaussianBlur(specks, (0, 0), 0.8)

    def color(self, retina: Array) -> Array:
        red, green, blue = retina
        lit_red = min(max(1.3 * red, 1.7 * green) + 15, 255)
        lit_green = min(max(1.45 * green, 0.78 * lit_red), max(0.96 * lit_red, green))
        return np.array([lit_red, lit_green, blue + 0.2 * (lit_green - green)])


def _pole(picture: Picture) -> Array:
    """Return the middle of the macula, or else of the field of view."""
    plan = picture.once(plan_of)
    if "macula" in picture.masks:
        x, y = np.rint(plan.points).astype(int).transpose(2, 0, 1)
        if (inside := picture.masks["macula"][y, x]).any():
            return plan.points[inside].mean(axis=0)
    return plan.points[plan.room == plan.room.max()].mean(axis=0)


def _clouds(rng: np.random.Generator, side: int, cells: int) -> Array:
    """Return smooth noise with so many hills and hollows to a side, turned to hide its grid."""
    noise = rng.standard_normal((2 * cells, 2 * cells), np.float32)
    back = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), cells / side)
    back[:, 2] = cells - back[:, :2] @ (side / 2, side / 2)
    return cv2.warpAffine(noise, back, (side, side), flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP)


def _ramp(values: Array, zero: float, one: float) -> Array:
    """Rise smoothly from 0 to 1 between these two values."""
    share = ((values - zero) / (one - zero)).clip(0, 1)
    return share * share * (3 - 2 * share)
