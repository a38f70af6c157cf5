"""Warnings and assumptions without the names that they quote."""

import json
import re
from collections.abc import Mapping

from foveal.private import HIDDEN, without_names

LOCAL_FILE = "a local file"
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


def stored_parts(row: Mapping[str, str]) -> list[str]:
    """Return a warning or an assumption in parts, of which every second is a name."""
    if row.get("topic") == "weights":  # a stored model brings this sentence along, as plain text
        return [_STARTING_FILE.sub(LOCAL_FILE, row["sentence"])]
    return list(json.loads(row["parts"]))
