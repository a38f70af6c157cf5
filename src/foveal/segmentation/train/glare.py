"""Add the stray light of real cameras to a view: reflexes, arcs and a lit eyelid.

A round reflex of the lens is what a segmenter most readily takes for the disc.
"""

import numpy as np
from numpy.random import Generator

from foveal.segmentation.train.disease import color
from foveal.segmentation.train.example import Scene, between, jitter
from foveal.stats.arrays import Array


def reflex(rng: Generator, scene: Scene, center: complex, radius: float) -> None:
    """Add a round spot, which may have a halo. The retina shows through it."""
    distance = np.hypot(*scene.offsets(center)) / radius
    light = np.clip((1 - distance) / between(rng, 0.15, 1.2) + 0.5, 0, 1)
    if rng.random() < 0.4:
        halo = (distance - rng.uniform(1.2, 2.5)) / rng.uniform(0.2, 1)
        light += rng.uniform(0.1, 0.5) / (1 + halo**4)
    _add(rng, scene, light * between(rng, 0.15, 1))


def glare(rng: Generator, scene: Scene) -> None:
    """Add an arc of light, or a glow that enters from the rim or from an eyelid."""
    side, middle = scene.side, scene.side * (0.5 + 0.5j)
    toward = np.exp(7j * rng.random())
    if rng.random() < 0.35:
        center, radius = middle + jitter(rng, 0.15 * side), side * between(rng, 0.12, 0.45)
        x, y = scene.offsets(center)
        off = (np.hypot(x, y) - radius) / (side * between(rng, 0.015, 0.06))
        facing = (x * float(toward.real) + y * float(toward.imag)) / radius
        light = np.clip(facing + rng.uniform(-0.3, 0.6), 0, 1) / (1 + off**4)
    else:
        radius = side * between(rng, 0.45, 2)
        center = middle - complex(toward) * (radius - side * rng.uniform(0.2, 0.45))
        beyond = np.hypot(*scene.offsets(center)) - radius
        light = np.clip(beyond / (side * between(rng, 0.03, 0.3)), 0, 1)
    _add(rng, scene, light * between(rng, 0.4, 2.5))


def _add(rng: Generator, scene: Scene, light: Array) -> None:
    tint = color(rng.uniform(0.6, 1), rng.uniform(0.65, 1), rng.uniform(0.3, 1))
    level = float(scene.pixels[0, ::4, ::4].sum() / (scene.lit[::4, ::4].sum() + 1))
    scene.pixels = np.minimum(scene.pixels + tint * (level * light), 1)
