"""Decide, before any training, which images each fold learns from and is tested on."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import permutations
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import Field

from foveal.data.cohort import Cohort
from foveal.data.folds.stratified import Population
from foveal.digests import derived_seed
from foveal.errors import FovealError, raise_all
from foveal.options import Options
from foveal.stats.arrays import Array

PARTS = ("train", "validation", "refit", "test")


class SplitSettings(Options):
    scheme: Literal["cross-validation", "permutations", "manifest", "full", "external"] = (
        "cross-validation"
    )
    folds: int = Field(3, ge=2)
    repeats: int = Field(1, ge=1, le=100)
    #: The share of the training patients that is held out, if anything needs validation.
    validation: float = Field(0.1, gt=0, le=0.5)
    external: Literal["whole", "halves", "none"] = "whole"
    #: What shows that two images are one patient's, besides their patient ids and equal files.
    links: tuple[Literal["near-duplicates", "header-ids"], ...] = ("near-duplicates", "header-ids")


def _none() -> Array:
    return np.zeros(0, np.int64)


@dataclass(frozen=True)
class Fold:
    """One trained model. Its images are rows of the cohort, in ascending order."""

    name: str
    train: Array = field(default_factory=_none)
    validation: Array = field(default_factory=_none)
    test: Array = field(default_factory=_none)
    #: The halves of external sets on which a second threshold is fitted.
    refit: Array = field(default_factory=_none)
    #: The folds of one cross-validation, whose predictions are pooled, share this.
    repeat: str = ""


def training_folds(
    splits: SplitSettings, images: pd.DataFrame, cohort: Cohort, seed: int, *, validate: bool
) -> list[Fold]:
    """Return the folds of a model that Foveal trains.

    With `validate`, each has validation images.
    """
    population, internal = _population(cohort), images[~images.external]
    if splits.scheme == "manifest":
        folds = [_as_listed(internal, cohort)]
        _require_one_split(internal, cohort)
    else:
        folds = list(_drawn(splits, population, internal.index.to_numpy(), seed))
    _require_apart(internal, images[images.external], cohort)
    if validate:
        folds = [_validated(fold, population, splits.validation, seed) for fold in folds]
    return _with_external(folds, splits, images, population, seed)


def testing_folds(
    splits: SplitSettings, images: pd.DataFrame, cohort: Cohort, seed: int
) -> list[Fold]:
    """Return the one fold of a model that was trained elsewhere."""
    internal = images[~images.external]
    listed = splits.scheme == "manifest"
    fold = _as_listed(internal, cohort) if listed else Fold("1", test=internal.index.to_numpy())
    _require_apart(images.loc[[*fold.train, *fold.validation]], images[images.external], cohort)
    return _with_external([fold], splits, images, _population(cohort), seed)


def _population(cohort: Cohort) -> Population:
    images = cohort.images
    # Masks that were found or corrected later must not move an image to another fold.
    masks = ["+".join(record.annotated_at_source) for record in cohort.records]
    strata = (images.label_group + "/" + masks).to_numpy(str)
    # Only a class must be in every part. A rare grade or finding is spread as well as it can be.
    labels = images.label_group if cohort.task.needs_every_group else ["all"] * len(images)
    return Population(np.array(labels, str), images.group.to_numpy(), strata)


def _with_external(
    folds: list[Fold],
    splits: SplitSettings,
    images: pd.DataFrame,
    population: Population,
    seed: int,
) -> list[Fold]:
    external = images[images.external]
    refit, tested = _none(), external.index.to_numpy()
    if splits.external == "halves" and len(external):
        sets = external.groupby("dataset").groups.values()
        halves = [population.divide(rows.to_numpy(), 2, seed) for rows in sets]
        refit, tested = (np.sort(np.concatenate(half)) for half in zip(*halves, strict=True))
    return [replace(fold, test=np.union1d(fold.test, tested), refit=refit) for fold in folds]


def _drawn(splits: SplitSettings, population: Population, rows: Array, seed: int) -> Iterator[Fold]:
    if splits.scheme in ("full", "external"):
        yield Fold(splits.scheme, rows)
        return
    for repeat in range(1, splits.repeats + 1):
        own_seed = seed if repeat == 1 else derived_seed(seed, "repeat", repeat)
        prefix = "" if repeat == 1 else f"r{repeat}-"
        if splits.scheme == "permutations":
            thirds = population.divide(rows, 3, own_seed)
            for order in permutations(range(3)):
                name = prefix + "".join(str(third + 1) for third in order)
                yield Fold(name, thirds[order[0]], thirds[order[1]], thirds[order[2]])
            continue
        for number, test in enumerate(population.divide(rows, splits.folds, own_seed), start=1):
            yield Fold(f"{prefix}{number}", np.setdiff1d(rows, test), test=test, repeat=str(repeat))


def _validated(fold: Fold, population: Population, share: float, seed: int) -> Fold:
    if len(fold.validation):
        return fold
    train, validation = population.hold_out(fold.train, share, derived_seed(seed, fold.name))
    return replace(fold, train=train, validation=validation)


def _as_listed(images: pd.DataFrame, cohort: Cohort) -> Fold:
    raise_all(
        [
            f"{cohort.records[row].origin}: {images.image[row]} has no split. Give every image "
            "one: train, validation or test."
            for row in images.index[images.split == ""]
        ]
    )
    train, validation, test = (
        images.index[images.split == part].to_numpy() for part in ("train", "validation", "test")
    )
    return Fold("1", train, validation, test)


def _require_one_split(images: pd.DataFrame, cohort: Cohort) -> None:
    crossing = images[images.groupby("group").split.transform("nunique") > 1]
    raise_all(
        [
            f"{_shared(own.drop_duplicates('split'), cohort)} is in "
            f"{' and '.join(own.split.unique())}. Move all its images to one split, or set "
            "splits.scheme to 'cross-validation'."
            for _, own in crossing.groupby("group")
        ]
    )


def _require_apart(internal: pd.DataFrame, external: pd.DataFrame, cohort: Cohort) -> None:
    both = pd.concat([internal, external])
    crossing = both[both.groupby("group").external.transform("nunique") > 1]
    problems = [
        f"{_shared(own.drop_duplicates('external'), cohort)} is in both an internal and an "
        "external data set."
        for _, own in crossing.groupby("group")
    ]
    if problems:
        raise FovealError(
            f"{problems[0]} This affects {len(problems)} patient(s). Remove them from one of the "
            "two data sets. If equal ids mean different people, set own_patient_ids = true for a "
            'data set ("per-site" if one table lists both).'
        )


def _shared(linked: pd.DataFrame, cohort: Cohort) -> str:
    """Return what joins two images, and where they are listed."""
    first, second = (cohort.records[row] for row in linked.index[:2])
    what = f"patient '{first.patient}'" if linked.patient.nunique() == 1 else "one image file"
    return f"{first.origin} and {second.origin}: {what} ({first.image}, {second.image})"
