"""Which images must stay together, and whether a model's folds keep them so."""

from dataclasses import replace

import numpy as np
import pandas as pd

from foveal.data.checks.copies import header_patients
from foveal.data.cohort import Cohort
from foveal.data.cohort.linking import joined, linked_groups
from foveal.data.folds import PARTS, Fold
from foveal.data.formats import header_of
from foveal.data.records import known_patient
from foveal.stats.arrays import Array

# A chain of likenesses past both limits is a set of images that all look alike, and no set of
# copies. Keeping it in one fold would leave the other folds without its class.
_CHAIN_PATIENTS, _CHAIN_SHARE = 10, 0.1
# Without patient ids, a long chain may well be one patient's scans.
_UNNAMED_SHARE = 0.5
#: Two pictures that correlate at this or more are one picture, and no two that look alike.
CLOSE_COPY = 0.95


def read_header_patients(cohort: Cohort) -> pd.Series:
    """Give each image's patient as its header has it, or "". These ids must not be stored."""
    paths = [record.path for record in cohort.records]
    ids = {p: known_patient(file.patient) if (file := header_of(p)) else "" for p in set(paths)}
    return header_patients(cohort, pd.Series([ids[path] for path in paths]))


def with_header_patients(images: pd.DataFrame, headers: pd.Series, fixed: pd.Series) -> pd.Series:
    """Return the images' `group`, with each header's patient joined within a fixed part."""
    # One id for many of the study's own patients is an anonymizer's.
    named = images.patient.where(images.has_patient).groupby(headers).transform("nunique")
    usable = (headers != "") & (named <= _CHAIN_PATIENTS)
    keys = (fixed + "/" + headers).where(usable, images.group.astype(str))
    return images.group.groupby(linked_groups(images.group, keys)).transform("min")


def with_near_copies(images: pd.DataFrame, pairs: Array, fixed: pd.Series) -> pd.Series:
    """Return the images' `group`, with these pairs of rows joined within a fixed part."""
    return _without_long_chains(images, _chains(images, pairs, fixed))


def with_close_copies(images: pd.DataFrame, pairs: Array, fixed: pd.Series) -> pd.Series:
    """Return the images' `group`, with these pairs joined however long their chains are."""
    return images.group.groupby(_chains(images, pairs, fixed)).transform("min")


def _chains(images: pd.DataFrame, pairs: Array, fixed: pd.Series) -> Array:
    pairs = pairs[fixed[pairs[:, 0]].to_numpy() == fixed[pairs[:, 1]].to_numpy()]
    ends = images.group[pairs.ravel()].to_numpy().reshape(-1, 2)
    return joined(images.group.max() + 1, ends)[images.group]


def fixed_parts(images: pd.DataFrame, *, listed: bool) -> pd.Series:
    """Return what a draw cannot move an image out of: its external set, or its `listed` split."""
    return images.dataset.where(images.external, "/" + images.split if listed else "")


def without_leaks(
    folds: list[Fold], images: pd.DataFrame, pairs: Array, headers: pd.Series
) -> list[Fold]:
    """Return the folds without the test images whose patient or copy the model learns from."""
    one_part = pd.Series("", images.index)
    patients = _without_long_chains(images, with_header_patients(images, headers, one_part))
    groups = with_near_copies(images.assign(group=patients), pairs, one_part)
    leaks = pd.Series(False, images.index)  # left out of all folds, so that they stay comparable
    for fold in folds:
        leaks[fold.test] |= groups[fold.test].isin(groups[[*fold.train, *fold.validation]])
    return [replace(fold, test=fold.test[~leaks[fold.test].to_numpy()]) for fold in folds]


def _without_long_chains(images: pd.DataFrame, chains: Array | pd.Series) -> pd.Series:
    """Return one `group` for each chain, unless it is too long to be one patient's."""
    groups = images.group.groupby(chains)
    named = images.patient.where(images.has_patient).groupby(chains).transform("nunique")
    share = np.where(named > _CHAIN_PATIENTS, _CHAIN_SHARE, _UNNAMED_SHARE)
    is_large = groups.transform("size") > share * len(images)
    too_long = is_large & (groups.transform("nunique") > _CHAIN_PATIENTS)
    return groups.transform("min").mask(too_long, images.group)


def divided(folds: list[Fold], images: pd.DataFrame, groups: pd.Series) -> list[int]:
    """Return a row of each group that lies in two parts of a fold.

    Each external set stands alone.
    """
    keys = groups.groupby([groups, images.dataset.where(images.external, "")]).ngroup()
    torn = pd.Series(False, images.index)
    for fold in folds:
        torn |= _parts(fold, images).groupby(keys).transform("nunique") > 1
    return list(groups[torn].drop_duplicates().index)


def separated(folds: list[Fold], images: pd.DataFrame, pairs: Array) -> Array:
    """Return the pairs of rows that lie in two parts of a fold."""
    apart = np.zeros(len(pairs), bool)
    for fold in folds:
        parts = _parts(fold, images)
        apart |= np.abs(parts[pairs[:, 0]].to_numpy() - parts[pairs[:, 1]].to_numpy()) > 0
    return pairs[apart]


def _parts(fold: Fold, images: pd.DataFrame) -> pd.Series:
    """Number each image's part. An image that the fold does not use gets NaN."""
    parts = pd.Series(np.nan, images.index)
    for number, part in enumerate(PARTS):
        parts.loc[getattr(fold, part)] = number
    return parts
