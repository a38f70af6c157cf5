"""Open TorchScript, and run it as an ordinary module that shows its last function."""

import copy
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor
from torch.jit import ScriptModule
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_map_only

from foveal.errors import FovealError
from foveal.models.borrow import borrowed
from foveal.models.failures import ModelFailure
from foveal.models.graphs.in_parts import InParts
from foveal.models.graphs.program import BEYOND_TENSORS, in_training
from foveal.models.memory import is_out_of_memory

_CALLS_BEYOND = re.compile(rf"\b(?:torch|aten)\W+({'|'.join(BEYOND_TENSORS)})\b".encode())
_SQUASHES: dict[str, Callable[[Tensor], Tensor]] = {
    "softmax": partial(torch.softmax, dim=1),
    "log_softmax": partial(torch.log_softmax, dim=1),
    "sigmoid": torch.sigmoid,
}
_LAYERS = "linear", "addmm", "mm", "convolution", "conv2d"
_COPYING, _RESHAPING = ("to_copy", "clone"), ("squeeze_", "unsqueeze_")


def read_file(path: Path) -> ScriptModule:
    """Load the file. Its code is TorchScript, which PyTorch runs without Python or its pickle."""
    try:
        with zipfile.ZipFile(path) as archive:
            sources = (archive.read(name) for name in archive.namelist() if name.endswith(".py"))
            if call := next(filter(None, map(_CALLS_BEYOND.search, sources)), None):
                raise FovealError(
                    f"{path} calls torch.{call[1].decode()}, which uses other files, and Foveal "
                    "does not run that. If you trust it, give foveal.audit torch.jit.load(path)."
                )
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:  # it is deprecated
            return torch.jit.load(file, map_location="cpu")
    except (RuntimeError, zipfile.BadZipFile) as error:
        cause = " ".join(str(error).split())[:300]
        raise FovealError(
            f"{path} cannot be loaded as TorchScript: {cause} If it needs a library's own "
            "operations, import that library and give foveal.audit torch.jit.load(path)."
        ) from None


class TorchScript(InParts):
    """Repeats the script's last softmax or sigmoid in Python, where `Output` finds the logits."""

    def __init__(self, script: ScriptModule, name: str) -> None:
        super().__init__()
        if not hasattr(script, "forward"):
            raise FovealError(f"{name} has no method forward. Give a function that calls it.")
        if hasattr(script, "training"):
            self.script = script
        else:  # it is frozen, and has no weights and no mode, as a submodule would
            vars(self)["script"] = script
        nodes = list(_nodes(script.inlined_graph))
        if any(map(_trains, nodes)):
            raise in_training(name)
        self.is_quantized = any("quantize" in node.kind() for node in nodes)
        self.name, self._is_tried = name, False

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Copy it without a graph, by which torch would tie the new weights to the old ones."""
        new = memo[id(self)] = type(self).__new__(type(self))
        with torch.no_grad():
            vars(new).update(copy.deepcopy(vars(self), memo))
        for own, old in zip(new.parameters(), self.parameters(), strict=True):
            own.requires_grad_(old.requires_grad)
        return new

    def forward(self, images: Tensor) -> Any:
        if not self._is_tried:  # a trace of one image can be tied to one, as by len(images)
            with borrowed(self), _disable_current_modes(), torch._C.DisableTorchFunction():
                self.batch = 1
                self._is_tried = self.free_batch(images.shape[1:], images)
        return super().forward(images)

    def _run(self, images: Tensor) -> Any:
        try:
            # The optimizer would fuse operations, and so hide them.
            with torch.jit.optimized_execution(False), _Ends() as ends:
                returned = self.script(images)
        except RuntimeError as error:
            if is_out_of_memory(error):
                raise
            # A traceback comes first. TorchScript loses the words of a watched operation's error.
            cause = str(error).strip().rpartition("\n")[2].removeprefix("RuntimeError:")
            raise ModelFailure(
                f"{self.name} failed on images of the shape {tuple(images.shape)}.{cause} Give the "
                "size and the channels of its training. If it is a trace, make it with one image."
            ) from error
        return tree_map_only(Tensor, partial(ends.repeated, images), returned)


class _Ends(TorchDispatchMode):
    """Notes each layer's result that has a row for each image, and each softmax or sigmoid."""

    def __init__(self) -> None:
        super().__init__()
        #: The operation, its input and its result, while that is unchanged.
        self.made: list[tuple[str, Tensor, Tensor]] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = func.overloadpacket.__name__.removeprefix("_")
        with torch._C.DisableTorchFunction():  # `Flow` must not take these for the model's tensors
            result = func(*args, **(kwargs or {}))
            if (name in _SQUASHES or name in _LAYERS) and result.shape[2:].numel() == 1:
                self.made.append((name, args[0], result))
            elif name in _COPYING and (source := self._source(args[0])):
                self.made.append((*source, result))
            elif func._schema.is_mutable and name not in _RESHAPING:
                self.made = [one for one in self.made if not _shares_memory(one[2], args[0])]
        return result

    def repeated(self, images: Tensor, output: Tensor) -> Tensor:
        """Return the output, as made from the images if it is known how it ends."""
        if not (source := self._source(output)):
            return output
        name, given = source
        if name in _LAYERS:
            return output.to(images)
        again = _SQUASHES[name](given.to(images).reshape(len(images), -1))
        return again if again.flatten().allclose(output.flatten().to(again), atol=1e-2) else output

    def _source(self, tensor: Tensor) -> tuple[str, Tensor] | None:
        """Return the operation whose result it is, and that one's input.

        Equal numbers would not tell, since the members of an ensemble can agree.
        """
        for name, given, result in reversed(self.made):
            if result.numel() == tensor.numel() and _shares_memory(result, tensor):
                return name, given
        return None


def _shares_memory(result: Tensor, other: object) -> bool:
    return isinstance(other, Tensor) and torch._C._is_alias_of(result, other)  # type: ignore[attr-defined]


def _nodes(block: Any) -> Iterator[Any]:
    for node in block.nodes():
        yield node
        for inner in node.blocks():
            yield from _nodes(inner)


def _trains(node: Any) -> bool:
    """Say whether a trace has fixed a dropout or a batch norm to its behavior in training."""
    if node.kind() not in ("aten::dropout", "aten::batch_norm"):
        return False
    given = list(node.inputs())
    if node.kind() == "aten::dropout":
        return bool(given[1].toIValue() and given[2].toIValue())
    return bool(given[5].toIValue()) and given[3].type().kind() != "NoneType"
