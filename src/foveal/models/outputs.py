"""What a model's output is: which part holds the classes' scores, and what was done to them."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import partial, reduce
from operator import or_
from types import SimpleNamespace

import torch
from torch import Tensor, nn
from torch.nn import functional

from foveal.errors import FovealError
from foveal.models.failures import is_built_by_foveal
from foveal.models.flow import Flow, has_rows
from foveal.tasks import Classes, Multilabel, Ordinal, Regression, Task

_ENDINGS: dict[str, Callable[[Tensor], Tensor]] = {
    "softmax": partial(torch.softmax, dim=1),
    "log-softmax": partial(torch.log_softmax, dim=1),
    "sigmoid": torch.sigmoid,
    "log-sigmoid": functional.logsigmoid,
}
#: As a logit, this says that the other class has a chance of two in a billion.
_BEYOND_LOGITS = 20
#: A layer's output with this many values for an image, which another layer reads, is an embedding.
_EMBEDDING = 32
_MULTI_LABEL, _REGRESSION = "multi_label_classification", "regression"


@dataclass(frozen=True)
class _Ending:
    """The function that the model ends in, and its logits' place in `Flow.scores`, from the end."""

    name: str = ""
    place: int = 0


class _Sigmoids(Classes):
    def probabilities(self, logits: Tensor) -> Tensor:
        return self.scores(logits).sigmoid()

    def log_odds(self, logits: Tensor) -> Tensor:
        return self.scores(logits)


