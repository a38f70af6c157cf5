"""The `[task]` section of a study file."""

from typing import Self

from pydantic import field_validator, model_validator

from foveal.options import Options
from foveal.tasks import Ordinal, Regression, Task, task_named


class TaskSettings(Options):
    #: Empty: findings where the manifest has a column for each, and else classes.
    kind: str = ""
    #: The column that holds the labels, if it is not `label`.
    label: str = ""
    #: From the mildest on. Numbers need no list.
    grades: tuple[str, ...] = ()

    @field_validator("grades", mode="before")
    @classmethod
    def _as_text(cls, grades: object) -> object:
        return [str(grade) for grade in grades] if isinstance(grades, list) else grades

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.kind:
            task_named(self.kind)
        if self.grades and self.kind != Ordinal.kind:
            raise ValueError(f"grades needs kind = '{Ordinal.kind}'.")
        return self

    @property
    def task(self) -> Task | None:
        """Return the task, as far as it is known without the labels."""
        if self.kind == Regression.kind and self.label:
            return Regression((self.label,))
        if self.grades:
            return Ordinal(grades=self.grades)
        return task_named(self.kind) if self.kind else None
