"""What each of the three networks is shown, and what it should answer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from foveal.segmentation import network
from foveal.segmentation.network import FINDER_SIDE, OUTLINER_SIDE, Finds
from foveal.segmentation.train.disease import Painter
from foveal.segmentation.train.example import Camera, Example, Scene, between, jitter
from foveal.segmentation.train.exposure import cut_off, expose, narrow_field
from foveal.segmentation.train.glare import glare, reflex
from foveal.segmentation.train.loop import overlap_loss
from foveal.segmentation.views import color_features, detail_features, resize
from foveal.stats.arrays import Array

Drawn = tuple[Array, Sequence[Array]]
_CELLS = FINDER_SIDE // 4
_PATCH = 96


@dataclass
class Pool:
    """Groups of examples, each with its weight, so that a small set is not drowned."""

    groups: Sequence[tuple[float, Sequence[Example]]]

    def pick(self, rng: Generator) -> Example:
        weights = np.array([weight if examples else 0 for weight, examples in self.groups])
        examples = self.groups[rng.choice(len(weights), p=weights / weights.sum())][1]
        return examples[int(rng.integers(len(examples)))]


def _turn(rng: Generator) -> float:
    return rng.normal(0, 0.17) if rng.random() < 0.93 else rng.uniform(-np.pi, np.pi)


def _diseased(
    rng: Generator, example: Example, camera: Camera, myopic: float, bend: float = 0
) -> tuple[Scene, Painter]:
    """Shoot a view with drawn disease. `myopic` is the chance of a tilted disc in atrophy."""
    center, diameter = example.circle
    disc, diameter = camera.point(center), diameter / camera.step
    temporal = camera.direction(-1 if example.right_eye else 1)
    is_myopic, shifts = rng.random() < myopic, None
    if is_myopic and rng.random() < 0.7:
        amounts = complex(rng.uniform(0, 0.9), rng.uniform(-0.1, 0.35))
        shifts = camera.squeeze(disc, 1.5 * diameter, amounts, rng.normal(0, 0.5))
        diameter /= float(np.sqrt((1 + 0.92 * amounts.real) * (1 + 0.92 * amounts.imag)))
    elif bend:
        shifts = rng.normal(0, bend * diameter, (5, 5, 2))
    scene = camera.shoot(example, shifts)
    painter = Painter(rng, scene, disc, diameter, temporal)
    if is_myopic:
        painter.myopia()
    elif rng.random() < 0.15:
        painter.tessellation()
    if rng.random() < 0.1:
        painter.pallor()
    if rng.random() < (0.45 if is_myopic else 0.15):
        painter.lesions(disc + painter.temporal * diameter * rng.choice([1.5, 2.7, 2.7]))
    return scene, painter


@dataclass
class Finding:
    """Find the disc, the fovea and the side in any view, and tell a photograph from the rest."""

    photographs: Pool
    others: Sequence[Example]

    def draw(self, rng: Generator) -> Drawn:
        view, targets = self.view(rng)
        return color_features(view), targets

    def view(self, rng: Generator) -> Drawn:
        """Return a picture with its targets, in which NaN stands for what is not known."""
        if rng.random() < 0.07:
            return self._other(rng)
        view, targets = self._photograph(rng)
        return self._negative(rng, view) if rng.random() < 0.035 else (view, targets)

    def _photograph(self, rng: Generator) -> Drawn:
        example = self.photographs.pick(rng)
        camera, round_field = self._aim(rng, example)
        scene, painter = _diseased(rng, example, camera, myopic=0.33)
        if rng.random() < (0.2 if scene.shows(painter.disc) else 0.55):
            for _ in range(rng.choice([1, 1, 3])):
                place = FINDER_SIDE * (0.5 + 0.5j + jitter(rng, rng.choice([0.04, 0.2])))
                reflex(rng, scene, place, painter.diameter * between(rng, 0.1, 0.6))
        if rng.random() < 0.12:
            glare(rng, scene)
        if round_field:
            narrow_field(rng, scene, FINDER_SIDE / 2, FINDER_SIDE * (0.5 + 0.5j))
        elif rng.random() < 0.3:
            cut_off(rng, scene, 0.33)
        fovea = None if example.fovea is None else camera.point(example.fovea)
        points = np.stack([_place(scene, p, painter.diameter) for p in (painter.disc, fovea)])
        # A view that is turned on its side tells no eye from the other.
        right = np.clip(0.5 - painter.temporal.real, 0, 1)
        size = np.log(painter.diameter / FINDER_SIDE / network.USUAL_DIAMETER)
        facts = np.array([size, np.nan if example.right_eye is None else right, 1], np.float32)
        vessels = resize(scene.vessels * scene.lit, (_CELLS, _CELLS))
        return expose(rng, scene, blur=2.5, shade=1), (points, np.minimum(2 * vessels, 1), facts)

    def _aim(self, rng: Generator, example: Example) -> tuple[Camera, bool]:
        (disc, diameter), field, kind = example.circle, example.window, rng.random()
        round_field = rng.random() < 0.7
        if kind < 0.44:  # the whole field
            center, width = field.center + jitter(rng, 0.02 * field.side), field.side
            width = int(width * rng.uniform(0.88, 1.06))
        elif kind < 0.5:  # a narrower field, with the disc at its rim
            width = int(field.side * rng.uniform(0.65, 0.95))
            inward = np.exp(1j * (np.angle(field.center - disc) + rng.normal(0, 0.2)))
            center = disc + complex(inward) * (width / 2 - diameter * rng.uniform(-0.2, 0.8))
        elif kind < 0.54:  # a small field in a wide frame
            center, width = field.center, int(field.side * between(rng, 1.1, 1.9))
        elif kind < 0.67:  # centered on the disc
            center, width = disc + jitter(rng, 0.5 * diameter), int(diameter * between(rng, 3.5, 7))
        elif kind < 0.76:  # a crop of the disc
            width, round_field = int(diameter * between(rng, 1.2, 3.5)), rng.random() < 0.1
            center = disc + jitter(rng, 0.06 * width)
        elif kind < 0.82:  # as close a crop of another place
            width, round_field = int(diameter * between(rng, 1.5, 4.5)), rng.random() < 0.1
            center = disc + (-1 if example.right_eye else 1) * diameter * (2.7 + jitter(rng, 0.6))
        else:  # any part, often without the disc
            width = int(field.side * between(rng, 0.35, 0.85))
            center = field.center + jitter(rng, 0.25 * (field.side - width))
            center += (field.center - disc) * rng.uniform(0, 0.6)
        return Camera.aimed(rng, center, width, FINDER_SIDE, _turn(rng), 0.06), round_field

    def _other(self, rng: Generator) -> Drawn:
        example = self.others[int(rng.integers(len(self.others)))]
        side = len(example.picture)
        center, width = side * (0.5 + 0.5j + jitter(rng, 0.04)), side * between(rng, 0.6, 1.1)
        scene = Camera.aimed(rng, center, width, FINDER_SIDE, _turn(rng), 0.15).shoot(example)
        scene.lit = np.ones_like(scene.lit)
        if rng.random() < 0.25:
            narrow_field(rng, scene, FINDER_SIDE / 2, FINDER_SIDE * (0.5 + 0.5j))
        elif rng.random() < 0.5:
            cut_off(rng, scene, 0.25)
        plain = (scene.pixels * scene.lit * 255).astype(np.uint8).transpose(1, 2, 0).copy()
        return plain if rng.random() < 0.5 else expose(rng, scene, blur=1.5, shade=1), _nothing()

    def _negative(self, rng: Generator, view: Array) -> Drawn:
        """A negative is no photograph. In gray, it stands for an angiogram too."""
        if rng.random() < 0.3:
            view = view[..., [1, 1, 1]]
        keeps_black = (view.max(axis=2, keepdims=True) <= 20) & (rng.random() < 0.4)
        return np.where(keeps_black, view, 255 - view), _nothing()

    def loss(self, maps: Tensor, targets: Sequence[Tensor]) -> Tensor:
        points, vessels, facts = targets
        size, right, photograph = facts.T
        points = points.nan_to_num()
        surprise = torch.xlogy(points, points) - points * network.places(maps[:, :2])
        # The diameter is read at the disc, or at the fovea if the disc is out of view.
        where = points[..., :-1].sum(1) + 0.3 / _CELLS**2
        off = (maps[:, Finds.DIAMETER].flatten(1) - size.nan_to_num()[:, None]).abs()
        means = maps.mean((2, 3))
        entropy = functional.binary_cross_entropy_with_logits
        side = entropy(means[:, Finds.RIGHT_EYE], right.nan_to_num(), reduction="none")
        each = surprise.sum(2) @ torch.tensor([1, 0.7]) + side * right.isfinite()
        each = each + 2 * (off * where).sum(1) * size.isfinite()
        kind = entropy(means[:, Finds.PHOTOGRAPH], photograph)
        return each.mean() + kind + 4 * entropy(maps[:, Finds.VESSELS], vessels)


def _nothing() -> Sequence[Array]:
    """Return the finder's targets for a picture that is no fundus photograph."""
    nowhere = np.zeros((2, _CELLS**2 + 1), np.float32)
    nowhere[:, -1] = 1
    return nowhere, np.zeros((_CELLS, _CELLS), np.float32), np.array([np.nan, 0.5, 0], np.float32)


