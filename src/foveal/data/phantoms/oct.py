"""Synthetic OCT B-scans through the macula, in which a lesion alone decides the class.

Lengths are in image widths, and heights are measured up from Bruch's membrane. Everything is drawn
as a right eye, whose nasal side is on the right, and mirrored for a left one.
"""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from foveal.data.phantoms.oct_lesions import LESIONS, RPE, Lesion, Pixels, Site, bump, ripple
from foveal.data.phantoms.phantom import Phantom
from foveal.errors import FovealError, suggest

CLASSES = ("CNV", "CSR", "DME", "drusen", "macular-hole", "normal")

_MIN_SIZE = 32
_MIN_CANVAS = 192  # Below this the thinnest bands would alias, so small scans are drawn larger.
_HEADROOM = 0.15  # kept above every retina, since a margin that followed the class would betray it
_VITREOUS = 0.055  # its reflectivity, and that of any other clear fluid

# From the RPE inward, as (share of the thickness, reflectivity, share of it lost in the pit,
# share of any swelling).
_LAYERS = np.array(
    [
        (0.040, 0.42, -0.3, 0.0),  # outer segments
        (0.040, 0.88, 0.0, 0.0),  # ellipsoid zone
        (0.040, 0.22, 0.0, 0.0),  # myoid zone
        (0.020, 0.46, 0.0, 0.0),  # external limiting membrane
        (0.235, 0.2, -0.4, 0.7),  # outer nuclear
        (0.095, 0.43, 0.95, 0.05),  # outer plexiform
        (0.130, 0.26, 1.0, 0.25),  # inner nuclear
        (0.145, 0.48, 1.0, 0.0),  # inner plexiform
        (0.155, 0.36, 1.0, 0.0),  # ganglion cells
        (0.100, 0.84, 0.8, 0.0),  # nerve fibers
    ],
    np.float32,
)


def draw_bscan(rng: Generator, *, label: str, eye: str, size: int = 256) -> Phantom:
    """Draw a B-scan, `size` pixels square, with a "retina" mask and, unless normal, a "lesion".

    "retina" runs from the inner limiting membrane to Bruch's membrane and bridges a macular hole,
    so it contains "lesion". That covers the fluid, the deposits, the RPE that they lift and the
    tissue between cysts, but not the layers that are merely pushed aside.

    Nothing else depends on the class: from equal generators, two classes differ only in the
    columns around their lesions.
    """
    if label not in CLASSES:
        raise FovealError(f"No synthetic B-scan has the label {label!r}. {suggest(label, CLASSES)}")
    if eye not in ("left", "right"):
        raise FovealError(f'eye must be "left" or "right", not {eye!r}')
    if size < _MIN_SIZE:
        raise FovealError(f"size must be at least {_MIN_SIZE} pixels, not {size}")
    # Lesions use unequal amounts of randomness, which must not shift what is drawn after them.
    lesion_rng = np.random.default_rng(rng.integers(2**63))
    site, layers = _place_retina(rng, max(size, _MIN_CANVAS))
    lesion = Lesion() if label == "normal" else LESIONS[label](lesion_rng, site)
    scene, masks = _paint(rng, site, layers, lesion)
    if label == "normal":
        del masks["lesion"]
    image = _finish(_scan(rng, scene, site), eye, size)
    return Phantom(
        np.repeat(image[..., None], 3, axis=2),
        {name: _finish(mask, eye, size) for name, mask in masks.items()},
        label,
        eye,
    )


def _place_retina(rng: Generator, side: int) -> tuple[Site, Pixels]:
    """Return a healthy retina, and the thickness of each of its layers in each column."""
    x = (np.arange(side, dtype=np.float32) + 0.5) / side
    # The fovea roams widely, so that a heatmap cannot find a lesion by favoring a fixed place.
    fovea, thickness = rng.uniform(0.2, 0.8), rng.uniform(0.26, 0.315)
    nasal = x - fovea
    shares = np.stack([share * (1 + 0.025 * ripple(rng, x, 3)) for share in _LAYERS[:, 0]])
    shares[-1] *= 0.4 + 1.5 * np.clip(nasal, 0, None) + 0.7 * np.clip(nasal + 0.05, 0, 0.4)
    shares[4:-1] *= 0.8 + 0.28 * bump(nasal, 0.36)  # The retina is thickest around the pit.
    pit = bump(nasal, rng.uniform(0.095, 0.13)) * rng.uniform(0.9, 1)
    lost = thickness * shares * _LAYERS[:, 2:3] * pit
    layers = thickness * shares - lost

    floor = rng.uniform(-0.2, 0.2) * (x - 0.5) - rng.uniform(-0.12, 0.4) * (x - 0.5) ** 2
    floor += 0.004 * ripple(rng, x, 1.3)
    highest = (floor - RPE - layers.sum(axis=0)).min()
    floor += rng.uniform(_HEADROOM - highest, 0.95 - floor.max())
    return Site(x, floor - x[:, None], fovea, thickness, lost.sum(axis=0)), layers


