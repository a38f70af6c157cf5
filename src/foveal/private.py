"""Keep the names in a message apart from its sentence, so that a report can leave them out.

Put `private(...)` around each file's name, path, id or cell that a warning or an assumption quotes:

    f"{private(sheet.name)} has no labels."

That is still a string, and can be joined to others. Whatever prints it calls `with_names`, and
whatever is made to be shared calls `without_names`.
"""

import re
from collections.abc import Callable

#: Unicode's isolates, which are made to set off foreign text within a sentence.
_START, _END = "\u2068", "\u2069"
HIDDEN = "[name]"
_ONE = re.escape(HIDDEN)
_ONLY_HIDDEN_EXAMPLES = re.compile(rf"(: |, such as ){_ONE}((, | and ){_ONE})*(, \.\.\.|\.|$)")


def private(name: object) -> str:
    """Mark a name. Text that has its names marked already stays as it is."""
    return str(name) if _START in str(name) else f"{_START}{name}{_END}"


def parts_of(message: str) -> list[str]:
    """Cut a message so that every second part is a name."""
    return re.split(f"{_START}(.*?){_END}", message, flags=re.DOTALL)


def from_parts(parts: list[str]) -> str:
    return "".join(private(part) if place % 2 else part for place, part in enumerate(parts))


def with_names(message: str) -> str:
    return "".join(parts_of(message))


def without_names(parts: list[str], stand_in: Callable[[str], str] = lambda _: HIDDEN) -> str:
    """Join a message's parts with a stand-in for each name. Examples without one are dropped."""
    said = "".join(stand_in(part) if place % 2 else part for place, part in enumerate(parts))
    return _ONLY_HIDDEN_EXAMPLES.sub(".", said)
