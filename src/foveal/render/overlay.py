"""Draw a heatmap and outlines over a picture. All methods are drawn alike."""

from collections.abc import Mapping
from dataclasses import replace

import cv2
import numpy as np
from PIL import Image

from foveal.data.geometry import Geometry, scaled_to
from foveal.stats.arrays import Array

Color = tuple[int, int, int]
COLORMAP = "inferno"
#: The lower and the upper layer of a two-layer map. Color-blind readers can tell them apart.
LAYER_COLORS: tuple[Color, Color] = ((60, 150, 255), (255, 150, 20))
LAYER_MEANINGS = (
    "early blocks (TRAST), token contrast (CGFM)",
    "late blocks (TRAST), Grad-CAM (CGFM)",
)
OUTLINE_COLORS: tuple[Color, ...] = (
    (0, 235, 255),
    (90, 255, 110),
    (255, 255, 255),
    (255, 130, 255),
    (255, 235, 60),
    (110, 150, 255),
)
#: Of the map at its highest, and the brightness of the gray picture under it.
OPACITY, DIMMED = 0.8, 0.85


def overlay(picture: Array, layers: Array, colormap: str = COLORMAP) -> Array:
    """Lay (1 or 2, H, W) values in [0, 1] over the picture in gray, so all color is the map's."""
    gray = cv2.transform(picture.astype(np.float32), np.full((3, 3), DIMMED / 3))
    return cv2.convertScaleAbs(_painted(gray, layers, colormap)[0])


def transparent(layers: Array) -> Array:
    """Return the colors alone, as RGBA. Laid over the gray picture, they give `overlay`."""
    paint, cover = _painted(np.zeros((*layers.shape[1:], 3), np.float32), layers, COLORMAP)
    colors = (plane / np.maximum(cover, 1e-9) for plane in cv2.split(paint))
    return cv2.convertScaleAbs(cv2.merge([*colors, 255 * cover]))


def _painted(canvas: Array, layers: Array, colormap: str) -> tuple[Array, Array]:
    """Return the canvas under all coats, and the share of it that they cover."""
    showing = np.ones(canvas.shape[:2], np.float32)
    for layer, color in _coats(layers, colormap):
        cover = OPACITY * layer.astype(np.float32)
        paint = np.ascontiguousarray(np.broadcast_to(color, canvas.shape), np.float32)
        canvas = cv2.blendLinear(canvas, paint, 1 - cover, cover)
        showing *= 1 - cover
    return canvas, 1 - showing


def _coats(layers: Array, colormap: str) -> list[tuple[Array, Array]]:
    """Return how much of which color each layer puts on."""
    from matplotlib import colormaps

    if len(layers) == 1:
        colors = 255 * colormaps[colormap](np.arange(256))[:, :3].astype(np.float32)
        levels = (256 * layers[0]).astype(np.int16)
        return [(np.sqrt(layers[0]), colors.take(levels, axis=0, mode="clip"))]
    return [(layer, np.array(color)) for layer, color in zip(layers, LAYER_COLORS, strict=True)]


def on_original(image: Image.Image, geometry: Geometry, layers: Array) -> Image.Image:
    """Lay layers of the model's input over a copy of the original, which may have any size."""
    shown = replace(geometry, original_width=image.width, original_height=image.height)
    restored = np.stack([shown.restore(layer) for layer in layers])
    return Image.fromarray(overlay(np.asarray(image), restored))


def outlined(picture: Array, masks: Mapping[Color, Array], longer_side: int) -> Image.Image:
    """Resize the picture, and draw a line round each mask. Thin ones are filled first."""
    size = scaled_to(picture.shape, longer_side)[::-1]
    canvas = cv2.resize(picture, size, interpolation=cv2.INTER_CUBIC)
    for color, mask in sorted(masks.items(), key=lambda pair: not is_thin(pair[1])):
        coverage = cv2.resize(mask.astype(np.float32), size)
        if is_thin(mask):
            canvas = (canvas + (np.array(color) - canvas) * 0.6 * coverage[..., None]).astype(
                np.uint8
            )
            continue
        inside = (coverage >= coverage.max() / 2).astype(np.uint8)
        contours, _ = cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
        cv2.drawContours(canvas, contours, -1, color, 1, cv2.LINE_AA)
    return Image.fromarray(canvas)


def is_thin(mask: Array) -> bool:
    """Tell whether the mask is a far-flung net of lines, like vessels."""
    inside = (mask >= mask.max() / 2).astype(np.uint8)
    core = cv2.erode(inside, np.ones((3, 3), np.uint8))
    return bool(inside.mean() > 0.015 and core.sum() < 0.3 * inside.sum())


def outline_color(position: int) -> Color:
    return OUTLINE_COLORS[position % len(OUTLINE_COLORS)]
