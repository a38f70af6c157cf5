"""The shams that every sign has: the same change in mean color, and as much more or less edge.

They are made from the model's own picture. There they match the sign exactly, whatever the
preprocessing does, and can be smaller than one gray level, which an original cannot hold.
"""

from collections.abc import Iterator, Mapping

import cv2
import numpy as np

from foveal.edits.edit import MEAN_COLOR, MEAN_COLOR_WORDS, Version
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


class CommonShams:
    """Makes those shams of one picture, as the model sees it."""

    def __init__(self, own: Array, valid: Array) -> None:
        self._own = own.astype(np.float32)
        self._valid = (valid if valid.any() else ~valid).astype(np.float32)
        # The rim of the field would take up all the change, and a model may well ignore it.
        inner = cv2.erode(self._valid, np.ones((7, 7)))
        inner = inner if inner.any() else self._valid
        lit = self._valid[..., None]
        total, weight = (cv2.GaussianBlur(x, (0, 0), _DETAIL) for x in (self._own * lit, lit))
        self._detail = (self._own - total / weight.clip(min=1e-6)[..., None]) * inner[..., None]
        self._edges_per_step = (_edges(self._sharpened(_TRIAL_STEP)) - _edges(own)) / _TRIAL_STEP

    def of(self, sign: Sign, drawn: Mapping[Version, Array]) -> Iterator[tuple[Version, Array]]:
        """Yield the shams of a sign, given its own versions as the model sees them.

        Each sham of edges takes one pass: all its change is at one end of the sign's amounts.
        """
        ends = sign.amounts[0], sign.amounts[-1]
        least, most = (drawn.get(Version(sign.name, amount), self._own) for amount in ends)
        steps = self._steps_between(least, most)
        for amount in sign.sham_amounts:
            colored = self._with_mean_of(drawn[Version(sign.name, amount)])
            yield Version(sign.name, amount, MEAN_COLOR), colored
            share = 1 if amount == ends[1] else 0 if ends[1] else -1
            for sham, step in steps.items():
                yield Version(sign.name, amount, sham), self._sharpened(share * step)

    def _with_mean_of(self, edited: Array) -> Array:
        """Spread the edit's change in each color evenly over the valid area."""
        change = np.subtract(cv2.sumElems(edited), cv2.sumElems(self._own))[:3] / self._valid.sum()
        return (self._own + self._valid[..., None] * change.astype(np.float32)).clip(0, 255)

    def _steps_between(self, least: Array, most: Array) -> dict[str, float]:
        """Return the sharpenings that bracket a sign's change in edges, by every measure."""
        works = self._edges_per_step > 0
        steps = _MARGIN * (_edges(most) - _edges(least))[works] / self._edges_per_step[works]
        return {SHARPER: float(steps.max(initial=0)), SOFTER: float(steps.min(initial=0))}

    def _sharpened(self, step: float) -> Array:
        """Return the picture with this share more of its fine detail, or less if it is negative."""
        return (self._own + np.float32(np.clip(step, -1, 1)) * self._detail).clip(0, 255)


def _edges(picture: Array) -> Array:
    """Return the sums of the slopes across and down, and of their squares, at two scales."""
    fine = cv2.cvtColor(picture.astype(np.float32), cv2.COLOR_RGB2GRAY)
    scales = fine, cv2.pyrDown(fine)
    slopes = [np.diff(gray, axis=axis) for gray in scales for axis in (0, 1)]
    sums = [abs(one).sum(dtype=float) for one in slopes]
    squares = [np.square(one).sum(dtype=float) for one in slopes]
    return np.array([*sums, *np.add(squares[::2], squares[1::2])])
