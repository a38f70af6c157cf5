"""Make all results tables: the evidence, then the ranking, then the findings."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

import pandas as pd

from foveal.evidence.base import LEFT_OUT, Evidence
from foveal.evidence.design.tables import add_datasets
from foveal.evidence.focus.measure import FOCUS
from foveal.evidence.inputs import ModelResults, StudyResults, Unfinished
from foveal.evidence.kinds import FROM_PREDICTIONS, KINDS
from foveal.evidence.stored import DATASETS, StoredStudy
from foveal.findings.decide import FINDINGS, findings
from foveal.findings.facts import Facts
from foveal.findings.gate import REQUIREMENTS, requirement_rows
from foveal.findings.ranking import RANKING, ranking
from foveal.findings.steps import Step
from foveal.store.tables import TableError, Tables

OWN_TABLES = FINDINGS, REQUIREMENTS, RANKING, LEFT_OUT
_FIRST_RELEASE = (
    "An earlier Foveal wrote this folder without it. Run the study's command again: that adds it, "
    "or says what it needs."
)


def table_steps(
    names: Sequence[str], study: StudyResults, *, accuracy_only: bool = False
) -> Iterator[Step]:
    """Yield the steps for the models with these names, in the order of their rows.

    `study` lacks the models whose predictions are not all made.
    """
    predicted = {results.model.name: results for results in study.models}

    def results_of(name: str, kind: Evidence | None = None) -> ModelResults:
        if name not in predicted or (accuracy_only and not isinstance(kind, FROM_PREDICTIONS)):
            raise Unfinished(name)
        return predicted[name]

    def left_out(name: str, stored: StoredStudy) -> None:
        model = results_of(name).model
        reasons = [*model.methods_left_out.items()]
        reasons += [(kind.name, why) for kind in KINDS if (why := kind.why_left_out(model))]
        stored.add(LEFT_OUT, [{"evidence": key, "reason": why} for key, why in reasons], model=name)

    def of_model(kind: Evidence, name: str, stored: StoredStudy) -> None:
        if not kind.why_left_out((results := results_of(name, kind)).model):
            kind.tabulate(results, stored)

    def of_study(kind: Evidence, stored: StoredStudy) -> None:
        for name in names:
            results_of(name)
        kind.tabulate_study(study, stored)
        if not {*stored.frames} <= {*kind.study_tables()}:
            raise TableError(f"{kind.name} must name all that it adds in `study_tables`.")

    def ranked(name: str, stored: StoredStudy) -> None:
        for dataset in stored.table(FOCUS, model=name).dataset.unique():
            stored.add(RANKING, ranking(Facts(stored, name, dataset)))

    yield Step("data sets", "", [DATASETS], partial(add_datasets, study))
    for name in names:
        yield Step("left out", name, [LEFT_OUT], partial(left_out, name))
        for kind in KINDS:
            own = {*kind.tables} - {*kind.study_tables(), DATASETS}
            yield Step(kind.name, name, own, partial(of_model, kind, name))
    for kind in KINDS:
        yield Step(kind.name, "", {*kind.study_tables()} - {DATASETS}, partial(of_study, kind))
    for name in names:
        yield Step("ranking", name, [RANKING], partial(ranked, name))


def write_tables(stored: StoredStudy, folder: Path) -> None:
    """Add the findings to the rows of all steps, and write everything."""
    add_findings(stored)
    stored.add(REQUIREMENTS, requirement_rows(stored))
    stored.write([*OWN_TABLES, *(t for kind in KINDS for t in kind.tables)], folder)


def complete_older_folder(stored: StoredStudy) -> None:
    """Add in memory what an earlier release did not store of the ranking and the findings.

    The first release did not store why evidence is missing, either.
    """
    if len(ranked := stored.table(RANKING)) and "reason" not in ranked:
        keys, today = ["model", "dataset", "method"], _rankings(stored)
        added = [name for name in today if name not in ranked]
        stored.frames[RANKING] = ranked.merge(today[keys + added], on=keys)
    if len(found := stored.table(FINDINGS)) and "headline" in found:
        return
    stored.frames[FINDINGS] = FINDINGS.empty()
    for model in stored.settings["models"] if found.empty else ():
        for kind in (kind for kind in KINDS if not kind.ran_for(stored, model["name"])):
            row = {"evidence": kind.name, "reason": _FIRST_RELEASE}
            stored.add(LEFT_OUT, [row], model=model["name"])
    add_findings(stored)


def add_findings(stored: StoredStudy) -> None:
    for model, dataset in stored.tested(FOCUS):
        rows = map(asdict, findings(Facts(stored, model, dataset)))
        stored.add(FINDINGS, rows, model=model, dataset=dataset)


def _rankings(stored: StoredStudy) -> pd.DataFrame:
    found = Tables()
    for pair in stored.table(FOCUS)[["model", "dataset"]].drop_duplicates().itertuples(False):
        found.add(RANKING, ranking(Facts(stored, *pair)))
    return found.table(RANKING)
