"""Write a decision study's answers for iMRMC, and for the R package MRMCaov."""

from pathlib import Path
from typing import Literal

import pandas as pd

from foveal.errors import FovealError, suggest
from foveal.rating.decisions.long_table import all_classes, checked_answers
from foveal.rating.decisions.other_tools import IMRMC_DECISIONS, IMRMC_START, IMRMC_TITLE, key_file
from foveal.rating.decisions.settings import DecisionSettings
from foveal.rating.decisions.study import DecisionStudy
from foveal.store.columns import integer, number, optional, text
from foveal.store.exports import write_exports
from foveal.store.tables import Table

MRMCAOV = Table(
    "mrmcaov",
    "answer of a decision study, as the R package MRMCaov reads it",
    *(text("reader", "The reader"), text("treatment", "The arm"), text("case", "The case")),
    integer("truth", "0 or 1", "Whether the case has the positive class"),
    number("rating", "points", "The score. Without scores, the decision"),
    *optional(
        integer("decision", "0 or 1", "Whether the reader decided for the positive class"),
        integer("advice", "0 or 1", "Whether the model's diagnosis is the positive class"),
        number("confidence", "points", "How sure the reader was"),
        number("seconds", "seconds", "How long the answer took"),
        text("design", "`sequential` or `crossed`"),
        integer("synthetic", "0 or 1", "There only if the data are synthetic"),
    ),
)
IMRMC_KEY = Table(
    "imrmc_key",
    "number that stands for a name in an export for iMRMC",
    text("kind", "`reader`, `case`, `modality` or `truth`"),
    *(integer("id", "", "The number in the export"), text("name", "What it stands for")),
)


def export_for(
    tool: Literal["imrmc", "mrmcaov"], answers: pd.DataFrame, out: Path, source: str = ""
) -> None:
    """Write the answers in another tool's format.

    Rows without an answer are left out. Both tools compare two classes only.

    For iMRMC, numbers stand for the names. A second file, OUT-key.csv, says which for which.
    An earlier export of the same `source` is replaced.
    """
    writers = {"imrmc": _imrmc_files, "mrmcaov": _mrmcaov_files}
    if tool not in writers:
        raise FovealError(f"There is no format '{tool}'. {suggest(tool, writers)}")
    study = DecisionStudy.of(checked_answers(answers, origin="The study"), DecisionSettings())
    if len(all_classes(study.answers)) != 2 or not study.positive:
        raise FovealError(
            f"The format {tool} needs two classes, of which one is the disease. This study has "
            f"{', '.join(all_classes(study.answers))}. Use the plain export, or `foveal analyze`."
        )
    rows = study.answers
    decision = (rows.decision == study.positive).astype("Int64").where(rows.decision != "")
    columns = {"reader": rows.rater, "treatment": rows.arm, "case": rows.case}
    columns["truth"] = (rows.truth == study.positive).astype(int)
    columns["rating"] = rows.score if rows.score.notna().any() else decision.astype(float)
    if decision.notna().any():
        columns["decision"] = decision
    files = writers[tool](study, pd.DataFrame(columns).dropna(subset="rating"), out)
    write_exports(files, source and f"{tool} of {source}")


def _mrmcaov_files(study: DecisionStudy, rows: pd.DataFrame, out: Path) -> dict[Path, bytes]:
    if out.suffix.lower() != ".csv":
        raise FovealError(f"{out} must end in .csv.")
    answers = study.answers
    advice = (answers.advice == study.positive).astype("Int64").where(answers.advice != "")
    rows = rows.join(answers.assign(advice=advice)[["advice", "confidence", "seconds", "design"]])
    return {out: MRMCAOV.as_csv(rows.assign(synthetic=1) if study.is_synthetic else rows)}


def _imrmc_files(study: DecisionStudy, rows: pd.DataFrame, out: Path) -> dict[Path, bytes]:
    """Return iMRMC's file and a key to its names, since it has no quoting and drops spaces.

    Its Java program also takes the reader -1 for the truth, but its R package needs "truth" as
    both the reader and the modality.
    """
    if out.suffix not in (".imrmc", ".csv"):
        raise FovealError(f"{out} must end in .imrmc or .csv.")
    rows = rows.rename(columns={"treatment": "modality"})
    ids = {
        kind: {name: n for n, name in enumerate(filter(set(rows[kind]).__contains__, names), 1)}
        for kind, names in (
            ("reader", study.raters),
            ("case", study.cases),
            ("modality", study.arms),
        )
    }
    rows = rows.assign(**{kind: rows[kind].map(own) for kind, own in ids.items()})
    truths = rows.groupby("case").truth.first()
    lines = [f"{IMRMC_TITLE} (synthetic data)" if study.is_synthetic else IMRMC_TITLE]
    lines += ["The ratings are scores" if study.answers.score.notna().any() else IMRMC_DECISIONS]
    lines += [f"N0: {(truths == 0).sum()}", f"N1: {truths.sum()}"]
    lines += [f"NR: {len(ids['reader'])}", f"NM: {len(ids['modality'])}", IMRMC_START]
    lines += [f"truth,{case},truth,{truth}" for case, truth in truths.items()]
    lines += [f"{r.reader},{r.case},{r.modality},{r.rating}" for r in rows.itertuples()]
    ids["truth"] = {name: int(name == study.positive) for name in all_classes(study.answers)}
    key = [(kind, n, name) for kind, own in ids.items() for name, n in own.items()]
    key_table = IMRMC_KEY.as_csv(pd.DataFrame(key, columns=[*IMRMC_KEY.columns]))
    return {out: ("\n".join(lines) + "\n").encode(), key_file(out): key_table}
