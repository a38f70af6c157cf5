"""What was found in one picture."""

from dataclasses import dataclass, field
from typing import Literal

from foveal.stats.arrays import Array

PHOTOGRAPH_STRUCTURES = ("disc", "macula", "vessels")
BSCAN_STRUCTURES = ("retina", "vitreous", "choroid")

Eye = Literal["left", "right"]
Kind = Literal["photograph", "b-scan", "other"]


@dataclass(frozen=True, kw_only=True, eq=False)
class Anatomy:
    """The structures that a model marked in one picture, and those that it would not mark.

    Attributes:
        kind: What the picture was taken for: "photograph", "b-scan" or "other".
        masks: A boolean mask at the picture's size for each structure that was found.
        fovea: The fovea as (x, y) in the picture's pixels, or None.
        eye: "left", "right", or None if the picture does not tell.
        declined: The reason, for each structure that was asked for and is not marked.
        certainty: From 0 to 1, for each mask and for "eye". It orders pictures for a
            check by eye, and is not a probability.
    """

    kind: Kind
    masks: dict[str, Array] = field(default_factory=dict, repr=False)
    fovea: tuple[float, float] | None = None
    eye: Eye | None = None
    declined: dict[str, str] = field(default_factory=dict)
    certainty: dict[str, float] = field(default_factory=dict)
