"""Warnings and assumptions without the names that they quote."""

import json
import re
from collections.abc import Mapping

import pandas as pd

from foveal.private import HIDDEN, without_names

LOCAL_FILE = "a local file"
#: Earlier releases did not keep names apart. Of their warnings, these starts hold none.
_SAFE_START = re.compile(
    r"\d+ of \d+ images? [^:]*"
    r"|\d+ images? (are|is) \w+ duplicates[^:]*"
    r"|\d+ patients? (ids? )?(have|has|are|is) (in )?several [a-z ]+"
    r"|\d+ patients? of the DICOM headers \w+ several ids in the study"
    r"|\d+ files? (have|has) an extension that Foveal does not \w+ as an image"
    r"|\d+ pair\(s\) of near duplicates lie in two parts of a split"
    r"|Images with the same patient id in their headers lie in two parts of a split"
    r"|The splits of this folder's earlier run are drawn anew"
    r"|\d+ (image|mask|file)s? (have|has) no \w+"
    r"|(Class is confounded with|The labels are numbers|The data's own splits are not used).*"
    r"|(Every frame of a volume|The attached \w+ are|After mask_threshold).*"
)
#: Their sentences that name readers. Whatever follows in the same cell is left out too.
_OLDER_READERS = r"(Left out, for (?:giving|lack of) [^:]*|cases that reader answered)[:.] .*"
_STARTING_FILE = re.compile(r"(?<= in ).+(?=, with a new head)")


class Messages:
    """`stand_ins` has what to show for each name that the study knows."""

    def __init__(self, stand_ins: Mapping[str, str]) -> None:
        self._stand_ins = stand_ins

    def said(self, parts: list[str], cases: Mapping[str, str]) -> str:
        """Every second part is a name. One that is among `cases` gives way to its case's number."""
        known = [part if place % 2 else self.replaced(part) for place, part in enumerate(parts)]
        return without_names(known, lambda n: cases.get(n) or self._stand_ins.get(n, HIDDEN))

    def replaced(self, text: str) -> str:
        """Replace the known names, such as a model's, in a sentence that does not mark them."""
        # A file may be called "12" or "a", and must not change a sentence's counts or words.
        found = [n for n in self._stand_ins if n in text and len(n) > 2 and not n.isdecimal()]
        found.sort(key=len, reverse=True)
        if not found:
            return text
        whole_names = rf"(?<![\w-])({'|'.join(map(re.escape, found))})(?![\w-])"
        return re.sub(whole_names, lambda name: self._stand_ins[name[0]], text)


def warnings_in_parts(notes: pd.DataFrame) -> list[list[str]]:
    if "parts" in notes:
        return list(notes.parts.map(json.loads))
    return [[_older_warning(note)] for note in notes.note]


def assumptions_in_parts(rows: pd.DataFrame) -> list[list[str]]:
    return [_assumption(row) for row in rows.to_dict("records")]


def _assumption(row: dict[str, str]) -> list[str]:
    if row["topic"] == "weights":  # a stored model brings this sentence along, as plain text
        return [_STARTING_FILE.sub(LOCAL_FILE, row["sentence"])]
    if "parts" in row:
        return list(json.loads(row["parts"]))
    if row["topic"] == "layout":  # the only other topic on which an earlier release named files
        return ["Foveal guessed how the folder is laid out. See tables/assumptions.csv."]
    return [row["sentence"]]


def without_older_readers(rows: pd.DataFrame) -> pd.DataFrame:
    """For the tables of a decision study that an earlier release attached."""
    return rows.replace(_OLDER_READERS, r"\1. The folder tables says who.", regex=True)


def _older_warning(note: str) -> str:
    if not (start := _SAFE_START.match(note)):
        return "This warning may name files, so it is only in tables/notes.csv."
    return note if start[0] == note else f"{start[0]}. The rest is in tables/notes.csv."
