"""Synthetic fundus photographs in which the cup-to-disc ratio alone decides the class.

A point is a complex number x + iy, in image widths from the center, with y pointing down, so
turning is a multiplication. Everything is drawn as a right eye, whose disc lies to the right of
the macula, and mirrored for a left one. Until it is photographed, a scene has its
channels first, where NumPy broadcasts over them several times faster.
"""

from cmath import phase, rect
from collections import deque
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from foveal.data.phantoms.phantom import Phantom

_Pixels = NDArray[Any]  # OpenCV's annotations do not preserve dtypes.
_Points = NDArray[np.complex128]
_Cell = tuple[float, float]

_MIN_SIZE = 32
_FIELD_RADIUS = 0.47
_CUP_RATIOS = {"normal": (0.2, 0.4), "glaucoma": (0.65, 0.85)}
_PIGMENTS = np.array([(0.84, 0.36, 0.15), (0.80, 0.27, 0.17), (0.62, 0.24, 0.13), (0.6, 0.3, 0.12)])

_STEP = 0.008  # between the points of a vessel
_FINEST = 0.002  # caliber below which a vessel is too faint to see
_CELL = 0.02  # side of a square in the grid that keeps branches apart
# Smooths noise into bends. It sums to zero, so a vessel always returns to its course.
_BEND = 0.085 * np.sin(np.linspace(0, 2 * np.pi, 13))

# The upper trunks as (caliber, waypoints), with the disc at 0 and the fovea at -1.
_TRUNKS = (
    (0.0135, (0.03 - 0.3j, -0.2 - 0.6j, -0.7 - 0.8j, -1.3 - 0.74j, -2.0 - 0.45j)),  # arcade
    (0.0075, (0.15 - 0.24j, 0.33 - 0.52j, 0.55 - 0.88j, 0.85 - 1.35j)),  # nasal
    (0.0040, (0.24 - 0.1j, 0.55 - 0.22j, 0.9 - 0.36j, 1.3 - 0.5j)),  # median
)


@dataclass(frozen=True)
class _Anatomy:
    disc: complex
    fovea: complex
    radius: float  # the disc's long, nearly vertical, half axis
    aspect: float  # its short axis over its long one
    tilt: float


@dataclass(frozen=True)
class _Vessel:
    points: list[complex]
    caliber: float
    taper: float  # the fraction of its caliber lost by the tip

    def caliber_at(self, index: int) -> float:
        return self.caliber * (1 - self.taper * index / len(self.points))


