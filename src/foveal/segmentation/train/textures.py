"""Random textures, cut from a few that are drawn once."""

from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from foveal.stats.arrays import Array

_SIDE = 512
_GRAIN = 32  # the size of the features in the drawn textures


def clouds(rng: Generator, side: int, size: float) -> Array:
    """Return noise of unit spread, with features of about `size` pixels and finer ones."""
    return _cut(rng, _clouds(), side, size)


def streaks(rng: Generator, side: int, size: float) -> Array:
    """Return a net of winding bands like the choroid's vessels, from 0 to 1."""
    return _cut(rng, _streaks(int(rng.integers(4))), side, size)


def grain(rng: Generator, side: int) -> Array:
    """Return three planes of white noise."""
    top, left = rng.integers(_SIDE - side, size=2)
    return _grain()[:, top : top + side, left : left + side]


def _cut(rng: Generator, texture: Array, side: int, size: float) -> Array:
    center = tuple(rng.uniform(0.35 * _SIDE, 0.65 * _SIDE, 2).tolist())
    move = cv2.getRotationMatrix2D(center, rng.uniform(0, 360), size / _GRAIN)
    move[:, 2] += side / 2 - np.array(center)
    return cv2.warpAffine(texture, move, (side, side), borderMode=cv2.BORDER_REFLECT)


@cache
def _clouds() -> Array:
    rng, total = np.random.default_rng(0), np.zeros((_SIDE, _SIDE), np.float32)
    for octave in range(4):
        cells = rng.standard_normal((_SIDE * 2**octave // _GRAIN,) * 2, np.float32)
        total += cv2.resize(cells, total.shape, interpolation=cv2.INTER_CUBIC) * 0.5**octave
    return total / total.std()


@cache
def _streaks(seed: int) -> Array:
    rng, canvas = np.random.default_rng(seed), np.zeros((_SIDE, _SIDE), np.uint8)
    for _ in range(260 + 150 * seed):
        start = complex(*rng.uniform(0, _SIDE, 2))
        heading = np.angle(start - _SIDE * (0.5 + 0.5j)) + rng.normal(0, 0.6)
        points = start + (6 * np.exp(1j * (heading + rng.normal(0, 0.22, 20).cumsum()))).cumsum()
        line = np.column_stack([points.real, points.imag]).astype(np.int32)
        cv2.polylines(canvas, [line], False, (rng.uniform(120, 255),), int(rng.integers(2, 7)))
    return cv2.GaussianBlur(canvas * np.float32(1 / 255), (0, 0), 1.5)


@cache
def _grain() -> Array:
    return np.random.default_rng(0).standard_normal((3, _SIDE, _SIDE), np.float32)
