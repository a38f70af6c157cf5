"""Read and check the long table of decisions."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from foveal.data.tables import Row, header_has, read_table
from foveal.errors import FovealError, raise_all
from foveal.ingest.headings import PATIENT_HEADING
from foveal.rating.analysis.limits import check_cells, check_names
from foveal.rating.analysis.long_table import (
    DECLINED,
    FLAG_VALUES,
    MOST_PROBLEMS,
    cell_problems,
    check_summaries,
    frame_rows,
    unguarded_rows,
)
from foveal.rating.analysis.patients import patients_of
from foveal.rating.analysis.unanswered import with_unanswered
from foveal.rating.database import Database
from foveal.rating.decisions.other_tools import MRMCAOV_COLUMNS, from_mrmcaov, is_imrmc, read_imrmc
from foveal.rating.phases.deciding import MOST_CLASSES, Deciding
from foveal.spelling import spelled_like, usual_spellings
from foveal.tasks.labels import SPREADSHEET_ERRORS, is_missing
from foveal.tasks.numbers import is_number, read_numbers

_KEYS = ["rater", "case", "arm"]
_REQUIRED = (*_KEYS, "truth")
_CLASSES = ["truth", "decision", "advice", "positive"]
_NUMBERS = ["score", "confidence", "seconds", "washout_days"]
_FLAGS = ["cannot_assess", "synthetic"]
_ABOUT = ["dataset", "design", "method", "model"]
_USED = [*_KEYS, *_CLASSES, *_NUMBERS, *_FLAGS, *_ABOUT]
#: Only Foveal's own export has all of these. Its readers chose from a list, and made no typo.
_OF_FOVEAL = {"design", "sitting", "saved_at", "positive"}


def holds_decisions(source: Path) -> bool:
    """Return whether a folder or a table holds decisions, and not ratings of maps."""
    if source.is_dir():
        with Database(source) as database:
            return database.design.phase == Deciding.name
    if is_imrmc(source):
        return True
    if header_has(source, ["method", "rating"]):
        return False
    return any(header_has(source, [column]) for column in ("arm", "truth", "decision"))


def read_answers(source: Path, classes: Sequence[str] = ()) -> pd.DataFrame:
    """Read the decisions of a CSV or xlsx file, or of a reader study's folder."""
    if source.is_dir():
        with Database(source) as database:
            if database.design.phase != Deciding.name:
                raise FovealError(
                    f"{source} holds ratings of maps, not decisions. A decision study is made "
                    "with `foveal rate create --phase decide`."
                )
            return checked_answers(with_unanswered(database), classes, str(source))
    if is_imrmc(source):
        return _Checker(read_imrmc(source), str(source)).table(classes)
    used = "|".join([*_USED, *MRMCAOV_COLUMNS, PATIENT_HEADING])
    rows = unguarded_rows(read_table(source, required=["case", "truth"], used=used))
    return _Checker(_cells(rows), str(source)).table(classes)


def checked_answers(
    frame: pd.DataFrame, classes: Sequence[str] = (), origin: str = "decisions"
) -> pd.DataFrame:
    """Check a frame of decisions.

    A message names a row by its place in the frame, counted from 0.
    """
    rows = frame_rows(frame, origin, required=()) if len(frame) else []
    return _Checker(_cells(rows), origin).table(classes)


def _cells(rows: list[Row]) -> pd.DataFrame:
    return from_mrmcaov(pd.DataFrame([row.cells for row in rows], [row.number for row in rows]))


