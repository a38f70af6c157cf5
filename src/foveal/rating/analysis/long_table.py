"""Read and check the long table of ratings."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from foveal.data.tables import (
    Row,
    column_name,
    is_summary,
    read_table,
    summary_problem,
    unguarded,
    unify_spelling,
)
from foveal.errors import FovealError, raise_all
from foveal.rating.analysis.limits import check_names
from foveal.rating.analysis.patients import patients_of
from foveal.rating.analysis.unanswered import with_unanswered
from foveal.rating.database import Database
from foveal.rating.phases.deciding import Deciding
from foveal.tasks.labels import SPREADSHEET_ERRORS
from foveal.tasks.numbers import is_number, number_in

POOLED = "pooled"
DECLINED = re.compile(r"(cannot|can't)[ _-]assess", re.IGNORECASE)
MOST_PROBLEMS = 1000
_REQUIRED = ("rater", "case", "method", "rating")
_NAMES = ("rater", "case", "method", "group", "form", "diagnosis", "dataset")
_FLAGS = ("cannot_assess", "control", "repeat", "synthetic")
_USED = [*_NAMES, "rating", *_FLAGS, "position", "order"]
#: Only Foveal's own export has all of these. Its scale is known.
_OF_FOVEAL = {"position", "order", "saved_at", "synthetic"}
_MISSING = {"", "na", "n/a", "#n/a", "nan", "<na>", "."}
FLAG_VALUES = {"1": True, "1.0": True, "true": True, "yes": True}
FLAG_VALUES |= dict.fromkeys(["0", "0.0", "false", "no", *_MISSING], False)
#: Columns that have one value for each rater, or for each case.
_OWNERS = {"group": ["rater"], "diagnosis": ["form", "case"]}
Scale = tuple[int, int]


def read_ratings(source: Path, scale: Scale) -> pd.DataFrame:
    """Read the ratings of a CSV or xlsx file, or of a reader study's folder."""
    if source.is_dir():
        if scale != (0, 4):
            raise FovealError(f"{source} has scores from 0 to 4. Do not give another scale.")
        with Database(source) as database:
            if database.design.phase == Deciding.name:
                raise FovealError(
                    f"{source} holds decisions, not ratings. Attach it with --decisions."
                )
            return checked_ratings(with_unanswered(database), scale, str(source))
    return _checked(unguarded_rows(read_table(source, required=_REQUIRED)), scale, str(source))


def unguarded_rows(rows: list[Row]) -> list[Row]:
    """Take off the quotes by which an export keeps a spreadsheet from running text."""
    for row in rows:
        row.cells.update({c: unguarded(text) for c, text in row.cells.items() if text[:1] == "'"})
    return rows


def checked_ratings(frame: pd.DataFrame, scale: Scale, origin: str = "ratings") -> pd.DataFrame:
    """Check a frame of ratings. A message names a row by its place in the frame, counted from 0."""
    return _checked(frame_rows(frame, origin), scale, origin)


def frame_rows(frame: pd.DataFrame, origin: str, required: Sequence[str] = _REQUIRED) -> list[Row]:
    """Return the frame as cells of text, like those of a file."""
    frame = frame.rename(columns=lambda name: column_name(str(name)))
    if absent := [column for column in required if column not in frame]:
        raise FovealError(f"{origin} has no column '{absent[0]}'. It needs {', '.join(required)}.")
    if len(twice := frame.columns[frame.columns.duplicated()]):
        raise FovealError(f"{origin} has the column '{twice[0]}' twice.")
    text = frame.astype("string").fillna("").apply(lambda column: column.str.strip())
    return [Row(n, cells) for n, cells in enumerate(text.to_dict("records")) if any(cells.values())]


def check_summaries(text: pd.DataFrame, origin: str) -> None:
    """Refuse a row of totals or means, which would count as one more rater or case."""
    names = pd.concat([text.rater, text.case]).sort_index(kind="stable").drop_duplicates()
    rows = ((number, name) for number, name in names.items() if is_summary(name))
    raise_all([summary_problem(f"{origin}, row {number}", name) for number, name in rows])


def cell_problems(cells: pd.Series, origin: str, remedy: str) -> Iterator[str]:
    """Word a problem for each of these cells of one column. Their index has the rows' numbers."""
    for number, cell in cells.head(MOST_PROBLEMS).items():
        yield f"{origin}, row {number}: {cells.name} is {repr(cell) if cell else 'empty'}. {remedy}"


