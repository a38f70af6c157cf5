"""Drusen and intraretinal fluid in a B-scan. All sizes are shares of the retina's thickness."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from foveal.data.patches import Patch
from foveal.edits.edit import Picture, Unfit
from foveal.edits.signs.scan import Scan, dome, painted, scan_of
from foveal.edits.signs.sign import Sign
from foveal.stats.arrays import Array

#: At the amount 1: how far the highest druse lifts the epithelium, and how far the retina swells.
DRUSE_HEIGHT, SWELLING = 0.3, 0.6


class Drusen(Sign):
    """Three bumps lift the pigment epithelium, and are filled with tissue of middle brightness."""

    name, kind, needs, amounts = "drusen", "b-scan", ("retina",), (0, 1 / 3, 2 / 3, 1)
    change = "drusen are drawn in"
    sham_words: ClassVar[Mapping[str, str]] = {"below": "the same bumps below the retina"}

    def draw(self, picture: Picture, amount: float) -> list[Patch]:
        return _with_drusen(picture, picture.once(scan_of), amount)

    def draw_shams(self, picture: Picture, amount: float) -> dict[str, list[Patch]]:
        below = _below(picture.once(scan_of))
        return {"below": _with_drusen(picture, below, amount)} if below else {}


class Fluid(Sign):
    """The central retina thickens round three dark cysts."""

    name, kind, needs, amounts = "fluid", "b-scan", ("retina",), (0, 1 / 3, 2 / 3, 1)
    change = "fluid is drawn into the retina"
    sham_words: ClassVar[Mapping[str, str]] = {
        "above": "the same change above the retina",
        "below": "the same cysts below the retina",
    }

    def draw(self, picture: Picture, amount: float) -> list[Patch]:
        scan = picture.once(scan_of)
        swelling = SWELLING * scan.thickness * picture.once(_swelling)
        room = (scan.inner - scan.ceiling - 0.08 * scan.thickness) / swelling.clip(min=1e-3)
        if (share := min(float(room[swelling > 1].min()), 1)) < 0.5:
            raise Unfit("The retina lies too near the top of the scan to thicken.")
        return scan.patch(_with_fluid(picture, scan, amount * share * swelling, amount))

    def draw_shams(self, picture: Picture, amount: float) -> dict[str, list[Patch]]:
        scan = picture.once(scan_of)
        swelling = amount * SWELLING * scan.thickness * picture.once(_swelling)
        surface = scan.inner - 0.05 * scan.thickness
        above = scan.between(surface - (scan.outer - scan.inner), surface)
        drawn = _with_fluid(picture, above, swelling, amount)
        shams = {"above": scan.patch(drawn, scan.rows < surface)}
        if _below(scan):  # The vitreous is as dark as a cyst, and the choroid is not.
            choroid = scan.between(*(scan.outer + d * scan.thickness for d in (-0.1, 0.9)))
            shams["below"] = scan.patch(_with_fluid(picture, choroid, 0 * swelling, amount))
        return shams


def _below(scan: Scan) -> Scan | None:
    """Return a layer under the retina, as thick as the retina if the scan has the room."""
    top = scan.outer + 0.1 * scan.thickness
    depth = min(scan.thickness, float(np.percentile(scan.floor - top, 20)))
    return scan.between(top, top + depth) if depth > 0.5 * scan.thickness else None


def _with_drusen(picture: Picture, scan: Scan, amount: float) -> list[Patch]:
    rng, width, thickness = picture.random(b"drusen"), len(scan.columns), scan.thickness
    centers = width * (np.array([0.26, 0.5, 0.74]) + rng.uniform(-0.05, 0.05, 3))
    half_width = min(0.115 * width, 0.75 * thickness) * (0.6 + 0.4 * amount)
    bumps = [
        size * dome(scan.columns, center, half_width * size**0.5) ** 0.8
        for center, size in zip(centers, rng.permutation([1, 0.8, 0.6]), strict=True)
    ]
    own = np.minimum(thickness, scan.outer - scan.inner)  # the fovea is thinner
    lift = (amount * DRUSE_HEIGHT * own * np.max(bumps, axis=0)).astype(np.float32)
    # The bright outer bands rise whole, and the soft layers over them give way.
    base = scan.outer - 0.03 * thickness
    lines = scan.inner + 0.1 * own, base - 0.22 * own, base, base + 0.01
    pixels = scan.warped(lines, [0, lift, lift, 0])
    inside = np.minimum(scan.rows - (base - lift), base - scan.rows) / (0.03 * thickness) + 0.5
    return scan.patch(painted(pixels, picture.once(_deposit), inside * (lift / 2).clip(max=1)))


def _deposit(picture: Picture) -> Array:
    """Return the speckled tissue that fills a druse: darker than the epithelium, yet not empty."""
    scan = picture.once(scan_of)
    middle = scan.band(scan.outer - 0.7 * scan.thickness, 0.35 * scan.thickness)
    bright = scan.band(scan.outer - 0.15 * scan.thickness, 0.12 * scan.thickness)
    dark, light = np.percentile(middle.mean(axis=1), 20, axis=0), np.median(bright, axis=(0, 1))
    return (0.78 * dark + 0.22 * light).astype(np.float32) + scan.speckle(middle)


def _swelling(picture: Picture) -> Array:
    """Return a mound of height 1 at the fovea's pit, or in the middle if no pit shows."""
    scan = picture.once(scan_of)
    off_center = abs(scan.columns / len(scan.columns) - 0.5)
    thinness = (scan.outer - scan.inner) / scan.thickness + 0.6 * off_center
    center = int(np.where(off_center < 0.18, thinness, np.inf).argmin())
    half_width = min(center, len(scan.columns) - 1 - center, 3.2 * scan.thickness)
    return dome(scan.columns, center, half_width)