def _place(scene: Scene, point: complex | None, diameter: float) -> Array:
    """Return the target for `network.places`: a bump on the point, or all on "in none"."""
    target = np.full(_CELLS**2 + 1, np.nan if point is None else 0, np.float32)
    if point is not None and scene.shows(point):
        steps, spread = 4 * np.arange(_CELLS) + 2, max(2.5, 0.11 * diameter)
        x, y = (np.exp(-0.5 * ((steps - at) / spread) ** 2) for at in (point.real, point.imag))
        bump = np.outer(y, x).ravel()
        target[:-1] = np.where(bump > 1e-4, bump, 0) / bump.sum()
    elif point is not None:
        target[-1] = 1
    return target


@dataclass
class Outlining:
    """Outline the disc in a window round it, and nothing in a window round a lesion.

    Reflexes are left to the finder. From this close, a disc behind a cataract looks like one.
    """

    photographs: Pool

    def draw(self, rng: Generator) -> Drawn:
        view, targets = self.view(rng)
        return color_features(view), targets

    def view(self, rng: Generator) -> Drawn:
        example = self.photographs.pick(rng)
        disc, diameter = example.circle
        width = diameter * network.OUTLINER_DIAMETERS * np.exp(rng.normal(-0.06, 0.17))
        center, elsewhere = disc + jitter(rng, 0.13 * diameter), rng.random() < 0.06
        if elsewhere:
            center += (-1 if example.right_eye else 1) * diameter * (2.8 + jitter(rng, 0.5))
        camera = Camera.aimed(rng, center, width, OUTLINER_SIDE, 2 * _turn(rng), 0.06)
        scene, painter = _diseased(rng, example, camera, myopic=0.42, bend=0.025)
        middle = OUTLINER_SIDE * (0.5 + 0.5j)
        if elsewhere:
            painter.lesion(middle)
        if rng.random() < 0.04:
            glare(rng, scene)
        if (kind := rng.random()) < 0.12:  # the disc near the rim of the field
            radius = OUTLINER_SIDE * rng.uniform(0.9, 1.5)
            away = (radius - OUTLINER_SIDE * rng.uniform(0.03, 0.5)) * np.exp(7j * rng.random())
            narrow_field(rng, scene, radius, middle + away)
        elif kind < 0.22:
            cut_off(rng, scene, 0.2)
        outline = resize(scene.outline * scene.lit, (OUTLINER_SIDE // 2,) * 2)
        return expose(rng, scene, blur=2.2, shade=0.5), (outline,)

    def loss(self, maps: Tensor, targets: Sequence[Tensor]) -> Tensor:
        return overlap_loss(maps[:, 0], targets[0], (1, 2))


@dataclass
class Tracing:
    """Mark the vessels in a patch."""

    photographs: Pool

    def draw(self, rng: Generator) -> Drawn:
        view, targets = self.view(rng)
        return detail_features(view), targets

    def view(self, rng: Generator) -> Drawn:
        example = self.photographs.pick(rng)
        field = example.window
        center = field.point(complex(*rng.uniform(0.08, 0.92, 2)))
        width = _PATCH * field.side / between(rng, 400, 780)
        camera = Camera.aimed(rng, center, width, _PATCH, rng.uniform(0, 7), 0.08)
        scene, middle = camera.shoot(example), _PATCH * (0.5 + 0.5j)
        if (kind := rng.random()) < 0.3:
            painter = Painter(rng, scene, middle, diameter=84, temporal=1)
            if kind < 0.15:
                painter.tessellation()
            else:
                painter.atrophy(middle + jitter(rng, 30), between(rng, 10, 60), rng.uniform(0.5, 1))
        if rng.random() < 0.08:
            narrow_field(
                rng, scene, 270, middle + rng.uniform(235, 290) * np.exp(7j * rng.random())
            )
        return expose(rng, scene, blur=1.3, shade=0.25), (scene.vessels * scene.lit,)

    def loss(self, maps: Tensor, targets: Sequence[Tensor]) -> Tensor:
        return overlap_loss(maps[:, 0], targets[0], (0, 1, 2))
