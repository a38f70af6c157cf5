"""Make a view look as if another camera took it."""

import cv2
import numpy as np
from numpy.random import Generator

from foveal.segmentation.train.disease import color
from foveal.segmentation.train.example import Scene, between, jitter
from foveal.segmentation.train.textures import grain
from foveal.segmentation.views import resize
from foveal.stats.arrays import Array


def narrow_field(rng: Generator, scene: Scene, radius: float, center: complex) -> None:
    """Limit the view to a circle, whose top and bottom may be cut off."""
    x, y = scene.offsets(center)
    inside = radius - np.sqrt(x * x + y * y)
    if rng.random() < 0.3:
        inside = np.minimum(inside, radius * rng.uniform(0.7, 0.95) - np.abs(y))
    scene.lit = scene.lit * np.clip(inside + 0.5, 0, 1)


def cut_off(rng: Generator, scene: Scene, least: float) -> None:
    """Let the picture end inside the view, at least this share of its side from the center."""
    x, y = scene.offsets(scene.side * (0.5 + 0.5j))
    for offset in (x, -x, y, -y):
        if rng.random() < 0.7:
            scene.lit = scene.lit * (offset < scene.side * rng.uniform(least, 0.5))


def expose(rng: Generator, scene: Scene, *, blur: float, shade: float) -> Array:
    """Return RGB bytes, with other light, color, focus and noise.

    `blur` is the widest sigma. `shade`, from 0 to 1, is how uneven the light may be.
    """
    side, pixels = scene.side, np.maximum(scene.pixels, 0)
    if rng.random() < 0.6:
        pixels = pixels * _uneven_light(rng, scene, shade)
    if rng.random() < 0.3:  # haze, as from a cataract
        veil = pixels[:, ::4, ::4].mean((1, 2), keepdims=True) * color(1, *rng.uniform(1, 1.7, 2))
        pixels = pixels + (veil - pixels) * rng.uniform(0.05, 0.85)
    gamma = between(rng, 0.6, 1.6) * np.exp(rng.normal(0, 0.1, 3))
    pixels = np.stack([cv2.pow(p + 1e-4, float(g)) for p, g in zip(pixels, gamma, strict=True)])
    mixed = _color_mix(rng)
    sample = np.sort(pixels[:, ::8, ::8].reshape(3, -1))
    peak = (mixed @ sample[:, int(0.97 * sample.shape[1])]).max()
    brightness = between(rng, 0.2, 0.6) if rng.random() < 0.15 else rng.uniform(0.55, 1.12)
    mixed *= 255 * brightness / (peak + 0.01)
    pixels = (mixed.astype(np.float32) @ pixels.reshape(3, -1)).reshape(pixels.shape)
    if rng.random() < 0.45:
        sigma = between(rng, 0.4, blur)
        pixels = np.stack([cv2.GaussianBlur(plane, (0, 0), sigma) for plane in pixels])
    if rng.random() < 0.5:
        pixels += grain(rng, side)[: rng.choice([1, 3])] * between(rng, 0.3, 3)
    if rng.random() < 0.03:  # the local contrast that many data sets are published with
        around = np.stack([cv2.blur(plane, (side // 8, side // 8)) for plane in pixels])
        pixels = 128 + 4 * (pixels - around)
    surround = float(rng.choice([0, rng.uniform(0, 20), 128, 255], p=[0.7, 0.24, 0.02, 0.04]))
    pixels = np.clip((pixels - surround) * scene.lit + surround, 0, 255)
    view = cv2.merge(list((pixels + 0.5).astype(np.uint8)))
    return _stored(rng, view, coarsest=blur) if rng.random() < 0.25 else view


def _stored(rng: Generator, view: Array, coarsest: float) -> Array:
    """Return the view as it comes back from a JPEG file that may have fewer pixels."""
    side = round(len(view) / max(1, between(rng, 0.7, coarsest)))
    quality = cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(40, 96))
    _, file = cv2.imencode(".jpg", resize(view[..., ::-1].copy(), (side, side)), quality)
    small = np.asarray(cv2.imdecode(file, cv2.IMREAD_COLOR))
    return resize(small[..., ::-1].copy(), (len(view), len(view)))


def _uneven_light(rng: Generator, scene: Scene, shade: float) -> Array:
    side = scene.side
    cells = rng.normal(0, shade * rng.uniform(0.05, 0.3), (rng.integers(2, 6),) * 2).astype(
        np.float32
    )
    light = cv2.resize(np.exp(cells), (side, side), interpolation=cv2.INTER_CUBIC)
    x, y = scene.offsets(side * (0.5 + 0.5j + jitter(rng, 0.1)))
    fall = shade * rng.uniform(-1, 3.5) / side**2
    return np.maximum(light, 0.05) * np.exp(-fall * x * x) * np.exp(-fall * y * y)


def _color_mix(rng: Generator) -> Array:
    """Return a matrix of new colors from old: another balance, red-free gray, or swapped."""
    kind = rng.random()
    if kind < 0.09:
        return np.tile([0, 1, 0] if kind < 0.05 else [0.3, 0.59, 0.11], (3, 1)).astype(float)
    saturation = rng.uniform(0.45, 1.15)
    mixed = saturation * np.eye(3) + (1 - saturation) * np.array([0.3, 0.59, 0.11])
    mixed = mixed * np.exp(rng.normal(0, [0.12, 0.15, 0.3]))[:, None]
    return mixed[rng.permutation(3)] if kind < 0.12 else mixed
