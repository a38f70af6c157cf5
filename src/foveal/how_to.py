"""Word a remedy for whoever reads it: the user of the command, or the caller of `foveal.audit`."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_IN_PYTHON = ContextVar("in_python", default=False)


@contextmanager
def advising_in_python() -> Iterator[None]:
    """Make the block's errors name the arguments of `foveal.audit`."""
    token = _IN_PYTHON.set(True)
    try:
        yield
    finally:
        _IN_PYTHON.reset(token)


def worded(usually: str, *, in_python: str) -> str:
    return in_python if _IN_PYTHON.get() else usually


def name_task(kind: str) -> str:
    return worded(f"--task {kind}", in_python=f'task="{kind}"')


def say_returns(kind: str) -> str:
    return worded(
        f'--returns {kind} (in a study file, returns = "{kind}")', in_python=f'returns="{kind}"'
    )


def list_grades(grades: str) -> str:
    in_python = f'settings={{"task": {{"grades": [{grades}]}}}}'
    return worded(f"grades = [{grades}] in [task]", in_python=in_python)


def leave_out_label() -> str:
    return worded(
        "add it to the data set's leave_out", in_python="give those images the label None"
    )
