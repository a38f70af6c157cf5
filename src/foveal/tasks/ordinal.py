"""Each image has one of several grades, which have an order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from foveal import how_to
from foveal.errors import FovealError
from foveal.spelling import spelled_like, usual_spellings
from foveal.stats.arrays import Array
from foveal.tasks.base import Task
from foveal.tasks.labels import check_class_names
from foveal.tasks.numbers import is_number, number_in
from foveal.tasks.scored_class import ScoredClass, most_even

if TYPE_CHECKING:
    from torch import Tensor

_CODES = 7, 8, 9, 77, 88, 90, 97, 98, 99, 255, 777, 888, 999, 9999


@dataclass(frozen=True)
class Ordinal(Task):
    """A target is a cut, such as "grade 2 or worse". The model's width says what it gives.

    That is a logit for each grade, a logit for each cut, or one number on the scale of the grades.
    """

    #: From the mildest on. The `outputs` are the same in the model's order.
    grades: tuple[str, ...] = ()
    #: The model ends in sigmoids, so its logits are those of the cuts.
    has_cuts: bool = False
    #: A model's one output z stands for the grade offset + scale * z.
    offset: float = 0
    scale: float = 1

    kind, target_noun = "ordinal", "cut"

    def for_data(self, cells: Sequence[str]) -> Self:
        if self.grades:
            check_class_names(self.grades)
            return self
        found = sorted(set(usual_spellings(cells).values()))
        if words := [name for name in found if not is_number(name)]:
            raise FovealError(
                f"The label '{words[0]}' is not a number, so its place among the grades is "
                f"unknown. If it is not a grade, {how_to.leave_out_label()}. Otherwise, "
                f"{_in_order()}."
            )
        check_class_names(found)
        for first, second in pairwise(grades := sorted(found, key=number_in)):
            if number_in(first) == number_in(second):
                raise FovealError(
                    f"The grades '{first}' and '{second}' are the same number. Write both the "
                    "same way."
                )
        _check_codes(grades)
        return replace(self, grades=tuple(grades))

    def read_labels(self, cells: Sequence[str]) -> list[str]:
        labels = spelled_like(cells, self.grades)
        if unknown := sorted(set(labels) - set(self.grades)):
            raise FovealError(
                f"'{unknown[0]}' is not one of the grades {', '.join(self.grades)}. Add it to "
                "task.grades, or to the data set's leave_out."
            )
        return labels

    @property
    def diagnoses(self) -> tuple[str, ...]:
        return self.grades

    def check_steps(self) -> None:
        """Refuse uneven numbers, since the metrics count neighboring grades as one step apart."""
        steps = [(number_in(b) - number_in(a), a, b) for a, b in pairwise(self.grades)]
        for step, first, second in steps:
            if step > 1.5 * min(steps)[0]:
                raise FovealError(
                    f"No label lies between the grades {first} and {second}, which would count as "
                    "one step apart. List the whole scale, with any grades that no image has, as "
                    f"in {how_to.list_grades(', '.join(self.grades))}."
                )

    def to_learn(self, labels: pd.Series) -> Self:
        return replace(self, outputs=self.grades)

    def on_scale_of(self, trained: Self) -> Self:
        scaled = replace(self, offset=trained.offset, scale=trained.scale)
        if not trained.grades:
            return scaled
        own = spelled_like(trained.grades, self.grades)
        if [g for g in own if g in self.grades] != [g for g in self.grades if g in own]:
            raise FovealError(
                f"it learned the grades in the order {', '.join(own)}. Give task.grades that order."
            )
        return replace(scaled, grades=tuple(own))

    def stored(self) -> dict[str, Any]:
        """Leave out a scale that changes nothing, so that a trained model keeps its stamp."""
        unchanged = ("offset", 0), ("scale", 1)
        return {k: v for k, v in super().stored().items() if (k, v) not in unchanged}

    def for_model(self, outputs: Sequence[str], labels: pd.Series, positive: str) -> Self:
        check_class_names(names := tuple(spelled_like(outputs, self.grades)))
        if set(names) <= set(self.grades):
            grades = [grade for grade in self.grades if grade in names]
        elif all(map(is_number, names)):
            grades = sorted(names, key=number_in)
        else:
            raise FovealError(
                f"the order of its grades {', '.join(names)} is unknown: {_in_order()}."
            )
        if len(grades) < 3:
            raise FovealError(
                f"grades need three levels or more. For two, use {how_to.name_task('classes')}."
            )
        return replace(self, outputs=names, grades=tuple(grades))

    def encode(self, labels: pd.Series) -> Array:
        return pd.Index(self.grades).get_indexer(labels)

    def as_classes(self, labels: pd.Series) -> list[ScoredClass]:
        places = self.encode(labels)
        cut = most_even([(places <= n).mean() for n in range(len(self.target_names))])
        milder = ScoredClass(f"grade {self.grades[cut]} or milder", cut, -1)
        return [ScoredClass(self.target_names[cut], cut) if n > cut else milder for n in places]

    @property
    def target_names(self) -> tuple[str, ...]:
        return tuple(map(_or_worse, self.grades[1:]))

    def scores(self, logits: "Tensor") -> "Tensor":
        """Return the log-odds of each cut."""
        import torch

        if self.gives_cuts(width := logits.shape[1]):
            return logits
        if width == 1:
            halfway = logits.new_tensor([(a + b) / 2 for a, b in pairwise(self._scale())])
            return self.offset + self.scale * logits - halfway
        if not self.grades:
            raise cuts_or_grades(width)
        if self.outputs:
            logits = logits[:, [self.outputs.index(grade) for grade in self.grades]]
        cuts = [logits[:, k:].logsumexp(1) - logits[:, :k].logsumexp(1) for k in range(1, width)]
        return torch.stack(cuts, dim=1)

    def values(self, logits: Array) -> Array:
        return self.offset + self.scale * logits

    def usual_targets(self, scores: "Tensor") -> "Tensor":
        """Return the predicted grade's cut. The mildest grade has none, and takes the first."""
        return ((scores >= 0).sum(dim=1) - 1).clamp(min=0)

    def _targets_of(self, predictions: pd.DataFrame, labels: pd.Series) -> pd.Series:
        return pd.Series(np.array(self.target_names)[self.encode(labels).clip(1) - 1], labels.index)

    def target_named(self, name: str, setting: str = "heatmaps.target") -> str:
        (grade,) = spelled_like([name], self.grades)
        return super().target_named(_or_worse(grade) if grade in self.grades else name, setting)

    def target_name(self, number: int, count: int) -> str:
        return self.target_names[number] if self.grades else _or_worse(str(number + 1))

    def is_claimed(self, target: str, predicted: str) -> bool:
        return predicted in self.grades[self.target_names.index(target) + 1 :]

    def predict(self, probabilities: Array, thresholds: pd.Series | None = None) -> Array:
        return np.array(self.grades)[(probabilities >= 0.5).sum(axis=1)]

    def gives_cuts(self, width: int) -> bool:
        """Return whether a model with so many outputs gives one logit for each cut."""
        return self.has_cuts or width == len(self.grades) - 1

    def _scale(self) -> list[float]:
        """Return the grades' own numbers, or else their places from 0."""
        if not self.grades:
            raise FovealError(
                "The model has one output, so its grades are unknown. To explain what raises "
                "the grade, use task='regression'."
            )
        if all(map(is_number, self.grades)):
            numbers = [number_in(grade) for grade in self.grades]
            if numbers != sorted(numbers):
                raise FovealError(
                    "A model with one output needs grades in increasing numeric order. For "
                    "another order, use the task 'regression'."
                )
            return numbers
        return list(range(len(self.grades)))


