"""Run each network on a picture, and turn its maps into points and masks, without judging them."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from scipy.special import expit

from foveal.segmentation import network
from foveal.segmentation.network import FINDER_SIDE, OUTLINER_SIDE, Finds, UNet
from foveal.segmentation.views import Window, color_features, detail_features, moments, resize
from foveal.stats.arrays import Array

_MIRRORS = ((), (1,), (0,), (0, 1))
_TRACED_SIDES = 96, 672  # the least and the most pixels across the field
_MOST_ZOOM = 2.5  # A small picture shows no more for being made larger.
_DISC = 0.65  # The cut is over a half, as the hull then adds to the area.
_VESSEL = 0.4  # The cut is under a half, as a thin vessel only partly covers its pixels.


@dataclass(frozen=True)
class Spot:
    """The likeliest place of the disc or the fovea, in the picture's pixels."""

    point: complex
    diameter: float  # of the disc, as judged from here
    chance: float  # that it lies within half a diameter of the point
    absent: float  # the chance that it is out of view


@dataclass(frozen=True)
class Overview:
    """What the finder saw in the whole field."""

    field: Window
    photograph: float  # the chance that this is a fundus photograph
    right_eye: float
    disc: Spot
    fovea: Spot
    vessels: float  # the share of the view in which vessels show clearly


@dataclass(frozen=True)
class Marked:
    """Scores over a window, which are above zero on a structure."""

    window: Window
    scores: Array
    certainty: float  # the Dice that the network itself expects

    def mask(self, picture: Array) -> Array:
        return self.window.paste(self.scores, picture.shape)

    @property
    def circle(self) -> tuple[complex, float]:
        """The center and the diameter, in the picture's pixels, if the window is square."""
        center, diameter = moments(self.scores > 0)
        side = len(self.scores)
        return self.window.point(center / side), diameter * self.window.side / side


def survey(finder: UNet, picture: Array) -> Overview:
    """Look at the whole field and at its mirror images."""
    field = Window.field(picture)
    window = Window.square(field.center, field.side)
    maps = _mirrored(finder, color_features(window.cut(picture, (FINDER_SIDE, FINDER_SIDE))), 4)
    chances = network.places(torch.from_numpy(maps[:, :2])).exp().mean(0).numpy()
    sizes = np.exp(maps[:, Finds.DIAMETER].mean(0).clip(-2.5, 2.5)) * network.USUAL_DIAMETER
    right, mirror_is_right = maps[:, Finds.RIGHT_EYE].mean((1, 2)).reshape(2, 2).mean(0)
    return Overview(
        field=field,
        photograph=float(expit(maps[:, Finds.PHOTOGRAPH].mean())),
        right_eye=float(expit((right - mirror_is_right) / 2)),
        disc=_spot(chances[Finds.DISC], sizes, window),
        fovea=_spot(chances[Finds.FOVEA], sizes, window),
        vessels=float((maps[:, Finds.VESSELS].mean(0) > 0).mean()),
    )


def _spot(chances: Array, sizes: Array, window: Window) -> Spot:
    cells = chances[:-1].reshape(sizes.shape).astype(float) + 1e-30
    steps = (np.arange(len(cells)) + 0.5) / len(cells)
    shares = steps[None] + 1j * steps[:, None]
    peak = cv2.GaussianBlur(cells, (0, 0), 1).argmax()
    near = cells * (np.abs(shares - shares.flat[peak]) <= max(sizes.flat[peak] / 2, 0.045))
    point, size = np.average(shares, weights=near), np.average(sizes, weights=near)
    return Spot(
        window.point(complex(point)),
        float(size * window.side),
        float(near.sum()),
        float(chances[-1]),
    )


def outline_disc(outliner: UNet, picture: Array, center: complex, diameter: float) -> Marked | None:
    """Outline the disc near a point, each time in a window that fits the last outline."""
    for mirrors in (2, 4):
        window = disc_window(center, diameter)
        chances = mark_window(outliner, window.cut(picture, (OUTLINER_SIDE,) * 2), mirrors)
        found = _convex(window, resize(chances, (256, 256)))
        if found is None:
            return None
        center, measured = found.circle
        diameter = float(np.clip(measured, 0.7 * diameter, 1.4 * diameter))
    return found


def disc_window(center: complex, diameter: float) -> Window:
    return Window.square(center, diameter * network.OUTLINER_DIAMETERS)


def mark_window(net: UNet, view: Array, mirrors: int = 4) -> Array:
    """Return each cell's chance of being on the structure, averaged over mirror images."""
    return expit(_mirrored(net, color_features(view), mirrors)[:, 0]).mean(0)


def trace_window(net: UNet, view: Array, mirrors: int) -> Array:
    """Return the same as `mark_window`, for the tracer and at the view's own size."""
    return expit(_mirrored(net, detail_features(view), mirrors)[:, 0]).mean(0)


def _convex(window: Window, chances: Array) -> Marked | None:
    """Return the hull of the largest region, as a disc has no dents and no holes."""
    above = (chances > _DISC).astype(np.uint8)
    regions, _ = cv2.findContours(above, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not regions:
        return None
    hull = cv2.convexHull(max(regions, key=cv2.contourArea))
    filled = cv2.fillConvexPoly(np.zeros_like(chances), hull, (1,))
    scores = cv2.GaussianBlur(filled, (0, 0), 2) - 0.5
    return Marked(window, scores, expected_dice(chances, scores > 0)) if scores.max() > 0 else None


def trace_vessels(tracer: UNet, picture: Array, field: Window, diameter: float) -> Marked:
    """Mark the vessels in the field, at the scale that makes the disc its usual size."""
    zoom = min(network.TRACER_DIAMETER / diameter, _MOST_ZOOM)
    side = np.clip(field.side * zoom, *_TRACED_SIDES)
    height, width = (
        8 * max(round(n * side / field.side / 8), 1) for n in (field.height, field.width)
    )
    chances = trace_window(tracer, field.cut(picture, (height, width)), 2)
    return Marked(field, chances - _VESSEL, expected_dice(chances, chances > _VESSEL))


def expected_dice(chances: Array, mask: Array) -> float:
    return float(2 * chances[mask].sum() / (chances.sum() + mask.sum() + 1e-9))


def _mirrored(net: UNet, features: Array, count: int) -> Array:
    """Return the maps of the view and of its mirror images, all turned back."""
    mirrors = _MIRRORS[:count]
    maps = net.maps([np.flip(features, axes) for axes in mirrors])
    return np.stack(
        [
            np.flip(each, tuple(a + 1 for a in axes))
            for each, axes in zip(maps, mirrors, strict=True)
        ]
    )
