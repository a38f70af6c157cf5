"""Read the tables of iMRMC and of MRMCaov, which Foveal also exports."""

from pathlib import Path

import pandas as pd

from foveal.data.tables import read_table, unguarded
from foveal.errors import FovealError

#: MRMCaov's headings, and what Foveal calls those columns.
MRMCAOV_COLUMNS = {"reader": "rater", "treatment": "arm", "rating": "score"}
IMRMC_TITLE, IMRMC_START = "A decision study, exported by Foveal", "BEGIN DATA:"
IMRMC_DECISIONS = "The ratings are decisions, as 0 or 1"


def from_mrmcaov(text: pd.DataFrame) -> pd.DataFrame:
    """Return the cells under Foveal's headings.

    A rating that only repeats the decision is no score.
    """
    if "arm" in text or "treatment" not in text:
        return text
    text = text.rename(
        columns={old: new for old, new in MRMCAOV_COLUMNS.items() if new not in text}
    )
    if {"score", "decision"} <= set(text):
        scores, decisions = (pd.to_numeric(text[c], errors="coerce") for c in ("score", "decision"))
        if (scores == decisions).all():
            return text.drop(columns="score")
    return text


def is_imrmc(path: Path) -> bool:
    if path.suffix.lower() == ".imrmc" or not path.is_file():
        return path.is_file()
    with path.open("rb") as file:
        return IMRMC_START.encode() in file.read(2000)


def key_file(export: Path) -> Path:
    return export.with_name(f"{export.stem}-key.csv")


def read_imrmc(path: Path) -> pd.DataFrame:
    """Read the cells under Foveal's headings, with the names of the key file beside it."""
    head, start, data = path.read_text("latin-1").partition(IMRMC_START)
    if not start:
        raise FovealError(f"{path} has no line '{IMRMC_START}', so it is not a file for iMRMC.")
    rows, truths = {}, {}
    for number, line in enumerate(data.splitlines(), start=head.count("\n") + 1):
        match [cell.strip() for cell in line.split(",")]:
            case cells if not any(cells):
                pass
            case ["truth" | "-1", case, _, truth]:
                truths[case] = truth
            case [rater, case, arm, score]:
                rows[number] = {"rater": rater, "case": case, "arm": arm, "score": score}
            case _:
                raise FovealError(f"{path}, row {number}: give reader, case, modality and score.")
    text = pd.DataFrame(rows.values(), list(rows), ["rater", "case", "arm", "score"])
    text = text.assign(truth=text.case.map(truths).fillna(""), positive="1")
    if IMRMC_TITLE not in head:
        return text
    # Foveal's own scores are above zero where the reader decided for the disease.
    scores = pd.to_numeric(text.score, errors="coerce")
    text["decision"] = (scores > 0).map({True: "1", False: "0"}).where(scores.notna(), "")
    text["synthetic"] = str(int("(synthetic data)" in head))
    if IMRMC_DECISIONS in head:
        text = text.drop(columns="score")
    return _named(text, key_file(path)) if key_file(path).is_file() else text


def _named(text: pd.DataFrame, key: Path) -> pd.DataFrame:
    rows = [row.cells for row in read_table(key, required=["kind", "id", "name"])]
    kinds = {"rater": "reader", "case": "case", "arm": "modality"}
    kinds |= dict.fromkeys(["truth", "decision", "positive"], "truth")
    for column, kind in kinds.items():
        names = {row["id"]: unguarded(row["name"]) for row in rows if row["kind"] == kind}
        if unknown := set(text[column]) - {"", *names}:
            raise FovealError(f"{key} lacks the {kind} {min(unknown)}. Export the study again.")
        text[column] = text[column].map(names).fillna("")
    return text
