"""The stages in which one kind of evidence runs a network again."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from foveal.evidence.inputs import FoldResults, ModelResults
from foveal.evidence.probe_batch import AllFolds, Bench, ProbeBatch, probed_methods
from foveal.evidence.probe_sample import AcrossFolds, Experiment, Probing, RunsModel
from foveal.pipeline.stage import Speed, Stage
from foveal.pipeline.stages.images import identities
from foveal.pipeline.stages.maps import MapsStage
from foveal.pipeline.stages.models import ModelStage, plan_methods
from foveal.pipeline.stages.predictions import PredictionsStage
from foveal.progress import Reporter
from foveal.store.tables import Table, Tables

#: The default sample, so that the sanity test makes its random networks once.
_AT_ONCE = 24


class EvidenceStage(Stage):
    """It follows the maps, so that a corrected method is tested again."""

    on_workers = True

    def __init__(self, kind: RunsModel, name: str, model: ModelStage, *after: Stage) -> None:
        super().__init__(model.folder, name, model, model.masks, *after)
        self.kind, self.model, self.plan = kind, model, (plan := model.plan)
        skip = plan.settings.trust.skip
        self.methods = probed_methods(plan_methods(plan), skip, plan.seed, kind.controls)

    def own_versions(self) -> dict[str, int]:
        return super().own_versions() | {self.kind.name: self.kind.version}

    @property
    def work(self) -> str:
        return f"{self.kind.name} of {self.plan.name}"

    def tables(self) -> dict[Table, pd.DataFrame]:
        return {table: table.read(self.path) for table in self.kind.probe_tables if self.digests}

    def _inputs(self, seen: object) -> Mapping[str, Sequence[object]]:
        plan, methods = self.plan, [(method.name, vars(method)) for method in self.methods]
        how = methods, self.kind.settled(plan), plan.settings.heatmaps.precision, plan.seed
        return {self.name: (self.model.identity, self.model.masks.digests, how, seen)}

    def seconds(self, speed: Speed) -> float:
        extra = [speed.passes.get(str(method.key), 0) for method in self.methods]
        return self.kind.passes(self.plan, extra) * speed.masked


class ProbeStage(EvidenceStage):
    """Probes a fold's part of a sample, a few images at a time."""

    kind: Probing

    def __init__(
        self, kind: Probing, predictions: PredictionsStage, maps: Sequence[MapsStage]
    ) -> None:
        model = predictions.model
        super().__init__(kind, f"probes/{model.place}/{kind.name}", model, predictions, *maps)
        self.predictions, self.rows = predictions, kind.rows(model.plan, model.fold)
        self.maps = [one for stage in maps for one in stage.sets.values()]

    def inputs(self) -> Mapping[str, Sequence[object]]:
        if not len(rows := self.rows):
            return {}
        targets = self.predictions.targets()[rows].tolist()
        return self._inputs((identities(self.plan.images.loc[rows]), rows.tolist(), targets))

    def write(self, name: str, draft: Path, reporter: Reporter) -> None:
        model, targets = self.model, self.predictions.targets()
        bench = self.plan, model.network(), self.methods, model.prepared
        found: dict[Table, list[dict[str, object]]] = {t: [] for t in self.kind.probe_tables}
        with reporter.task(f"{self.kind.title}: {model.title}", len(self.rows)) as show:
            for start in range(0, len(self.rows), _AT_ONCE):
                rows = self.rows[start : start + _AT_ONCE]
                numbers = self.plan.task.target_numbers(targets[rows])
                for table, entry in self.kind.probe(ProbeBatch(*bench, rows, numbers, self.maps)):
                    found[table].append(entry)
                    show(int((self.rows < entry["row"]).sum()))
        for table, entries in found.items():
            table.write(entries, draft)

    def seconds(self, speed: Speed) -> float:
        return len(self.rows) * super().seconds(speed)


