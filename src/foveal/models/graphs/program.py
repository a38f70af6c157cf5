"""Run an exported graph step by step, as an ordinary module that takes any number of images.

Only PyTorch's own tensor operations are called, so a graph from a file cannot run Python code.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from foveal.errors import FovealError
from foveal.models.graphs.in_parts import InParts

#: Operations that reach beyond tensors.
BEYOND_TENSORS = "save", "from_file"
#: A part of the model that ran under no_grad. It is a graph of its own, within the graph.
WITHOUT_GRADIENTS = "wrap_with_set_grad_enabled"
_HAND_ON = "hand on"
_ARITHMETIC = "add sub mul floordiv truediv mod neg getitem eq ne lt le gt ge and_ or_"
#: Arithmetic on sizes, and the functions whose names tell Foveal of a ReLU or a final softmax.
_PLAIN: dict[str, Callable[..., Any]] = {
    _HAND_ON: lambda *values: values,
    **{f"_operator.{name}": getattr(operator, name) for name in _ARITHMETIC.split()},
    **{f"torch.{name}": getattr(torch, name) for name in ("sym_min", "sym_max", "sym_float")},
    **{f"aten.{name}.default": getattr(torch, name) for name in ("relu", "relu_", "log")},
    "aten.sigmoid.default": torch.sigmoid,
    "aten.sigmoid_.default": torch.sigmoid_,
    "aten.log_sigmoid.default": functional.logsigmoid,
    "aten.softmax.int": torch.softmax,
    "aten.log_softmax.int": torch.log_softmax,
    "aten._softmax.default": lambda scores, dim, _: torch.softmax(scores, dim),
    "aten._log_softmax.default": lambda scores, dim, _: torch.log_softmax(scores, dim),
    # A view needs the memory layout that the images had in the export.
    "aten.view.default": torch.reshape,
}
#: These only hold the graph to the sizes, types and device with which it was exported.
_CHECKS = "aten._assert", "aten.sym_constrain_range"
_TO_A_SHAPE = "aten.view.", "aten.reshape.", "aten._unsafe_view.", "aten.expand."


@dataclass(frozen=True)
class Value:
    """The input, a weight or a step's result, by its name in the graph."""

    name: str


@dataclass(frozen=True)
class Step:
    #: Such as "aten.conv2d.default".
    operation: str
    arguments: list[Any]
    keywords: dict[str, Any]
    #: One name, or a list of them where the operation gives several tensors.
    result: str | list[str]


@dataclass(frozen=True)
class Graph:
    name: str
    images: str
    #: Of the images in the export. A side that may vary is None.
    shape: tuple[int | None, ...]
    steps: Sequence[Step]
    #: A `Value`, or a tuple or dictionary of them.
    returned: Any
    #: By each value's name, the dotted name of its weight.
    weights: Mapping[str, str]

    def __deepcopy__(self, _: object) -> Self:
        return self


def inlined(call: Step, inputs: list[str], steps: list[Step], outputs: list[Value]) -> list[Step]:
    """Return an inner graph's steps, with names of their own, to take the place of its call."""

    def own(value: Any) -> Any:
        return f"{call.result}/{value}"

    def renamed(values: Any) -> Any:
        return tree_map_only(Value, lambda value: Value(own(value.name)), values)

    inner = (
        Step(
            one.operation, renamed(one.arguments), renamed(one.keywords), tree_map(own, one.result)
        )
        for one in steps
    )
    first = Step(_HAND_ON, call.arguments, {}, list(map(own, inputs)))
    return [first, *inner, Step(_HAND_ON, renamed(outputs), {}, call.result)]