class Output:
    """Reads one model's logits. The first pass settles how, for all later passes and for copies."""

    def __init__(self, model: nn.Module, part: str | int | None = None) -> None:
        self._name, self._headless = type(model).__name__, _is_headless(model)
        self._wanted = None if part is None else str(part)
        # The libraries that Foveal builds from all return the logits first.
        self._part = "0" if is_built_by_foveal(model) else None
        self._ending: _Ending | None = None
        self._width, self._several, self._declared = 0, False, _declared_task(model)
        self._expected: Task = Classes()

    def expect(self, task: Task) -> None:
        """Say what the model is for, before its first pass. A value is read as it is returned."""
        self._expected = task
        if not task.has_probabilities:
            self._ending = _Ending()

    def logits(self, forward: Callable[[Tensor], object], images: Tensor) -> Tensor:
        flow, count = Flow(images), len(images)
        with nullcontext() if self._ending == _Ending() and self._width else flow:
            returned = forward(images)
        tensors = dict(_parts(returned))
        parts = {name: part for name, part in tensors.items() if has_rows(part, count)}
        unsettled = self._ending is None and self._wanted is None and "logits" not in parts
        if self._headless or not parts or (unsettled and _lack_the_head(parts, tensors, flow)):
            raise FovealError(
                f"{self._name} must return logits of the shape (images, classes). For {count} "
                f"image(s) it returned {_shapes(tensors)}. Give a classifier, not a "
                "backbone without its head."
            )
        if self._ending is None or self._part not in parts:
            self._part, self._several = self._choose(parts, flow), len(parts) > 1
            self._ending = self._ending or self._ending_of(parts[self._part], flow, count)
        logits = flow.scores[self._ending.place].values if self._ending.name else parts[self._part]
        self._width = logits.numel() // count
        return logits.reshape(count, -1).float()

    def task(self, task: Task) -> Task:
        """Return the task, with the probabilities that the model itself gives."""
        ending = self._ending.name if self._ending else ""
        sigmoids = ending.endswith("sigmoid") or self._declared == _MULTI_LABEL
        if sigmoids and type(task) is Classes:
            return _Sigmoids(task.outputs, task.positive)
        if isinstance(task, Multilabel) and ending.endswith("softmax") and not sigmoids:
            raise FovealError(
                "The model ends in a softmax, so its outputs exclude each other. Those are "
                "classes, not findings: use task='classes'."
            )
        return replace(task, has_cuts=sigmoids) if isinstance(task, Ordinal) else task

    def refuse_regressor(self, logits: Tensor, of_blank: Callable[[], Tensor]) -> None:
        """Stop if it is sure of all images and of a blank one too, as hardly any classifier is."""
        if self._expected.kind != Classes.kind:
            return
        remedy = 'To explain it as a value, add task="regression", or --task regression.'
        if self._declared == _REGRESSION:
            raise FovealError(
                f"{self._name} declares itself a regressor, not a classifier. {remedy}"
            )
        if self._width > 1 or self._ending != _Ending():
            return
        sign = logits.flatten()[0].sign()
        if (sign * logits).min() > _BEYOND_LOGITS and sign * of_blank() > _BEYOND_LOGITS:
            raise FovealError(
                f"{self._name} has one output, which is about {logits.mean():.0f} for these "
                "images and far from 0 for a blank one too. That looks like a measured value, such "
                f"as an age, and Foveal would read it as a class's logit. {remedy}"
            )

    def sentence(self, outputs: int = 0) -> str:
        """Say how the output was read. Before any pass, give the number of `outputs`."""
        what = f"The model's output '{self._part}'" if self._several else "The model's output"
        if said := _reading(self.task(self._expected), outputs or self._width):
            return f"{what} was read as {said}."
        if self._ending and self._ending.name:
            return (
                f"{what} ends in a {self._ending.name}. The maps explain the logits before it, and "
                "the probabilities are the model's own."
            )
        if self._declared == _MULTI_LABEL:
            return f"{what} was read as one logit for each finding (sigmoids), as it declares."
        if self._declared == _REGRESSION:
            return f"{what} is a measured value. The predictions and probabilities have no meaning."
        if (outputs or self._width) == 1:
            return (
                f"{what} is one number, which was read as the logit of the second class. If it is "
                "a measured value, the predictions and probabilities have no meaning."
            )
        return f"{what} was read as the logits of classes that exclude each other (softmax)."

    def _choose(self, parts: dict[str, Tensor], flow: Flow) -> str:
        if self._wanted is not None and self._wanted not in parts:
            options = "Leave it out." if "" in parts else f"Choose from: {_shapes(parts)}."
            raise FovealError(
                f"{self._name} returns no scores as output={self._wanted!r}. {options}"
            )
        for name in (self._wanted, "logits", self._part):
            if name in parts:
                return name
        for name in parts:
            if all(_outranks(name, other, parts, flow) for other in parts if other != name):
                return name
        first = next(iter(parts))
        raise FovealError(
            f"{self._name} returns several tensors that could be the classes' scores: "
            f"{_shapes(parts)}. Name the one to explain, as in "
            f"output={first if first.isdigit() else repr(first)}."
        )

    def _ending_of(self, part: Tensor, flow: Flow, count: int) -> _Ending:
        rows = part.detach().reshape(count, -1)
        if any(not s.squash and _same(rows, s.values, exactly=True) for s in flow.scores):
            return _Ending()
        for place, scores in enumerate(flow.scores, start=-len(flow.scores)):
            logits = scores.values.detach().reshape(count, -1)
            # Far from 0, a sigmoid and a softmax give the same numbers. So those that ran go first.
            ran = [later.squash for later in reversed(flow.scores[place:]) if later.squash]
            for name in (*ran, *_ENDINGS):
                if _same(rows, _ENDINGS[name](logits.float()).to(logits.dtype)):
                    return _Ending(name, place)
        sums_to_one = (
            rows.shape[1] > 1 and rows.min() >= 0 and _same(rows.sum(1), rows.new_ones(count))
        )
        if flow.is_hidden(part) and rows.min() >= 0 and rows.max() <= 1:
            raise FovealError(
                f"{self._name} returns values from 0 to 1 through code that Foveal cannot follow, "
                "such as TorchScript, so they may be probabilities. Build the model from ordinary "
                "modules."
            )
        if flow.of(part).squashed or sums_to_one:
            raise FovealError(
                f"{self._name} changes its probabilities before it returns them, for example by "
                "averaging or scaling, so Foveal cannot find the logits. Let it return the "
                "logits, or the logarithm of its probabilities for all classes."
            )
        return _Ending()


