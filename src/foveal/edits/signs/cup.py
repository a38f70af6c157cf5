"""A larger or a smaller cup, by a warp within the disc."""

from collections.abc import Mapping
from typing import ClassVar

import cv2
import numpy as np

from foveal.data.patches import Patch
from foveal.edits.edit import Picture, Unfit
from foveal.edits.signs.fundus import Disc, disc_of, plan_of, window
from foveal.edits.signs.sign import Sign
from foveal.stats.arrays import Array

#: In radii of the disc: the circle that moves by the amount, and how far away the sham is.
CUP_RADIUS, _ELSEWHERE = 0.6, 2.6


class Cup(Sign):
    """The circle at 0.6 of the disc's radius moves out by the amount. The disc's edge stays."""

    name, needs, is_lesion = "cup", ("disc",), False
    amounts = (-0.15, -0.075, 0, 0.075, 0.15)
    change = "the cup is drawn larger"
    sham_words: ClassVar[Mapping[str, str]] = {
        "elsewhere": "the same warp elsewhere",
        "twist": "a twist of the disc",
    }

    def draw(self, picture: Picture, amount: float) -> list[Patch]:
        return [_warped(picture, picture.once(_whole_disc), amount)]

    def draw_shams(self, picture: Picture, amount: float) -> dict[str, list[Patch]]:
        shams = {"twist": [_warped(picture, picture.once(_whole_disc), amount, twist=True)]}
        if elsewhere := picture.once(_elsewhere):
            shams["elsewhere"] = [_warped(picture, elsewhere, amount)]
        return shams


def _whole_disc(picture: Picture) -> Disc:
    disc, angles = picture.once(disc_of), np.linspace(0, 2 * np.pi, 32)
    rim = disc.center + 0.9 * np.column_stack([np.cos(angles), np.sin(angles)]) @ disc.axes
    x, y = np.rint(rim).astype(int).T
    height, width = picture.valid.shape
    if min(*x, *y) < 0 or x.max() >= width or y.max() >= height or not picture.valid[y, x].all():
        raise Unfit("The disc is not wholly in view.")
    return disc


def _elsewhere(picture: Picture) -> Disc | None:
    """Return the disc's shape on other retina, unless the picture shows little but the disc."""
    disc, plan = picture.once(disc_of), picture.once(plan_of)
    miss = abs(plan.distance_to(disc.center) / disc.radius - _ELSEWHERE)
    places = plan.points[(miss < 0.15) & (plan.room > disc.reach)]
    return Disc(picture.random(b"cup").choice(places), disc.axes) if len(places) else None


def _warped(picture: Picture, disc: Disc, amount: float, *, twist: bool = False) -> Patch:
    """Move each pixel along its radius, or for a twist as far along its circle."""
    rows, columns = window(picture, disc.center, disc.reach + 2)
    center = disc.center - (columns.start, rows.start)
    pixels = picture.pixels[rows, columns]
    y, x = np.indices(pixels.shape[:2], np.float32) - center[::-1, None, None].astype(np.float32)
    u, v = _mapped(np.linalg.inv(disc.axes), x, y)
    radii = np.linspace(1e-3, 1, 1024)
    ratios = (_source_radii(radii, amount) / radii).astype(np.float32)
    ratio = ratios[np.rint(np.sqrt(u * u + v * v).clip(max=1) * (len(radii) - 1)).astype(int)]
    if twist:
        cos, sin = np.cos(ratio - 1), np.sin(ratio - 1)
        x, y = _mapped(disc.axes, cos * u - sin * v, sin * u + cos * v)
    else:
        x, y = x * ratio, y * ratio
    sources = x + np.float32(center[0]), y + np.float32(center[1])
    moved = cv2.remap(pixels, *sources, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    return Patch(rows.start, columns.start, moved)


def _source_radii(radii: Array, amount: float) -> Array:
    """Return where each radius gets its pixels. Its slope of 1 at the edge kinks no vessel."""
    moved = CUP_RADIUS + amount
    within, without = CUP_RADIUS / moved, (1 - CUP_RADIUS) / (1 - moved)
    middle = np.sqrt(within * without)
    inner = CUP_RADIUS * _cubic(radii / moved, 1, middle / within)
    outer = _cubic((radii - moved) / (1 - moved), middle / without, 1 / without)
    return np.where(radii < moved, inner, CUP_RADIUS + (1 - CUP_RADIUS) * outer)


def _cubic(x: Array, first: float, last: float) -> Array:
    """Return the cubic from (0, 0) to (1, 1) that has these slopes at its ends."""
    return x * (x * (3 - 2 * x) + (1 - x) * (first * (1 - x) - last * x))


def _mapped(matrix: Array, x: Array, y: Array) -> tuple[Array, Array]:
    (a, b), (c, d) = matrix.tolist()
    return a * x + b * y, c * x + d * y
