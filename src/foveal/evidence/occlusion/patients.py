"""In whose images a structure is hidden, round by round."""

import pandas as pd

from foveal.evidence.explained import explained
from foveal.evidence.inputs import StudiedModel
from foveal.evidence.occlusion.together import is_lesion, members
from foveal.store.pictures import StoredMasks


def candidates(model: StudiedModel, masks: StoredMasks, structure: str) -> pd.DataFrame:
    """Return the explained images in the sample's order, one of each patient who can be tested.

    Those without `has_mask` lack the lesion. They show what the model answers without it.
    """
    images = model.images.loc[explained(model), ["dataset", "patient", "label_group"]]
    names = set(members(structure))
    images["has_mask"] = [bool(names & {*masks.positions.get(row, {})}) for row in images.index]
    is_known = images.has_mask
    if any(map(is_lesion, names)):
        annotated = images.index.isin(masks.index.row[masks.index.structure.isin(names)])
        # People outline the sick eyes, and give no file for the healthy ones.
        usual = images.groupby(["dataset", "label_group"]).has_mask.transform("mean")
        is_known = annotated | (usual < usual.groupby(images.dataset).transform("max") / 2)
    return images[is_known].drop_duplicates(["dataset", "patient", "has_mask"])


def first(images: pd.DataFrame, size: int) -> pd.DataFrame:
    """Return one data set's first `size` candidates with a mask, and up to as many among them."""
    before_the_last = images[images.has_mask.cumsum() - images.has_mask < size]
    return before_the_last.groupby("has_mask").head(before_the_last.has_mask.sum())