class _Checker:
    """Turns cells of text into names, classes, numbers and flags, and gathers the problems."""

    def __init__(self, text: pd.DataFrame, origin: str) -> None:
        if text.empty:
            raise FovealError(f"{origin} holds no answers.")
        if absent := [column for column in _REQUIRED if column not in text]:
            needs = ", ".join(_REQUIRED)
            raise FovealError(f"{origin} has no column '{absent[0]}'. It needs {needs}.")
        check_summaries(text, origin)
        if "decision" not in text and "score" not in text:
            raise FovealError(f"{origin} needs a column 'decision', a column 'score', or both.")
        self.origin, self.problems = origin, list[str]()
        self.is_from_foveal = set(text) >= _OF_FOVEAL
        self.text = text.reindex(columns=_USED, fill_value="")
        self.others = text.drop(columns=_USED, errors="ignore")

    def table(self, classes: Sequence[str]) -> pd.DataFrame:
        """Return the checked table, in which missing text is empty and a missing number is NaN."""
        table = self._names()
        check_names(table[["rater", "arm"]], self.origin)
        check_cells(**{f"{key}s": table[key].nunique() for key in _KEYS})
        for column in _FLAGS:
            flags = self.text[column].str.lower().map(FLAG_VALUES)
            self._refuse(flags.isna(), column, "Use 0 or 1.")
            table[column] = flags.astype(bool)
        for column in ("decision", "score"):
            declined = self.text[column].map(DECLINED.fullmatch).notna()
            table["cannot_assess"] |= declined
            self.text[column] = self.text[column].mask(declined, "")
        table[_CLASSES] = self._classes()
        for column in _NUMBERS:
            table[column] = self._numbers(column)
        self._refuse(table.seconds < 0, "seconds", "A time cannot be negative.")
        for column, given in ("decision", table.decision != ""), ("score", table.score.notna()):
            remedy = "The row also says 'cannot assess'. Keep one."
            self._refuse(given & table.cannot_assess, column, remedy)
        raise_all(self.problems)
        if (count := len(all_classes(table))) > MOST_CLASSES:
            raise FovealError(
                f"{self.origin} has {count:,} classes in truth, decision and advice, and the limit "
                f"is {MOST_CLASSES}. Correct any typos, or join classes."
            )
        self._check_repeats(table)
        self._check_classes(table, classes)
        raise_all(self.problems)
        if (table.decision == "").all() and table.score.isna().all():
            raise FovealError(f"{self.origin} holds no decision and no score: all are missing.")
        return table.assign(patient=patients_of(self.others, table.rater, table.case, self.origin))

    def _refuse(self, wrong: pd.Series, column: str, remedy: str) -> None:
        self.problems += cell_problems(self.text[column][wrong], self.origin, remedy)

    def _names(self) -> pd.DataFrame:
        names = self.text[[*_KEYS, *_ABOUT]].apply(lambda cells: cells.map(usual_spellings(cells)))
        lacking = self.text.rater.str.lower().isin(["", *SPREADSHEET_ERRORS])  # NA: initials
        self._refuse(lacking, "rater", "Fill it in.")
        for column in _REQUIRED[1:]:  # beside "+", "-" is a name
            cells = self.text[column]
            is_minus = (cells == "-") & (cells == "+").any()
            self._refuse(_missing(cells) & ~is_minus, column, "Fill it in, or remove the row.")
        names[_ABOUT] = names[_ABOUT].apply(lambda cells: cells.mask(_missing(cells), ""))
        if names.dataset.all() and (names.groupby("case").dataset.nunique() > 1).any():
            names["case"] = names.dataset + "/" + names.case
        return names

    def _classes(self) -> pd.DataFrame:
        """Give each class one spelling in all columns: the truth's, where it has the class."""
        truths = usual_spellings(self.text.truth)
        cells = self.text[_CLASSES]
        usual = usual_spellings(cells.to_numpy().ravel())
        known = sorted(set(truths.values()))
        usual = dict(zip(usual, spelled_like(usual.values(), known), strict=True))
        usual = {
            k: "" if name not in known and is_missing(k) else name for k, name in usual.items()
        }
        return cells.apply(lambda column: column.map(usual))

    def _numbers(self, column: str) -> pd.Series:
        cells = self.text[column].mask(_missing(self.text[column]), "")
        written = [cell for cell in cells.unique() if is_number(cell)]
        try:
            known = read_numbers(written, column)
        except FovealError as error:
            raise FovealError(f"{self.origin}: {error}") from None
        numbers = cells.map(known).astype(float).fillna(pd.to_numeric(cells, errors="coerce"))
        self._refuse((cells != "") & ~np.isfinite(numbers), column, "Use a plain number.")
        return numbers

    def _check_repeats(self, table: pd.DataFrame) -> None:
        numbered = table.assign(number=table.index)
        first = numbered.groupby(_KEYS).number.transform("first")
        self.problems += [
            f"{self.origin}, row {row.number}: {row.rater} already answered case {row.case} in the "
            f"arm '{row.arm}', in row {first[row.number]}. Remove one."
            for row in numbered[first != numbered.number].head(MOST_PROBLEMS).itertuples()
        ]
        truths = numbered.drop_duplicates(["case", "truth"])
        first = truths.groupby("case").number.transform("first")
        self.problems += [
            f"{self.origin}, row {row.number}: case {row.case} has another truth in row "
            f"{first[row.number]}. Make them agree. If these are two images, rename one."
            for row in truths[first != truths.number].head(MOST_PROBLEMS).itertuples()
        ]

    def _check_classes(self, table: pd.DataFrame, classes: Sequence[str]) -> None:
        """Refuse a typo or a foreign coding, either of which would count as a wrong answer."""
        found = all_classes(table)
        known = {*table.truth, *spelled_like(classes, found), *table.positive, ""}
        if self.is_from_foveal or (table.truth.nunique() == 1 and len(found) == 2):
            return
        remedy = (
            f"No case has this truth. Use the names of the column 'truth' ({_few(table.truth)}). "
            "If it is one more class, list it with --classes (in Python, classes=)."
        )
        for column in ("decision", "advice"):
            unknown = ~table[column].isin(known) & ~table[column].duplicated()
            self._refuse(unknown, column, remedy)


def all_classes(answers: pd.DataFrame) -> list[str]:
    return sorted(set(answers[["truth", "decision", "advice"]].to_numpy().ravel()) - {""})


def _missing(cells: pd.Series) -> pd.Series:
    return cells.isin([cell for cell in cells.unique() if is_missing(cell)])


def _few(names: Iterable[str], most: int = 6) -> str:
    ordered = sorted(set(names))
    return ", ".join(ordered[:most]) + (", ..." if len(ordered) > most else "")
