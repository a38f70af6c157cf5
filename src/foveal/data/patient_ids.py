"""Read a patient's id, and tell which ids are one person's."""

import re

from foveal.errors import FovealError
from foveal.spelling import spelling_key
from foveal.tasks.labels import is_missing

_UNKNOWN = {"none", "unknown"}


def is_unknown(text: str) -> bool:
    """Return whether a cell for a patient's id says that there is none."""
    return is_missing(text) or spelling_key(text) in _UNKNOWN


def patient_id(text: str) -> str:
    """Return the id in a cell, or nothing where the cell says that the patient is unknown."""
    if re.fullmatch(r"\d([.,]\d{1,5})?E\+\d\d|\d(\.\d+)?e\+\d\d", text):
        raise FovealError(
            f"patient is '{text}': a spreadsheet has rounded a long id, so several patients may "
            "share it. Take the ids from their source again, and keep the column as text."
        )
    return "" if is_unknown(text) else text


def patient_key(text: str) -> str:
    """Return what is left of an id without its punctuation and leading zeros.

    `P-007` is `p7`, and `943 476 5919` is `9434765919`. But `1-11` stays apart from `11-1`.
    """
    key = re.sub(r"(?<=\d)[ ,.'-](?=\d{3})", "", spelling_key(text).lstrip("'#"))
    key = re.sub(r"(?<!\d)0+(?=\d)", "", key)
    key = re.sub(r"(?<=.)[ _#.,'-]+", "-", key)
    return re.sub(r"(?<=\D)-|-(?!\d)", "", key)
