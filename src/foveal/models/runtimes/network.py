"""`Network`: a file's graph of operations, in terms that are the same for every runtime."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch

from foveal.errors import FovealError
from foveal.models.wrong_files import IN_A_FUNCTION
from foveal.stats.arrays import Array

Shape = tuple[int, ...]
WRAP_IN_FUNCTION = f"{IN_A_FUNCTION[0].upper()}{IN_A_FUNCTION[1:]}."
#: So many images share a pass, if the file takes any number. More would overflow the caches.
_FOR_EACH_THREAD = 4


class Kind(Enum):
    """What an operation does to the places in a picture."""

    #: Each place keeps its values, perhaps in another type of number.
    COPY = auto()
    #: Each place gets new values from its own: ReLU, a product, a norm.
    IN_PLACE = auto()
    ADD = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    SOFTMAX = auto()
    LOG_SOFTMAX = auto()
    SIGMOID = auto()
    CONVOLUTION = auto()
    POOL = auto()
    RESIZE = auto()
    PAD = auto()
    #: A product of matrices, which mixes along the last axis.
    DENSE = auto()
    #: A mean, a sum or an extreme along some axes.
    REDUCE = auto()
    #: It keeps all values in their order, and gives them another shape.
    RESHAPE = auto()
    #: It copies values to other positions, as a transposition, a slice or a mirroring does.
    REARRANGE = auto()
    #: It reads only the shape, so its result does not depend on what the image shows.
    MEASURE = auto()
    #: Its result is a list of tensors, which has no shape.
    COLLECT = auto()
    UNKNOWN = auto()


AT_EACH_PLACE = (
    *(Kind.COPY, Kind.IN_PLACE, Kind.ADD, Kind.MULTIPLY, Kind.DIVIDE),
    *(Kind.SOFTMAX, Kind.LOG_SOFTMAX, Kind.SIGMOID),
)
MOVING = Kind.RESHAPE, Kind.REARRANGE


def kinds_by_name(names: dict[Kind, str]) -> dict[str, Kind]:
    return {name: kind for kind, listed in names.items() for name in listed.split()}


@dataclass(frozen=True)
class Operation:
    kind: Kind
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    #: The names of the layers that it belonged to before the export, as far as the file says.
    layers: tuple[str, ...] = ()


@dataclass(frozen=True)
class Quantization:
    """A stored integer q stands for the value scale x (q - zero)."""

    scale: float
    zero: int


@dataclass(frozen=True)
class Input:
    name: str
    #: None stands for an axis of any length.
    shape: tuple[int | None, ...]
    dtype: np.dtype[np.generic]


class Network(ABC):
    """A runtime fills in the graph, and writes `_run`."""

    #: What messages and reports call the format.
    format: ClassVar[str]
    #: The axes of height and width in the runtime's convolutions.
    grid_axes: ClassVar[tuple[int, int]]

    def __init__(
        self,
        path: Path,
        inputs: list[Input],
        outputs: dict[str, str],
        operations: list[Operation],
    ) -> None:
        """`outputs` has the tensor behind each output's name."""
        if len(inputs) != 1:
            raise FovealError(
                f"{path} takes {len(inputs)} inputs ({', '.join(one.name for one in inputs)}), and "
                f"Foveal passes only images. {WRAP_IN_FUNCTION} The function supplies the others."
            )
        self.path, self.input, self.outputs = path, inputs[0], outputs
        self.operations = _in_order(operations)
        self.axes = self._axes()
        #: How many images share a pass, or None for any number.
        self.batch = self.length("n")

    @abstractmethod
    def _run(self, feed: Array, tensors: tuple[str, ...]) -> list[Array]:
        """Return these tensors as the runtime gives them, for one input that it takes."""

    @abstractmethod
    def quantization(self, tensor: str) -> Quantization | None:
        """Return what the tensor's integers stand for, if it is quantized."""

    @abstractmethod
    def constant(self, tensor: str) -> Array | None:
        """Return the values that the file stores for the tensor, if it stores any."""

    @abstractmethod
    def metadata(self) -> dict[str, Any]:
        """Return the `mean`, `std` and `channels` that the file's author wrote into it."""

    @property
    @abstractmethod
    def is_quantized(self) -> bool:
        """Say whether values pass through it as integers."""

    @property
    def changes_when_read(self) -> bool:
        """Say whether a pass that hands out an inner tensor may give other scores."""
        return False

    def shapes(self, image: Array, tensors: Sequence[str]) -> list[Shape]:
        """Return the shape of each tensor in the pass of one image."""
        return [values.shape for values in self.values(image, tensors)]

    def first_batch_norm(self) -> tuple[str, Array, Array] | None:
        """Return the tensor that it normalizes, and its stored mean and variance."""
        return None

    def length(self, axis: str) -> int | None:
        """Return the input's length along "n", "c", "h" or "w", or None if it is free."""
        return self.input.shape[self.axes.index(axis)] if axis in self.axes else 1

    @cached_property
    def from_image(self) -> dict[str, Operation | None]:
        """Return each tensor that depends on what the image shows, with the operation behind it."""
        made: dict[str, Operation | None] = {self.input.name: None}
        for operation in self.operations:
            if operation.kind is not Kind.MEASURE and made.keys() & operation.inputs:
                made |= dict.fromkeys(operation.outputs, operation)
        return made

    def sources(self, operation: Operation) -> list[str]:
        """Return the operation's inputs without its weights and other constants."""
        return [name for name in operation.inputs if name in self.from_image]

    def before_copies(self, tensor: str) -> str:
        """Return the first tensor that has the same values as this one, in the same order."""
        while (made := self.from_image.get(tensor)) and made.kind in (Kind.COPY, Kind.RESHAPE):
            if made.inputs[0] not in self.from_image:
                break
            tensor = made.inputs[0]
        return tensor

    def try_batches(self, images: Array, output: str) -> None:
        """Pass one image at a time from now on, if two together do not give their own results.

        A file may promise any batch, and still have the batch of its export built in.
        """
        if self.batch:
            return
        alone = np.concatenate([self.rows(one[None], (output,))[0] for one in images])
        try:
            (together,) = self.rows(images, (output,))
        except FovealError:
            together = np.empty(0)
        if together.shape != alone.shape or not np.allclose(together, alone, 1e-4, 1e-5):
            self.batch = 1

    def rows(self, images: Array, tensors: tuple[str, ...]) -> list[Array]:
        """Return each tensor, with a first axis for the (N, C, H, W) images."""
        count, step = len(images), self.batch or _FOR_EACH_THREAD * torch.get_num_threads()
        if self.batch and (lacking := -count % step):  # copies fill a fixed batch
            images = np.resize(images, (count + lacking, *images.shape[1:]))
        passes = []
        for part in (images[start : start + step] for start in range(0, count, step)):
            found = self._run(self._laid_out(self._stored(part)), tensors)
            passes.append([self._with_rows(values, len(part)) for values in found])
        return [
            self._real(name, np.concatenate(parts)[:count])
            for name, parts in zip(tensors, zip(*passes, strict=True), strict=True)
        ]

    def values(self, image: Array, tensors: Sequence[str]) -> list[Array]:
        """Return the tensors of one image's pass, in their own shapes and without quantization."""
        found = self._run(self.feed(image), tuple(tensors))
        return [self._real(name, values) for name, values in zip(tensors, found, strict=True)]

    def feed(self, image: Array) -> Array:
        """Return the runtime's input for one image, which is (1, C, H, W)."""
        return self._laid_out(self._stored(image).repeat(self.batch or 1, axis=0))

    def as_received(self, images: Array) -> Array:
        """Return the images as they are after the input's rounding and clipping."""
        return self._real(self.input.name, self._stored(images))

    def _stored(self, images: Array) -> Array:
        if np.issubdtype(self.input.dtype, np.integer):
            stored = self.quantization(self.input.name) or Quantization(1, 0)
            limits = np.iinfo(self.input.dtype.name)
            images = images / np.float32(stored.scale)  # the only copy, since each costs time
            np.rint(images, out=images)
            images += stored.zero
            images.clip(limits.min, limits.max, out=images)
        return images.astype(self.input.dtype, copy=False)

    def _laid_out(self, images: Array) -> Array:
        if self.axes.endswith("c") and images.shape[1] == 1:
            images = images[:, 0, :, :, None]
        elif self.axes.endswith("c"):
            # NumPy copies whole channels several times as fast as it transposes.
            last = np.empty((len(images), *images.shape[2:], images.shape[1]), images.dtype)
            for channel in range(images.shape[1]):
                last[..., channel] = images[:, channel]
            images = last
        images = images if "c" in self.axes else images[:, 0]
        return np.ascontiguousarray(images if "n" in self.axes else images[0])

    def _with_rows(self, values: Array, count: int) -> Array:
        if values.shape[:1] == (count,):
            return values
        if count == 1:
            return values[None]
        raise FovealError(
            f"{self.path} returns the shape {values.shape} for {count} images, and not a row for "
            f"each. {WRAP_IN_FUNCTION}"
        )

    def _real(self, tensor: str, values: Array) -> Array:
        if values.dtype.kind in "iu" and (stored := self.quantization(tensor)):
            return (values.astype(np.float32) - stored.zero) * np.float32(stored.scale)
        return values

    def _axes(self) -> str:
        """Return the order of the input's axes. Colors lie on the one of length 1 or 3."""
        shape = self.input.shape
        orders = ["nchw", "nhwc"] if self.grid_axes == (2, 3) else ["nhwc", "nchw"]
        if len(shape) == 3:
            orders = ["hwc", "chw"] if 3 in shape else ["hwc", "nhw"]
        for order in orders:
            if len(order) == len(shape) and ("c" not in order or shape[order.index("c")] in (1, 3)):
                return order
        if len(shape) == 4 and (order := self._axes_at_first_convolution()):
            return order
        lengths = ", ".join(str(length or "any") for length in shape)
        raise FovealError(
            f"{self.path} takes an input of the shape ({lengths}), which is no batch of pictures "
            f"with one or three channels. {WRAP_IN_FUNCTION}"
        )

    def _axes_at_first_convolution(self) -> str:
        """Return the order of an input with any number of channels, if no step moves its axes."""
        order = "nchw" if self.grid_axes == (2, 3) else "nhwc"
        for operation in filter(None, self.from_image.values()):
            if operation.kind is Kind.CONVOLUTION:
                return "" if self.input.shape[order.index("c")] else order
            if operation.kind not in (*AT_EACH_PLACE, Kind.PAD, Kind.RESIZE):
                break
        return ""


def _in_order(operations: list[Operation]) -> list[Operation]:
    """Put each operation after those whose results it reads. Not every exporter does."""
    ordered, unmade = list[Operation](), {name for one in operations for name in one.outputs}
    while operations:
        later = []
        for operation in operations:
            if unmade.isdisjoint(operation.inputs):
                ordered.append(operation)
                unmade.difference_update(operation.outputs)
            else:
                later.append(operation)
        if len(later) == len(operations):  # a circle, which the runtime will refuse
            return ordered + later
        operations = later
    return ordered