def cuts_or_grades(width: int) -> FovealError:
    meanings = {
        "logits": f"there is one for each of {width} grades",
        "cuts": f"there is one for each cut between {width + 1} grades, as in CORAL",
    }
    return FovealError(
        f"The model has {width} outputs, and no classes were named to show how many grades there "
        f"are. {how_to.ask_returns(meanings)}"
    )


def _check_codes(grades: Sequence[str]) -> None:
    """Refuse a number that is likely a code for "ungradable", such as -1 or 9 beside 0 to 4."""
    numbers = [number_in(grade) for grade in grades]
    steps = [second - first for first, second in pairwise(numbers)]
    if len(steps) > 1 and numbers[0] < 0 <= numbers[1]:
        code = grades[0]
    elif len(steps) > 1 and numbers[-1] in _CODES and steps[-1] > 2 * max(steps[:-1]):
        code = grades[-1]
    else:
        return
    raise FovealError(
        f"The label {code} may be a code for 'ungradable'. If so, {how_to.leave_out_label()}. "
        f"If it is a grade, {_in_order()}."
    )


def _or_worse(grade: str) -> str:
    return f"grade {grade} or worse" if is_number(grade) else f"{grade} or worse"


def _in_order() -> str:
    example = how_to.list_grades('"none", "mild", "severe"')
    return f"list the grades from mildest to worst, as {example}"
