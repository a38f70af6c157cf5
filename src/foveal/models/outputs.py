"""What a PyTorch module returns: which part holds the scores, and what was done to them."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import partial, reduce
from operator import or_
from types import SimpleNamespace

import torch
from torch import Tensor, nn
from torch.nn import functional

from foveal import how_to
from foveal.errors import FovealError
from foveal.models.failures import is_built_by_foveal
from foveal.models.flow import Flow, Squashing, has_rows
from foveal.models.meaning import LINEAR, SQUASHED, Meaning
from foveal.models.probabilities import Probabilities, are_shares
from foveal.tasks import Multilabel, Regression, Task

_ENDINGS: dict[str, Callable[[Tensor], Tensor]] = {
    "softmax": partial(torch.softmax, dim=1),
    "log-softmax": partial(torch.log_softmax, dim=1),
    "sigmoid": torch.sigmoid,
    "log-sigmoid": functional.logsigmoid,
}
#: A layer's output with this many values for an image, which another layer reads, is an embedding.
_EMBEDDING = 32
#: The logits stand for the returned probabilities while they miss them by no more than this.
_SLIGHT = 1e-4
_DECLARED = {"multi_label_classification": Multilabel.kind, "regression": Regression.kind}


@dataclass(frozen=True)
class _Ending:
    """The function that the model ends in, and its logits' place in `Flow.scores`, from the end."""

    name: str = LINEAR
    place: int = 0

    @property
    def is_cut(self) -> bool:
        return self.name in _ENDINGS


class Output(Meaning):
    """Finds one module's logits, before any softmax or sigmoid, by watching its first pass."""

    def __init__(self, model: nn.Module, part: str | int | None = None) -> None:
        super().__init__(type(model).__name__)
        self.declared, self._headless = _declared_task(model), _is_headless(model)
        self._wanted = None if part is None else str(part)
        # The libraries that Foveal builds from all return the logits first.
        self._part = "0" if is_built_by_foveal(model) else None
        self._ending: _Ending | None = None
        self._several = False
        #: Whether the logits are what the last sigmoid or softmax of a pass takes, as is usual.
        self._is_last_taken = False

    def expect(self, task: Task, returns: str | None = None) -> None:
        """Say what the model is for, and what the user says that it returns, before any pass."""
        self.expected, self.returns = task, returns
        if self.is_value:
            self._ending = _Ending()

    def logits(self, forward: Callable[[Tensor], object], images: Tensor) -> Tensor:
        if self._is_last_taken:
            with Squashing(images, self.width) as calls:
                final = dict(_parts(forward(images))).get(self._part or "")
            if final is not None and has_rows(final, len(images)):
                return _logits_of(final.reshape(len(images), -1), self.ending, calls.taken())
        flow, count = Flow(images), len(images)
        with nullcontext() if self.width and not self.ending else flow:
            returned = forward(images)
        tensors = dict(_parts(returned))
        parts = {name: part for name, part in tensors.items() if has_rows(part, count)}
        unsettled = self._ending is None and self._wanted is None and "logits" not in parts
        if self._headless or not parts or (unsettled and _lack_the_head(parts, tensors, flow)):
            raise FovealError(
                f"{self.name} must return logits of the shape (images, classes). For {count} "
                f"image(s) it returned {_shapes(tensors)}. Give a classifier, not a "
                "backbone without its head."
            )
        if self._ending is None or self._part not in parts:
            self._part, self._several = self._choose(parts, flow), len(parts) > 1
            self._ending = self._ending or self._ending_of(parts[self._part], flow, count)
        values = parts[self._part].reshape(count, -1)
        if self._ending.is_cut:
            taken = next((one.values for one in flow.scores[self._ending.place :]), None)
            values = _logits_of(values, self._ending.name, taken)
        if not self.width:
            self.settle(values.detach(), self._ending.name)
            if self._ending.is_cut and flow.last is not None:
                self._is_last_taken = _same(flow.last, values, exactly=True)
        return self.as_logits(values)

    def sentence(self, outputs: int = 0, what: str = "The model's output") -> str:
        return super().sentence(outputs, f"{what} '{self._part}'" if self._several else what)

    def _choose(self, parts: dict[str, Tensor], flow: Flow) -> str:
        if self._wanted is not None and self._wanted not in parts:
            options = "Leave it out." if "" in parts else f"Choose from: {_shapes(parts)}."
            raise FovealError(
                f"{self.name} returns no scores as output={self._wanted!r}. {options}"
            )
        for name in (self._wanted, "logits", self._part):
            if name in parts:
                return name
        for name in parts:
            if all(_outranks(name, other, parts, flow) for other in parts if other != name):
                return name
        raise FovealError(
            f"{self.name} returns several tensors that could be the classes' scores: "
            f"{_shapes(parts)}. Name the one to explain, as in "
            f"{how_to.name_output(next(iter(parts)))}."
        )

    def _ending_of(self, part: Tensor, flow: Flow, count: int) -> _Ending:
        rows = part.detach().reshape(count, -1)
        if any(not s.squash and _same(rows, s.values, exactly=True) for s in flow.scores):
            return _Ending()
        # Numbers alone cannot tell: the members of an ensemble may all be sure of the first image.
        if (sources := flow.of(part).scores).bit_count() == 1:
            scores = flow.scores[place := sources.bit_length() - 1 - len(flow.scores)]
            ran, earlier = scores.squash, flow.scores[max(place - 1, -len(flow.scores))]
            if earlier.squash == "log-softmax" and ran.endswith("softmax"):  # that changes nothing
                logs = earlier.values.reshape(count, -1).log_softmax(dim=1)
                if earlier is not scores and _same(scores.values, logs):
                    scores, place = earlier, place - 1
            logits = scores.values.detach().reshape(count, -1)
            # Far from 0, a sigmoid and a softmax give the same numbers. So what ran goes first.
            for name in filter(None, (ran, *_ENDINGS)):
                if _same(rows, _ENDINGS[name](logits.float()).to(logits.dtype)):
                    return _Ending(name, place)
        if are_shares(rows) and (flow.of(part).squashed or Probabilities.seen_in(rows).exclusive):
            return _Ending(SQUASHED)
        if flow.of(part).squashed and self.returns != "logits":
            raise FovealError(
                f"{self.name} scales its probabilities before it returns them, so Foveal cannot "
                "find the logits. Let it return logits, or probabilities from 0 to 1. If the "
                f"result is a grade or a measurement, add {how_to.say_returns('value')}."
            )
        return _Ending("" if flow.is_hidden(part) else LINEAR)


