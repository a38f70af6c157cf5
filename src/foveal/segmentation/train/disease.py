"""Draw what misleads a segmenter into a view: atrophy, a thin retina, pallor and lesions.

Few such eyes have masks that may be trained on. The drawings change no label: they go round the
disc, and under the vessels.
"""

import cv2
import numpy as np
from numpy.random import Generator

from foveal.segmentation.train.example import Scene, between, jitter
from foveal.segmentation.train.textures import clouds, streaks
from foveal.stats.arrays import Array


def color(red: float, green: float, blue: float) -> Array:
    return np.array([red, green, blue], np.float32)[:, None, None]


class Painter:
    """Paints one scene. `disc` and `diameter` are in its pixels, and `temporal` is a direction."""

    def __init__(
        self, rng: Generator, scene: Scene, disc: complex, diameter: float, temporal: complex
    ) -> None:
        self.rng, self.scene, self.disc, self.diameter = rng, scene, disc, diameter
        self.temporal = temporal / abs(temporal)
        lit = scene.lit[::4, ::4]
        self.base = color(*(scene.pixels[:, ::4, ::4] * lit).sum((1, 2)) / (lit.sum() + 1)) + 0.01
        softness = diameter * between(rng, 0.008, 0.04)
        self.on_disc = cv2.GaussianBlur(scene.outline, (0, 0), softness)
        self.free = (1 - self.on_disc) * scene.lit
        self.shadows = self._shadows()

    def myopia(self) -> None:
        """Draw a thin retina, and atrophy from a narrow crescent up to several discs wide."""
        rng = self.rng
        if rng.random() < 0.75:
            self.tessellation()
        extent = between(rng, 0.2, 4)
        if rng.random() < 0.4:
            self.crescent(extent * rng.uniform(1.3, 2.5), strength=rng.uniform(0.2, 0.6))
        self.crescent(extent, strength=rng.uniform(0.6, 1))
        if rng.random() < 0.65:  # Such a disc is often duller and pinker than what is round it.
            tint = color(1, rng.uniform(0.55, 0.85), rng.uniform(0.35, 0.75))
            flat = tint * min(1.0, float(self.base.max()) * rng.uniform(0.95, 1.5))
            self._cover(flat * self.shadows, self.on_disc * rng.uniform(0.2, 0.8))

    def tessellation(self) -> None:
        rng, scene = self.rng, self.scene
        bands = streaks(rng, scene.side, self.diameter * between(rng, 0.4, 1.2)) - 0.45
        bands *= self.free * (1 - scene.vessels) * rng.uniform(0.15, 0.75)
        bands *= np.clip(0.8 + 0.35 * clouds(rng, scene.side, 3 * self.diameter), 0, 1.3)
        scene.pixels *= 1 + bands * color(1, rng.uniform(0.5, 1.2), rng.uniform(0.1, 0.8))

    def crescent(self, extent: float, strength: float) -> None:
        """Draw atrophy that reaches `extent` radii further than the disc, mostly to the temple."""
        radius, lopsided = self.diameter / 2, self.rng.uniform(0.25, 0.7)
        turn = self.rng.normal(0, 0.6) if self.rng.random() < 0.85 else self.rng.uniform(-3, 3)
        center = self.disc + self.temporal * np.exp(1j * turn) * radius * extent * lopsided
        self.atrophy(center, radius * (1 + extent * (1 - lopsided)), strength)

    def atrophy(self, center: complex, radius: float, strength: float) -> None:
        """Draw bare sclera, crossed by the choroid's vessels and edged with pigment."""
        rng, side = self.rng, self.scene.side
        depth = self._depth(center, radius, rough=between(rng, 0.03, 0.22))
        green = rng.uniform(0.65, 1)
        sclera = color(1, green, green * rng.uniform(0.45, 1))
        sclera *= min(1.1, float(self.base.max()) * rng.uniform(0.85, 2))
        mottle = clouds(rng, side, self.diameter * between(rng, 0.15, 0.7))
        bands = streaks(rng, side, self.diameter * between(rng, 0.4, 1.1)) * rng.uniform(0, 0.8)
        paint = sclera * (1 + rng.uniform(0.02, 0.13) * mottle) * (1 - bands * color(0.1, 0.5, 0.7))
        edge = between(rng, 0.02, 0.15) if strength > 0.6 else between(rng, 0.15, 0.8)
        inside = np.clip(depth / (edge * self.diameter) + 0.5, 0, 1)
        self._cover(paint * self.shadows, inside * self.free * strength)
        if rng.random() < 0.55:
            rim = np.maximum(1 - np.abs(depth) / (self.diameter * between(rng, 0.03, 0.14)), 0)
            clumps = np.clip(mottle - rng.uniform(1, 2.5), 0, 1) * inside
            pigment = np.minimum(rim * np.clip(mottle + rng.uniform(-0.5, 0.8), 0, 1) + clumps, 1)
            self.scene.pixels *= 1 - pigment * self.free * rng.uniform(0.2, 0.75)

    def pallor(self) -> None:
        pale = color(1, self.rng.uniform(0.8, 1), self.rng.uniform(0.55, 0.95))
        pale *= min(1.0, float(self.base.max()) * self.rng.uniform(1.2, 2))
        self._cover(pale * self.shadows, self.on_disc * self.rng.uniform(0.3, 0.85))

    def lesion(self, center: complex) -> None:
        """Draw a patch of atrophy, exudates, a hemorrhage or a reflex."""
        rng, kind = self.rng, self.rng.random()
        radius = self.diameter * between(rng, 0.25, 2.2)
        if kind < 0.5:
            self.atrophy(center, radius, strength=rng.uniform(0.6, 1))
            return
        inside = np.clip(self._depth(center, radius, rough=0.2) / radius, 0, 1) * self.free
        bright = min(1.0, 1.7 * float(self.base.max()))
        if kind < 0.7:
            specks = clouds(rng, self.scene.side, self.diameter * between(rng, 0.1, 0.3))
            self._cover(color(1, 0.85, 0.35) * bright, np.clip(2 * specks - 1, 0, 1) * (inside > 0))
        elif kind < 0.85:
            self._cover(self.base * color(0.6, 0.35, 0.4), np.minimum(4 * inside, 0.9))
        else:
            self._cover(color(1, 0.97, 0.9) * bright, np.minimum(inside * rng.uniform(0.7, 3), 0.9))

    def lesions(self, around: complex) -> None:
        for _ in range(self.rng.integers(1, 4)):
            self.lesion(around + jitter(self.rng, self.diameter * self.rng.choice([0.3, 1.5])))

    def _depth(self, center: complex, radius: float, rough: float) -> Array:
        """Return how far each pixel is inside a ragged oval."""
        x, y = self.scene.offsets(center)
        aspect = between(self.rng, 0.85, 1.25)
        distance = np.sqrt((x * aspect) ** 2 + (y / aspect) ** 2)
        ragged = clouds(self.rng, self.scene.side, radius * self.rng.uniform(0.5, 1.2))
        return float(radius) * (1 + rough * ragged) - distance

    def _shadows(self) -> Array:
        """Return the share of light that the retina's vessels let through, in each color."""
        green = self.scene.pixels[1]
        width = 2 * int(np.clip(0.08 * self.diameter, 1, 8)) + 1
        without = cv2.morphologyEx(green, cv2.MORPH_CLOSE, np.ones((width, width), np.uint8))
        dark = (1 - (green + 0.01) / (without + 0.01)) * (0.6 + self.scene.vessels)
        dark = np.minimum((dark + 0.15 * self.scene.vessels) * self.rng.uniform(0.5, 1.5), 0.7)
        return 1 - dark * color(0.4, 1, 1)

    def _cover(self, paint: Array, share: Array) -> None:
        self.scene.pixels += (paint - self.scene.pixels) * share
