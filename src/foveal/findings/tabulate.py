"""Make all results tables: the evidence, then the ranking, then the findings."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from foveal.evidence.base import LEFT_OUT
from foveal.evidence.focus.measure import FOCUS
from foveal.evidence.inputs import StudyResults
from foveal.evidence.kinds import KINDS
from foveal.evidence.stored import StoredStudy
from foveal.findings.decide import FINDINGS, findings
from foveal.findings.facts import Facts
from foveal.findings.gate import REQUIREMENTS, requirement_rows
from foveal.findings.ranking import RANKING, ranking
from foveal.store.tables import Tables

OWN_TABLES = FINDINGS, REQUIREMENTS, RANKING, LEFT_OUT
_FIRST_RELEASE = (
    "An earlier Foveal wrote this folder without it. Run the study's command again: that adds it, "
    "or says what it needs."
)


def write_tables(
    study: StudyResults, stored: StoredStudy, folder: Path, show: Callable[[float], None]
) -> None:
    """`stored` starts without tables and gathers them. `show` is told how many models are done."""
    for done, results in enumerate(study.models, start=1):
        for key, why in results.model.methods_left_out.items():
            stored.add(LEFT_OUT, [{"evidence": key, "reason": why}], model=results.model.name)
        for kind in KINDS:
            if reason := kind.why_left_out(results.model):
                row = {"evidence": kind.name, "reason": reason}
                stored.add(LEFT_OUT, [row], model=results.model.name)
            else:
                kind.tabulate(results, stored)
        show(done)
    for kind in KINDS:
        kind.tabulate_study(study, stored)
    stored.add(RANKING, _rankings(stored))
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
