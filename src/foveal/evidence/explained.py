"""Which of the tested images get maps."""

import numpy as np
import pandas as pd

from foveal.evidence.inputs import StudiedModel
from foveal.heatmaps.settings import HeatmapSettings, Sample
from foveal.stats.arrays import Array


def explained(model: StudiedModel, sample: Sample | None = None) -> Array:
    """Return the rows of one method's `sample`, or else of the study's, in the sample's order."""
    sample = sample or model.options(HeatmapSettings).explained
    images = model.images.loc[model.sample(len(model.tested))]
    if sample.size is None or (sample.is_auto and not model.has_network):
        return images.index.to_numpy()

    def first(among: pd.Series) -> pd.Series:
        return among & (among.groupby(images.dataset).cumsum() <= sample.size)

    chosen = first(pd.Series(True, images.index))
    if sample.is_auto:  # masks and ratings are scarce, and must not be lost to a sample
        for _, has_mask in images.masks.str.get_dummies("+").items():
            chosen |= first(has_mask > 0)
        chosen |= np.isin(images.index, model.ratings.get("row", []))
    return images.index[chosen].to_numpy()