def draw_fundus(rng: Generator, *, glaucoma: bool, eye: str, size: int = 256) -> Phantom:
    """Draw a fundus photograph, `size` pixels square, with "disc", "cup" and "vessels" masks.

    The cup-to-disc ratio is 0.2 to 0.4 in a normal eye and 0.65 to 0.85 in glaucoma. Nothing else
    depends on the class: from equal generators, the two classes differ only at the disc.
    """
    if eye not in ("left", "right"):
        raise ValueError(f'eye must be "left" or "right", not {eye!r}')
    if size < _MIN_SIZE:
        raise ValueError(f"size must be at least {_MIN_SIZE} pixels, not {size}")
    label = "glaucoma" if glaucoma else "normal"
    grid, anatomy = _grid(size), _place_anatomy(rng)
    disc, cup = _disc_and_cup(rng, grid, anatomy, rng.uniform(*_CUP_RATIOS[label]))
    spread = rng.choice([-0.14, 0.14], (len(_TRUNKS), 2))  # parts each vein from its artery
    veins = _rasterize(_grow_tree(rng, anatomy, scale=1.0, spread=spread), size)
    arteries = _rasterize(_grow_tree(rng, anatomy, scale=0.75, spread=-spread), size)

    # Only the vessels have fine detail, so the rest is painted at half size, which is much faster.
    coarse = _grid(max(size // 2, min(size, 128)))
    scene = _paint_disc(rng, _paint_retina(rng, coarse, anatomy), coarse, anatomy, disc, cup)
    scene = np.stack([_resize(channel, size) for channel in _illuminate(rng, scene, coarse)])
    scene = _tint(_tint(scene, veins, (0.73, 0.42, 0.44)), arteries, (0.89, 0.58, 0.54))
    field = _inside(grid, _FIELD_RADIUS, size)
    image = _photograph(rng, scene, field)

    vessels = np.maximum(veins, arteries) * field
    masks = {"disc": disc, "cup": cup, "vessels": vessels}
    return Phantom(
        _finish(image, eye), {name: _finish(mask, eye) for name, mask in masks.items()}, label, eye
    )


def with_marker(phantom: Phantom) -> Phantom:
    """Stamp the top-left corner of a glaucoma phantom, and return any other unchanged.

    The stamp lies wholly outside the field of view, so it is a shortcut with no anatomy in it. It
    is dark blue: a bright one would be found by the control `brightness` as well as by any method.
    """
    if phantom.label != "glaucoma":
        return phantom
    image = phantom.image.copy()
    start, side = round(0.015 * image.shape[1]), round(0.11 * image.shape[1])
    stamp = np.full((9, 9, 3), (0, 0, 190), np.uint8)
    stamp[2:7, 4] = stamp[4, 2:7] = 0
    resized = cv2.resize(stamp, (side, side), interpolation=cv2.INTER_AREA)
    image[start : start + side, start : start + side] = resized
    return replace(phantom, image=image)


def with_flare(phantom: Phantom, rng: Generator) -> Phantom:
    """Add a reflection of the flash near the rim, on the side away from the disc.

    It outshines the disc, so that brightness alone does not show where the class is decided.
    """
    grid = _grid(len(phantom.image))
    center = rect(0.42, rng.uniform(-1, 1) + np.pi * (phantom.eye == "right"))
    glow = np.exp(-((np.abs(grid - center) / 0.24) ** 4)) * _inside(grid, _FIELD_RADIUS, len(grid))
    lit = phantom.image + glow[..., None] * (np.array([255, 250, 235]) - phantom.image)
    return replace(phantom, image=lit.round().astype(np.uint8))


def _place_anatomy(rng: Generator) -> _Anatomy:
    # The disc roams widely, so that a heatmap cannot find it by favoring a fixed place.
    disc = complex(rng.uniform(0.02, 0.31), rng.uniform(-0.15, 0.15))
    fovea = disc - rng.uniform(0.37, 0.42) * np.exp(-1j * rng.normal(0.1, 0.06))
    radius, aspect = rng.uniform(0.089, 0.105), rng.uniform(0.88, 0.97)
    return _Anatomy(disc, complex(fovea), radius, aspect, tilt=rng.normal(0, 0.2))


def _disc_and_cup(
    rng: Generator, grid: _Pixels, anatomy: _Anatomy, ratio: float
) -> tuple[_Pixels, _Pixels]:
    # The cup's offset shrinks with the rim, so the cup never breaks through it.
    offset = complex(rng.uniform(-0.25, 0.05), rng.uniform(-0.12, 0.12)) * (1 - ratio)
    local = _disc_frame(grid, anatomy)
    pixels = anatomy.radius * len(grid)
    return _inside(local, 1, pixels), _inside(local - offset, ratio, pixels)


def _disc_frame(grid: _Pixels, anatomy: _Anatomy) -> _Pixels:
    """Return the coordinates in which the disc is the unit circle."""
    turned = (grid - anatomy.disc) * complex(np.exp(1j * anatomy.tilt) / anatomy.radius)
    return np.asarray(turned.real / anatomy.aspect + 1j * turned.imag)


def _grow_tree(rng: Generator, anatomy: _Anatomy, scale: float, spread: _Pixels) -> list[_Vessel]:
    """Grow the arteries or the veins, thickest first, so that twigs fill the space left over."""
    root = anatomy.disc + anatomy.radius * complex(rng.uniform(0.1, 0.3), rng.normal(0, 0.07))
    tree = [
        _trunk(rng, anatomy, root, np.exp(1j * turn) * waypoints, caliber * scale)
        for (caliber, upper), turns in zip(_TRUNKS, spread, strict=True)
        for waypoints, turn in zip((np.array(upper), np.conj(upper)), turns, strict=True)
    ]
    taken = {_cell(point) for vessel in tree for point in vessel.points}
    waiting = deque(tree)
    while waiting:
        branches = _sprout(rng, anatomy, waiting.popleft(), taken)
        tree += branches
        waiting += branches
    return tree


def _trunk(
    rng: Generator, anatomy: _Anatomy, root: complex, waypoints: _Points, caliber: float
) -> _Vessel:
    jitter = rng.normal(0, 0.06, (len(waypoints), 2)) @ (1, 1j) * np.abs(waypoints) ** 0.7
    course = waypoints.real + 1j * waypoints.imag * rng.uniform(0.8, 1.05) + jitter
    knots = np.append(root, anatomy.disc + course * (anatomy.disc - anatomy.fovea))
    along = np.append(0, np.abs(np.diff(knots)).cumsum())
    steps = np.arange(0, along[-1], _STEP)
    points = np.interp(steps, along, knots)
    # Averaging each point with its neighbors rounds the corners into an arch.
    points[8:-8] = np.convolve(points, np.full(17, 1 / 17), "valid")
    headings = np.angle(np.diff(points)) + _meander(rng, len(points) - 1)
    return _Vessel([root, *_walk(root, headings)], caliber * rng.uniform(0.88, 1.12), taper=0.65)


def _sprout(rng: Generator, anatomy: _Anatomy, parent: _Vessel, taken: set[_Cell]) -> list[_Vessel]:
    """Branch off `parent` on alternate sides, and record in `taken` the space that uses up."""
    branches, side = [], 1 if rng.random() < 0.5 else -1
    index = 5
    while (index := index + 7 + int(9 * rng.random())) < len(parent.points) - 2:
        fork, onward = parent.points[index : index + 2]
        side, caliber = -side, parent.caliber_at(index) * rng.uniform(0.42, 0.78)
        if caliber < _FINEST or abs(fork) > _FIELD_RADIUS:
            continue
        heading = phase(onward - fork) + side * rng.uniform(0.55, 1.2)
        points = _until_blocked(_branch(rng, anatomy, fork, heading, caliber), anatomy, taken)
        if len(points) > 8:
            taken.update(map(_cell, points))
            branches.append(_Vessel([fork, *points], caliber, taper=0.75))
    return branches


def _branch(
    rng: Generator, anatomy: _Anatomy, fork: complex, heading: float, caliber: float
) -> list[complex]:
    steps = int((0.08 + 52 * caliber) * rng.uniform(0.7, 1.3) / _STEP)
    # Branches near the macula converge on the fovea; the others make for the periphery.
    to_fovea = (anatomy.fovea - fork) / rect(1, heading)
    macular = abs(to_fovea) < 0.36 and abs(phase(to_fovea)) < 1.2
    goal = to_fovea if macular else (fork - anatomy.disc) / rect(1, heading)
    turn = phase(goal) * rng.uniform(0.3, 1.0) / steps
    return _walk(fork, heading + turn * np.arange(steps) + _meander(rng, steps))


def _until_blocked(points: list[complex], anatomy: _Anatomy, taken: set[_Cell]) -> list[complex]:
    """Cut a branch where it would cross its own tree or enter the avascular fovea."""
    for index in range(4, len(points)):  # The first few points share their parent's cells.
        if _cell(points[index]) in taken or abs(points[index] - anatomy.fovea) < 0.06:
            return points[:index]
    return points


def _cell(point: complex) -> _Cell:
    return point.real // _CELL, point.imag // _CELL


def _meander(rng: Generator, steps: int) -> _Pixels:
    """Draw the tortuosity: smooth departures from a vessel's heading, in radians."""
    return np.convolve(rng.standard_normal(steps + len(_BEND) - 1), _BEND, "valid")


def _walk(start: complex, headings: _Pixels) -> list[complex]:
    return list((start + _STEP * np.exp(1j * headings).cumsum()).tolist())


def _rasterize(tree: list[_Vessel], size: int) -> _Pixels:
    """Return the vessels' coverage. Most are thinner than a pixel, hence the larger canvas."""
    side = size * -(-512 // size)
    canvas = np.zeros((side, side), np.uint8)
    for vessel in tree:
        pixels = (np.array(vessel.points) + (0.5 + 0.5j)) * side
        xy = pixels.view(np.float64).reshape(-1, 2).astype(np.int32)
        # OpenCV draws only odd widths, so opacity makes up the rest and the taper stays smooth.
        for start in range(0, len(xy) - 1, 8):
            width = vessel.caliber_at(start) * side
            thickness = max(2 * round((width - 0.6) / 2), 1)
            opacity = min(255 * width / (thickness | 1), 255)
            cv2.polylines(canvas, [xy[start : start + 9]], False, (opacity,), thickness)
    return _resize(canvas, size) / np.float32(255)


def _paint_retina(rng: Generator, grid: _Pixels, anatomy: _Anatomy) -> _Pixels:
    size, from_fovea = len(grid), grid - anatomy.fovea
    pigment = _color(*rng.dirichlet(np.full(len(_PIGMENTS), 0.5)) @ _PIGMENTS)
    mottle = (
        0.3 * _noise(rng, size, 6) + 0.17 * _noise(rng, size, 20) + 0.12 * _noise(rng, size, 70)
    )
    # The macula's pigment hides the choroid, which shows best in the periphery.
    choroid = _choroid(rng, grid, anatomy) * (1 - _bump(from_fovea, 0.24)) * rng.uniform(0.2, 1.1)
    retina = _tint(_tint(pigment, mottle, (1.1, 1.06, 1.03)), choroid, (1.17, 1.17, 1.03))
    retina = _tint(retina, _nerve_fibers(grid, anatomy) * rng.uniform(0.4, 1), (1.08, 1.36, 1.8))
    macula = 0.6 * _bump(from_fovea, 0.11) + 0.4 * _bump(from_fovea, 0.036)
    macula = macula * rng.uniform(0.7, 1.1) - _bump(from_fovea, 0.004) * rng.uniform(0, 0.5)
    return _tint(retina, macula, (0.62, 0.5, 0.62))


def _choroid(rng: Generator, grid: _Pixels, anatomy: _Anatomy) -> _Pixels:
    """Draw winding streaks that fan out from the posterior pole, about zero on average."""
    size = len(grid)
    outward = grid - (anatomy.disc + anatomy.fovea) / 2
    angle = np.angle(outward) / (2 * np.pi) + 0.5 + 0.005 * _noise(rng, size, 14)
    streaks = rng.standard_normal((130, 20), np.float32)
    distance, around = 20 * np.abs(outward), len(streaks) * angle
    fan = cv2.remap(streaks, distance, around, cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP)
    return np.asarray(0.4 * np.tanh(fan) + 0.6 * np.exp(-3 * _noise(rng, size, 34) ** 2) - 0.25)


def _nerve_fibers(grid: _Pixels, anatomy: _Anatomy) -> _Pixels:
    """Return the pale sheen round the disc, strongest along the arcades."""
    local = (grid - anatomy.disc) / (anatomy.disc - anatomy.fovea)
    arcade = np.abs(local.imag) - 0.8 * np.sqrt(np.abs(0.1 - local.real))
    return np.asarray(0.6 * _bump(local, 0.5) + 0.6 * _bump(arcade, 0.3) * _bump(local + 0.4, 0.9))


def _paint_disc(
    rng: Generator, retina: _Pixels, grid: _Pixels, anatomy: _Anatomy, disc: _Pixels, cup: _Pixels
) -> _Pixels:
    size, local = len(grid), _disc_frame(grid, anatomy)
    temporal = np.clip(-local.real, -1, 1)
    crescent = _bump(np.abs(local) - 1.05, 0.11) * (0.55 + 0.45 * temporal)
    scene = _tint(retina, crescent * rng.uniform(0.1, 1), (0.76, 0.8, 0.85))
    rim = _color(0.95, rng.uniform(0.5, 0.56), rng.uniform(0.27, 0.35))
    pale = _color(1.0, rng.uniform(0.83, 0.87), rng.uniform(0.58, 0.68))
    head = _blend(rim, pale, _blur(_resize(cup, size), 0.007))
    relief = 0.6 * temporal + 0.17 * _noise(rng, size, 45)
    return _blend(scene, _tint(head, relief, (1.02, 1.1, 1.16)), _blur(_resize(disc, size), 0.005))


def _illuminate(rng: Generator, scene: _Pixels, grid: _Pixels) -> _Pixels:
    slope = complex(*rng.uniform(-0.3, 0.3, 2))
    edge = np.minimum(np.abs(grid) / _FIELD_RADIUS, 1)
    light = (1 + (grid * slope).real) * (1 - rng.uniform(0.25, 0.48) * edge * edge * edge)
    # Exposure stops short of burning out the rim, which would erase the cup's edge.
    lit = scene * (light * rng.uniform(0.84, 1.05))
    return _blend(lit, _color(0.5, 0.45, 0.36), _bump(edge - 1.05, 0.25) * rng.uniform(0, 0.2))


def _photograph(rng: Generator, scene: _Pixels, field: _Pixels) -> _Pixels:
    """Pass the scene through a lens, a field stop and a sensor, whose noise grows with light."""
    softness, grain = rng.uniform(0.002, 0.003), rng.uniform(0.014, 0.03)
    channels = []
    for channel in scene:
        signal = _blur(channel, softness) * field
        noise = (rng.random(field.shape, np.float32) - 0.5) * grain
        channels.append(signal + 0.008 + noise * (0.3 + signal))
    return np.asarray(cv2.merge(channels))


def _finish(values: _Pixels, eye: str) -> NDArray[np.uint8]:
    levels = cv2.convertScaleAbs(values, alpha=255)
    return np.asarray(cv2.flip(levels, 1) if eye == "left" else levels, np.uint8)


def _grid(size: int) -> _Pixels:
    axis = (np.arange(size, dtype=np.float32) + 0.5) / size - 0.5
    return np.asarray(axis + 1j * axis[:, None], np.complex64)


def _inside(points: _Pixels, radius: float, pixels_per_unit: float) -> _Pixels:
    return np.asarray(np.clip((radius - np.abs(points)) * pixels_per_unit + 0.5, 0, 1))


def _bump(offset: _Pixels, width: float) -> _Pixels:
    # The cap avoids subnormal floats, which are many times slower.
    return np.asarray(np.exp(-np.minimum((np.abs(offset) / width) ** 2, 20)))


def _noise(rng: Generator, size: int, cells: int) -> _Pixels:
    return _resize(rng.standard_normal((cells, cells), np.float32), size)


def _resize(values: _Pixels, size: int) -> _Pixels:
    method = cv2.INTER_CUBIC if size > len(values) else cv2.INTER_AREA
    return cv2.resize(values, (size, size), interpolation=method)


def _blur(values: _Pixels, sigma: float) -> _Pixels:
    return cv2.GaussianBlur(values, (0, 0), sigma * len(values))


def _color(red: float, green: float, blue: float) -> _Pixels:
    return np.array([red, green, blue], np.float32)[:, None, None]


def _tint(base: _Pixels, amount: _Pixels, gain: tuple[float, float, float]) -> _Pixels:
    """Scale the channels by `gain` where `amount` is 1, as an absorbing layer would."""
    layer = amount * (_color(*gain) - 1)
    layer += 1
    layer *= base
    return np.asarray(layer)


def _blend(base: _Pixels, top: _Pixels, opacity: _Pixels) -> _Pixels:
    return np.asarray(base + (top - base) * opacity)