def _checked(rows: list[Row], scale: Scale, origin: str) -> pd.DataFrame:
    """Return names as text, `rating` as a number or NaN, flags as booleans, and row numbers."""
    if not 0 < scale[1] - scale[0] <= 100:
        raise FovealError(
            "The scale must give its lowest score and then its highest, such as 0, 4."
        )
    if not rows:
        raise FovealError(f"{origin} holds no ratings.")
    for column in _NAMES:
        unify_spelling(rows, column)
    text = pd.DataFrame([row.cells for row in rows], index=[row.number for row in rows])
    check_summaries(text, origin)
    check_names(text[["rater", "method"]], origin)
    others, from_foveal = text.drop(columns=_USED, errors="ignore"), set(text) >= _OF_FOVEAL
    text = text.reindex(columns=_USED, fill_value="")
    table, problems = text[list(_NAMES)].assign(from_foveal=from_foveal), list[str]()
    if table.dataset.all() and (table.groupby(["form", "case"]).dataset.nunique() > 1).any():
        table["case"] = table.dataset + "/" + table.case

    def refuse(wrong: pd.Series, column: str, remedy: str) -> None:
        problems.extend(cell_problems(text[column][wrong], origin, remedy))

    for column in ("group", "diagnosis"):  # as R writes an empty cell
        table[column] = table[column].replace("NA", "")
    for column in _REQUIRED[:3]:
        gaps = {"", *SPREADSHEET_ERRORS, *(_MISSING if column == "case" else ())}  # NA: initials
        refuse(text[column].str.lower().isin(gaps), column, "Fill it in.")
    if (text.form != "").any():
        refuse(text.form.str.lower().isin(["", POOLED]), "form", "Name the form.")
    table["form"] = text.form.replace("", "main")
    for column in _FLAGS:
        flags = text[column].str.lower().map(FLAG_VALUES)
        refuse(flags.isna(), column, "Use 0 or 1.")
        table[column] = flags.astype(bool)
    for column in ("rating", "position", "order"):
        numbers = {cell: number_in(cell) for cell in text[column].unique() if is_number(cell)}
        table[column] = text[column].map(numbers).astype(float)
    declined = text.rating.map(DECLINED.fullmatch).notna()
    table["cannot_assess"] |= declined
    valid = table.rating.isin(np.arange(scale[0], scale[1] + 1))
    remedy = f"Use a whole number from {scale[0]} to {scale[1]}, or state another scale"
    remedy += ", as in --scale 1 5."
    refuse(~(valid | declined | text.rating.str.lower().isin(_MISSING)), "rating", remedy)
    refuse(valid & table.cannot_assess, "rating", "The row also says cannot_assess. Keep one.")
    raise_all(problems or _contradictions(table, origin))
    if table.rating[~table.repeat].isna().all():
        raise FovealError(f"{origin} holds no score: every answer is missing or 'cannot assess'.")
    for column, owner in _OWNERS.items():
        table[column] = table.groupby(owner)[column].transform("max")  # fills in empty cells
    cases = table.groupby(["form", "case"]).ngroup()  # forms may reuse a name
    return table.assign(patient=patients_of(others, table.rater, cases, origin))


def _contradictions(table: pd.DataFrame, origin: str) -> list[str]:
    numbered = table.assign(number=table.index)
    keys = ["form", "rater", "case", "method", "repeat"]
    first = numbered.groupby(keys).number.transform("first")
    problems = [
        f"{origin}, row {row.number}: {row.rater} already rated {row.method} for case {row.case} "
        f"in row {first[row.number]}. Remove one, or mark it in a column 'repeat'."
        for row in numbered[first != numbered.number].head(MOST_PROBLEMS).itertuples()
    ]
    for column, owner in (_OWNERS | {"control": ["method"]}).items():
        given = numbered[numbered[column] != ""].drop_duplicates([*owner, column])
        problems += [
            f"{origin}, row {row['number']}: {owner[-1]} {row[owner[-1]]} has another {column} in "
            "an earlier row. Make them agree."
            for row in given[given.duplicated(owner)].head(MOST_PROBLEMS).to_dict("records")
        ]
    return problems
