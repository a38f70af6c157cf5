"""Guess the role of a table's column from its heading and its cells."""

import re
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches

from foveal.data.patient_ids import is_unknown, patient_key
from foveal.data.records import SPLIT_NAMES
from foveal.spelling import spelling_key
from foveal.tasks.labels import is_missing

_PERSON = (
    r"patients?|subject|participant|person|individual|pat|pt|subj|patienten|paciente|paziente"
    r"|hasta|пациент|患者|病人|환자"
)
_NUMBER = r"id|ids|no|nr|num|number|nummer|code|key|hash|uid|identifier|编号|番号|번호|#"
#: For a heading as `tables.column_name` writes it.
PATIENT_HEADING = (
    rf"((anon|anonymi[sz]ed|study|unique)_?)?({_PERSON})[._]*({_NUMBER})?"
    rf"|({_NUMBER})_?({_PERSON})|(mrn|pid|uhid|nhs|eid)(_?({_NUMBER}))?|pseudonym"
    r"|(hospital|hosp|chart|mr|medical_?record)[._]*(no|nr|num|number)|病历号|住院号"
)
_MAYBE_PERSON = re.compile(
    rf"(.*[._])?({_NUMBER}|name|surname|initials)|(case|study|record|exam|visit|eye|volume)"
    rf"({_NUMBER})|case|exam|volume|accession|(first|last|full|patient)name|姓名"
)
_NO_PERSON = re.compile(
    r"(^|_)(age|sex|gender|camera|device|site|hospital|center|centre|clinic|source|grader|reader"
    r"|rater|doctor|icd\d*|label|class|diagnosis|disease|grade|fold|batch|frame|slice|b_?scan"
    r"|date|time|year|width|height|size|pixels|area|count|zip)(_|$)"
)
#: It is the number of a hospital, or the one that a hospital gave to a patient.
_HOSPITALS_NUMBER = re.compile(rf"(hospital|clinic)[._]*({_NUMBER})")
#: Letters beside digits, or a long number. A date or a measurement is neither.
_LIKE_AN_ID = re.compile(r"(?=.*\d\d)(#|[^\W\d])[\w-]*|(?!(19|20)\d\d[01]\d[0-3]\d$)\d{5,}")
#: With fewer values, a column or a level of folders is likelier to hold sites or kinds.
FEWEST_IDS = 8
#: How people head the columns of a sheet.
HEADINGS = {
    "label": r"(\w+_)?(labels?|class|diagnos[ie]s|dx|disease|category|condition|grade)|glaucoma",
    "patient": PATIENT_HEADING,
    "eye": r"eye|eye_side|side|laterality",
    "split": r"split|partition|subset",
    "dataset": r"dataset|data_set|site|source|center|centre|hospital",
    "frame": r"frame|slice|b_?scan",
}


def holds_only(cells: set[str], meanings: dict[str, str]) -> bool:
    """Tell if a column has values, and all are among these. "external" alone may be a source."""
    known = (cell for cell in cells if not is_missing(cell))
    said = {meanings.get(spelling_key(cell)) for cell in known}
    return None not in said and bool(said - {"external"})


def holds_splits(cells: set[str]) -> bool:
    """Tell if a column gives the splits. It does if it has `train` and another, whatever else."""
    said = {SPLIT_NAMES.get(spelling_key(cell)) for cell in cells} - {None}
    return holds_only(cells, SPLIT_NAMES) or said > {"train"}


def names_patient(heading: str) -> bool:
    """Return whether a heading, as `tables.column_name` writes it, leaves no doubt."""
    return bool(re.fullmatch(PATIENT_HEADING, heading))


def may_name_patient(heading: str, cells: Iterable[str]) -> bool:
    """Return whether rows share values in this column that could be patients' ids.

    The user must say.
    """
    known = [cell for cell in cells if not is_unknown(cell)]
    distinct = set(known)
    if _HOSPITALS_NUMBER.fullmatch(heading):
        return FEWEST_IDS <= len(distinct) < len(known)
    if _NO_PERSON.search(heading):
        return False
    is_headed_so = _MAYBE_PERSON.fullmatch(heading) or get_close_matches(
        heading, ["patient", "patient_id"], cutoff=0.8
    )
    if not is_headed_so and not all(map(_LIKE_AN_ID.fullmatch, distinct)):
        return False
    # In a short table, a few values can be most of its rows.
    fewest = min(FEWEST_IDS, len(known) / 4) if is_headed_so else FEWEST_IDS
    return max(2, fewest) <= len(set(map(patient_key, distinct))) < len(known)


def patient_column(columns: Mapping[str, Sequence[str]]) -> tuple[str, str]:
    """Return the heading that names the patient, and one that the user must be asked about.

    Either may be empty. `columns` are the cells by heading, without the columns that have another
    role. A column `patient` answers the question, even if it is empty.
    """
    ids = {
        heading: ["" if is_unknown(cell) else cell for cell in cells]
        for heading, cells in columns.items()
        if names_patient(heading)
    }
    filled = sorted((h for h in ids if any(ids[h])), key=lambda heading: heading != "patient")
    if not filled:
        asked = (heading for heading, cells in columns.items() if may_name_patient(heading, cells))
        return "", "" if "patient" in columns else next(asked, "")
    own, *others = filled
    # The column `patient` is right wherever it has an id.
    open_ids = {
        theirs
        for other in others
        for theirs, ours in zip(ids[other], ids[own], strict=True)
        if own != "patient" or not ours
    }
    for other in others:
        if joined_rows([cell if cell in open_ids else "" for cell in ids[other]], ids[own]):
            return own, other
    return own, ""


def joined_rows(ids: Sequence[str], patients: Sequence[str]) -> tuple[int, int] | None:
    """Return two rows that share an id, but not their patient.

    An empty text is shared with nobody.
    """
    first: dict[str, int] = {}
    for row, own in enumerate(ids):
        if own and (other := first.setdefault(patient_key(own), row)) != row:
            ours, theirs = patient_key(patients[row]), patient_key(patients[other])
            if not ours or ours != theirs:
                return other, row
    return None
