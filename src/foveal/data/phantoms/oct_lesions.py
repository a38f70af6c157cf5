"""The shapes of the lesions in synthetic OCT B-scans.

Lengths are in image widths. A profile has one value per column (A-scan), and heights are measured
up from Bruch's membrane, so a lesion follows the retina however the scan is tilted.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Pixels = NDArray[Any]  # OpenCV's annotations do not preserve dtypes.

RPE = 0.022  # thickness of the retinal pigment epithelium's band


@dataclass(frozen=True)
class Site:
    """The healthy retina that a lesion grows in."""

    x: Pixels  # of each column
    height: Pixels  # of each pixel
    fovea: float
    thickness: float  # of the neural retina, away from the pit
    pit: Pixels  # profile of the thickness lost to the foveal pit


@dataclass(frozen=True)
class Lesion:
    """How a lesion departs from the healthy retina. The defaults change nothing."""

    # Profiles.
    deposit: Pixels | float = 0.0  # under the RPE, which it lifts
    membrane: Pixels | float = 0.0  # fibrovascular tissue on top of the RPE
    fluid: Pixels | float = 0.0  # under the photoreceptors
    swelling: Pixels | float = 0.0  # of the nuclear layers; negative where they are squeezed
    # Coverage of each pixel, from 0 to 1.
    cavities: Pixels | float = 0.0
    foci: Pixels | float = 0.0
    edema: Pixels | float = 0.0  # the cavities and the tissue between them


def bump(offset: Pixels, width: float, power: float = 2) -> Pixels:
    """Return a bell that is 1 at no offset. A higher power flattens its top."""
    # The cap avoids subnormal floats, which are many times slower.
    return np.asarray(np.exp(-np.minimum(np.abs(offset / width) ** power, 20)))


def ripple(rng: Generator, x: Pixels, cycles: float) -> Pixels:
    """Give a smooth random profile, of about unit variance and `cycles` waves across the image."""
    waves = cycles * rng.uniform(0.5, 1.5, (4, 1)) * x + rng.random((4, 1))
    return np.asarray(0.7 * np.sin(2 * np.pi * waves).sum(axis=0), np.float32)


def _neovascularization(rng: Generator, site: Site) -> Lesion:
    center, radius = _near_fovea(rng, site, 0.13), rng.uniform(0.15, 0.21)
    offset, rise = site.x - center, rng.uniform(0.11, 0.145)
    mound = rise * _dome(offset, radius, 0.9) * (1 + 0.1 * ripple(rng, site.x, 7))
    deposit = mound * np.clip(rng.uniform(0.35, 0.55) + 0.11 * ripple(rng, site.x, 8), 0.1, 0.8)
    # The retina drapes over the mound like a tent, and fluid collects under the slack side.
    slack = rng.choice([-1, 1]) * rng.uniform(0.35, 0.55) * radius
    tent = 0.8 * rise * _dome(offset - float(slack), 1.35 * radius, 1.6)
    lift = (mound**4 + tent**4) ** 0.25
    swelling = _smooth(lift, 0.1) * (0.8 + 2.5 * site.pit) - lift
    return Lesion(deposit=deposit, membrane=mound - deposit, fluid=lift - mound, swelling=swelling)


def _serous_detachment(rng: Generator, site: Site) -> Lesion:
    offset = site.x - _near_fovea(rng, site, 0.1)
    fluid = rng.uniform(0.105, 0.15) * _dome(offset, rng.uniform(0.19, 0.28), 1.2)
    # Stretched over the dome, the retina thins and its pit grows shallow.
    return Lesion(fluid=fluid, swelling=fluid * (2.5 * site.pit - 0.25))


def _macular_edema(rng: Generator, site: Site) -> Lesion:
    center, radius = _near_fovea(rng, site, 0.1), rng.uniform(0.16, 0.22)
    spread = bump(site.x - center, 1.15 * radius, 2.5)
    swelling = spread * (rng.uniform(0.065, 0.105) + 0.9 * site.pit)
    tissue = site.thickness - site.pit + swelling
    across, up = (site.x - center) / radius, (site.height - RPE) / tissue
    cysts = np.zeros_like(up)
    # The outer nuclear layer holds tall cysts, and the inner one a row of small ones.
    for count, level, tall in ((int(rng.integers(4, 7)), 0.4, 0.2), (7, 0.7, 0.065)):
        walls = np.append(0, rng.uniform(0.6, 1.4, count).cumsum())
        walls = (2 * walls / walls[-1] - 1) * rng.uniform(0.85, 0.95)
        for middle, width in zip((walls[1:] + walls[:-1]) / 2, np.diff(walls), strict=True):
            half = tall * (1 - 0.65 * middle**2) * rng.uniform(0.75, 1.1)
            at = (middle, level + rng.uniform(-0.025, 0.025) - 0.06 * middle**2)
            _add_oval(cysts, across, up, at, (0.43 * width, half), lean=rng.normal(0, 0.12))
    foci = np.zeros_like(up)
    for _ in range(rng.integers(7, 13)):
        at, grain = (rng.uniform(-0.95, 0.95), rng.uniform(0.3, 0.62)), rng.uniform(0.005, 0.01)
        _add_oval(foci, across, up, at, (grain / radius, grain / site.thickness))
    edema = np.zeros_like(up)
    _add_oval(edema, across, up, (0, 0.48), (1, 0.28))
    foci *= 1 - cysts
    return Lesion(
        swelling=swelling, cavities=cysts, foci=foci, edema=np.maximum.reduce([edema, cysts, foci])
    )


def _drusen(rng: Generator, site: Site) -> Lesion:
    radii = rng.permutation(np.linspace(0.03, 0.064, rng.integers(3, 6))) * rng.uniform(0.9, 1.1)
    pitches = 2 * radii + rng.uniform(-0.015, 0.07, len(radii))
    span = pitches.sum()
    # The row is slid, rather than cut, to fit the image, so that no scan is left with few drusen.
    start = np.clip(_near_fovea(rng, site, 0.2) - span / 2, 0.02, 0.98 - span)
    deposit = np.zeros_like(site.x)
    for center, radius in zip(start + pitches.cumsum() - pitches / 2, radii, strict=True):
        dome = radius * rng.uniform(0.9, 1.35) * _dome(site.x - center, radius, 0.9)
        np.maximum(deposit, dome, out=deposit)
    # The outer nuclear layer thins over each druse, so the inner surface hardly moves.
    return Lesion(deposit=deposit, swelling=0.6 * _smooth(deposit, 0.1) - 0.9 * deposit)


def _macular_hole(rng: Generator, site: Site) -> Lesion:
    offset, waist = site.x - site.fovea, rng.uniform(0.03, 0.055)
    cuff = bump(offset, waist + 0.16, 3)
    swelling = cuff * (rng.uniform(0.045, 0.075) + site.pit)
    tissue = site.thickness - site.pit + swelling
    up = (site.height - RPE) / tissue
    # An hourglass: the edges are undermined at the base and roll outward at the surface.
    level = np.clip(up, 0, 1) - 0.55
    flare = np.where(
        level < 0,
        rng.uniform(0.03, 0.06) * (level / 0.55) ** 2,
        0.085 * (1 - np.sqrt(np.maximum(1 - (level / 0.45) ** 2, 0))),
    )
    pixels = len(site.x)
    floor = np.clip((site.height - RPE) * pixels + 0.5, 0, 1)
    cavities = np.clip((waist + flare - np.abs(offset)) * pixels + 0.5, 0, 1) * floor
    for side in (-1, 1):
        edge = waist + 0.014
        for width, tall in ((0.018, 0.17), (0.012, 0.11), (0.008, 0.06)):
            half = width * rng.uniform(0.8, 1.2)
            at = (side * (edge + half), rng.uniform(0.5, 0.58))
            _add_oval(cavities, offset, up, at, (half, tall * rng.uniform(0.8, 1.15)))
            edge += 2 * half + 0.006
    edema = cavities.copy()
    _add_oval(edema, offset, up, (0, 0.54), (waist + 0.09, 0.19))
    return Lesion(swelling=swelling, cavities=cavities, edema=edema)


LESIONS: dict[str, Callable[[Generator, Site], Lesion]] = {
    "CNV": _neovascularization,
    "CSR": _serous_detachment,
    "DME": _macular_edema,
    "drusen": _drusen,
    "macular-hole": _macular_hole,
}


def _near_fovea(rng: Generator, site: Site, reach: float) -> float:
    return rng.uniform(max(site.fovea - reach, 0.18), min(site.fovea + reach, 0.82))


def _dome(offset: Pixels, radius: float, power: float) -> Pixels:
    return np.asarray(np.maximum(1 - (offset / radius) ** 2, 0) ** power)


def _smooth(profile: Pixels, reach: float) -> Pixels:
    columns = round(reach * len(profile))
    weights = np.hanning(2 * columns + 1)
    return np.convolve(np.pad(profile, columns, "edge"), weights / weights.sum(), "valid")


def _add_oval(
    canvas: Pixels,
    across: Pixels,
    up: Pixels,
    center: tuple[float, float],
    radii: tuple[float, float],
    lean: float = 0.0,
) -> None:
    """Cover an oval, slightly squared, as cysts are where they press on each other."""
    u = (across - float(center[0])) / float(radii[0])  # NumPy scalars would force float64.
    near = np.abs(u) < 1.5  # Most ovals span a few columns, so skipping the rest saves much time.
    v = (up[:, near] - float(center[1])) / float(radii[1])
    distance = (np.abs(u[near] + lean * v) ** 2.4 + np.abs(v) ** 2.4) ** (1 / 2.4)
    cover = np.clip((1 - distance) / (u[1] - u[0]) + 0.5, 0, 1)
    canvas[:, near] = np.maximum(canvas[:, near], cover)
