"""Note every operation that one pass performs on the images.

torch's own operations are watched, below any module or library. So a module, a Keras model,
TorchScript and an exported graph all look the same.
"""

import re
import weakref
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

PRODUCTS = ("mm", "addmm", "bmm", "baddbmm")
CONVOLUTIONS = ("convolution", "_convolution")
#: The place of a cell that shows no part of an image, such as padding or a class token.
NOWHERE = complex(torch.nan, torch.nan)
#: These read only the shape or the type of their argument.
_CONSTANTS = ("_like", "new_zeros", "new_ones", "new_full", "new_empty", "new_empty_strided")


@dataclass(eq=False, repr=False)
class Node:
    """One tensor that was computed from the images. A set of nodes is the sum of their `bit`s."""

    operation: str
    #: Names it in every pass, as `relu-17` names the result of the 17th ReLU.
    name: str
    shape: torch.Size
    bit: int
    #: The operation's arguments, with nodes in the place of such tensors.
    arguments: list[Any] = field(default_factory=list)
    inputs: list["Node"] = field(default_factory=list)
    #: Which of the operation's results it is.
    position: int = 0
    #: The nodes that it was computed from, with itself.
    history: int = 0
    #: Those of them that applied weights, and those that mirrored something.
    learned: int = 0
    mirrored: int = 0
    #: Where its cells lie on the images, once `places_of` has been asked.
    places: Any = ...

    def follows(self, other: "Node") -> bool:
        """Say whether it was computed from the other node, or is that node."""
        return bool(self.history & other.bit)


class Trace(TorchDispatchMode):
    """Within this block, each result gets a node. No result is kept alive but the `wanted` ones.

    `wanted` holds names of nodes. Their tensors are put in `kept`, and can be given a gradient.
    """

    def __init__(self, images: Tensor, wanted: Collection[str] = ()) -> None:
        super().__init__()
        self.nodes = [Node("images", "images", images.shape, bit=1, history=1)]
        self.kept: dict[str, tuple[Node, Tensor]] = {}
        #: The nodes whose tensors were changed in place, each with the node that they became.
        self.overwritten: dict[Node, Node] = {}
        self._wanted, self._counts = wanted, Counter[str]()
        self._latest = {id(images): (weakref.ref(images), self.nodes[0])}

    def node(self, tensor: Tensor) -> Node | None:
        """Return the tensor's node as it is now, or None if it did not come from the images."""
        found = self._latest.get(id(tensor))
        return found[1] if found and found[0]() is tensor else None

    def among(self, chosen: int) -> Iterator[Node]:
        """Yield a set of nodes, the latest first."""
        return (node for node in reversed(self.nodes) if node.bit & chosen)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        with torch._C.DisableTorchFunction():  # or other watchers would see what TorchScript runs
            result = func(*args, **(kwargs or {}))
            self._note(func, args, result)
        return result

    def _note(self, func: Any, args: Any, result: Any) -> None:
        name, inputs = func.overloadpacket.__name__, list[Node]()
        arguments = self._with_nodes(args[1:] if name == "copy_" else args, inputs)
        if not inputs or name.endswith(_CONSTANTS):
            return
        operation = name.removesuffix("_")
        for position, tensor in enumerate(result if isinstance(result, list | tuple) else [result]):
            if not isinstance(tensor, Tensor):
                continue
            before, node = (
                self.node(tensor),
                self._add(operation, tensor, arguments, inputs, position),
            )
            if before and name != operation:
                self.overwritten[before] = node
            if node.name in self._wanted:
                self.kept[node.name] = node, tensor
                if tensor.is_floating_point() and not _builds_graph(args):
                    tensor.requires_grad_()
            if name != operation and (base := tensor._base) is not None:
                self._write(node, tensor, base)

    def _with_nodes(self, values: Any, found: list[Node]) -> list[Any]:
        changed: list[Any] = []
        for value in values:
            if isinstance(value, Tensor) and (node := self.node(value)):
                found.append(node)
                changed.append(node)
            else:
                changed.append(self._with_nodes(value, found) if type(value) is list else value)
        return changed

    def _add(
        self,
        operation: str,
        tensor: Tensor,
        arguments: list[Any],
        inputs: list[Node],
        position: int = 0,
    ) -> Node:
        self._counts[operation] += 1
        name, bit = f"{operation}-{self._counts[operation]}", 1 << len(self.nodes)
        node = Node(operation, name, tensor.shape, bit, arguments, inputs, position, history=bit)
        for source in inputs:
            node.history |= source.history
            node.learned |= source.learned
            node.mirrored |= source.mirrored
        has_weights = operation in PRODUCTS and len(inputs) == 1
        if has_weights or operation in CONVOLUTIONS or operation == "_native_multi_head_attention":
            node.learned |= bit
        if operation in ("flip", "rot90"):
            node.mirrored |= bit
        self.nodes.append(node)
        self._latest[id(tensor)] = weakref.ref(tensor), node
        return node

    def _write(self, written: Node, view: Tensor, base: Tensor) -> None:
        """Note that a part of a larger tensor was overwritten, as by `canvas[:, 8:] = images`."""
        before = self.node(base)
        offset = view.storage_offset() - base.storage_offset()
        arguments = [before, written, base.stride(), view.stride(), offset]
        self._add("write", base, arguments, [written] if before is None else [before, written])


def names_operation(name: str) -> bool:
    return bool(re.fullmatch(r"\w+-\d+", name)) and hasattr(torch.ops.aten, name.split("-")[0])


def _builds_graph(arguments: Any) -> bool:
    """Say whether torch is about to link the result to the gradients of these arguments."""
    flat = (one for value in arguments for one in (value if type(value) is list else [value]))
    return torch.is_grad_enabled() and any(getattr(one, "requires_grad", False) for one in flat)