def _with_fluid(picture: Picture, scan: Scan, swelling: Array, amount: float) -> Array:
    """Stretch the nuclear layers, and open cysts in them. The outer bands stay where they are."""
    own, mound = scan.outer - scan.inner, picture.once(_swelling)
    top, bottom = scan.inner + 0.2 * own, scan.outer - np.minimum(0.3 * scan.thickness, 0.4 * own)
    surface = scan.inner - 0.04 * scan.thickness
    sky = np.minimum(scan.ceiling + 3, surface - swelling - 1)
    pixels = scan.warped([sky, surface, top, bottom], [0, swelling, swelling, 0])
    # Each cyst is a rounded box between the two lines, so it follows a tilted or curved retina.
    height = np.maximum(bottom - (top - swelling), 1)
    down = (scan.rows - (bottom - height / 2)) / (height / 2)
    rng, center, span = picture.random(b"fluid"), int(mound.argmax()), float((mound > 0).sum())
    inside, grown = np.zeros(scan.valid.shape, np.float32), 0.4 + 0.6 * amount
    for place, wide, high in ((0, 0.078, 0.86), (-0.142, 0.052, 0.66), (0.137, 0.047, 0.6)):
        half_width, half_height = np.array([wide * span, high]) * grown * rng.uniform(0.85, 1.05, 2)
        x, y = (scan.columns - center - place * span) / half_width, down / half_height
        near, drop, lean = abs(x) < 1.6, rng.uniform(0, 0.25), rng.normal(0, 0.08)
        if place == 0:  # the central cyst stays at its depth
            drop = 0
        x, y = x[near], y[:, near] - drop
        x = (x + lean * y) * (1 + rng.uniform(-0.15, 0.15) * y.clip(-1, 1))
        radius = (abs(x) ** 2.3 + abs(y) ** 2.3) ** (1 / 2.3)
        inside[:, near] = np.maximum(inside[:, near], (1 - radius) / 0.22 + 0.5)
    return painted(pixels, picture.once(_fluid), inside)


def _fluid(picture: Picture) -> Array:
    """Return what fills a cyst: the vitreous with its speckle, and a little light from round it."""
    scan = picture.once(scan_of)
    vitreous = scan.band(scan.inner - 0.4 * scan.thickness, 0.3 * scan.thickness)
    tissue = scan.band(scan.outer - 0.7 * scan.thickness, 0.35 * scan.thickness)
    dark, light = (np.median(band, axis=(0, 1)) for band in (vitreous, tissue))
    return 0.85 * dark + 0.15 * light + 0.8 * scan.speckle(vitreous) + 0.3 * scan.speckle(tissue)
