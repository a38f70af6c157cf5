"""The entry to the segmenter: one picture in, its anatomy out. All rules for declining are here."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foveal.segmentation import passes
from foveal.segmentation.anatomy import BSCAN_STRUCTURES, PHOTOGRAPH_STRUCTURES, Anatomy, Eye
from foveal.segmentation.bscan import mark_bscan
from foveal.segmentation.kinds import BScan, looks_like_bscan
from foveal.segmentation.network import shipped_networks
from foveal.segmentation.passes import Marked, Overview, Spot
from foveal.segmentation.views import Window, is_one_field
from foveal.stats.arrays import Array

VERSION = 5  # Raise it when the weights or the rules change, so that stored masks are made again.

SMALLEST_SIDE = 64
_LEAST_VESSELS = 0.004  # the share of the view in which vessels must show
_LEAST_CHANCE = 0.5  # that the disc or the fovea is at its likeliest place
_LEAST_OUTLINE = 0.8  # the Dice that the outliner expects of itself
_LEAST_TRACING = 0.5
_BEST_TRACING = 0.8  # Two observers agree no better, so this Dice counts as fully certain.
_LEAST_SIDE = 0.8  # the chance of the likelier eye
_LEAST_SIDE_UNAIDED = 0.9  # the same, if neither the disc nor the fovea is made out
_UNDIVIDED = 0.9  # The disc's likeliest place and "out of view" leave little chance for a second.

B_SCAN = "The picture is a B-scan."
PHOTOGRAPH = "The picture is a fundus photograph."
NO_RETINA = "The picture is not recognized as a fundus photograph or a B-scan."
SEVERAL = "The picture shows more than one disc. Save each photograph in a file of its own."
TOO_SMALL = f"The picture is under {SMALLEST_SIDE} pixels wide or high."
TOO_POOR = "The picture is too poor to read: hardly a vessel shows."
OUT_OF_VIEW = "The {} is out of view."
NO_PLACE = "No one place is clearly the {}."
NO_EDGE = "The disc's edge is too unclear to outline."


def find_anatomy(picture: Array, structures: Collection[str] | None = None) -> Anatomy:
    """Mark the structures in a picture of RGB bytes, (height, width, 3), of any size.

    `structures` limits the work to those named, and changes none of their masks. The fovea comes
    with the macula. The eye's side is always given if it can be told.
    """
    if picture.ndim != 3 or picture.shape[2] != 3 or picture.dtype != np.uint8:
        raise ValueError(f"Expected RGB bytes, and got {picture.dtype} of shape {picture.shape}.")
    picture = np.ascontiguousarray(picture)
    wanted = PHOTOGRAPH_STRUCTURES if structures is None else structures
    if min(picture.shape[:2]) < SMALLEST_SIDE:
        return Anatomy(kind="other", declined=dict.fromkeys(wanted, TOO_SMALL))
    if (likeness := looks_like_bscan(picture)) is not BScan.SURELY:
        seen = passes.survey(shipped_networks()["finder"], picture)
        if seen.photograph >= 0.5:
            if _shows_two_discs(picture, seen):
                return Anatomy(kind="other", declined=dict.fromkeys(wanted, SEVERAL))
            return Photograph(picture, seen).anatomy(wanted)
    if likeness is BScan.NO:
        return Anatomy(kind="other", declined=dict.fromkeys(wanted, NO_RETINA))
    return _bscan(picture, (*wanted, *BSCAN_STRUCTURES) if structures is None else wanted)


def _shows_two_discs(picture: Array, seen: Overview) -> bool:
    """Tell both eyes, or a stereo pair, in one picture: each half alone has a disc to mark."""
    if seen.disc.chance + seen.disc.absent > _UNDIVIDED and is_one_field(picture):
        return False
    y, x = (length // 2 for length in picture.shape[:2])
    halves = (picture[:, :x], picture[:, x:], x), (picture[:y], picture[y:], 1j * y)
    for first, second, offset in halves:
        if (one := _disc_in(first)) and (other := _disc_in(second)):
            (here, diameter), (there, _) = one.circle, other.circle
            if abs(there + offset - here) > 1.2 * diameter:  # and not one disc that is cut in two
                return True
    return False


def _disc_in(part: Array) -> Marked | None:
    seen = passes.survey(shipped_networks()["finder"], part)
    disc = Photograph(part, seen).disc if seen.photograph >= 0.5 else None
    return disc if isinstance(disc, Marked) else None


def _bscan(picture: Array, wanted: Collection[str]) -> Anatomy:
    layers = [name for name in wanted if name in BSCAN_STRUCTURES]
    found = mark_bscan(picture, layers) if layers else Anatomy(kind="b-scan")
    others = {name: B_SCAN for name in wanted if name not in layers}
    return replace(found, declined=others | found.declined)


@dataclass
class Photograph:
    """Each structure is either marked, or is the reason why it is not."""

    picture: Array
    seen: Overview

    def anatomy(self, wanted: Collection[str]) -> Anatomy:
        found = {
            name: getattr(self, name) if name in PHOTOGRAPH_STRUCTURES else PHOTOGRAPH
            for name in wanted
        }
        marked = {name: each for name, each in found.items() if isinstance(each, Marked)}
        certainty = {name: each.certainty for name, each in marked.items()}
        eye, certainty_of_eye = self._eye()
        fovea = self.seen.fovea.point - (0.5 + 0.5j)  # The first pixel's center is (0, 0).
        return Anatomy(
            kind="photograph",
            masks={name: each.mask(self.picture) for name, each in marked.items()},
            fovea=(fovea.real, fovea.imag) if "macula" in marked else None,
            eye=eye,
            declined={name: each for name, each in found.items() if isinstance(each, str)},
            certainty=certainty | ({"eye": certainty_of_eye} if eye else {}),
        )

    @cached_property
    def disc(self) -> Marked | str:
        spot = self.seen.disc
        if doubt := self._doubt(spot, "disc"):
            return doubt
        outliner = shipped_networks()["outliner"]
        found = passes.outline_disc(outliner, self.picture, spot.point, spot.diameter)
        if found is None or found.certainty < _LEAST_OUTLINE:
            return NO_EDGE
        center, diameter = found.circle
        if abs(center - spot.point) > 0.5 * max(diameter, spot.diameter):
            return NO_PLACE.format("disc")
        return Marked(found.window, found.scores, found.certainty * spot.chance)

    @property
    def macula(self) -> Marked | str:
        """The lit part of the circle round the fovea whose radius is the disc's diameter."""
        spot = self.seen.fovea
        if doubt := self._doubt(spot, "fovea"):
            return doubt
        radius = self.disc.circle[1] if isinstance(self.disc, Marked) else spot.diameter
        window = Window.square(spot.point, 2 * radius + 4)
        steps = (np.arange(128, dtype=np.float32) + 0.5) / 128 * window.side
        x, y = steps + (window.left - spot.point.real), steps + (window.top - spot.point.imag)
        inside = radius - np.hypot(x[None], y[:, None])
        lit = window.lit(self.picture, inside.shape)
        return Marked(window, np.minimum(inside, window.side * (lit - 0.5)), spot.chance)

    @property
    def vessels(self) -> Marked | str:
        seen = self.seen
        if seen.vessels < _LEAST_VESSELS:
            return TOO_POOR
        tracer, spot = (
            shipped_networks()["tracer"],
            max(seen.disc, seen.fovea, key=lambda s: s.chance),
        )
        found = passes.trace_vessels(tracer, self.picture, seen.field, spot.diameter)
        if found.certainty < _LEAST_TRACING:
            return TOO_POOR
        return replace(found, certainty=min(found.certainty / _BEST_TRACING, 1))

    def _doubt(self, spot: Spot, name: str) -> str | None:
        if self.seen.vessels < _LEAST_VESSELS:
            return TOO_POOR
        if spot.absent > 0.5:
            return OUT_OF_VIEW.format(name)
        return NO_PLACE.format(name) if spot.chance < _LEAST_CHANCE else None

    def _eye(self) -> tuple[Eye | None, float]:
        seen, right = self.seen, self.seen.right_eye
        has_landmark = max(seen.disc.chance, seen.fovea.chance) >= _LEAST_CHANCE
        least = _LEAST_SIDE if has_landmark else _LEAST_SIDE_UNAIDED
        if (chance := max(right, 1 - right)) < least:
            return None, chance
        return "right" if right > 0.5 else "left", chance
