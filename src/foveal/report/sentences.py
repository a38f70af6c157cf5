"""Fill the sentences of a text file with named numbers.

The sentences of a class lie in the TOML file beside its module, and it inherits those of its bases:

    certainty = "It is right on {accuracy.value:percent} of {n_images:,} images. {remark}"
    remark.weak_classes = "It is weak for {weak_classes:and}."
    remark."task.kind is ordinal" = "Only the exact grade counts."
    remark.otherwise = "No class stands out."

A slot names a number given to `say`, another sentence, or an attribute of the object. Of a
sentence's variants, the first whose condition holds is said, or none. An empty slot takes the space
before it along, and a slot that holds 1 turns the "images" after it into "image".
"""

import inspect
import tomllib
from collections.abc import Callable, Mapping, Sized
from functools import cache, reduce
from pathlib import Path
from string import Formatter
from typing import Any

from foveal.report.wording import after_one, decimal, listed, p_equals, percent, percent_range

#: The formats that a slot can have, besides Python's own.
FORMATS: dict[str, Callable[[Any], str]] = {
    "and": lambda names: listed(dict.fromkeys(map(str, names))),
    "or": lambda names: listed(dict.fromkeys(map(str, names)), "or"),
    "percent": lambda share: percent(share, 0),
    "exact-percent": percent,
    "percent-range": percent_range,
    "decimal": lambda number: decimal(number, 2),
    "p": p_equals,
}


class Sentences:
    def say(self, name: str, /, **numbers: object) -> str:
        """Return the sentence of this name, with its slots filled."""
        text = self.texts[name]
        if not isinstance(text, str):
            text = next((one for when, one in text.items() if self._holds(when, numbers)), "")
        said, ones = "", []
        for words, path, style, _ in Formatter().parse(text):
            filled = _formatted(self._value(path, numbers), style or "") if path else ""
            said += words.removesuffix(" ") if path and not filled else words + filled
            if filled == "1":
                ones.append(len(said))
        for end in reversed(ones):
            said = said[:end] + after_one(said[end:])
        return said.strip()

    @property
    def texts(self) -> Mapping[str, Any]:
        kind: type = type(self)
        return texts_of(kind)

    def _holds(self, condition: str, numbers: Mapping[str, object]) -> bool:
        if condition == "otherwise":
            return True
        path, _, wanted = condition.partition(" is ")
        value = self._value(path, numbers)
        return str(value) == wanted if wanted else holds(value)

    def _value(self, path: str, numbers: Mapping[str, object]) -> object:
        name, *fields = path.split(".")
        if name in numbers:
            return reduce(getattr, fields, numbers[name])
        if name in self.texts:
            return self.say(name, **numbers)
        return reduce(getattr, fields, getattr(self, name))


def holds(value: object) -> bool:
    """Return whether a value is true. A table or a column is true if it has rows."""
    return len(value) > 0 if isinstance(value, Sized) else bool(value)


@cache
def texts_of(kind: type) -> dict[str, Any]:
    """Read the text files of a class and its bases. Their tables `rules` are joined."""
    texts: dict[str, Any] = {"rules": {}}
    for base in reversed(kind.__mro__[:-1]):
        if (path := Path(inspect.getfile(base)).with_suffix(".toml")).exists():
            own = tomllib.loads(path.read_text(encoding="utf-8"))
            texts |= own | {"rules": texts["rules"] | own.get("rules", {})}
    return texts


def _formatted(value: object, style: str) -> str:
    return FORMATS[style](value) if style in FORMATS else format(value, style)