def _paint(
    rng: Generator, site: Site, layers: Pixels, lesion: Lesion
) -> tuple[Pixels, dict[str, Pixels]]:
    """Return the reflectivity, painted band by band from the choroid up, and the masks."""
    side, height = len(site.x), site.height

    def above(surface: Pixels | float) -> Pixels:
        return np.asarray(np.clip((height - np.float32(surface)) * side + 0.5, 0, 1))

    rpe_top = lesion.deposit + np.full_like(site.x, RPE)
    membrane_top = rpe_top + lesion.membrane
    fluid_top = membrane_top + lesion.fluid
    swollen = np.maximum(layers + _LAYERS[:, 3:] * lesion.swelling, 0.15 * layers)
    surfaces = fluid_top + swollen.cumsum(axis=0)
    lumps = _noise(rng, side, 30, 24)
    # The photoreceptors' bands fade where they have lost touch with the RPE.
    detached = np.clip((fluid_top - rpe_top) / 0.04, 0, 1)
    tones = _LAYERS[:, 1:2] * (1 + 0.05 * np.stack([ripple(rng, site.x, 9) for _ in _LAYERS]))
    tones[1] *= 1 - 0.35 * detached
    tones[-1] *= 0.7 + 0.3 * np.clip(layers[-1] / 0.018, 0, 1)
    bands: list[tuple[Pixels | float, Pixels | float]] = [
        (-0.006, 0.62),  # Bruch's membrane, which stands apart only where the RPE is lifted
        (0.0, 0.36 + 0.035 * lumps),
        (lesion.deposit, 0.95),
        (rpe_top, 0.68 + 0.1 * lumps),
        (membrane_top, _VITREOUS),
        *zip([fluid_top, *surfaces[:-1]], tones, strict=True),
        (surfaces[-1], _VITREOUS),
    ]
    # Summing the steps, unlike blending in turn, leaves no trace of a band of no thickness.
    scene = _choroid(rng, site)
    beneath: Pixels | float = scene
    for surface, tone in bands:
        scene = scene + above(surface) * (tone - beneath)
        beneath = tone
    scene = _add_vessels(rng, scene, site, surfaces)
    scene += (scene - _VITREOUS) * 0.05 * _noise(rng, side, 80, 44)  # Only tissue is mottled.
    scene += (0.36 - scene) * 0.6 * lesion.edema * (1 - above(surfaces[-1]))  # The walls scatter.
    scene += (_VITREOUS - scene) * lesion.cavities
    scene += (1 - scene) * lesion.foci

    retina = above(0) - above(surfaces[-1])
    # The RPE belongs to the lesion only where it is lifted or overgrown.
    involved = np.clip((membrane_top - RPE) / 0.008, 0, 1)
    beneath_retina = above(rpe_top) + involved * (above(0) - above(rpe_top)) - above(fluid_top)
    extent = np.minimum(np.maximum(beneath_retina, lesion.edema), retina)
    return scene, {"retina": retina, "lesion": extent}


def _choroid(rng: Generator, site: Site) -> Pixels:
    """Draw stroma around dark vessels, which grow larger with depth as the signal fades."""
    side = len(site.x)
    depth = np.maximum(-site.height, 0) / rng.uniform(0.09, 0.16)
    large = np.minimum(depth * 1.3, 1)
    pattern = (1 - large) * _noise(rng, side, 70, 56) + large * _noise(rng, side, 34, 26)
    lumens = np.clip(0.3 + pattern, 0, 1) * np.minimum(depth * 5, 1) * bump(depth - 0.6, 0.7)
    stroma = rng.uniform(0.36, 0.46) * (0.7 * bump(depth, 1.15) + 0.3 * np.exp(-0.6 * depth))
    return np.asarray(0.8 * _VITREOUS + stroma * (1 - 0.6 * lumens))


def _add_vessels(rng: Generator, scene: Pixels, site: Site, surfaces: Pixels) -> Pixels:
    """Add bright vessels among the ganglion cells, each shading all that lies beneath it."""
    glow, shade = np.zeros_like(site.x), np.zeros_like(site.x)
    for center in rng.random(rng.integers(4, 9)):
        if abs(center - site.fovea) > 0.13:  # The fovea is avascular.
            profile = bump(site.x - center, rng.uniform(0.005, 0.011))
            glow, shade = np.maximum(glow, profile), shade + profile * rng.uniform(0.2, 0.42)
    below = np.float32(surfaces[-2] - 0.012) - site.height
    lit = scene + 0.35 * glow * bump(below, 0.011)
    return np.asarray(lit * (1 - np.minimum(shade, 0.45) * np.clip(below / 0.05 - 0.2, 0, 1)))


def _scan(rng: Generator, scene: Pixels, site: Site) -> Pixels:
    """Pass the scene through the scanner: uneven gain, blur, speckle and a noise floor."""
    side = len(scene)
    falloff = 1 - rng.uniform(0, 0.5) * (site.x - rng.uniform(0.3, 0.7)) ** 2
    gain = rng.uniform(0.8, 1.04) * falloff * (1 + 0.012 * _noise(rng, side, 1, 90))
    softness = rng.uniform(0.0025, 0.0038) * side
    signal = cv2.GaussianBlur((scene * gain).astype(np.float32), (0, 0), softness)
    # Averaging a few frames, as scanners do, turns exponential speckle into gamma speckle.
    frames = rng.uniform(22, 60)
    grains = rng.standard_gamma(frames, (side, side * 3 // 4), np.float32) / frames
    speckle = cv2.resize(grains, (side, side), interpolation=cv2.INTER_LINEAR)
    floor = rng.uniform(0.01, 0.035) * rng.standard_exponential((side, side), np.float32)
    return np.asarray(signal * speckle + floor)


def _finish(values: Pixels, eye: str, size: int) -> NDArray[np.uint8]:
    clipped = np.clip(values, 0, 1).astype(np.float32)
    shrunk = cv2.resize(clipped, (size, size), interpolation=cv2.INTER_AREA)
    levels = cv2.convertScaleAbs(shrunk, alpha=255)
    return np.asarray(cv2.flip(levels, 1) if eye == "left" else levels, np.uint8)


def _noise(rng: Generator, side: int, rows: int, columns: int) -> Pixels:
    cells = rng.standard_normal((rows, columns), np.float32)
    return cv2.resize(cells, (side, side), interpolation=cv2.INTER_CUBIC)
