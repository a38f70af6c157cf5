"""What a model's numbers mean, in every runtime: logits, probabilities, cuts or a value."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import torch
from torch import Tensor

from foveal import how_to
from foveal.errors import FovealError
from foveal.models.failures import ModelFailure
from foveal.models.probabilities import Probabilities, are_shares
from foveal.tasks import DEFAULT_TASK, Classes, Multilabel, Ordinal, Regression, Task

NOT_FINITE = "The model's output is NaN or infinite. Check its weights and input."
#: What an adapter may know of the numbers, beside the function that it has cut off after them:
#: they are a layer's own output, or they were computed from sigmoids or softmaxes.
LINEAR, SQUASHED = "linear", "squashed"
_NO_MEANING = "the predictions and probabilities have no meaning"
#: As logits, these give the other class a chance of under 1 in 100, and of two in a billion.
_SURE, _BEYOND_LOGITS = 5, 20
#: A classifier is seldom sure of the same class for this many images.
_MANY = 8
#: Gives the model's numbers for the `trial_images`, multiplied by a gain.
Trial = Callable[[float], Tensor]


class _Sigmoids(Classes):
    def probabilities(self, logits: Tensor) -> Tensor:
        return self.scores(logits).sigmoid()

    def log_odds(self, logits: Tensor) -> Tensor:
        return self.scores(logits)


class Meaning:
    """Reads one model's numbers. The first pass settles how, for later passes and for copies."""

    def __init__(self, name: str, task: Task = DEFAULT_TASK, returns: str | None = None) -> None:
        self.name, self.expected, self.returns = name, task, returns
        #: The kind of task that the model itself declares.
        self.declared = ""
        #: The function, such as "softmax", that the model ends in, if the logits before it are had.
        self.ending = ""
        #: Set if the logits are computed back from the model's probabilities.
        self.probabilities: Probabilities | None = None
        #: The number of outputs. It is 0 until the first pass.
        self.width = 0

    @property
    def is_value(self) -> bool:
        """Say whether the output is read as it is returned, whatever the model ends in."""
        return self.returns == "value" or not self.expected.has_probabilities

    def settle(
        self, values: Tensor, ending: str, tried: Trial | None = None, step: float = 0
    ) -> None:
        """Decide what the (images, outputs) `values` of the first pass are.

        `ending` is the function that the adapter cut off after them, `LINEAR`, `SQUASHED`, or ""
        if nothing is known. `step` is that of quantized values.
        """
        self.ending = "" if ending in (LINEAR, SQUASHED) else ending
        if not (self.is_value or self.ending) and self._are_probabilities(values, ending, tried):
            # Further pictures keep the reading from depending on which images come first.
            seen = torch.cat([tried(1), values]) if tried else values
            seen = seen[seen.isfinite().all(dim=1)].detach()
            self._require_probabilities(are_shares(seen), seen)
            self.probabilities = Probabilities.seen_in(seen, step)
        if not self.is_value:
            self._check(values)
        if isinstance(self.expected, Ordinal):
            self._check_grades(values.shape[1], len(self.expected.grades))
        self.width = values.shape[1]

    def as_logits(self, values: Tensor) -> Tensor:
        if self.probabilities is None or not values.isfinite().all():
            return values.float()
        self._require_probabilities(self.probabilities.fit(values), values)
        return self.probabilities.logits(values)

    def rounded(self, logits: Tensor) -> Tensor:
        """Say for each image whether its logits stand for a probability of exactly 0 or 1."""
        if self.probabilities is None:
            return torch.zeros(len(logits), dtype=torch.bool)
        return self.probabilities.rounded(logits)

    def task(self, task: Task) -> Task:
        """Return the task, with the probabilities that the model itself gives."""
        if self._has_sigmoids and type(task) is Classes:
            return _Sigmoids(task.outputs, task.positive)
        if isinstance(task, Multilabel) and self._has_softmax and not self._has_sigmoids:
            raise FovealError(
                "The model ends in a softmax, so its outputs exclude each other. Those are "
                f"classes, not findings: use {how_to.name_task('classes')}."
            )
        if not isinstance(task, Ordinal):
            return task
        has_cuts = self.returns == "cuts" or self._has_sigmoids
        if not task.grades and self.width > 1 and (has_cuts or self.returns or self._has_softmax):
            task = replace(task, grades=tuple(map(str, range(self.width + has_cuts))))
        return replace(task, has_cuts=has_cuts)

    def refuse_regressor(
        self, logits: Tensor, of_blank: Callable[[], Tensor], *, assumed: bool = False
    ) -> None:
        """Stop if one output says the same of all images, more surely than classifiers do.

        Less is enough if classes were only `assumed`, since the user named neither them nor a task.
        """
        if self.expected.kind != Classes.kind or self.returns:
            return
        if self.declared == Regression.kind:
            raise FovealError(
                f"{self.name} declares itself a regressor, not a classifier. To explain it as a "
                f"value, add {how_to.name_task('regression')}."
            )
        if self.width > 1 or self.ending or self.probabilities:
            return
        sign, limit = logits.flatten()[0].sign(), _SURE if assumed else _BEYOND_LOGITS
        if (sign * logits).min() <= limit:
            return
        if (assumed and len(logits) >= _MANY) or sign * of_blank().to(sign.device) > limit:
            meanings = {"value": "it is a measurement", "logits": "it is the logit of a class"}
            raise FovealError(
                f"{self.name} has one output, which is about {logits.mean():.0f} for these images "
                "and never near 0. That looks like a measured value, such as an age, which is for "
                f"{how_to.name_task('regression')}. " + how_to.ask_returns(meanings)
            )

    def sentence(self, outputs: int = 0, what: str = "The model's output") -> str:
        """Say how the output was read. Before any pass, give the number of `outputs`."""
        if not (width := outputs or self.width):
            return f"{what}s were taken as it gave them."
        said = _reading(self.task(self.expected), width)
        if self.probabilities:
            kind = "that sum to 1" if self._has_softmax else "that each stand alone (sigmoids)"
            if width == 1:
                kind = "of one class" if said else "of the second class"
            return (
                f"{what} was read as probabilities {kind}. The maps explain "
                f"{said or 'the logits'}, as computed back from them."
            )
        if said:
            return f"{what} was read as {said}."
        if self.ending:
            return (
                f"{what} ends in a {self.ending}. The maps explain the logits before it, and "
                "the probabilities are the model's own."
            )
        if self.declared == Multilabel.kind:
            return f"{what} was read as one logit for each finding (sigmoids), as it declares."
        if self.declared == Regression.kind and not self.returns:
            return f"{what} is a measured value, so {_NO_MEANING}."
        if width > 1:
            return f"{what} was read as the logits of classes that exclude each other (softmax)."
        said = f"{what} is one number, which was read as the logit of the second class."
        if self.returns:
            return said
        return f"{said} If it is a measured value, {_NO_MEANING}."

    @property
    def _has_softmax(self) -> bool:
        if self.probabilities:
            return self.probabilities.exclusive
        return self.ending.endswith("softmax")

    @property
    def _has_sigmoids(self) -> bool:
        if self.probabilities:
            return not self.probabilities.exclusive
        return self.ending.endswith("sigmoid") or self.declared == Multilabel.kind

    def _are_probabilities(self, values: Tensor, ending: str, tried: Trial | None) -> bool:
        """Tell them from logits, which can lie between 0 and 1 for a few images but not for all."""
        if not values.isfinite().all():
            raise FovealError(NOT_FINITE)
        if self.returns == "probabilities" or (ending == SQUASHED and are_shares(values)):
            return True
        if self.returns == "logits" or ending == LINEAR or not are_shares(values):
            return False
        if Probabilities.seen_in(values).exclusive:
            return True
        if tried:
            with suppress(ModelFailure):
                return all(are_shares(tried(gain).nan_to_num(0.5)) for gain in (1, -30))
        meanings = {"probabilities": "it ends in a sigmoid", "logits": "it does not"}
        raise FovealError(
            f"{self.name} returns values from 0 to 1, which may be probabilities or logits. "
            + how_to.ask_returns(meanings)
        )

    def _require_probabilities(self, fit: bool, values: Tensor) -> None:
        if fit:
            return
        cause = "was said to" if self.returns == "probabilities" else "seemed to"
        sums = values.float().sum(dim=1)
        found = f"values from {values.min():.3g} to {values.max():.3g}"
        if are_shares(values):
            found = f"rows that sum to {sums[(sums - 1).abs().argmax()]:.3g}"
        raise FovealError(
            f"{self.name} {cause} give probabilities, but it returns {found}. If its outputs are "
            f"logits, give {how_to.say_returns('logits')}."
        )

    def _check(self, values: Tensor) -> None:
        """Stop where numbers that would be read as logits are clearly none."""
        if values.shape[1] == 1 or self.ending or self.probabilities or values.min() < 0:
            return
        if self.returns == "logits" and Probabilities.seen_in(values).exclusive:
            raise FovealError(
                f"{self.name} was said to return logits, but its outputs lie between 0 and 1 "
                f"and sum to 1. Give {how_to.say_returns('probabilities')}."
            )
        if not self.returns and ((values.sum(dim=1) - 100).abs() < 0.2).all():
            raise FovealError(
                f"{self.name} returns percentages. Divide them by 100, so that they are "
                "probabilities."
            )

    def _check_grades(self, width: int, grades: int) -> None:
        """Stop if the outputs do not fit so many grades. 0 says that their number is unknown."""
        as_value = how_to.say_returns("value")
        if self.is_value and width > 1:
            raise FovealError(
                f"{self.name} has {width} outputs, and a grade as a value is one number. Remove "
                f"{as_value}."
            )
        if self._has_softmax and (self.returns == "cuts" or grades not in (0, width)):
            raise FovealError(
                f"The {width} outputs of {self.name} sum to 1, so each stands for a grade, and "
                f"none for a cut. Name {width} grades as classes, and leave returns out."
            )
        if (self.returns == "cuts" or self._has_sigmoids) and grades not in (0, width + 1):
            remedy = "Name all grades as classes, also those that no image has."
            if width == 1:
                remedy = f"If that is the grade itself, give {as_value}."
            elif width == grades:
                remedy += " If the first output stands for 'any grade', let the model drop it."
            raise FovealError(
                f"{self.name} has {width} output(s), each for a cut between two grades. That "
                f"makes {width + 1} grades, but {grades} are named. {remedy}"
            )


def trial_images(images: Tensor) -> Tensor:
    """Return two even and two noisy images of the same shape, which are the same in every run."""
    noise = torch.rand(2, *images.shape[1:], generator=torch.Generator().manual_seed(0))
    return torch.cat([noise[:1] * 0, noise[:1] * 0 + 1, noise]).to(images)


def _reading(task: Task, width: int) -> str:
    """Say what so many outputs stand for, unless the labels are classes."""
    match task:
        case Multilabel():
            return "one logit for each finding (sigmoids)"
        case Ordinal() if task.gives_cuts(width):
            return "one logit for each cut: the second grade or worse, and so on"
        case Ordinal() if width > 1:
            return "one logit for each grade (softmax)"
        case Ordinal():
            grade = "the grade itself"
            if (task.offset, task.scale) != (0, 1):
                grade = f"a value: the grade is {task.offset:g} + {task.scale:g} times it"
            return (
                f"{grade}. Its distance from a cut stands in for log-odds, so the "
                "probabilities rank the images, but are not calibrated"
            )
        case Regression(offset=0, scale=1):
            return "the value itself"
        case Regression():
            return f"standardized: the value is {task.offset:g} + {task.scale:g} times it"
    return ""
