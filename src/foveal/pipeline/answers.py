"""Make stages in the order that gives answers soonest, and show each answer once it is known."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial

import pandas as pd

from foveal.evidence.stored import StoredStudy
from foveal.findings.decide import QUESTIONS
from foveal.findings.facts import Facts
from foveal.findings.first_screen import worded
from foveal.findings.questions.base import ModelQuestion
from foveal.findings.steps import Step
from foveal.pipeline.graph import Graph
from foveal.pipeline.stage import Stage
from foveal.pipeline.stages.images import MasksStage
from foveal.pipeline.stages.models import TrainedModel
from foveal.pipeline.stages.results import TablesStage
from foveal.private import private
from foveal.progress import Reporter
from foveal.report.finding import NOT_TESTED

#: The questions that need further passes, from the quickest to answer to the slowest.
_QUICKEST_FIRST = "robustness", "signs", "shortcut", "method", "anatomy"


def in_order(graph: Graph) -> list[Stage]:
    """Sort the stages. Each comes after all that it builds on.

    All that needs no new training comes first, so that its refusals do too. Then come all
    predictions. The rest goes fold by fold, since the stages of a fold share its loaded network.
    """
    untrained = {s for s in graph.stages if isinstance(s, TrainedModel) and s.outdated()}
    folds = {fold.model: place for place, fold in enumerate(graph.folds)}
    predicting = {s for fold in graph.folds for s in (fold.predictions or fold.model).lineage}
    turns = dict[Stage, int]()
    for turn, question in enumerate(_QUICKEST_FIRST):
        for probe in (p for f in graph.folds for p in f.probes if p.kind.question == question):
            turns = dict.fromkeys(probe.lineage, turn) | turns

    def place(stage: Stage) -> tuple[bool, bool, int, int]:
        waits = bool(stage.lineage & untrained)
        if stage in predicting:
            return waits, False, 0, 0
        fold = max((folds[one] for one in folds if one in stage.lineage), default=0)
        return waits, True, fold, turns.get(stage, len(_QUICKEST_FIRST))

    return sorted(graph.stages, key=place)


def show_answers(
    tables: TablesStage, waiting: Sequence[Stage], reporter: Reporter, *, accuracy_only: bool
) -> None:
    """Say each answer that none of the `waiting` stages can change, and that is not said yet."""
    accuracy_only |= any(isinstance(stage, MasksStage) for stage in waiting)
    if reporter.is_heard:
        tables.advance(waiting, list(_answers(tables, reporter)), accuracy_only=accuracy_only)


def _answers(tables: TablesStage, reporter: Reporter) -> Iterator[Step]:
    tested = [one for plan in tables.planned.plans for one in plan.evaluations]
    tested = [one for one in tested if one.role != "part"]

    def answer(question: type[ModelQuestion], model: str, dataset: str, study: StoredStudy) -> None:
        if (asked := question(Facts(study, model, dataset))).rule.answer == NOT_TESTED:
            return
        row = worded(pd.DataFrame([asdict(asked.finding())])).iloc[0]
        about = f"{private(model)} on {private(dataset)}: " if len(tested) > 1 else ""
        synthetic = " (synthetic data)" if tables.study.synthetic else ""
        reporter.answer(f"{about}{row.title} {row.word}{synthetic}.", row.headline)

    for question in QUESTIONS:
        for one in tested:
            work = partial(answer, question, one.model, one.name)
            yield Step(f"answer on {question.name} for {one.name}", one.model, (), work)
