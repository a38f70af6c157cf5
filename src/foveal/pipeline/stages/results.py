"""The last stages: the tables, the cases to show, the figures and the files for submission."""

import platform
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import metadata
from pathlib import Path
from typing import Any

from foveal import __version__
from foveal.config.settings import Study
from foveal.data.cohort import Note
from foveal.evidence.design.tables import ASSUMPTIONS, message_cells
from foveal.evidence.inputs import FoldResults, ModelResults, StudyResults
from foveal.evidence.kinds import KINDS
from foveal.evidence.shown_maps import check_shown_maps
from foveal.evidence.stored import StoredStudy
from foveal.findings.explorer.cases import ExplainedCases
from foveal.findings.explorer.write import store_for_report
from foveal.findings.least_certain import save_least_certain
from foveal.findings.mailing.study import MailedStudy
from foveal.findings.page import FOR_PAGE, FOR_PAPER, has_files_for_paper
from foveal.findings.sign_strips import save_sign_strips
from foveal.findings.tabulate import write_tables
from foveal.findings.typical import save_typical_cases
from foveal.models.probabilities import of_rounding
from foveal.pipeline.plan import Planned
from foveal.pipeline.stage import Stage
from foveal.pipeline.stages.assumptions import data_assumptions, model_assumptions
from foveal.pipeline.stages.images import CheckStage, DisplayStage
from foveal.pipeline.stages.maps import MapsStage
from foveal.pipeline.stages.models import ModelStage
from foveal.pipeline.stages.predictions import PredictionsStage
from foveal.pipeline.stages.probes import EvidenceStage
from foveal.progress import Reporter

_LIBRARIES = (
    *("torch", "torchvision", "timm", "transformers", "numpy", "scipy", "pandas"),
    *("scikit-learn", "pillow", "opencv-python-headless", "matplotlib"),
)


@dataclass(frozen=True)
class FoldStages:
    """A fold without test images has only its model."""

    model: ModelStage
    predictions: PredictionsStage | None = None
    maps: Sequence[MapsStage] = ()
    probes: Sequence[EvidenceStage] = ()

    def __iter__(self) -> Iterator[Stage]:
        return filter(None, (self.model, self.predictions, *self.maps, *self.probes))

    def results(self) -> Iterator[FoldResults]:
        if self.predictions:
            maps = [one for stage in self.maps for one in stage.sets.values()]
            probed = {
                table: rows for stage in self.probes for table, rows in stage.tables().items()
            }
            yield FoldResults(self.model.fold.name, self.predictions.table, maps, probed)