def _logits_of(returned: Tensor, ending: str, taken: Tensor | None) -> Tensor:
    """Return what the `ending` has `taken`, for each image whose returned values it gives.

    The logits of any other are computed back, as where the model clips its probabilities.
    """
    squash = ending.removeprefix("log-")
    said = returned.float() if squash == ending else returned.float().exp()
    if taken is not None and taken.numel() == said.numel():
        slight = max(_SLIGHT, *(2 * torch.finfo(one.dtype).eps for one in (returned, taken)))
        logits = taken.reshape(said.shape).float()
        differs = ((_ENDINGS[squash](logits) - said).abs() > slight).any(dim=1, keepdim=True)
    else:
        logits, differs = torch.zeros_like(said), torch.ones_like(said, dtype=torch.bool)
    if not differs.any():
        return logits
    back = replace(Probabilities.seen_in(said.detach()), exclusive=squash == "softmax").logits(said)
    if squash == "softmax":
        back = back + logits.mean(dim=1, keepdim=True)
    return back.where(differs, logits)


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


def _declared_task(model: nn.Module) -> str:
    """Return what a `transformers` model says of its head, unless Foveal trained a new one."""
    if (card := getattr(model, "foveal_card", None)) and card.outputs is None:
        return ""
    return _DECLARED.get(getattr(getattr(model, "config", None), "problem_type", ""), "")


def _is_headless(model: nn.Module) -> bool:
    name, last = list(model.named_modules())[-1]
    removed = name in ("fc", "head", "heads", "classifier") and isinstance(last, nn.Identity)
    return removed or getattr(model, "num_classes", None) == 0
