"""Apply a reviewed mapping to a survey. Each submission is used, or a note names its row."""

import hmac
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from foveal.errors import FovealError, counted, raise_all
from foveal.rating.columns import CASE, DIAGNOSIS, FORM, GROUP, RATER, SCORE
from foveal.rating.rows import export_frame, score_cells
from foveal.rating.surveys.mapping import Column, Mapping
from foveal.rating.surveys.proposal import rating_columns
from foveal.rating.surveys.survey import Submission, Survey
from foveal.spelling import spelling_key, usual_spellings
from foveal.store.common_columns import METHOD
from foveal.store.tables import Table

IMPORTED_RATINGS = Table(
    "imported_ratings",
    "respondent and rating column, in `foveal rate import`",
    *(RATER, CASE, METHOD, *SCORE, GROUP, FORM, DIAGNOSIS),
)


@dataclass(frozen=True, eq=False)
class _Response:
    """A submission with ratings. `columns` are those of the mapping that its row is about."""

    row: Submission
    rater: str
    case: str
    columns: tuple[Column, ...]
    partial: bool


def long_table(survey: Survey, mapping: Mapping, path: Path) -> tuple[pd.DataFrame, list[str]]:
    """Return the ratings, and sentences on what was left out.

    Of a person, only the group is kept.
    """
    remarks = defaultdict[str, list[int]](list)
    responses = _without_repeats(
        _responses(survey, mapping, remarks), survey, mapping, path, remarks
    )
    scores = {spelling_key(answer): score for answer, score in mapping.answers.items()}
    scores[""] = "missing"
    rows, problems = [], []
    for response in responses:
        submission, where = response.row, f"{path}, row {response.row.number}"
        group = submission.about(mapping.group_column - 1) if mapping.group_column else ""
        for one in response.columns:
            cell = submission.cells[one.column - 1]
            if (score := scores.get(spelling_key(cell))) is None:
                cause = f"the answer '{cell}' is not in the mapping. Add it."
                problems.append(f"{where}, column {one.column}: {cause}")
            if not (case := ", ".join(filter(None, [one.case, response.case]))):
                problems.append(f"{where}, column {mapping.case_column}: name the case.")
            row = {"rater": response.rater, "case": case, "group": group, "form": mapping.form}
            rows.append(
                row | score_cells(score) | {"method": one.method, "diagnosis": one.diagnosis}
            )
    raise_all(list(dict.fromkeys(problems)))
    notes = survey.notes + [
        f"Submissions that are {what}: rows {', '.join(map(str, numbers))}."
        for what, numbers in remarks.items()
    ]
    if not mapping.identity_column:
        notes.append("Without an identity_column, repeated submissions cannot be found.")
    listed = {mapping.group_column, mapping.case_column, *(one.column for one in mapping.columns)}
    unlisted = [c + 1 for c in rating_columns(survey) if c + 1 not in listed and survey.values(c)]
    notes += counted(unlisted, "columns that could be ratings are not in the mapping")
    if not rows:
        raise FovealError(" ".join([f"{path}: no submission is left.", *notes]))
    return export_frame(IMPORTED_RATINGS, rows), notes


def _responses(survey: Survey, mapping: Mapping, remarks: dict[str, list[int]]) -> list[_Response]:
    def answered(row: Submission) -> list[bool]:
        return [bool(row.cells[one.column - 1]) for one in mapping.columns]

    responses, raters = [], _rater_codes(survey, mapping)
    rated = {row.record[0] for row in survey.submissions if any(answered(row))}
    for row, rater in zip(survey.submissions, raters, strict=True):
        columns = tuple(one for one in mapping.columns if one.column - 1 not in row.elsewhere)
        if not columns and row.record[0] in rated:
            continue  # a row about the rater, whose ratings are in other rows
        if row.preview or not (columns and any(answered(row))):
            remarks["previews or empty, and left out"].append(row.number)
            continue
        places = [one.column - 1 for one in columns]
        if partial := any(place in row.unfinished or not row.cells[place] for place in places):
            fate = "kept" if mapping.partial == "keep" else "left out"
            remarks[f"partial, and {fate}"].append(row.number)
        if not partial or mapping.partial == "keep":
            case = row.cells[mapping.case_column - 1] if mapping.case_column else ""
            responses.append(_Response(row, rater, case, columns, partial))
    return responses


def _rater_codes(survey: Survey, mapping: Mapping) -> list[str]:
    column = mapping.identity_column
    given = [row.about(column - 1) if column else "" for row in survey.submissions]
    spelling, codes = usual_spellings(given), []
    for row, text in zip(survey.submissions, given, strict=True):
        if (identity := spelling[text].casefold()) in ("", "anonymous"):
            identity = f"{mapping.form}/{row.record[0]}"
        digest = hmac.digest(mapping.secret.encode(), identity.encode(), "sha256")
        codes.append(f"R-{digest.hex()[:10]}")
    return codes


def _without_repeats(
    responses: list[_Response],
    survey: Survey,
    mapping: Mapping,
    path: Path,
    remarks: dict[str, list[int]],
) -> list[_Response]:
    alike, chosen = defaultdict(list), []
    for one in responses:
        alike[one.rater, spelling_key(one.case), one.columns].append(one)
    for own in alike.values():
        rows = f"{path}, rows {' and '.join(str(one.row.number) for one in own)}"
        parts = {tuple(one.row.cells[c] for c in survey.parts) for one in own}
        if len(parts) > 1 and mapping.case_column is None:
            raise FovealError(
                f"{rows} are repeats or events of one record. In the mapping, add case_column: "
                f"the column that tells their cases apart, as in case_column = "
                f"{survey.parts[-1] + 1}. If they rate the same cases again, add case_column = 0."
            )
        if len(own) > 1 and mapping.repeated == "refuse":
            raise FovealError(
                f"{rows} are from one person. If they rate the same cases, set repeated to 'first' "
                "or 'last' in the mapping. If each is about another case, set case_column to the "
                "number of the column that names the case."
            )
        whole = [one for one in own if not one.partial] or own
        chosen.append(kept := whole[0 if mapping.repeated == "first" else -1])
        for one in own:
            if one is not kept:
                remarks["repeated, and left out"].append(one.row.number)
    return chosen
