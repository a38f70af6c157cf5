"""Whose images the margin test takes, and in which round."""

import numpy as np
import pandas as pd

from foveal.digests import derived_seed
from foveal.evidence.explained import explained
from foveal.evidence.inputs import StudiedModel
from foveal.evidence.margin.tables import MarginSettings
from foveal.evidence.rounds import RoundSettings, rounds


def planned_images(model: StudiedModel) -> pd.DataFrame:
    """Return one explained image of each patient, with its `dataset`, `patient` and `round`."""
    firsts = model.images.loc[explained(model)].drop_duplicates(["dataset", "patient"])
    chosen = firsts.groupby("dataset").head(model.options(MarginSettings).patients)
    planned = chosen[["dataset", "patient"]].assign(round=0)
    if model.options(RoundSettings).stop_early:
        for _, own in chosen.groupby("dataset"):
            order = in_proportion(own.label_group, derived_seed(model.seed, "rounds"))
            for number, part in enumerate(rounds(len(own))):
                planned.loc[order[part], "round"] = number
    return planned


def in_proportion(labels: pd.Series, seed: int) -> pd.Index:
    """Order shuffled rows so that any first few have the labels in the same shares as all.

    Margins differ between the classes, so a round in which they took turns would mislead.
    """
    groups = labels.groupby(labels)
    offsets = np.random.default_rng(seed).random(groups.ngroups)[groups.ngroup()]
    places = (groups.cumcount() + offsets) / groups.transform("size")
    return places.sort_values(kind="stable").index
