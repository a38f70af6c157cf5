"""The eyes into which each sign is drawn."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from foveal.data.cohort.sampling import spread_order
from foveal.digests import derived_seed
from foveal.edits.signs.sign import Sign
from foveal.evidence.inputs import StudiedModel
from foveal.evidence.signs.expected import Expectation
from foveal.evidence.signs.settings import SignSettings
from foveal.segmentation.names import STRUCTURES, lacking
from foveal.stats.arrays import Array
from foveal.tasks.settings import TaskSettings

#: Which eyes a sign goes into.
HEALTHY, ANY, WITH_LESIONS = "healthy", "any", "with lesions"


def expectation_of(model: StudiedModel) -> Expectation:
    column, named = model.options(TaskSettings).label, model.options(SignSettings).expected
    return Expectation(model.task, column, named)


@dataclass(frozen=True)
class SignSample:
    """It takes one image of a patient, so a sign costs each patient the same few passes."""

    model: StudiedModel

    def eligible(self, sign: Sign) -> pd.DataFrame:
        """Return an image of every patient who could get the sign, in the order of their choice.

        The column `eyes` says which eyes these are, and `turn` counts within each data set.
        """
        images = self._ordered
        if not_found := set(sign.needs) - set(STRUCTURES):
            images = images.loc[[not lacking(not_found, own.split("+")) for own in images.masks]]
        if sign.reverses:
            images = images.assign(eyes=WITH_LESIONS)
        elif sign.is_lesion:
            healthy = self._is_healthy[images.index]
            has_none = ~healthy.groupby(images.dataset).transform("any")
            images = images.assign(eyes=has_none.map({True: ANY, False: HEALTHY}))
            images = images[healthy | has_none]
        else:
            images = images.assign(eyes=ANY)
        images = images.drop_duplicates(["dataset", "group"])
        return images.assign(turn=images.groupby("dataset").cumcount())

    def rows(self, sign: Sign, most: int | None = None) -> list[int]:
        size = self.model.options(SignSettings).patients
        images = self.eligible(sign)
        return images.index[images.turn < min(size, most or size)].tolist()

    def in_order(self, rows: Collection[int]) -> Array:
        """Return these rows in the order of their choice, which all signs share."""
        return self._ordered.index[self._ordered.index.isin(rows)].to_numpy()

    @cached_property
    def _is_healthy(self) -> pd.Series:
        return expectation_of(self.model).are_healthy(self._ordered.label)

    @cached_property
    def _ordered(self) -> pd.DataFrame:
        seed, sets = derived_seed(self.model.seed, "sample"), self.model.tested.groupby("dataset")
        return pd.concat(spread_order(own, ["label_group"], seed) for _, own in sets)
