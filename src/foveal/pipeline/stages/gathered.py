"""The results of a model's stages, for the tables. Some of the stages may not be made yet."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from foveal.evidence.inputs import FoldResults, MapSet, ModelResults, Unfinished
from foveal.pipeline.stage import Stage
from foveal.pipeline.stages.maps import MapsStage
from foveal.pipeline.stages.models import ModelStage
from foveal.pipeline.stages.predictions import PredictionsStage
from foveal.pipeline.stages.probes import EvidenceStage
from foveal.store.tables import Table


@dataclass(frozen=True)
class FoldStages:
    """A fold without test images has only its model."""

    model: ModelStage
    predictions: PredictionsStage | None = None
    maps: Sequence[MapsStage] = ()
    probes: Sequence[EvidenceStage] = ()

    def __iter__(self) -> Iterator[Stage]:
        return filter(None, (self.model, self.predictions, *self.maps, *self.probes))


def gathered(folds: Sequence[FoldStages], waiting: Collection[Stage]) -> ModelResults:
    """Join a model's folds, whose predictions are made.

    While any fold's stage is in `waiting`, a look at what it makes raises `Unfinished`.
    """
    maps = [stage for fold in folds for stage in fold.maps]
    probes = [stage for fold in folds for stage in fold.probes]
    tested = [
        FoldResults(
            fold.model.fold.name,
            fold.predictions.table,
            _Maps(fold.maps, maps, waiting),
            _Probed(fold.probes, probes, waiting),
        )
        for fold in folds
        if fold.predictions
    ]
    histories = {fold.model.fold.name: fold.model.history() for fold in folds}
    return ModelResults(folds[0].model.plan, folds[0].model.prepared, tested, histories)


def _require(stages: Sequence[Stage], waiting: Collection[Stage]) -> None:
    for stage in reversed(stages):
        if stage in waiting:
            raise Unfinished(stage)


@dataclass(eq=False)
class _Maps(Sequence[MapSet]):
    own: Sequence[MapsStage]
    of_all_folds: Sequence[MapsStage]
    waiting: Collection[Stage]

    def __getitem__(self, place: Any) -> Any:
        return self._sets[place]

    def __len__(self) -> int:
        return len(self._sets)

    @cached_property
    def _sets(self) -> list[MapSet]:
        _require(self.of_all_folds, self.waiting)
        return [one for stage in self.own for one in stage.sets.values()]


class _Probed(Mapping[Table, pd.DataFrame]):
    def __init__(
        self,
        own: Sequence[EvidenceStage],
        of_all_folds: Sequence[EvidenceStage],
        waiting: Collection[Stage],
    ) -> None:
        self._unread, self._of_all_folds, self._waiting = list(own), of_all_folds, waiting
        self._tables: dict[Table, pd.DataFrame] = {}

    def __getitem__(self, table: Table) -> pd.DataFrame:
        return self._read([s for s in self._of_all_folds if table in s.kind.probe_tables])[table]

    def __iter__(self) -> Iterator[Table]:
        return iter(self._read(self._of_all_folds))

    def __len__(self) -> int:
        return len(self._read(self._of_all_folds))

    def _read(self, needed: Sequence[Stage]) -> dict[Table, pd.DataFrame]:
        _require(needed, self._waiting)
        for stage in [stage for stage in self._unread if stage not in self._waiting]:
            self._tables |= stage.tables()
            self._unread.remove(stage)
        return self._tables
