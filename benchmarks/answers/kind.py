"""A kind of model: what is planted in the pictures, what the model reads, and its truths.

The labels are synthetic. They are dealt to the patients at random, so only what is planted can
tell them, and a model that is better than chance must read some of that.
"""

import zlib
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass

import numpy as np

from .drawing import Draw, nothing, shifted
from .networks import Filter

YES, NO, NOT_TESTED = "yes", "no", "not-tested"
#: How many of the sick, and how many of the healthy, have a thing.
NEARLY_ALL, TELLS, IDLE = (0.97, 0.03), (0.92, 0.08), (0.5, 0.5)

HONEST = {"accuracy": YES, "anatomy": YES, "shortcut": NO}
CHEATS = {"accuracy": YES, "anatomy": NO, "shortcut": YES}
#: It reads the disease and a cue, so neither a yes nor a no on anatomy would be false.
BOTH = {"accuracy": YES, "shortcut": YES}
#: It reads a part of the eye where the named disease does not show. That may be called a shortcut.
ELSEWHERE = {"accuracy": YES, "anatomy": NO}
CHANCE = {"accuracy": NO, "anatomy": NOT_TESTED, "shortcut": NOT_TESTED}
#: The score is the sum of a CAM, on a small sign that is neither bright nor in the middle.
HAS_MAP = {"method": YES}
_ASIDE = shifted(0.18, 0.18)


@dataclass(frozen=True)
class Thing:
    """A sign of disease, or a cue."""

    draw: Draw
    shares: tuple[float, float] = TELLS
    #: A hand-built model's filter for it. Without one, that model ignores it.
    seen_by: Filter | None = None
    #: The log-odds that it adds, on average. A trained model is only checked against zero or not.
    weight: float = 5
    _: KW_ONLY
    #: What the other pictures get, and the filter for that.
    otherwise: Draw = nothing
    otherwise_seen_by: Filter | None = None
    #: The manifest's column that says which pictures have it.
    column: str = ""


@dataclass(frozen=True)
class Kind:
    name: str
    #: The true answer to each question that has one.
    truths: dict[str, str]
    pool: str
    things: tuple[Thing, ...]
    _: KW_ONLY
    disease: str = "glaucoma"
    #: The structure whose masks the user gives, and the share of the patients that have one.
    structure: str = "disc"
    masked: float = 1
    #: How a mask is made wrong.
    spoil: Callable[[np.ndarray], np.ndarray] = _ASIDE
    sick: float = 0.5
    #: It is drawn on every picture first.
    prepare: Draw = nothing
    #: "built", "constant", "random", or "trained" on the patients of the pool `learns_from`.
    model: str = "built"
    learns_from: str = ""
    #: The log-odds are multiplied by `scale`, and then `offset` is added.
    scale: float = 1
    offset: float = 0
    #: All that the model reads lies outside the retina, so that no mask is needed to tell.
    off_retina: bool = False

    @property
    def seed(self) -> int:
        return zlib.crc32(self.name.encode())
