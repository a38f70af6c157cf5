"""The shams that every sign has: the same change in mean color, and as much more or less edge.

They are made from the model's own picture. There they match the sign exactly, whatever the
preprocessing does, and can be smaller than one gray level, which an original cannot hold.
"""

from collections.abc import Callable, Iterator, Mapping

import cv2
import numpy as np

from foveal.data.geometry import scaled_to
from foveal.edits.edit import MEAN_COLOR, MEAN_COLOR_WORDS, Version, in_color
from foveal.edits.signs.sign import Sign
from foveal.stats.arrays import Array

SHARPER, SOFTER = "sharper", "softer"
COMMON_SHAMS = {
    MEAN_COLOR: MEAN_COLOR_WORDS,
    SHARPER: "sharpening that adds at least as much edge",
    SOFTER: "softening that takes away at least as much edge",
}
#: The shams of edges go so much further than the sign, for models that measure edges another way.
#: One that counts faint edges gains a third less from sharpening than the sums of slopes say.
_MARGIN = 1.6
_TRIAL_STEP = 0.2
#: Detail is what a blur of this sigma takes away, in pixels.
_DETAIL = 2
#: Coarse edges are those of a copy with this side, and its detail has the second sigma.
_SMALL, _COARSE_DETAIL = 56, 3
#: A sign lies where it changes that copy by more than this share of its largest change.
_PART_OF_SIGN = 0.05


class CommonShams:
    """Makes those shams of one picture, as the model sees it."""

    def __init__(self, own: Array, valid: Array) -> None:
        self._own = own.astype(np.float32)
        self._valid = (valid if valid.any() else ~valid).astype(np.float32)
        self._detail = _detail(self._own, self._valid, _DETAIL, rim=3)
        self._edges_per_step = _per_step(_edges, self._own, self._detail)
        self._small = _small(self._own)
        lit = (_small(self._valid) > 0.99).astype(np.float32)
        self._coarse_detail = _detail(self._small, lit, _COARSE_DETAIL, rim=1)

    def of(self, sign: Sign, drawn: Mapping[Version, Array]) -> Iterator[tuple[Version, Array]]:
        """Yield the shams of a sign, given its own versions as the model sees them.

        Each sham of edges takes one pass: all its change is at one end of the sign's amounts.
        """
        ends = sign.amounts[0], sign.amounts[-1]
        least, most = (drawn.get(Version(sign.name, amount), self._own) for amount in ends)
        changes = self._edge_changes(least, most)
        for amount in sign.sham_amounts:
            colored = self._with_mean_of(drawn[Version(sign.name, amount)])
            yield Version(sign.name, amount, MEAN_COLOR), colored
            share = 1 if amount == ends[1] else 0 if ends[1] else -1
            for sham, change in changes.items():
                yield Version(sign.name, amount, sham), (self._own + share * change).clip(0, 255)

    def _with_mean_of(self, edited: Array) -> Array:
        """Spread the edit's change in each color evenly over the valid area."""
        change = np.subtract(cv2.sumElems(edited), cv2.sumElems(self._own))[:3] / self._valid.sum()
        spread = cv2.merge([self._valid * np.float32(one) for one in change])
        return (self._own + spread).clip(0, 255)

    def _edge_changes(self, least: Array, most: Array) -> dict[str, Array]:
        """Return the changes that bracket a sign's change in edges, by every measure.

        Coarse edges change only away from the sign, since more contrast there, as of a paler cup,
        would be some of the sign itself.
        """
        fine_steps = _steps(_MARGIN * (_edges(most) - _edges(least)), self._edges_per_step)
        least, most = _small(least), _small(most)
        moved = abs(most - least).max(axis=2)
        near = cv2.dilate((moved > _PART_OF_SIGN * moved.max()).view(np.uint8), np.ones((5, 5)))
        coarse = self._coarse_detail * cv2.blur(np.float32(1) - near, (3, 3))[..., None]
        wanted = _MARGIN * (_slopes(most) - _slopes(least))
        per_step, changes = _per_step(_slopes, self._small, coarse), {}
        for sham, fine_step in fine_steps.items():
            fine = fine_step * self._detail
            lacking = wanted - (_slopes(self._small + _small(fine)) - _slopes(self._small))
            rest = _steps(lacking, per_step)[sham] * coarse
            changes[sham] = fine + cv2.resize(
                rest, fine.shape[1::-1], interpolation=cv2.INTER_CUBIC
            )
        return changes


def _small(picture: Array) -> Array:
    shape = scaled_to(picture.shape, min(_SMALL, max(picture.shape[:2])))
    return cv2.resize(picture.astype(np.float32), shape[::-1], interpolation=cv2.INTER_AREA)


def _detail(picture: Array, valid: Array, sigma: float, rim: int) -> Array:
    """Leave out the field's rim. It would take up all the change, and a model may ignore it."""
    inner = cv2.erode(valid, np.ones((2 * rim + 1,) * 2))
    total, weight = (cv2.GaussianBlur(x, (0, 0), sigma) for x in (picture * in_color(valid), valid))
    usual = total / in_color(weight.clip(min=1e-6))
    return (picture - usual) * in_color(inner if inner.any() else valid)


def _per_step(measure: Callable[[Array], Array], picture: Array, detail: Array) -> Array:
    return (measure((picture + _TRIAL_STEP * detail).clip(0, 255)) - measure(picture)) / _TRIAL_STEP


def _steps(wanted: Array, per_step: Array) -> dict[str, float]:
    """Return the shares of the detail to add and to take away, to bracket each wanted change."""
    steps = (wanted[per_step > 0] / per_step[per_step > 0]).clip(-1, 1)
    return {SHARPER: float(steps.max(initial=0)), SOFTER: float(steps.min(initial=0))}


def _edges(picture: Array) -> Array:
    """Return the sums of the slopes across and down, and of their squares, at two scales."""
    fine = cv2.cvtColor(picture.astype(np.float32), cv2.COLOR_RGB2GRAY)
    scales = fine, cv2.pyrDown(fine)
    slopes = [np.diff(gray, axis=axis) for gray in scales for axis in (0, 1)]
    sums = [abs(one).sum(dtype=float) for one in slopes]
    squares = [np.square(one).sum(dtype=float) for one in slopes]
    return np.array([*sums, *np.add(squares[::2], squares[1::2])])


def _slopes(picture: Array) -> Array:
    """Return the sums of the slopes alone. Coarse squares measure little but the disc's pallor."""
    return _edges(picture)[:4].reshape(2, 2).sum(axis=1)
