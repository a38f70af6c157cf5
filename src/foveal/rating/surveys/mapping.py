"""The mapping file, which says what a survey's columns and answers mean."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt, StrictInt

from foveal.data.tables.toml_files import read_toml
from foveal.errors import FovealError, raise_all
from foveal.options import Options, validated
from foveal.rating.records import CANNOT_ASSESS
from foveal.rating.surveys.proposal import UNDECIDED
from foveal.rating.surveys.survey import Survey
from foveal.spelling import spelling_key

Text = Annotated[str, Field(min_length=1)]


class Column(Options):
    column: PositiveInt
    case: str = ""  # with a case_column, the row names the case
    method: Text
    header: str | None = None
    diagnosis: str = ""


class Mapping(Options):
    version: Literal[1]
    reviewed: bool
    form: Text
    identity_column: NonNegativeInt
    secret: Text
    group_column: NonNegativeInt
    #: The column that names each row's case, or 0. A REDCap export with repeats must say.
    case_column: NonNegativeInt | None = None
    repeated: Literal["refuse", "first", "last"]
    partial: Literal["keep", "drop"]
    columns: list[Column] = Field(min_length=1)
    answers: dict[str, StrictInt | str]


def read_mapping(path: Path, survey: Survey) -> Mapping:
    written = read_toml(path, "a mapping")
    try:
        mapping = validated(Mapping, written)
        raise_all(_problems(mapping, survey))
    except FovealError as error:
        raise FovealError(f"{path}: {error}") from None
    return mapping


def _problems(mapping: Mapping, survey: Survey) -> list[str]:
    problems = [] if mapping.reviewed else ["check every line, then set reviewed = true."]
    scores: dict[str, int | str] = {}
    for answer, score in mapping.answers.items():
        if scores.setdefault(spelling_key(answer), score) != score:
            problems.append(f"the answer '{answer}' is listed twice, with two scores. Keep one.")
        if score not in (*range(5), CANNOT_ASSESS, "missing"):
            state = "is undecided" if score == UNDECIDED else f"is {score!r}"
            problems.append(
                f"the answer '{answer}' {state}. Use 0 to 4, '{CANNOT_ASSESS}' or 'missing'."
            )
    copied = {"group_column": mapping.group_column, "case_column": mapping.case_column or 0}
    numbers = [mapping.identity_column, *copied.values(), *(c.column for c in mapping.columns)]
    if max(numbers) > len(survey.headers):
        absent = f"the export has no column {max(numbers)}. Is this another form's mapping?"
        return [*problems, absent]
    for setting, number in copied.items():
        if number and number == mapping.identity_column:
            problems.append(f"{setting} would copy people's identities into the ratings.")
    first: dict[object, int] = {}
    for position, one in enumerate(mapping.columns):
        column = f"column {one.column}"
        if one.column - 1 in survey.recorded:
            problems.append(f"{column} is a display order or a timer. Remove its line.")
        if not (one.case or mapping.case_column):
            problems.append(f'{column} has no case. Add case = "...", or set case_column.')
        header = survey.headers[one.column - 1]
        if one.header is not None and spelling_key(one.header) != spelling_key(header):
            problems.append(f"{column} of the export is now '{header}', not '{one.header}'.")
        for key in (one.column, (spelling_key(one.case), spelling_key(one.method))):
            if first.setdefault(key, position) != position:
                problems.append(f"{column}, {one.method} of {one.case}, is listed twice.")
    return list(dict.fromkeys(problems))
