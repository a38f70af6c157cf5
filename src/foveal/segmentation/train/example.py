"""A picture with what is known of it, and random views of it."""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np
from numpy.random import Generator

from foveal.data.valid_area import field_of_view
from foveal.segmentation.views import Window, moments, resize
from foveal.stats.arrays import Array

_SMALLEST_LEVEL = 64
_BENDS = 16  # Distortions are smooth, so they are worked out on a grid of this side.


@dataclass(frozen=True, kw_only=True, eq=False)
class Example:
    """A picture of RGB bytes. Masks run from 0 to 1, and whatever is None is not known."""

    picture: Array = field(repr=False)
    source: str = ""
    name: str = ""
    held_out: bool = False
    outline: Array | None = field(default=None, repr=False)  # the disc, or a structure to learn
    vessels: Array | None = field(default=None, repr=False)
    disc: complex | None = None
    diameter: float | None = None
    fovea: complex | None = None
    right_eye: bool | None = None

    @cached_property
    def window(self) -> Window:
        return Window.field(self.picture)

    @cached_property
    def levels(self) -> list[tuple[Array, Array]]:
        """The picture and its three masks at ever smaller sizes, so that no view is aliased."""
        shape = self.picture.shape[0], self.picture.shape[1]
        lit = (
            resize(field_of_view(resize(self.picture, (256, 256))).astype(np.float32), shape) > 0.5
        )
        planes = [np.zeros_like(lit) if m is None else m for m in (self.outline, self.vessels, lit)]
        levels = [(self.picture, (np.dstack(planes) * np.float32(255)).astype(np.uint8))]
        while min(shape) >= 2 * _SMALLEST_LEVEL:
            shape = shape[0] // 2, shape[1] // 2
            levels.append((resize(levels[-1][0], shape), resize(levels[-1][1], shape)))
        return levels

    @cached_property
    def marked(self) -> Array:
        """The points that the outline covers."""
        assert self.outline is not None
        rows, columns = np.nonzero(self.outline)
        return (columns + 1j * rows).astype(np.complex64)

    @cached_property
    def circle(self) -> tuple[complex, float]:
        """The disc's center and diameter."""
        if self.disc is not None and self.diameter is not None:
            return self.disc, self.diameter
        assert self.outline is not None
        return moments(self.outline)


@dataclass
class Scene:
    """A square view. Its planes run from 0 to 1, and its pixels have their channels first."""

    pixels: Array
    outline: Array
    vessels: Array
    lit: Array

    @property
    def side(self) -> int:
        return len(self.lit)

    def offsets(self, center: complex) -> tuple[Array, Array]:
        """Return each pixel's x and y from a point, as a row and a column that broadcast."""
        steps = np.arange(self.side, dtype=np.float32) + 0.5
        return (steps - float(center.real))[None], (steps - float(center.imag))[:, None]

    def shows(self, point: complex) -> bool:
        inside = 0 <= point.real < self.side and 0 <= point.imag < self.side
        return bool(inside and self.lit[int(point.imag), int(point.real)] > 0.5)


@dataclass(frozen=True)
class Camera:
    """Where a view looks. `matrix` turns a step in the view into a step in the picture."""

    center: complex
    matrix: Array
    side: int

    @classmethod
    def aimed(
        cls,
        rng: Generator,
        center: complex,
        width: float,
        side: int,
        turn: float,
        stretch: float,
        upset: float = 0.2,
    ) -> "Camera":
        """Show `width` pixels, turned by an angle, stretched at random, and mirrored or not.

        `upset` is the chance that it is upside down.
        """
        axis, factor = _rotation(rng.uniform(0, np.pi)), np.exp(rng.normal(0, stretch))
        mirror = np.diag([rng.choice([-1, 1]), -1 if rng.random() < upset else 1])
        matrix = axis @ np.diag([factor, 1 / factor]) @ axis.T @ _rotation(turn) @ mirror
        return cls(center, matrix * width / side, side)

    @property
    def step(self) -> float:
        return float(np.sqrt(abs(np.linalg.det(self.matrix))))

    def direction(self, step: complex) -> complex:
        return complex(*np.linalg.solve(self.matrix, [step.real, step.imag]))

    def point(self, point: complex) -> complex:
        return self.direction(point - self.center) + self.side * (0.5 + 0.5j)

    def squeeze(self, center: complex, radius: float, amounts: complex, angle: float) -> Array:
        """Return shifts that shrink what is round a point of the view, along an axis and across."""
        steps = (np.arange(_BENDS) + 0.5) * self.side / _BENDS
        local = (steps[None] + 1j * steps[:, None] - center) * np.exp(-1j * angle)
        shifts = (amounts.real * local.real + 1j * amounts.imag * local.imag) * np.exp(1j * angle)
        shifts *= np.exp(-(np.abs(local / radius) ** 2))
        return np.dstack([shifts.real, shifts.imag])

    def shoot(self, example: Example, shifts: Array | None = None) -> Scene:
        """Return the view. `shifts` is a coarse grid of (x, y), in the view's pixels."""
        level = int(np.clip(np.log2(self.step / 0.72), 0, len(example.levels) - 1))
        picture, masks = example.levels[level]
        scale = np.divide(picture.shape[1::-1], example.picture.shape[1::-1])
        matrix = self.matrix * scale[:, None]
        start = scale * (self.center.real, self.center.imag) - 0.5
        move = np.column_stack([matrix, start - matrix.sum(axis=1) * (self.side - 1) / 2])
        steps = np.arange(self.side, dtype=np.float32)
        grid = cv2.merge(np.meshgrid(steps, steps))
        if shifts is not None:
            size = self.side, self.side
            grid = grid + cv2.resize(shifts.astype(np.float32), size, interpolation=cv2.INTER_CUBIC)
        x, y = cv2.split(cv2.transform(grid, move))
        pixels, planes = (
            np.stack(cv2.split(cv2.remap(values, x, y, cv2.INTER_LINEAR))) * np.float32(1 / 255)
            for values in (picture, masks)
        )
        return Scene(pixels, *planes)


def _rotation(angle: float) -> Array:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def jitter(rng: Generator, spread: float) -> complex:
    return complex(*rng.normal(0, spread, 2))


def between(rng: Generator, low: float, high: float) -> float:
    """Draw a size or a factor: evenly on a logarithmic scale."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
