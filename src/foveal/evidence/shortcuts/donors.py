"""Which images are swapped, and which patients give them their cues."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from foveal.data.cohort.sampling import spread_order
from foveal.digests import derived_seed
from foveal.evidence.inputs import Evaluation, StudiedModel
from foveal.evidence.probe_sample import part_of
from foveal.evidence.rounds import FIRST_ROUND, GENTLY, rounds
from foveal.evidence.shortcuts.tables import ShortcutSettings
from foveal.tasks.scored_class import ScoredClass

#: The most images from which a column's AUROC and the mean maps are taken.
_MOST_SURVEYED = 2000


@dataclass(frozen=True)
class SwapPlan:
    """For one data set."""

    evaluation: Evaluation
    #: Its labeled, tested images, each with its `side`. Any first few are spread over the classes.
    images: pd.DataFrame
    classes: dict[str, ScoredClass]
    #: The columns fold, row, same and other. The last two are the donors' rows.
    pairs: pd.DataFrame

    @property
    def surveyed(self) -> pd.DataFrame:
        return self.images.head(_MOST_SURVEYED)

    def rounds(self) -> list[pd.DataFrame]:
        """Return the pairs in parts. The first has enough patients for a cue to end with it."""
        pairs = self.pairs.iloc[self.images.index.get_indexer(self.pairs.row).argsort()]
        patients = (~self.images.group[pairs.row].duplicated()).cumsum()
        enough = min(int((patients < FIRST_ROUND).sum()) + 1, len(pairs))
        ends = sorted({max(part.stop, enough) for part in rounds(len(pairs), GENTLY)})
        return [pairs.iloc[start:end] for start, end in pairwise([0, *ends])]


def swap_plans(model: StudiedModel) -> Iterator[SwapPlan]:
    """Internal sets count as one, since their differences are the likeliest cue of all.

    Donors come from the fold's test images. The network may know a training image's cue by heart.
    """
    seed = derived_seed(model.seed, "shortcuts")
    for evaluation in (one for one in model.evaluations if one.role != "part"):
        if (images := evaluation.of(model.tested).query("label != ''")).empty:
            continue
        classes = model.task.as_classes(images.label)
        images = spread_order(images.assign(side=[side.name for side in classes]), ["side"], seed)
        sample = images.index[: model.options(ShortcutSettings).swaps]
        rng = np.random.default_rng(seed)
        pairs = [
            (fold.name, *pair)
            for fold in model.folds
            for pair in with_donors(
                part_of(fold, sample.to_numpy(), model), images[images.index.isin(fold.test)], rng
            )
        ]
        if pairs:
            table = pd.DataFrame(pairs, columns=["fold", "row", "same", "other"])
            yield SwapPlan(evaluation, images, {side.name: side for side in sorted(classes)}, table)


def with_donors(
    rows: np.ndarray, pool: pd.DataFrame, rng: np.random.Generator
) -> Iterator[tuple[int, int, int]]:
    """Yield each row with a donor of its own side and one of another, if there are such.

    In each of the two roles, the donor is always a patient who has given least so far.
    """
    patient, side = (pd.factorize(pool[column])[0] for column in ("group", "side"))
    by_patient, by_image = np.zeros((2, 2, len(pool)))
    for place in pool.index.get_indexer(rng.permutation(rows)):
        alike = side == side[place]
        choices = [np.flatnonzero(own & (patient != patient[place])) for own in (alike, ~alike)]
        if not all(map(len, choices)):
            continue
        donors = []
        for role, own in enumerate(choices):
            order = rng.random(len(own)), by_image[role, own], by_patient[role, patient[own]]
            donors.append(donor := own[np.lexsort(order)[0]])
            by_image[role, donor] += 1
            by_patient[role, patient[donor]] += 1
        yield pool.index[place], pool.index[donors[0]], pool.index[donors[1]]
