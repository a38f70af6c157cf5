"""The last stages: the tables, the cases to show, the figures and the files for submission."""

import platform
import shutil
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from importlib import metadata
from pathlib import Path
from typing import Any

from foveal import __version__
from foveal.config.settings import Study
from foveal.data.cohort import Note
from foveal.evidence.design.tables import ASSUMPTIONS, message_cells
from foveal.evidence.inputs import ModelResults, StudyResults
from foveal.evidence.kinds import KINDS
from foveal.evidence.shown_maps import check_shown_maps
from foveal.evidence.stored import StoredStudy
from foveal.findings.explorer.cases import ExplainedCases
from foveal.findings.explorer.write import store_for_report
from foveal.findings.least_certain import save_least_certain
from foveal.findings.mailing.study import MailedStudy
from foveal.findings.page import FOR_PAGE, FOR_PAPER, has_files_for_paper
from foveal.findings.sign_strips import save_sign_strips
from foveal.findings.steps import Step, Steps
from foveal.findings.tabulate import table_steps, write_tables
from foveal.findings.typical import save_typical_cases
from foveal.models.probabilities import of_rounding
from foveal.pipeline.plan import Planned
from foveal.pipeline.stage import Stage
from foveal.pipeline.stages.assumptions import data_assumptions, model_assumptions
from foveal.pipeline.stages.gathered import FoldStages, gathered
from foveal.pipeline.stages.images import CheckStage, DisplayStage
from foveal.pipeline.stages.models import ModelStage
from foveal.progress import Reporter

_LIBRARIES = (
    *("torch", "torchvision", "timm", "transformers", "numpy", "scipy", "pandas"),
    *("scikit-learn", "pillow", "opencv-python-headless", "matplotlib"),
)


class TablesStage(Stage):
    """Writes every kind of evidence's tables, the findings, and the pictures of cases."""

    version = 8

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
        #: The tables that are made so far.
        self.steps = Steps()
        self._waiting, self._gathered = set[Stage](), dict[str, ModelResults]()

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
        with reporter.task("Testing"):
            self.steps.finish(self._table_steps(), stored := self.stored(draft))
            stored.add(ASSUMPTIONS, self._assumed)
            write_tables(stored, draft)

    def advance(self, waiting: Sequence[Stage], more: list[Step], *, accuracy_only: bool) -> None:
        """Make the tables, and do the `more` steps, that no `waiting` stage can change."""
        self._waiting.update(waiting)
        steps = [*more, *self._table_steps(accuracy_only=accuracy_only)]
        self.steps.advance(steps, self.stored(self.folder.root), self._waiting)
        self._waiting.clear()

    def _table_steps(self, *, accuracy_only: bool = False) -> list[Step]:
        names = [plan.name for plan in self.planned.plans]
        areas = self.models[0][0].model.prepared.stored.index.valid_area
        study = StudyResults(self._results, self.check.cohort.images, self.notes(), areas)
        return list(table_steps(names, study, accuracy_only=accuracy_only))

    @property
    def pictures(self) -> dict[str, str]:
        """For each model, name the stage that holds its pictures."""
        return {f[0].model.plan.name: f[0].model.masks.pictures.name for f in self.models}

    def stored(self, root: Path) -> StoredStudy:
        versions = {"foveal": __version__, "python": platform.python_version()} | _installed()
        firsts = (folds[0].model for folds in self.models)
        models = [_as_used(model, is_made=model not in self._waiting) for model in firsts]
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

    @property
    def _results(self) -> list[ModelResults]:
        """Return the results of each model whose predictions are made."""
        for plan, folds in zip(self.planned.plans, self.models, strict=True):
            is_predicted = self._waiting.isdisjoint(f.predictions or f.model for f in folds)
            if is_predicted and plan.name not in self._gathered:
                self._gathered[plan.name] = gathered(folds, self._waiting)
        return [self._gathered[p.name] for p in self.planned.plans if p.name in self._gathered]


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


def _as_used(model: ModelStage, *, is_made: bool = True) -> dict[str, Any]:
    """Return a model's settings, with what its backbone or checkpoint decided."""
    settings = model.plan.settings.model_dump(mode="json") | {
        "positive_class": model.plan.task.positive,
        "task": model.plan.task.stored(),
    }
    if is_made and (card := model.saved_card()):
        settings |= card.architecture.model_dump(mode="json")
        settings |= card.model_dump(
            mode="json", include={"classes", "preprocessing", "channels", "mean", "std", "guided"}
        )
    return settings
