"""Which texts are labels, and which label a setting or a cell refers to."""

import re
from collections.abc import Collection, Iterable

from foveal import how_to
from foveal.errors import FovealError, suggest
from foveal.spelling import spelled_like, spelling_key

MAX_CLASSES = 200
#: In the tables of metrics, it stands for all classes together.
ALL_CLASSES = "all"
#: As `spelling_key` writes them.
SPREADSHEET_ERRORS = {"#n/a", "#ref!", "#value!", "#name?", "#div/0!", "#num!", "#null!"}
_MISSING = {
    *("na", "n/a", "n.a.", "n.a", "n\\a", "#na", "nan", "<na>", "null", "\\n"),
    *("-", "--", "?", "??", ".", *SPREADSHEET_ERRORS),
}
#: "None" is not among them, since it is a grade. Nor is "ungradable", which a model can learn.
_NO_LABEL = re.compile(
    r"unknown|missing|unlabell?ed|ungraded|tbd|pending|no[ _-]?(label|data)"
    r"|not[ _-]?(available|applicable|known|recorded|graded|labell?ed)"
)


def label_named(
    name: str, labels: Iterable[str], setting: str, owner: str, noun: str = "class"
) -> str:
    """Return the one of the owner's labels that a setting names, in any spelling."""
    known = list(dict.fromkeys(labels))
    if (found := spelled_like([name], known)[0]) not in known:
        raise FovealError(f"{setting}: {owner} has no {noun} '{name}'. {suggest(name, known)}")
    return found


def is_missing(text: str) -> bool:
    return not text or spelling_key(text) in _MISSING


def is_no_label(text: str) -> bool:
    """Return whether a cell for a label says that there is none."""
    return is_missing(text) or bool(_NO_LABEL.fullmatch(spelling_key(text)))


def check_class_names(names: Collection[str]) -> None:
    """Refuse the classes that a study cannot have."""
    if len(names) > MAX_CLASSES:
        raise FovealError(
            f"There are {len(names):,} classes, and the limit is {MAX_CLASSES}. Check that the "
            "labels are diagnoses or grades, not ids or measurements. Join rare classes into one. "
            f"For measurements, use {how_to.name_task('regression')}."
        )
    first: dict[str, int] = {}
    for place, name in enumerate(names):
        if name == ALL_CLASSES:
            raise FovealError(
                f"A class is named '{name}', which Foveal's tables use for all classes together. "
                "Give it another name, such as 'all-findings'."
            )
        if (key := spelling_key(name)) in SPREADSHEET_ERRORS:
            raise FovealError(
                f"A label is '{name}', which a spreadsheet writes where a formula failed. Give "
                f"those images their labels, or {how_to.leave_out_label()}."
            )
        if not key or first.setdefault(key, place) != place:
            cause = f"the class '{name}' twice" if key else "a class without a name"
            raise FovealError(f"The model has {cause}. Give each output a name of its own.")


def check_distinct(names: Iterable[str]) -> None:
    """Refuse two labels that are likely one, such as "dry AMD" and "dry-AMD", or 01 and 1."""
    first: dict[str, str] = {}
    for name in sorted(names):
        key = spelling_key(name)
        bare = re.sub(r"(?<=[^\W\d_])[ _-]+(?=[^\W_])|(?<=\d)[ _-]+(?=[^\W\d_])|\.$", "", key)
        other = first.setdefault(bare.lstrip("0") if bare.isdecimal() else bare, name)
        if other != name:
            raise FovealError(
                f"The labels '{other}' and '{name}' look like one. Write both the same way. If "
                "they differ, give them names that differ by a word."
            )