class ExperimentStage(EvidenceStage):
    kind: Experiment

    def __init__(self, kind: Experiment, model: ModelStage, maps: Sequence[MapsStage]) -> None:
        super().__init__(kind, kind.stage_name(model.plan.name), model, *maps)

    def inputs(self) -> Mapping[str, Sequence[object]]:
        images, precision = self.plan.images, self.plan.settings.training.precision
        return self._inputs((identities(images), images.group.to_dict(), precision))

    def write(self, name: str, draft: Path, reporter: Reporter) -> None:
        bench = Bench(self.plan, self.model.network(), self.methods, self.model.prepared)
        with reporter.task(f"{self.kind.title}: {self.plan.name}", 1) as show:
            self.kind.conduct(bench, draft, show)


class OriginalsStage(Stage):
    """What one kind of evidence needs of the original files. No network runs in it."""

    def __init__(self, kind: AcrossFolds, model: ModelStage) -> None:
        name = f"probes/{model.plan.name}/{kind.name}-inputs"
        super().__init__(model.folder, name, model.masks.pictures)
        self.kind, self.model, self.plan = kind, model, model.plan

    def own_versions(self) -> dict[str, int]:
        return super().own_versions() | {self.kind.name: self.kind.version}

    def inputs(self) -> Mapping[str, Sequence[object]]:
        plan, tested = self.plan, [(fold.name, fold.test.tolist()) for fold in self.plan.folds]
        seen = plan.images[["dataset", "patient", "group", "label", "external"]].to_numpy().tolist()
        how = self.kind.settled(plan), plan.seed, plan.task.stored()
        return {self.name: (self.model.masks.pictures.digests, seen, tested, how)}

    def write(self, name: str, draft: Path, reporter: Reporter) -> None:
        records, steps = self.model.masks.cohort.records, self.model.masks.pictures.steps
        self.kind.read_originals(self.plan, self.model.prepared, records, steps, draft, reporter)


class AcrossFoldsStage(EvidenceStage):
    kind: AcrossFolds

    def __init__(
        self, originals: OriginalsStage, maps: Sequence[MapsStage], probes: Sequence[EvidenceStage]
    ) -> None:
        """`maps` and `probes` are the stages of every tested fold."""
        kind, model = originals.kind, originals.model
        self.earlier = [stage for stage in probes if isinstance(stage.kind, kind.after)]
        name = f"probes/{model.plan.name}/{kind.name}"
        self.precisions = [stage.predictions.precision for stage in maps]
        super().__init__(kind, name, model, originals, *maps, *self.earlier, *self.precisions)
        self.originals, self.maps = originals, maps

    def inputs(self) -> Mapping[str, Sequence[object]]:
        drawn = [(stage.model.identity, stage.digests) for stage in self.maps]
        earlier = [stage.digests for stage in self.earlier]
        order = self.plan.sample(len(self.plan.tested)).tolist()
        rounded = [stage.rounds for stage in self.precisions]
        return self._inputs(
            (self.originals.digests, drawn, earlier, order, self.plan.draws, rounded)
        )

    def write(self, name: str, draft: Path, reporter: Reporter) -> None:
        networks = {stage.model.fold.name: stage.network for stage in self.precisions}
        maps = [one for stage in self.maps for one in stage.sets.values()]
        plan, prepared, tables = self.plan, self.model.prepared, Tables()
        results = ModelResults(plan, prepared, list(map(self._results, self.maps)), {})
        for kind in {stage.kind.name: stage.kind for stage in self.earlier}.values():
            kind.tabulate(results, tables)
        folds = AllFolds(
            plan, prepared, networks, maps, self.originals.path, self.methods, results, tables
        )
        with reporter.task(f"{self.kind.title}: {self.plan.name}", 1) as show:
            self.kind.measure(folds, draft, show)

    def _results(self, maps: MapsStage) -> FoldResults:
        own = (stage for stage in self.earlier if stage.model is maps.model)
        probed = {table: rows for stage in own for table, rows in stage.tables().items()}
        sets = list(maps.sets.values())
        return FoldResults(maps.model.fold.name, maps.predictions.table, sets, probed)
