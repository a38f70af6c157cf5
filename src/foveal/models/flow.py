"""Follow the images through one forward pass, to learn how each tensor was made.

Operations are watched, not modules, so `torch.sigmoid(z)` and `nn.Sigmoid()` look the same.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakTensorKeyDictionary

_SQUASHES = {"sigmoid": "sigmoid", "sigmoid_": "sigmoid", "special_expit": "sigmoid"}
_SQUASHES |= {"softmax": "softmax", "special_softmax": "softmax", "log_softmax": "log-softmax"}
_SQUASHES |= {"log_sigmoid": "log-sigmoid"}
#: The last step of a sigmoid that is written out, as 1 / (1 + exp(-z)).
_RECIPROCALS = "__rtruediv__", "__rdiv__", "reciprocal"
_LOGARITHMS = ("log", "log_", "logit", "special_logit")


@dataclass(frozen=True)
class History:
    #: One bit for each weight matrix that it was computed from.
    weights: int = 0
    #: Whether it was computed from the results of sigmoids or softmaxes alone.
    squashed: bool = False
    #: One bit for each of `Flow.scores` that it was computed from, with no later one between them.
    scores: int = 0


@dataclass(frozen=True)
class Scores:
    """A tensor with a row for each image, which a layer gave or a squashing function took."""

    values: Tensor
    #: The function that took it; empty for a layer's output.
    squash: str = ""


class Squashing(TorchFunctionMode):
    """Notes only what the last sigmoid or softmax took, which costs far less than `Flow`."""

    def __init__(self, images: Tensor, width: int = 0) -> None:
        super().__init__()
        #: A copy of the argument, if that has a row for each image.
        self.last: Tensor | None = None
        self.count, self._width = len(images), width
        #: Copies of the arguments that have `width` columns, for fewer or more images.
        self._pieces: list[Tensor] = []

    def taken(self) -> Tensor | None:
        """Return the argument, also if the model went through the images in parts."""
        if self.last is not None or not self._pieces:
            return self.last
        return torch.cat(self._pieces)[: self.count]

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") in _SQUASHES:
            first = next(_tensors([args, kwargs or {}]))
            self.last = first.clone() if has_rows(first, self.count) else None
            if self.last is None and first.ndim and first.shape[1:].numel() == self._width:
                self._pieces.append(first.reshape(len(first), -1).clone())
        return func(*args, **(kwargs or {}))


class Flow(Squashing):
    def __init__(self, images: Tensor) -> None:
        super().__init__(images)
        self.scores: list[Scores] = []
        self._bits = dict[int, int]()
        self._histories = WeakTensorKeyDictionary()
        self._histories[images] = History()
        #: The bits of tensors that were made from weights alone, such as a normalized matrix.
        self._from_weights = WeakTensorKeyDictionary()

    def of(self, tensor: Tensor) -> History:
        return self._histories.get(tensor, History())

    def is_hidden(self, tensor: Tensor) -> bool:
        """Say whether its way from the images led through code that cannot be watched."""
        return tensor not in self._histories

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, given = getattr(func, "__name__", ""), list(_tensors([args, kwargs or {}]))
        sources = [self._histories[tensor] for tensor in given if tensor in self._histories]
        result = super().__torch_function__(func, types, args, kwargs)
        known = len(self.scores)
        if sources and name in _SQUASHES and self.last is not None:
            self.scores.append(Scores(self.last, _SQUASHES[name]))
        made = list(_tensors(args[0] if name == "__setitem__" else result))
        if not made:
            return result
        bits = reduce(or_, map(self._bits_of, given), 0)
        if not sources:
            for tensor in made if bits else ():
                self._from_weights[tensor] = bits
            return result
        weights = reduce(or_, (source.weights for source in sources), bits)
        stays_squashed = all(s.squashed for s in sources) and not bits and name not in _LOGARITHMS
        history = History(
            weights,
            squashed=stays_squashed
            or name in _RECIPROCALS
            or _SQUASHES.get(name) in ("sigmoid", "softmax"),
            scores=reduce(or_, (source.scores for source in sources)),
        )
        if bits and has_rows(made[0], self.count):
            self.scores.append(Scores(made[0].clone()))
        if len(self.scores) > known:
            history = replace(history, scores=1 << known)
        for tensor in made:
            if not isinstance(tensor, nn.Parameter):
                self._histories[tensor] = history
        return result

    def _bits_of(self, tensor: Tensor) -> int:
        if isinstance(tensor, nn.Parameter) and tensor.ndim > 1:
            return self._bits.setdefault(id(tensor), 1 << len(self._bits))
        return self._from_weights.get(tensor, 0)


def has_rows(value: object, count: int) -> bool:
    """Say whether it is a row of numbers for each of `count` images."""
    if not (isinstance(value, Tensor) and value.is_floating_point()):
        return False
    if value.ndim < 2 and count == 1:  # squeeze() took the images' axis too
        return True
    return value.ndim > 0 and len(value) == count and value.shape[2:].numel() == 1


def _tensors(value: object) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, tuple | list | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _tensors(part)
