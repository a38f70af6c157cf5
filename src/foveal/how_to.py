"""Word a remedy for whoever reads it: in a study file's keys, as options, or in Python."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from enum import Enum, auto
from fractions import Fraction


class Door(Enum):
    """The way by which the user described the model."""

    STUDY_FILE = auto()
    COMMAND = auto()
    PYTHON = auto()


_DOOR = ContextVar("door", default=Door.STUDY_FILE)


@contextmanager
def advising(door: Door) -> Iterator[None]:
    """Make the block's errors give remedies in the form of this door."""
    token = _DOOR.set(door)
    try:
        yield
    finally:
        _DOOR.reset(token)


def advising_in_python() -> AbstractContextManager[None]:
    return advising(Door.PYTHON)


def worded(usually: str, *, in_python: str) -> str:
    return in_python if _DOOR.get() is Door.PYTHON else usually


def where_to_paste() -> str:
    places = {Door.COMMAND: "to the command", Door.PYTHON: "to the call"}
    return places.get(_DOOR.get(), "to the study file, below the model's checkpoint")


def to_paste(**values: str | float | Fraction | tuple[float, ...]) -> str:
    """Write settings of a model, which have the same names at every door, on indented lines."""
    door, written = _DOOR.get(), []
    for key, value in values.items():
        text = ", ".join(map(str, value)) if isinstance(value, tuple) else str(value)
        if door is Door.COMMAND:
            written.append(f"--{key.replace('_', '-')} {text.replace(' ', '')}")
        elif isinstance(value, tuple):
            written.append(f"{key}=({text})" if door is Door.PYTHON else f"{key} = [{text}]")
        elif door is Door.PYTHON:
            written.append(f"{key}={json.dumps(text) if isinstance(value, str) else text}")
        else:
            written.append(f"{key} = {json.dumps(value, default=str)}")
    return "    " + {Door.COMMAND: " ", Door.PYTHON: ", "}.get(door, "\n    ").join(written)


def backbone_option(key: str, value: str) -> str:
    if _DOOR.get() is Door.COMMAND:
        return f"--backbone-option {key}={value}"
    return f"backbone_options = {{ {key} = {value} }}"


def name_task(kind: str) -> str:
    return worded(f"--task {kind}", in_python=f'task="{kind}"')


def say_returns(kind: str) -> str:
    return to_paste(returns=kind).strip()


def ask_returns(meanings: dict[str, str]) -> str:
    """Write the lines to choose from. `meanings` says for each value of `returns` when it holds."""
    lines = (f"\nIf {meaning}:\n{to_paste(returns=kind)}" for kind, meaning in meanings.items())
    return f"Add one of these {where_to_paste()}.{''.join(lines)}"


def name_output(name: str) -> str:
    if _DOOR.get() is Door.COMMAND:
        return f"--model-output {name}"
    return to_paste(output=int(name) if name.isdecimal() else name).strip()


def list_grades(grades: str) -> str:
    in_python = f'settings={{"task": {{"grades": [{grades}]}}}}'
    return worded(f"grades = [{grades}] in [task]", in_python=in_python)


def leave_out_label() -> str:
    return worded(
        "add it to the data set's leave_out", in_python="give those images the label None"
    )
