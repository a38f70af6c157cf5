"""An attached decision study. It holds for all of the model's data sets."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from foveal.evidence.base import Evidence, Need
from foveal.evidence.decisions.attached import OTHER_MODEL, mismatches, with_known_patients
from foveal.evidence.inputs import ModelResults
from foveal.evidence.stored import StoredStudy
from foveal.rating.decisions import tables as analysis
from foveal.rating.decisions.measures import RIGHT_ADVICE, WRONG_ADVICE
from foveal.rating.decisions.report import methods, page
from foveal.rating.decisions.report.figures import READERS_CAPTION, readers_figure
from foveal.rating.decisions.report.views import main_measure, main_views
from foveal.rating.decisions.wording import size_of
from foveal.rating.report.numbered import NAMED_READERS
from foveal.report.figures import Figures
from foveal.report.view import View
from foveal.store.common_columns import MODEL
from foveal.store.tables import Table, Tables

DECIDED = Need(
    lambda model: model.decisions is not None,
    "No decision study is attached. Add one with --decisions, or with decisions= in foveal.audit.",
)


def _of_model(name: str, table: Table) -> Table:
    return Table(name, f"model, and {table.row_for}", MODEL, *table.columns.values())


DECISION_STUDIES = _of_model("decision_studies", analysis.DECISION_STUDY)
DECISION_CONCLUSIONS = _of_model("decision_conclusions", analysis.CONCLUSIONS)
DECISION_COMPARISONS = _of_model("decision_comparisons", analysis.COMPARISONS)
DECISION_PERFORMANCE = _of_model("decision_performance", analysis.PERFORMANCE)
DECISION_RATERS = _of_model("decision_raters", analysis.RATER_PERFORMANCE)
DECISION_ARMS = _of_model("decision_arms", analysis.ARMS)
DECISION_SWITCHES = _of_model("decision_switches", analysis.SWITCHES)
DECISION_CONFIDENCE = _of_model("decision_confidence", analysis.CONFIDENCE)
DECISION_REMARKS = _of_model("decision_remarks", analysis.REMARKS)
DECISION_NAMED_READERS = _of_model("decision_named_readers", NAMED_READERS)
#: Each stored table, and the table of `foveal analyze` that it holds for each model.
_HOLDS = {
    DECISION_STUDIES: analysis.DECISION_STUDY,
    DECISION_CONCLUSIONS: analysis.CONCLUSIONS,
    DECISION_COMPARISONS: analysis.COMPARISONS,
    DECISION_PERFORMANCE: analysis.PERFORMANCE,
    DECISION_RATERS: analysis.RATER_PERFORMANCE,
    DECISION_ARMS: analysis.ARMS,
    DECISION_SWITCHES: analysis.SWITCHES,
    DECISION_CONFIDENCE: analysis.CONFIDENCE,
    DECISION_REMARKS: analysis.REMARKS,
    DECISION_NAMED_READERS: NAMED_READERS,
}


def decisions_of(study: StoredStudy, model: str) -> Tables:
    """Return one model's rows, as the tables of `foveal analyze`."""
    found = Tables()
    for stored, table in _HOLDS.items():
        found.add(table, study.table(stored, model=model).drop(columns="model"))
    return found


def is_synthetic(study: StoredStudy, model: str) -> bool:
    return bool(study.table(DECISION_STUDIES, model=model).synthetic.any())


def _of_another_model(conclusions: pd.DataFrame) -> pd.DataFrame:
    """Withdraw each yes and no: what readers did with other advice says nothing of this model."""
    rows = conclusions.copy()
    rows.loc[rows.answer.isin(["yes", "no"]), ["answer", "rule", "headline", "next_step"]] = (
        "unclear",
        "other-model",
        "The readers saw other advice than this model gives now.",
        "Attach the study to the model that gave its advice, or run a new one with this model.",
    )
    return rows


class Decisions(Evidence):
    name, title, needs = "decisions", "Decisions", (DECIDED,)
    question, purpose = "clinicians", "Did readers diagnose better with the advice and the map?"
    version = 3  # the readers that sentences name are stored apart
    tables = tuple(_HOLDS)

    def tabulate(self, results: ModelResults, tables: Tables) -> None:
        from foveal.rating.decisions.analyze import analyze

        model = results.model
        assert model.decisions is not None
        found = analyze(with_known_patients(model.decisions, model.images))
        warnings = mismatches(model.decisions, model.name, results.predictions)
        rows = [{"kind": "warning", "topic": t, "sentence": text} for t, text in warnings.items()]
        found.add(analysis.REMARKS, rows)
        if OTHER_MODEL in warnings:
            found.frames[analysis.CONCLUSIONS] = _of_another_model(
                found.table(analysis.CONCLUSIONS)
            )
        for stored, table in _HOLDS.items():
            tables.add(stored, found.table(table), model=model.name)

    def template_values(self, study: StoredStudy) -> dict[str, Any]:
        def cards(model: str) -> list[page.Card]:
            return page.cards(decisions_of(study, model))

        return {"cards": cards, "size_of": size_of}

    def figures(self, study: StoredStudy) -> Figures:
        for model, dataset in study.tested(DECISION_RATERS):
            found = decisions_of(study, model)
            wanted = main_measure(found), RIGHT_ADVICE, WRONG_ADVICE
            known = set(found.table(analysis.RATER_PERFORMANCE).measure)
            if measures := [measure for measure in wanted if measure in known]:
                figure = readers_figure(found, measures)
                if is_synthetic(study, model):  # also where the images are real
                    figure.suptitle("Synthetic data", x=0.01, ha="left", size=8)
                yield (self.name, model, dataset), figure

    def main_figure(self, study: StoredStudy, model: str, dataset: str) -> tuple[str, str] | None:
        return (self.name, READERS_CAPTION) if self.ran_for(study, model) else None

    def views(self, study: StoredStudy, model: str, dataset: str) -> Iterator[View]:
        remark = "Synthetic decisions." if is_synthetic(study, model) else ""
        for view in main_views(decisions_of(study, model)):
            yield replace(view, remark=remark)

    def model_sentences(self, study: StoredStudy, model: dict[str, Any]) -> Iterator[str]:
        found = decisions_of(study, model["name"])
        yield from methods.design_sentences(found)
        yield from methods.statistics_sentences(found)
