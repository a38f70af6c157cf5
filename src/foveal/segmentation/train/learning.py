"""How a user's own structure is shown to a network: one `Scope` for each kind of structure."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from torch import Tensor

from foveal.segmentation import passes
from foveal.segmentation.network import OUTLINER_SIDE, UNet
from foveal.segmentation.train.example import Camera, Example, between, jitter
from foveal.segmentation.train.exposure import expose
from foveal.segmentation.train.loop import overlap_loss
from foveal.segmentation.views import Window, color_features, detail_features, resize
from foveal.stats.arrays import Array

_PATCH = 96
_MARGIN = 1.5  # An example holds this much more than its window, for views that are turned.


@dataclass(frozen=True)
class Scope:
    """The shipped network to start from, the pixels across its window, and a fold's steps."""

    network: str
    side: int
    steps: int

    @property
    def in_patches(self) -> bool:
        return self.network == "tracer"

    def example(self, picture: Array, mask: Array, window: Window) -> Example:
        """Return the window as the network will see it, with a margin unless it is in patches."""
        margin = 1 if self.in_patches else _MARGIN
        shape = (round(self.side * margin),) * 2
        around = window.grown(margin)
        return Example(picture=around.cut(picture, shape), outline=around.cut(mask, shape))

    def chances(self, networks: Sequence[UNet], picture: Array, window: Window) -> Array:
        """Return each cell's chance of being on the structure, as the networks' mean."""
        view = window.cut(picture, (self.side, self.side))
        mark = passes.trace_window if self.in_patches else passes.mark_window
        return np.mean([mark(network, view, 2) for network in networks], axis=0)


IN_DISC = Scope("outliner", OUTLINER_SIDE, 300)
BROAD = Scope("outliner", 192, 200)
FINE = Scope("tracer", 576, 400)


@dataclass
class Learning:
    """Mark the examples' structure. No disease is drawn, as it could be that very structure."""

    examples: Sequence[Example]
    scope: Scope

    def draw(self, rng: Generator) -> tuple[Array, Sequence[Array]]:
        example = self.examples[int(rng.integers(len(self.examples)))]
        side = _PATCH if self.scope.in_patches else self.scope.side
        width, turn = side * between(rng, 0.87, 1.15), rng.normal(0, 0.12)
        camera = Camera.aimed(rng, self._center(rng, example), width, side, turn, 0.04, upset=0)
        scene = camera.shoot(example)
        if rng.random() < 0.5:
            scene.lit = np.ones_like(scene.lit)
            view = expose(rng, scene, blur=1, shade=0.3)
        else:
            view = cv2.merge(list((255 * scene.pixels + 0.5).astype(np.uint8)))
        if self.scope.in_patches:
            return detail_features(view), (scene.outline,)
        return color_features(view), (resize(scene.outline, (side // 2, side // 2)),)

    def _center(self, rng: Generator, example: Example) -> complex:
        """Aim half of the patches at the structure, which may cover very little."""
        side = len(example.picture)
        if not self.scope.in_patches:
            return side * (0.5 + 0.5j + jitter(rng, 0.02))
        if rng.random() < 0.5 and len(example.marked):
            return example.marked[rng.integers(len(example.marked))] + jitter(rng, _PATCH / 5)
        return complex(*rng.uniform(0.05 * side, 0.95 * side, 2))

    def loss(self, maps: Tensor, targets: Sequence[Tensor]) -> Tensor:
        return overlap_loss(maps[:, 0], targets[0], (1, 2) if self.scope is IN_DISC else (0, 1, 2))
