"""Synthetic examples: Foveal's phantoms, and pictures that are no fundus photograph."""

import string

import cv2
import numpy as np
from numpy.random import Generator

from foveal.data.phantoms.fundus import draw_fundus, with_flare
from foveal.data.phantoms.oct import CLASSES, draw_bscan
from foveal.segmentation.train.example import Example, between
from foveal.segmentation.train.textures import clouds, grain
from foveal.stats.arrays import Array

_SIDE = 256


def phantom(rng: Generator) -> Example:
    right = bool(rng.random() < 0.5)
    drawn = draw_fundus(rng, glaucoma=rng.random() < 0.5, eye="right" if right else "left")
    return Example(
        picture=(with_flare(drawn, rng) if rng.random() < 0.4 else drawn).image,
        source="phantoms",
        outline=drawn.masks["disc"] > 127,
        vessels=drawn.masks["vessels"] > 100,
        right_eye=right,
    )


def no_photograph(rng: Generator) -> Example:
    """Draw a B-scan, a heap of shapes, a page of text, or noise."""
    draw = (_bscan, _shapes, _text, _noise)[rng.choice(4, p=[0.3, 0.45, 0.1, 0.15])]
    return Example(picture=np.clip(draw(rng), 0, 255).astype(np.uint8), source=draw.__name__[1:])


def _bscan(rng: Generator) -> Array:
    scan: Array = draw_bscan(rng, label=str(rng.choice(CLASSES)), eye="right", size=_SIDE).image
    scan = scan.reshape(_SIDE, _SIDE, -1)[..., 0] * (1 + rng.uniform(0, 0.2) * grain(rng, _SIDE)[0])
    center = _SIDE / 2, _SIDE / 2
    move = cv2.getRotationMatrix2D(center, rng.normal(0, 8), rng.uniform(0.9, 1.1))
    move[1] *= rng.uniform(0.5, 1.1)
    border = float(rng.choice([0, 255]))
    scan = cv2.warpAffine(scan + rng.uniform(0, 30), move, (_SIDE, _SIDE), borderValue=(border,))
    if (kind := rng.random()) < 0.25:  # the false colors of older devices
        levels = np.clip(scan, 0, 255).astype(np.uint8)
        colors = cv2.applyColorMap(levels, int(rng.choice([cv2.COLORMAP_JET, cv2.COLORMAP_HOT])))
        return colors[..., ::-1] * np.minimum(levels / 70, 1)[..., None]
    return np.dstack([255 - scan if kind < 0.35 else scan] * 3)


def _shapes(rng: Generator) -> Array:
    """Shapes of many sizes that hide each other have the statistics of everyday photographs."""
    palette = rng.uniform(0, 255, (6, 3)) * ((1, 0.6, 0.4) if rng.random() < 0.5 else 1)
    canvas = np.full((_SIDE, _SIDE, 3), palette[0], np.float32)
    for size in sorted(
        (between(rng, 3, 120) for _ in range(int(between(rng, 2, 200)))), reverse=True
    ):
        shade = tuple(palette[rng.integers(6)] * rng.uniform(0.6, 1.3))
        corners = (rng.uniform(0, _SIDE, 2) + rng.normal(0, size, (4, 2))).astype(np.int32)
        center, kind = corners[0].tolist(), rng.random()
        if kind < 0.45:
            axes = int(size), int(size * rng.uniform(0.4, 1))
            cv2.ellipse(canvas, center, axes, rng.uniform(0, 180), 0, 360, shade, -1)
        elif kind < 0.8:
            cv2.fillPoly(canvas, [corners], shade)
        else:
            cv2.polylines(canvas, [corners], False, shade, int(rng.integers(1, 4)))
    texture = 1 + between(rng, 0.01, 0.25) * clouds(rng, _SIDE, between(rng, 6, 80))
    return cv2.GaussianBlur(canvas * texture[..., None], (0, 0), between(rng, 0.5, 2))


def _text(rng: Generator) -> Array:
    paper = int(rng.choice([10, 245]))
    canvas, size = np.full((_SIDE, _SIDE, 3), paper, np.uint8), between(rng, 0.3, 1.5)
    for row in range(20, _SIDE, int(40 * size)):
        line = "".join(rng.choice(list(string.ascii_letters + " " * 12), rng.integers(5, 50)))
        cv2.putText(canvas, line, (8, row), cv2.FONT_HERSHEY_SIMPLEX, size, (255 - paper,) * 3)
    return canvas


def _noise(rng: Generator) -> Array:
    size = between(rng, 2, 60)
    planes = np.dstack([clouds(rng, _SIDE, size) for _ in range(3)])
    spread = between(rng, 0.5, 50)
    return rng.uniform(0, 255, 3) + spread * planes[..., : rng.choice([1, 3])]
