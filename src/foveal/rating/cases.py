"""The cases that a reader study can draw from, and how it draws."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from foveal.errors import FovealError
from foveal.stats.arrays import Array


@dataclass(frozen=True)
class Case:
    dataset: str
    image: str
    patient: str
    label: str
    #: The class that the model chose, and that the maps explain.
    diagnosis: str
    original: Callable[[], Image.Image]
    #: By method: (1 or 2, H, W) color layers that cover the whole original.
    maps: Mapping[str, Callable[[], Array]]
    fold: str = ""
    #: Cases take turns by this group of like labels. `--classes` and the counts name it too.
    label_group: str = field(kw_only=True)
    #: Whether the model's prediction is right, for `--correct-only`.
    correct: bool = field(kw_only=True)
    #: The prediction, written as a label is.
    predicted: str = field(default="", kw_only=True)


@dataclass(frozen=True)
class Pool:
    cases: list[Case]
    methods: list[str]
    controls: list[str] = field(default_factory=list)
    #: For each method that drew the same maps as an earlier one, that one.
    same_as: dict[str, str] = field(default_factory=dict)
    model: str = ""
    synthetic: bool = False
    warnings: list[str] = field(default_factory=list)
    #: The methods that the ranking advises on some data set.
    trusted: frozenset[str] = frozenset()
    #: The cases whose maps explain something that the model denies, and the words for that.
    denied: list[Case] = field(default_factory=list)
    denied_target: str = ""
    #: The setting `heatmaps.target`.
    target: str = "predicted"
    #: What a reader could choose from, and of two classes, the disease if that is known.
    classes: tuple[str, ...] = ()
    positive: str = ""
    #: Whether the original files are gone, so that smaller pictures stand in for them.
    has_moved: bool = False
    #: The share of wrong predictions among all tested images, of which `cases` may be a sample.
    mistakes: float | None = None
    #: Whether some tested images have no maps.
    is_sample: bool = False


def drawn_in_turn(cases: list[Case], seed: int) -> list[Case]:
    """Draw one case of every patient, in an order that gives the label groups turns."""
    rng, waiting = np.random.default_rng(seed), defaultdict(list)
    ordered = sorted(cases, key=lambda case: (case.dataset, case.image, case.fold))
    for position in rng.permutation(len(ordered)):
        waiting[ordered[position].label_group].append(ordered[position])
    drawn: dict[str, Case] = {}
    while any(waiting.values()):
        for queue in waiting.values():
            while queue and queue[-1].patient in drawn:
                queue.pop()
            if queue:
                drawn[queue[-1].patient] = queue[-1]
    return list(drawn.values())


def with_mistakes(cases: list[Case], count: int, share: float, seed: int) -> list[Case]:
    """Draw in turn, so that this share of the first `count` cases are the model's mistakes."""
    wanted = round(share * count)
    wrong = drawn_in_turn([case for case in cases if not case.correct], seed)
    taken = {case.patient for case in wrong[:wanted]}
    right = drawn_in_turn([c for c in cases if c.correct and c.patient not in taken], seed)
    if len(wrong) < wanted or len(right) < count - wanted:
        raise FovealError(
            f"{count} cases with {share:.0%} mistakes need {wanted} patients on whom the model is "
            f"wrong, and {count - wanted} others on whom it is right. There are {len(wrong)} and "
            f"{len(right)}. Change --mistakes, or ask for fewer --cases."
        )
    chosen = wrong[:wanted] + right[: count - wanted]
    taken = {case.patient for case in chosen}
    return chosen + drawn_in_turn([case for case in cases if case.patient not in taken], seed)
