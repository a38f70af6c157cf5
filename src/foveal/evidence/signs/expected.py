"""Which signs should raise which of a model's outputs, and which eyes are healthy."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from foveal.errors import FovealError, suggest
from foveal.spelling import spelled_like, spelling_key
from foveal.tasks import Classes, Multilabel, Ordinal, Regression, Task
from foveal.tasks.diseases import denies_disease, disease_named, signs_of
from foveal.tasks.grade_order import order_of
from foveal.tasks.multilabel import NO_FINDING

#: Why a sign is expected: the user said so, a label names its disease, or the labels are grades.
NAMED, RECOGNIZED, ASSUMED = "named", "recognized", "assumed"
#: Grades in a column of one of these names are taken for those of diabetic retinopathy.
_PLAIN_COLUMNS = "", "label", "grade", "level", "severity", "stage", "diagnosis", "class"
#: Of a number with such a name, more is worse. A field's mean deviation runs the other way.
_RISES_WITH_DISEASE = r"cdr|cup|grade|level|severity|stage"


@dataclass(frozen=True)
class Expectation:
    task: Task
    #: The column that holds the labels, if it is not `label`.
    column: str
    #: The setting `signs.expected`.
    named: Mapping[str, Sequence[str]]

    @cached_property
    def healthy(self) -> str:
        """Return the label of healthy eyes, or nothing if the labels do not tell."""
        task = self.task
        if isinstance(task, Ordinal):
            return next(iter(task.grades), "")
        if isinstance(task, Multilabel):
            return NO_FINDING
        names = list(filter(denies_disease, task.diagnoses))
        return names[0] if len(names) == 1 else ""

    @property
    def any_disease(self) -> str:
        """Name the further target that a model with several diseased classes has."""
        has_several = isinstance(self.task, Classes) and len(self.task.outputs) > 2
        name = f"not {self.healthy}"
        return name if has_several and self.healthy and name not in self.task.outputs else ""

    @property
    def targets(self) -> list[str]:
        return [*self.task.target_names, *filter(None, [self.any_disease])]

    def are_healthy(self, labels: pd.Series) -> pd.Series:
        if isinstance(self.task, Multilabel):  # "none; myopia?" has no known finding either
            return labels.str.partition(";")[0] == NO_FINDING
        return (labels == self.healthy) & (labels != "")

    @cached_property
    def pairs(self) -> dict[tuple[str, str], str]:
        """Return why each sign is expected to raise each target."""
        if self.named:
            targets = {self._target(name): signs for name, signs in self.named.items()}
            return {(sign, target): NAMED for target, signs in targets.items() for sign in signs}
        task, first = self.task, next(iter(self.task.target_names), "")
        if isinstance(task, Ordinal):
            names = [name for name in (self.column, *task.grades) if disease_named(name)]
            if not names and spelling_key(self.column) in _PLAIN_COLUMNS:
                return {(sign, first): ASSUMED for sign in signs_of("retinopathy")}
            return {(sign, first): RECOGNIZED for name in names for sign in signs_of(name)}
        if isinstance(task, Regression):
            names = [n for n in task.outputs if re.search(_RISES_WITH_DISEASE, n.lower())]
            return {(sign, first): RECOGNIZED for name in names for sign in signs_of(name)}
        if isinstance(task, Multilabel):
            names = [name for name in task.outputs if not denies_disease(name)]
            return {(sign, name): RECOGNIZED for name in names for sign in signs_of(name)}
        return dict.fromkeys(self._of_classes(), RECOGNIZED)

    def check(self, signs: Collection[str]) -> None:
        """Refuse a target or a sign that does not exist."""
        for sign, _ in self.pairs if self.named else ():
            if sign not in signs:
                raise FovealError(
                    f"signs.expected: there is no sign '{sign}'. {suggest(sign, signs)} For a sign "
                    "of your own, give its file with --plugin. In Python, call "
                    "foveal.register_sign."
                )

    def _target(self, name: str) -> str:
        if self.any_disease and spelled_like([name], [self.any_disease]) == [self.any_disease]:
            return self.any_disease
        return self.task.target_named(name, "signs.expected")

    def _of_classes(self) -> Iterator[tuple[str, str]]:
        """Yield each sign with its class, or with `any_disease` if several classes share it."""
        outputs = self.task.outputs
        diseased = [name for name in outputs if not denies_disease(name)]
        if len(diseased) == len(outputs) == 2 and not any(map(disease_named, outputs)):
            diseased = [name for name in outputs if name == self.task.positive]
        # A class such as "1" or "mild" is of the disease that the other names speak of.
        # In a column such as "no_glaucoma", though, the class "1" is not.
        column = "" if denies_disease(self.column) else self.column
        others = [column, self.healthy, *(outputs if order_of(outputs) else ())]
        shared = next(filter(disease_named, others), "")
        classes: dict[str, list[str]] = {}
        for name in diseased:
            for sign in signs_of(name if disease_named(name) else shared):
                classes.setdefault(sign, []).append(name)
        for sign, names in classes.items():
            if len(names) > 1 and self.any_disease:
                yield sign, self.any_disease
            elif len(names) == 1:
                yield sign, names[0]
            elif self.task.positive in names:
                yield sign, self.task.positive