class ExportedGraph(InParts):
    def __init__(self, graph: Graph, tensors: Mapping[str, Tensor]) -> None:
        super().__init__()
        if len(graph.shape) != 4:
            raise FovealError(
                f"{graph.name} takes a tensor with {len(graph.shape)} axes. Export it with one "
                "input of the shape (images, channels, height, width)."
            )
        steps = [step for step in graph.steps if not step.operation.startswith(_CHECKS)]
        self.graph = replace(graph, steps=steps)
        self.functions = [_function(graph.name, step) for step in steps]
        self.last_uses = _last_uses(self.graph)
        for name, tensor in tensors.items():
            self._hold(name, tensor)
        self.batch = graph.shape[0] or 0
        if self.batch and all(graph.shape):
            sides = [side or 1 for side in graph.shape[1:]]
            self.free_batch(sides, next(self.parameters(), torch.zeros(())))

    def _run(self, images: Tensor) -> Any:
        graph = self.graph
        values: dict[str, Any] = {
            key: reduce(getattr, name.split("."), self) for key, name in graph.weights.items()
        }
        values[graph.images] = images

        def given(argument: Any) -> Any:
            if isinstance(argument, list):
                return [given(part) for part in argument]
            if isinstance(argument, torch.device):
                return images.device
            return values[argument.name] if isinstance(argument, Value) else argument

        for step, function, done in zip(graph.steps, self.functions, self.last_uses, strict=True):
            arguments = given(step.arguments)
            if graph.shape[0] not in (None, len(images)) and step.operation.startswith(_TO_A_SHAPE):
                arguments[1] = _for_batch(step, arguments[0], arguments[1], images, graph.shape[0])
            result = function(*arguments, **{k: given(v) for k, v in step.keywords.items()})
            if isinstance(step.result, str):
                values[step.result] = result
            else:
                values.update(zip(step.result, result or (), strict=False))
            for name in done:
                values.pop(name, None)
        return tree_map(given, graph.returned)

    def _hold(self, name: str, tensor: Tensor) -> None:
        *path, last = name.split(".")
        owner: nn.Module = self
        for part in path:
            if not hasattr(owner, part):
                owner.add_module(part, nn.Module())
            owner = owner.get_submodule(part)
        if isinstance(tensor, nn.Parameter):
            owner.register_parameter(last, tensor)
        else:
            owner.register_buffer(last, tensor)


def _function(model: str, step: Step) -> Callable[..., Any]:
    if step.operation in _PLAIN:
        return _PLAIN[step.operation]
    library, name, overload = [*step.operation.split("."), "", ""][:3]
    overloads: Any = getattr(torch.ops.aten, name, None)
    is_known = library == "aten" and name not in BEYOND_TENSORS and hasattr(overloads, "overloads")
    if not (is_known and overload in overloads.overloads()):
        raise FovealError(
            f"{model} uses the operation {step.operation}, which Foveal does not run. Give "
            "foveal.audit the model that it was exported from, or a function that runs it."
        )
    function = getattr(overloads, overload)
    named = (argument.name for argument in function._schema.arguments)
    said = dict(zip(named, step.arguments, strict=False)) | step.keywords
    drops = said.get("train") and said.get("p")
    if drops or (said.get("training") and said.get("running_mean")):
        raise in_training(model)
    return function


def in_training(model: str) -> FovealError:
    return FovealError(
        f"{model} was saved in training mode, so its answer for an image is random or depends on "
        "the other images. Call model.eval() before you trace or export it."
    )


def _for_batch(step: Step, tensor: Tensor, shape: list[int], images: Tensor, old: int) -> list[int]:
    """Return a shape whose first side follows the batch. `free_batch` checks this guess."""
    if not shape or shape[0] < 0 or shape[0] % old:
        return shape
    if step.operation.startswith("aten.expand."):
        follows = shape[0] == old or len(tensor) not in (1, shape[0])
    elif -1 in shape:
        follows = tensor.ndim > 1 and len(tensor) % len(images) == 0
    else:
        follows = tensor.numel() != torch.Size(shape).numel()
    return [shape[0] // old * len(images), *shape[1:]] if follows else shape


def _last_uses(graph: Graph) -> list[list[str]]:
    """Return for each step the values that nothing reads after it, so that they can be freed."""
    seen = {value.name for value in tree_leaves(graph.returned) if isinstance(value, Value)}
    found = []
    for step in reversed(graph.steps):
        read = tree_leaves([step.arguments, step.keywords])
        found.append(list({one.name for one in read if isinstance(one, Value)} - seen))
        seen.update(found[-1])
    return found[::-1]
