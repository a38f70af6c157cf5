"""Patient ids in the paths of images, as in `patient_07/1.png` and `CNV-1016042-1.jpeg`.

A list of ids has one for every record, or an empty text where its path has none.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import PurePosixPath

from foveal.data.cohort.subgroups import USUAL_COLUMNS
from foveal.data.manifest.paths import folded
from foveal.data.records import EYE_NAMES, Record
from foveal.ingest.headings import FEWEST_IDS

_EYE = "|".join(EYE_NAMES)
_KERMANY = re.compile(r"(?:cnv|dme|drusen|normal)-(\d+)-\d+")
_WITH_EYE = re.compile(rf"(.*\d)[\s_-]*({_EYE})(\d*|[\s_-].*)")
_BEFORE_EYE = re.compile(rf"(.+?)[\s_-]+({_EYE})\d?([\s_-].*)?")
#: `pt1` may be a part, and the 01 of `patient_01-003` a site.
_NAMED = re.compile(
    r"(?<![^\W_])((?:patient|subject|participant|person|mrn)(?:[\W_]*id)?[\W_]*[a-z]{0,2}\d+"
    rf"|(?:pat|pt|subj?)[\W_]*\d\d+)(?:{_EYE})?(?![^\W_]|-\d)"
)
_MAYBE_NAMED = re.compile(r"(case|p|id|patient|subject|participant)[\W_]*\d.*")
_COUNTED = re.compile(r"(.*\d)[\s_-]+\(?[a-z]*[\s_-]?\d{1,4}\)?")


def patient_and_eye(name: str) -> tuple[str, str] | None:
    """Read the id and the eye from a name such as 1029_right.jpg, RET002OD.png or 17_l2.jpg."""
    found = _WITH_EYE.fullmatch(folded(PurePosixPath(name).stem))
    return (found[1], EYE_NAMES[found[2]]) if found else None


def named_patient(name: str) -> str:
    """Return the id in a folder's or a file's name that calls it a patient's."""
    return found[1] if (found := _NAMED.search(folded(name))) else ""


def named_ids(records: Sequence[Record]) -> list[str]:
    """Return the ids that a path calls a patient's. A folder around all images tells nothing."""
    paths = [PurePosixPath(record.image).parts for record in records]
    found = {name: named_patient(name) for name in {name for parts in paths for name in parts}}
    own = [[found[name] for name in parts if found[name]] for parts in paths]
    shared = set.intersection(*map(set, own)) if own else set()
    return [next((one for one in ids if one not in shared), "") for ids in own]


def kermany_ids(records: Sequence[Record]) -> list[str]:
    found = (_KERMANY.fullmatch(folded(record.path.stem)) for record in records)
    return [named[1] if named else "" for named in found]


def ids_with_eyes(records: Sequence[Record]) -> list[tuple[str, str]]:
    """Return ids and eyes, if some id has both eyes.

    Else `_OD` may be the disc, and `_R` a label.
    """
    said = [patient_and_eye(record.path.name) for record in records]
    named = [record for record, own in zip(records, said, strict=True) if own]
    parts = [part for part in ("split", "label") if _restarts(named, part)]
    told, eyes = [], defaultdict(set)
    for record, own in zip(records, said, strict=True):
        series = [record.dataset, *(getattr(record, part) for part in parts)]
        patient, eye = ("-".join([*series, own[0]]), own[1]) if own else ("", "")
        told.append((patient, eye))
        eyes[patient].add(eye)
    return told if any(len(own) == 2 for own in eyes.values()) else [("", "")] * len(records)


def in_one_series(records: Sequence[Record]) -> list[Record]:
    """Join `7_left.jpg` of one data set and `7_right.jpg` of another into one patient.

    Two clinics that each count from 1 have the same file names, and stay apart.
    """
    by_number = defaultdict(list)
    for place, record in enumerate(records):
        said = patient_and_eye(record.path.name)
        if said and record.patient in ("", f"{record.dataset}-{said[0]}"):
            by_number[said[0]].append(place)
    shared = [own for own in by_number.values() if len({records[p].dataset for p in own}) > 1]
    repeated = sum(len({folded(records[p].path.name) for p in own}) < len(own) for own in shared)
    joined = list(records)
    for own in shared if 2 * repeated < len(shared) else ():
        patient = max(records[place].patient for place in own)
        for place in own:
            joined[place] = replace(records[place], patient=patient)
    return joined


def _restarts(records: list[Record], part: str) -> bool:
    """Tell if each split, or each class, numbers its own patients: most of a part's names recur."""
    names = defaultdict(set)
    for record in records:
        names[getattr(record, part)].add(folded(record.path.name))
    return any(2 * len(a & b) > min(len(a), len(b)) for a, b in combinations(names.values(), 2))


def possible_ids(records: Sequence[Record]) -> Iterator[tuple[str, list[str]]]:
    """Yield what in the paths may name patients, and the ids that it would give.

    The user must say.
    """
    folders = [record.image.split("/")[:-1] for record in records]
    for level in [*range(max(map(len, folders), default=0)), -1]:
        ids = ["".join(own[level:][:1]) for own in folders]
        names = set(ids) - {""}
        look_so = len(names) > 1 and all(_MAYBE_NAMED.fullmatch(folded(name)) for name in names)
        if (look_so or len(names) >= FEWEST_IDS) and not _is_explained(ids, records):
            yield "a folder", ids
    stems = [folded(PurePosixPath(record.image).stem) for record in records]
    for pattern in _BEFORE_EYE, _COUNTED:
        ids = [found[1] if found else "" for found in map(pattern.fullmatch, stems)]
        if len(set(ids) - {""}) >= FEWEST_IDS and not _is_explained(ids, records):
            yield "the start of their name", ids


def _is_explained(ids: list[str], records: Sequence[Record]) -> bool:
    """Return whether they are only other names for the classes, the sites or the like."""
    known = [[r.label for r in records], [r.dataset for r in records]]
    known += [[r.columns.get(name, "") for r in records] for name in USUAL_COLUMNS if name != "age"]
    return any(
        len(set(zip(ids, cells, strict=True))) == len(set(ids)) == len(set(cells))
        for cells in known
    )
