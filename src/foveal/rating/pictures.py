"""Draw a case's pictures. Every method gets the same size, colors and encoding, and no metadata."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from foveal.rating.cases import Case
from foveal.render.overlay import overlay, transparent
from foveal.stats.arrays import Array

#: Longer sides. A page opens with a picture of at most `OPENING_SIDE`, and fetches the whole
#: file when a rater zooms past that. Maps are smooth, and there are many.
MAP_SIDE, OPENING_SIDE = 640, 1200
#: Two maps that differ by no more than this look the same.
_SAME = 2 / 255


@dataclass(frozen=True)
class CasePictures:
    #: By method, with "" for the original: the table `images`' file and detail. Names are random.
    files: dict[str, tuple[str, str]]
    aspect: float
    pixels: int
    layered: set[str]
    empty: set[str]
    #: The maps that have more pixels than raters are shown, and the pairs that look the same.
    reduced: set[str]
    alike: set[tuple[str, str]]


def draw_case(case: Case, methods: Sequence[str], folder: Path) -> CasePictures:
    image, maps = case.original(), {method: case.maps[method]() for method in methods}
    opening = _fitted(image, max(image.size))
    whole = _saved(np.asarray(image), folder) if max(image.size) > OPENING_SIDE else ""
    files = {"": (_saved(np.asarray(opening), folder), whole)}
    under = _fitted(opening, max(max(layers.shape) for layers in maps.values()))
    shown = {method: _resized(layers, under.size) for method, layers in maps.items()}
    for method, layers in shown.items():
        burned_in = overlay(np.asarray(under), layers)
        files[method] = _saved(burned_in, folder), _saved(transparent(layers), folder)
    return CasePictures(
        files,
        under.width / under.height,
        image.width,
        layered={method for method, layers in maps.items() if len(layers) > 1},
        empty={method for method, layers in maps.items() if not layers.any()},
        reduced={method for method, layers in maps.items() if max(layers.shape) > OPENING_SIDE},
        alike={(a, b) for a, b in combinations(methods, 2) if _alike(shown[a], shown[b])},
    )


def media_type(picture: Path) -> str:
    return "image/webp" if picture.suffix == ".webp" else "image/jpeg"


def _fitted(image: Image.Image, side: int) -> Image.Image:
    side = int(np.clip(side, MAP_SIDE, OPENING_SIDE))
    return ImageOps.contain(image, (side, side))


def _resized(layers: Array, size: tuple[int, int]) -> Array:
    resized = [Image.fromarray(one).resize(size, Image.Resampling.BILINEAR) for one in layers]
    return np.array(resized).clip(0, 1)


def _alike(first: Array, second: Array) -> bool:
    return first.shape == second.shape and bool(np.abs(first - second).max() <= _SAME)


def _saved(pixels: Array, folder: Path) -> str:
    """Save bare pixels, which carry no metadata, and return the file's name."""
    picture, stem = Image.fromarray(pixels), secrets.token_hex(12)
    if picture.mode == "RGBA":
        picture.save(path := folder / f"{stem}.webp", quality=90, method=1)
    else:
        picture.save(path := folder / f"{stem}.jpg", quality=92, subsampling=0)
    return path.name