class TablesStage(Stage):
    """Writes every kind of evidence's tables, the findings, and the pictures of cases."""

    version = 7

    def __init__(
        self,
        study: Study,
        planned: Planned,
        check: CheckStage,
        display: DisplayStage,
        models: list[list[FoldStages]],
    ) -> None:
        folds = [fold for own in models for fold in own]
        earlier = (stage for fold in folds for stage in (fold.model.masks, *fold))
        super().__init__(check.folder, "tables", check, display, *earlier)
        self.study, self.planned, self.check, self.models = study, planned, check, models

    def own_versions(self) -> dict[str, int]:
        return super().own_versions() | {kind.name: kind.version for kind in KINDS}

    def notes(self) -> list[Note]:
        return [*self.check.cohort.notes, *self.check.notes(), *self.planned.notes]

    def inputs(self) -> Mapping[str, Sequence[object]]:
        earlier = {name: digest for stage in self.after for name, digest in stage.digests.items()}
        calls = [record.predicted for record in self.check.cohort.records]
        rated = [plan.ratings.to_numpy().tolist() for plan in self.planned.plans]
        kinds = [kind.name for kind in KINDS]
        groups = [plan.subgroups.to_dict("list") for plan in self.planned.plans]
        inputs = __version__, kinds, rated, self.notes(), earlier, self.study, calls, self._assumed
        found = [vars(plan.automatic) for plan in self.planned.plans]
        return dict.fromkeys(("tables", "gallery"), (*inputs, groups, found))

    def write(self, name: str, draft: Path, reporter: Reporter) -> None:
        cohort = self.check.cohort
        if name == "gallery":
            stages = [name for stage in self.after for name in stage.digests]
            run = {"stages": stages, "pictures": self.pictures}
            cases = ExplainedCases(self.stored(self.folder.root), run)
            save_typical_cases(cases, draft)
            save_least_certain(cases, draft)
            store_for_report(cases, draft, save_sign_strips(cases, draft))
            for fold in (fold for folds in self.models for fold in folds):
                # An experiment's example, since a report is rebuilt without the probes.
                for path in (path for stage in fold.probes for path in stage.path.glob("*.npz")):
                    shutil.copyfile(path, draft / f"{fold.model.plan.name}-{path.name}")
            return
        for plan, results in zip(self.planned.plans, self._results, strict=True):
            for setting in ("ratings", "decisions"):
                if source := getattr(plan.settings, setting):
                    check_shown_maps(source, setting, results)
        with reporter.task("Testing", len(self.models)) as show:
            study = StudyResults(self._results, cohort.images, self.notes())
            stored = self.stored(draft)
            stored.add(ASSUMPTIONS, self._assumed)
            write_tables(study, stored, draft, show)

    @property
    def pictures(self) -> dict[str, str]:
        """For each model, name the stage that holds its pictures."""
        return {f[0].model.plan.name: f[0].model.masks.pictures.name for f in self.models}

    def stored(self, root: Path) -> StoredStudy:
        versions = {"foveal": __version__, "python": platform.python_version()} | _installed()
        models = [_as_used(folds[0].model) for folds in self.models]
        settings = self.study.model_dump(mode="json") | {"models": models}
        return StoredStudy(root, settings, versions, self._files)

    @cached_property
    def _files(self) -> dict[str, Any]:
        """Return what `run.json` says of the inputs and the pictures."""
        hashes = sorted(self.check.cohort.hashes.items())
        return {
            "input_hashes": {str(path.resolve()): digest for path, digest in hashes},
            "sources": [str(dataset.source.resolve()) for dataset in self.study.datasets],
            "pictures": self.pictures,
        }

    @cached_property
    def _assumed(self) -> list[dict[str, str]]:
        areas = self._results[0].prepared.stored.index.valid_area
        found = list(data_assumptions(self.check.cohort, areas))
        for folds, results in zip(self.models, self._results, strict=True):
            stages = [fold.model for fold in folds]
            found += model_assumptions(stages, results, _as_used(stages[0]))
            tested = [fold.predictions for fold in folds if fold.predictions]
            count = sum(len(fold.predictions) for fold in results.folds)
            said = of_rounding(sum(one.rounded() for one in tested), count)
            found += [(stages[0].plan.name, *pair) for pair in said.items()]
        return [
            {"about": about, "topic": topic} | message_cells("sentence", sentence)
            for about, topic, sentence in found
        ]

    @cached_property
    def _results(self) -> list[ModelResults]:
        return [
            ModelResults(
                folds[0].model.plan,
                folds[0].model.prepared,
                [results for fold in folds for results in fold.results()],
                {fold.model.fold.name: fold.model.history() for fold in folds},
            )
            for folds in self.models
        ]


class ReportStage(Stage):
    """Writes the figures from the stored tables, and renews any files for submission."""

    version = 3

    def __init__(self, tables: TablesStage, *, show_names: bool) -> None:
        super().__init__(tables.folder, "report", tables)
        self.tables, self.show_names = tables, show_names
        writers = FOR_PAPER if has_files_for_paper(self.folder.root) else FOR_PAGE
        self.writers = writers if tables.study.report else {}

    @cached_property
    def stored(self) -> StoredStudy:
        return self.tables.stored(self.folder.root)

    @cached_property
    def mailed(self) -> MailedStudy:
        return MailedStudy(self.stored, show_names=self.show_names)

    def inputs(self) -> Mapping[str, Sequence[object]]:
        return dict.fromkeys(self.writers, (self.tables.digests, self.show_names))

    def write(self, name: str, draft: Path, reporter: Reporter) -> None:
        self.writers[name](self.mailed, draft)


@cache
def _installed() -> dict[str, str]:
    """Return the version of each library that is installed."""
    found = ((name, next(iter(metadata.distributions(name=name)), None)) for name in _LIBRARIES)
    return {name: package.version for name, package in found if package}


def _as_used(model: ModelStage) -> dict[str, Any]:
    """Return a model's settings, with what its backbone or checkpoint decided."""
    settings = model.plan.settings.model_dump(mode="json") | {
        "positive_class": model.plan.task.positive,
        "task": model.plan.task.stored(),
    }
    if card := model.saved_card():
        settings |= card.architecture.model_dump(mode="json")
        settings |= card.model_dump(
            mode="json", include={"classes", "preprocessing", "channels", "mean", "std", "guided"}
        )
    return settings
