"""The base of every group of settings that a study file can hold."""

import re
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from foveal.errors import all_of, suggest

Share = Annotated[float, Field(ge=0, le=1)]
Place = tuple[int | str, ...]
T = TypeVar("T", bound=BaseModel)
_TYPE_NAME = re.compile(r"\[|^constrained-|^(bool|int|float|str|none|[A-Z]\w*)$")


class Options(BaseModel):
    """Frozen settings in which an unknown key is an error with a suggestion."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        if isinstance(values, dict):
            unknown = [key for key in values if key not in cls.model_fields]
            if unknown:
                raise ValueError(
                    " ".join(f"unknown key '{k}'. {suggest(k, cls.model_fields)}" for k in unknown)
                )
        return values


def validated(kind: type[T], values: Any, *, shorten: Callable[[Place], Place] = tuple) -> T:
    """Build the settings, or name each wrong key and what it should be."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        found = error.errors()
    by_place: dict[Place, list[Any]] = {}
    for entry in found:
        by_place.setdefault(_place_in(values, entry), []).append(entry)
    # A value that is wrong inside also fails the other types of its union, which says nothing more.
    problems = [
        _worded(shorten(place), entries)
        for place, entries in by_place.items()
        if not any(other != place and other[: len(place)] == place for other in by_place)
    ]
    raise all_of(list(dict.fromkeys(problems)))


def _place_in(values: Any, error: Any) -> Place:
    """Return the keys that lead to a wrong value, without pydantic's names for a union's types."""
    place = []
    for part in error["loc"]:
        if (isinstance(values, dict) and part in values) or (
            isinstance(values, list | tuple) and isinstance(part, int) and part < len(values)
        ):
            values = values[part]
        elif isinstance(part, str) and _TYPE_NAME.search(part):
            continue
        place.append(part)
    return tuple(place)


def _worded(place: Place, errors: list[Any]) -> str:
    """Word what is wrong with one value. A union gives an error for each of its types."""
    error = next((one for one in errors if one["type"] == "value_error"), errors[0])
    where = ".".join(str(part + 1 if isinstance(part, int) else part) for part in place)
    if error["type"] == "value_error":
        return f"{where}: {error['ctx']['error']}" if where else str(error["ctx"]["error"])
    if error["type"] == "missing" or (error["type"] == "too_short" and not error["input"]):
        return f"{where} is missing. Add it."
    if error["type"] == "string_pattern_mismatch":
        return f"{where} is {error['input']!r}. Use letters, digits, '.', '+', '-' and '_'."
    wants = dict.fromkeys(one["msg"].partition(", unable to")[0] for one in errors)
    said = ", or ".join(wants).replace(", or Input should be ", ", or ")
    return f"{where} is {error['input']!r}. {said}."
