"""What a kind of evidence is given: a model before any work, and then its results."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from foveal.data.cohort import Note
from foveal.data.cohort.sampling import spread_order
from foveal.data.folds import Fold
from foveal.data.geometry import Shape
from foveal.digests import derived_seed
from foveal.evidence.joins import Joins
from foveal.evidence.means import ComparedMethods
from foveal.heatmaps.settings import HeatmapSettings
from foveal.models.needs import EVERYTHING, Needs
from foveal.options import Options
from foveal.rating.decisions.study import DecisionStudy
from foveal.stats.arrays import Array, same_maps
from foveal.store.maps import StoredMaps
from foveal.store.pictures import PreparedImages
from foveal.store.tables import Table
from foveal.tasks import Task

POOLED = "all-internal"
_ABOUT = ["model", "dataset", "fold", "image", "patient", "label", "predicted"]
T = TypeVar("T", bound=Options)
Found = TypeVar("Found")


class Unfinished(Exception):
    """What was asked for is not made yet. Ask again once its `cause` is done."""

    def __init__(self, cause: object) -> None:
        self.cause = cause


@dataclass(frozen=True)
class Evaluation:
    """A value of the tables' `dataset` column. A "part" is an internal set that is also pooled."""

    model: str
    name: str
    role: str
    datasets: list[str]

    @property
    def keys(self) -> dict[str, str]:
        return {"model": self.model, "dataset": self.name}

    def of(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows[rows.dataset.isin(self.datasets)]


@dataclass(frozen=True)
class Remedy:
    """The study's model that another one mends, and the settings in which the two differ."""

    plain: str
    settings: tuple[str, ...]


@dataclass(frozen=True)
class Automatic:
    """What Foveal found itself in a model's images. The stored masks say which are automatic."""

    #: The images whose masks the model's tests use.
    rows: tuple[int, ...] = ()
    #: The structures that this run found in any of them.
    structures: tuple[str, ...] = ()
    #: By row: the reason for each structure that it would not mark, and the side.
    declined: Mapping[int, Mapping[str, str]] = field(default_factory=dict)
    eyes: Mapping[int, str] = field(default_factory=dict)
    #: By row: the structures whose masks `foveal segment` added to the manifest.
    added: Mapping[int, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class StudiedModel:
    """One model of a study, as it is known before any work."""

    name: str
    task: Task
    #: The cohort's rows that this model uses.
    images: pd.DataFrame
    folds: list[Fold]
    #: False if only its maps were given.
    has_network: bool
    #: The mean rating of each rated map, with its image's `row`.
    ratings: pd.DataFrame
    sections: tuple[Options, ...]
    seed: int
    draws: int
    #: The cost of one image's forward pass; 0 where nothing depends on it.
    gflops: float
    #: Each image's group, in a column for each way of forming them.
    subgroups: pd.DataFrame
    #: Readers' diagnoses with and without this model's advice.
    decisions: DecisionStudy | None
    #: The structures on which training rewarded its map.
    guided: tuple[str, ...]
    remedy: Remedy | None
    #: What its network can give beyond scores.
    gives: Needs = field(default=EVERYTHING, kw_only=True)
    #: Why each of the usual methods and controls that it lacks was left out, by its key.
    methods_left_out: dict[str, str] = field(default_factory=dict, kw_only=True)
    automatic: Automatic = field(default=Automatic(), kw_only=True)

    @property
    def structures(self) -> list[str]:
        """Return the structures of which a tested image has a given, automatic or joined mask."""
        given = "+".join(self.tested.masks).split("+")
        single = {*given, *self.automatic.structures} - {""}
        return sorted(self.options(Joins).parts_of(single))

    def options(self, kind: type[T]) -> T:
        """Return the section of the study file that holds these settings."""
        return next(section for section in self.sections if isinstance(section, kind))

    def once(self, find: Callable[["StudiedModel"], Found]) -> Found:
        """Return what `find` makes of this model, and keep it for the next to ask."""
        if find not in self._found:
            self._found[find] = find(self)
        return cast(Found, self._found[find])

    @cached_property
    def _found(self) -> dict[object, object]:
        return {}

    @cached_property
    def tested(self) -> pd.DataFrame:
        return self.images.loc[np.unique(np.concatenate([fold.test for fold in self.folds]))]

    @property
    def evaluations(self) -> list[Evaluation]:
        tested = self.tested
        inner, outer = (list(tested.dataset[tested.external == e].unique()) for e in (False, True))
        sets = [(POOLED, "internal", inner)] if len(inner) > 1 else []
        sets += [(name, "part" if sets else "internal", [name]) for name in inner]
        sets += [(name, "external", [name]) for name in outer]
        return [Evaluation(self.name, *one) for one in sets]

    def sample(self, size: int | None) -> Array:
        """Return up to `size` tested images of each data set.

        A small sample lies within a larger one.
        """
        if size is None or self.tested.empty:
            return self.tested.index.to_numpy()
        return np.concatenate([rows[:size] for rows in self._in_sample_order])

    @cached_property
    def _in_sample_order(self) -> list[pd.Index]:
        own_seed = self.options(HeatmapSettings).sample_seed
        seed = derived_seed(self.seed if own_seed is None else own_seed, "sample")
        sets = self.tested.groupby("dataset")
        return [spread_order(images, ["label_group"], seed).index for _, images in sets]


@dataclass(frozen=True)
class MapSet:
    """One method's maps. `rows` are the cohort's rows of the images, in ascending order."""

    key: str
    is_control: bool
    uses_class: bool
    stored: StoredMaps
    rows: Array
    shape: Shape

    def layers(self, row: int) -> Array:
        return self.stored.layers(int(np.searchsorted(self.rows, row)), self.shape)

    def map(self, row: int) -> Array:
        return self.stored.map(int(np.searchsorted(self.rows, row)), self.shape)

    def parts(self, rows: Array) -> dict[str, Any]:
        """Return these images' maps, as the attributes of `Heatmaps` hold them."""
        positions = np.searchsorted(self.rows, rows)
        index = self.stored.index.iloc[positions]
        parts: dict[str, Any] = {"color_layers": np.stack([self.layers(row) for row in rows])}
        parts |= {"raw": self.stored.raw[positions], "layer": index.layer.iloc[0] or None}
        if "error" in index:
            parts |= {"passes": index.passes.to_numpy(), "estimated_error": index.error.to_numpy()}
        return parts | {name: index[name].to_numpy() for name in ("empty", "ambiguous")}

    @cached_property
    def flags(self) -> pd.DataFrame:
        flags = self.stored.index.set_axis(self.rows)[["layer", "target", "empty", "ambiguous"]]
        return flags.assign(row=self.rows, method=self.key)

    def equals(self, other: "MapSet") -> bool:
        return np.array_equal(self.rows, other.rows) and all(
            same_maps(self.map(row), other.map(row)) for row in self.rows
        )


@dataclass(frozen=True)
class FoldResults:
    """What one trained model produced. The predictions' index holds the cohort's rows."""

    fold: str
    predictions: pd.DataFrame
    maps: Sequence[MapSet]
    probed: Mapping[Table, pd.DataFrame]

    @property
    def images(self) -> pd.DataFrame:
        """Return the columns that name each tested image, and its `row`."""
        return self.predictions[_ABOUT].assign(row=self.predictions.index)

    def by_coverage(self) -> list[list[MapSet]]:
        """Return the methods, grouped so that those of a group explain the same images."""
        groups: dict[bytes, list[MapSet]] = {}
        for maps in self.maps:
            groups.setdefault(maps.rows.tobytes(), []).append(maps)
        return list(groups.values())


@dataclass(frozen=True)
class ModelResults:
    """What all folds of one model produced. Only folds with test images are in `folds`."""

    model: StudiedModel
    prepared: PreparedImages
    folds: list[FoldResults]
    #: The epochs of each fold that Foveal trained.
    histories: Mapping[str, pd.DataFrame]

    @property
    def predictions(self) -> pd.DataFrame:
        return pd.concat(fold.predictions for fold in self.folds)

    @property
    def labeled(self) -> pd.DataFrame:
        """Return the predictions for the images that have a label."""
        return self.predictions.query("label != ''")

    @property
    def maps(self) -> dict[str, MapSet]:
        """Return one fold's maps of each method, with the controls last."""
        found = {maps.key: maps for fold in self.folds for maps in fold.maps}
        return dict(sorted(found.items(), key=lambda pair: pair[1].is_control))

    @cached_property
    def same_as(self) -> dict[str, str]:
        """Map each method that drew the same maps as an earlier one to the first such method.

        They must agree on every image of every fold. Methods with only empty maps are left out.
        """
        folds = [{maps.key: maps for maps in fold.maps} for fold in self.folds]
        drawn = {key for fold in folds for key in fold if not fold[key].flags["empty"].all()}
        first: dict[str, str] = {}
        for a, b in combinations([key for key in self.maps if key in drawn], 2):
            if a in first or b in first:
                continue
            either = (fold for fold in folds if a in fold or b in fold)
            if all(a in fold and b in fold and fold[a].equals(fold[b]) for fold in either):
                first[b] = a
        return first

    @property
    def compared(self) -> ComparedMethods:
        model, controls = self.model, [key for key, maps in self.maps.items() if maps.is_control]
        return ComparedMethods(list(self.maps), controls, model.draws, model.seed, self.same_as)

    def grouped(self, fold: FoldResults) -> pd.DataFrame:
        """Return the fold's images, each with its `label_group` and its prediction's `outcome`."""
        outcomes = self.model.task.outcomes(fold.predictions)
        return fold.images.assign(label_group=self.model.images.label_group, outcome=outcomes)

    def across_folds(self, table: Table, evaluation: Evaluation) -> pd.DataFrame:
        """Return one data set's rows from a stage that saw all folds, or none if it did not run."""
        rows = self.folds[-1].probed.get(table, table.empty())
        return rows[rows.dataset == evaluation.name]

    def probed(self, table: Table) -> pd.DataFrame:
        """Return the rows that a probe stored, after the columns that name their image."""
        folds = (fold for fold in self.folds if table in fold.probed)
        return pd.concat(fold.images.merge(fold.probed[table], on="row") for fold in folds)


@dataclass(frozen=True)
class StudyResults:
    """What all models produced, with the cohort's images and the warnings about them."""

    models: list[ModelResults]
    images: pd.DataFrame
    notes: list[Note]
    #: How each image's valid area was found.
    valid_areas: pd.Series