def _outranks(name: str, other: str, parts: dict[str, Tensor], flow: Flow) -> bool:
    """Say whether the other part is only this one's features, or only computed from this one."""
    ours, theirs = flow.of(parts[name]), flow.of(parts[other])
    covers = theirs.weights | ours.weights == ours.weights
    if covers and parts[other].ndim == 0 < parts[name].ndim:  # a loss, beside one image's scores
        return True
    if ours.weights == theirs.weights:
        # Not a confidence beside the probabilities, nor features whose head is no parameter.
        alike = parts[name].numel() == parts[other].numel()
        led_to = any(
            (s.squash or alike) and _same(parts[name], s.values, exactly=True) for s in flow.scores
        )
        return parts[name].equal(parts[other]) or (theirs.squashed and not ours.squashed and led_to)
    # A second head can be built on the logits too, so the other part must not look like logits.
    is_first, narrower = name == next(iter(parts)), parts[name].numel() < parts[other].numel()
    is_rival = _is_scores(parts[other], flow) and parts[other].numel() < _EMBEDDING * flow.count
    return covers and bool(theirs.weights) and (is_first or narrower) and not is_rival


def _is_scores(part: Tensor, flow: Flow) -> bool:
    """Say whether it is a layer's output as it came, or probabilities, or their logarithm."""
    return flow.of(part).squashed or any(
        _same(part, s.values, exactly=True)
        or (s.squash and _same(part, _ENDINGS[s.squash](s.values.reshape(flow.count, -1))))
        for s in flow.scores
    )


def _lack_the_head(parts: dict[str, Tensor], tensors: dict[str, Tensor], flow: Flow) -> bool:
    """Say whether the parts are features, and the head's result a class or of another shape."""
    if len(parts) == len(tensors) or any(_is_scores(part, flow) for part in parts.values()):
        return False
    used = reduce(or_, (flow.of(part).weights for part in parts.values()))
    later = (flow.of(tensor).weights for tensor in tensors.values() if tensor.ndim < 4)
    return any(weights & used == used != weights for weights in later)


def _same(first: Tensor, second: Tensor, *, exactly: bool = False) -> bool:
    if first.numel() != second.numel():
        return False
    rounding = 0 if exactly else 4 * max(1e-5, *(torch.finfo(t.dtype).eps for t in (first, second)))
    return first.flatten().float().allclose(second.flatten().float(), rounding, rounding / 100)


def _parts(value: object, name: str = "") -> Iterator[tuple[str, Tensor]]:
    """Yield the tensors in what a model returns, each by its position or its name."""
    inner: Mapping[object, object] = {}
    if isinstance(value, Tensor):
        yield name, value
    elif isinstance(value, Mapping):
        inner = value
    elif isinstance(value, tuple | list):
        inner = dict(zip(getattr(value, "_fields", range(len(value))), value, strict=True))
    elif is_dataclass(value):
        inner = {field.name: getattr(value, field.name) for field in fields(value)}
    elif isinstance(value, SimpleNamespace):
        inner = dict(vars(value).items())
    for key, part in inner.items():
        yield from _parts(part, f"{name}.{key}" if name else str(key))


def _shapes(parts: dict[str, Tensor]) -> str:
    shapes = [f"{name} {tuple(part.shape)}".strip() for name, part in parts.items()]
    return ", ".join(shapes) or "no tensor"


def _declared_task(model: nn.Module) -> str | None:
    """Return what a `transformers` model says of its head, unless Foveal trained a new one."""
    if (card := getattr(model, "foveal_card", None)) and card.outputs is None:
        return None
    return getattr(getattr(model, "config", None), "problem_type", None)


def _is_headless(model: nn.Module) -> bool:
    name, last = list(model.named_modules())[-1]
    removed = name in ("fc", "head", "heads", "classifier") and isinstance(last, nn.Identity)
    return removed or getattr(model, "num_classes", None) == 0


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
            return (
                "the grade itself. Its distance from a cut stands in for log-odds, so the "
                "probabilities rank the images, but are not calibrated"
            )
        case Regression(offset=0, scale=1):
            return "the value itself"
        case Regression():
            return f"standardized: the value is {task.offset:g} + {task.scale:g} times it"
    return ""
