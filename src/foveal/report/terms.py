"""What each heading, verdict and technical term means. Pages and papers share these definitions."""

import re
import tomllib
from collections.abc import Iterable
from importlib.resources import files

_TERMS = tomllib.loads((files("foveal.report") / "terms.toml").read_text(encoding="utf-8"))
_HEADINGS = {
    name.casefold(): meaning
    for names, meaning in _TERMS["headings"].items()
    for name in names.split(" | ")
}
#: Definitions, each after its term.
Defined = list[tuple[str, str]]


def is_known(heading: str) -> bool:
    """Return whether it has a definition, or needs none."""
    return heading.casefold() in _HEADINGS


def definitions(headings: Iterable[str], verdicts: Iterable[str] = ()) -> Defined:
    """Return the definitions that exist. Headings with one meaning share an entry."""
    names: dict[str, list[str]] = {}
    for heading in dict.fromkeys(headings):
        if meaning := _HEADINGS.get(heading.casefold()):
            names.setdefault(meaning, []).append(heading)
    used = set(verdicts)
    found = [("; ".join(same), meaning) for meaning, same in names.items()]
    return found + [pair for pair in _TERMS["verdicts"].items() if pair[0] in used]


def terms_in(text: str) -> Defined:
    """Return the technical terms that a text uses."""
    return [
        (term, meaning)
        for term, meaning in _TERMS["words"].items()
        if re.search(rf"\b{re.escape(term)}s?\b", text, re.IGNORECASE)
    ]
