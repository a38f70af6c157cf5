"""What a label is. All code that depends on the kind of label asks a `Task`."""

from dataclasses import replace
from typing import Any

from foveal.errors import FovealError, suggest
from foveal.tasks.base import Task
from foveal.tasks.classes import Classes
from foveal.tasks.multilabel import Multilabel
from foveal.tasks.ordinal import Ordinal
from foveal.tasks.regression import Regression

#: The kind of label where the user names none.
DEFAULT_TASK: Task = Classes()
TASKS = {task.kind: task for task in (DEFAULT_TASK, Ordinal(), Multilabel(), Regression())}


def task_named(kind: str) -> Task:
    if kind not in TASKS:
        raise FovealError(f"There is no task '{kind}'. {suggest(str(kind), TASKS)}")
    return TASKS[kind]


def stored_task(stored: dict[str, Any]) -> Task:
    """Return the task that `Task.stored` describes. Where nothing was stored, it is classes."""
    fields: dict[str, Any] = {
        k: tuple(v) if isinstance(v, list) else v for k, v in stored.items() if k != "kind"
    }
    return replace(task_named(stored.get("kind", DEFAULT_TASK.kind)), **fields)
