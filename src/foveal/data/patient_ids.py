"""Which column of a table names the patient, and which ids are one person's."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from foveal.errors import FovealError
from foveal.spelling import spelling_key
from foveal.tasks.labels import is_missing

_PERSON = (
    r"patient|subject|participant|person|individual|pat|pt|subj|patienten|paciente|paziente"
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
#: Letters beside digits, or a long number. A date or a measurement is neither.
_LIKE_AN_ID = re.compile(r"(?=.*\d\d)[^\W\d]+[\w-]*|(?!(19|20)\d\d[01]\d[0-3]\d$)\d{5,}")
#: With fewer values, a column or a level of folders is likelier to hold sites or kinds.
FEWEST_IDS = 8
_UNKNOWN = {"none", "unknown"}


def names_patient(heading: str) -> bool:
    """Whether a heading, as `tables.column_name` writes it, leaves no doubt."""
    return bool(re.fullmatch(PATIENT_HEADING, heading))


def may_name_patient(heading: str, cells: Iterable[str]) -> bool:
    """Whether rows share values in this column that could be patients' ids. The user must say."""
    counts = Counter(patient_key(cell) for cell in cells if not is_unknown(cell))
    if not 1 < len(counts) < counts.total() or _NO_PERSON.search(heading):
        return False
    if len(counts) >= FEWEST_IDS and all(map(_LIKE_AN_ID.fullmatch, counts)):
        return True
    is_headed_so = _MAYBE_PERSON.fullmatch(heading) or re.search(r"pat\w{2,4}t_?id", heading)
    # In a short table, a few values can be most of its rows.
    return bool(is_headed_so) and len(counts) >= min(FEWEST_IDS, counts.total() / 4)


def patient_column(columns: Mapping[str, Sequence[str]]) -> tuple[str, str]:
    """The heading that names the patient, and one that the user must be asked about.

    Either may be empty. `columns` are the cells by heading, without the columns that have another
    role. A column `patient` answers the question, even if it is empty.
    """
    keys = {
        heading: ["" if is_unknown(cell) else patient_key(cell) for cell in cells]
        for heading, cells in columns.items()
        if names_patient(heading)
    }
    filled = sorted((h for h in keys if any(keys[h])), key=lambda heading: heading != "patient")
    if not filled:
        asked = (heading for heading, cells in columns.items() if may_name_patient(heading, cells))
        return "", "" if "patient" in columns else next(asked, "")
    own, *others = filled
    rivals = (other for other in others if _joins_more(keys[other], keys[own], own == "patient"))
    return own, next(rivals, "")


def _joins_more(other: list[str], own: list[str], only_gaps: bool) -> bool:
    """Whether `other` gives one id to rows that `own` takes for different people."""
    people: dict[str, set[str | int]] = {}
    for row, (theirs, ours) in enumerate(zip(other, own, strict=True)):
        if theirs:
            people.setdefault(theirs, set()).add(ours or row)
    joined = [group for group in people.values() if len(group) > 1]
    return any(isinstance(one, int) or not only_gaps for group in joined for one in group)


def is_unknown(text: str) -> bool:
    """Whether a cell for a patient's id says that there is none."""
    return is_missing(text) or spelling_key(text) in _UNKNOWN


def patient_id(text: str) -> str:
    """The id in a cell, or nothing where the cell says that the patient is unknown."""
    if re.fullmatch(r"\d([.,]\d{1,5})?E\+\d\d|\d(\.\d+)?e\+\d\d", text):
        raise FovealError(
            f"patient is '{text}': a spreadsheet has rounded a long id, so several patients may "
            "share it. Take the ids from their source again, and keep the column as text."
        )
    return "" if is_unknown(text) else text


def patient_key(text: str) -> str:
    """What is left of an id without its punctuation and leading zeros.

    `P-007` is `p7`, and `943 476 5919` is `9434765919`. But `1-11` stays apart from `11-1`.
    """
    key = re.sub(r"(?<=\d)[ ,.'-](?=\d{3})", "", spelling_key(text).lstrip("'#"))
    key = re.sub(r"(?<!\d)0+(?=\d)", "", key)
    key = re.sub(r"(?<=.)[ _#.,'-]+", "-", key)
    return re.sub(r"(?<=\D)-|-(?!\d)", "", key)
