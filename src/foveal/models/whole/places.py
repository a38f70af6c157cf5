"""Work out where on the images each cell of a traced tensor lies.

An operation that only moves values is repeated on their places. A convolution, a pooling or a
resizing spreads its cells evenly over its input's frame, as every CAM assumes. All others leave
their cells in place.

Places have one cell along each axis on which they do not vary, such as that of the channels.
"""

import math
import re
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from foveal.models.whole.frames import Frames
from foveal.models.whole.trace import CONVOLUTIONS, NOWHERE, PRODUCTS, Node


@dataclass(frozen=True)
class Lost:
    """The cells still form a picture, but it does not lie on the image in any fixed way."""

    #: Completes "The model ...".
    reason: str


#: None stands for values that belong to no place, as after pooling.
Places = Tensor | Lost | None

BENT = Lost("bends or rearranges the image")
_WARPED = Lost("warps each image in a way that it computes from that image")
_MIXED = Lost("mixes features from different places of the image")
RESHAPES = ("view", "_unsafe_view", "_reshape_alias", "squeeze", "unsqueeze")
MOVES = (
    *("permute", "transpose", "t", "expand", "repeat", "flip", "rot90", "roll", "cat", "stack"),
    *("slice", "select", "split", "split_with_sizes", "unsafe_split", "unbind", "index"),
    *("index_select", "gather", "unfold", "im2col", "pixel_shuffle", "pixel_unshuffle"),
)
_REDUCTIONS = (
    *("mean", "sum", "amax", "amin", "max", "min", "logsumexp", "var", "std", "var_mean"),
    *("std_mean", "prod", "median"),
)
_RESAMPLING = re.compile(r"_?convolution|.*pool2d.*|_?upsample_\w+2d.*")
_PADDING = re.compile(r"constant_pad_nd|(reflection|replication)_pad2d")
#: Values that lie up to this many cells apart count as being in one place.
_NEAR = 1.1


def places_of(node: Node) -> Places:
    """Return the node's places. Only the nodes that decide them are visited, each of them once."""
    waiting = [node]
    while waiting:
        sources = _sources(waiting[-1]) if waiting[-1].places is ... else []
        if unknown := [source for source in sources if source.places is ...]:
            waiting += unknown
        elif (ready := waiting.pop()).places is ...:
            try:
                ready.places = _computed(ready, sources)
            except (RuntimeError, LookupError, TypeError, ValueError):  # an unforeseen use of it
                ready.places = _unknown(ready)
    found: Places = node.places
    return found


def is_spread(node: Node) -> bool:
    """Say whether it has enough axes to be a picture, and not only a number for each channel."""
    sides = node.shape if len(node.shape) == 3 else node.shape[1:]  # tokens may come first
    return sum(side > 1 for side in sides) > 1


def _sources(node: Node) -> list[Node]:
    """Return the inputs that decide the node's places."""
    if len(node.inputs) < 2 or node.operation in (*MOVES, "write", "grid_sampler_2d"):
        return node.inputs
    if node.operation in PRODUCTS:
        return [one for one in node.arguments[-2:] if isinstance(one, Node)]
    if "attention" in node.operation or node.operation in CONVOLUTIONS:
        return node.inputs[:1]
    first = min(node.inputs, key=lambda one: one.bit)
    is_trunk = first.shape == node.shape and all(
        one is first or (one.follows(first) and one.learned != first.learned) for one in node.inputs
    )
    if is_trunk and first.mirrored == node.mirrored & ~node.bit:  # as in x + block(x)
        return [first]
    return [one for one in node.inputs if is_spread(one)] or node.inputs


def _computed(node: Node, sources: list[Node]) -> Places:
    operation = node.operation
    if operation == "images":
        return Frames.of_images(node.shape[0]).cells(*node.shape[2:])[:, None]
    for source in sources:
        if isinstance(source.places, Lost):
            return source.places
    if not (placed := [source for source in sources if source.places is not None]):
        return None
    first = placed[0]
    if operation in RESHAPES:
        return _reshaped(first, node.shape)
    if operation in PRODUCTS:
        return _multiplied(node, placed)
    if operation == "write":
        return _written(node)
    if operation in MOVES and _reads(node.arguments[0], placed):
        return _moved(node, placed)
    if operation in _REDUCTIONS or operation == "linalg_vector_norm":
        return _reduced(node, first)
    if operation == "grid_sampler_2d":
        return _sampled(node, first)
    if _PADDING.fullmatch(operation):
        return _padded(first, node.arguments[1])
    if _RESAMPLING.fullmatch(operation) and len(node.shape) in (3, 4):
        return _resampled(node, first)
    if operation in ("sort", "topk"):
        return None
    return _in_place(node, placed)


def _unknown(node: Node) -> Places:
    unknown = Lost(f"uses the operation '{node.operation}', which Foveal cannot follow")
    return unknown if is_spread(node) else None


def _in_place(node: Node, placed: list[Node]) -> Places:
    """Return the places of the most detailed input, if those of the others agree."""
    fitting = [
        one.places[(None,) * (len(node.shape) - len(one.shape))]
        for one in placed
        if len(one.shape) <= len(node.shape)
        and all(a in (1, b) for a, b in zip(one.shape[::-1], node.shape[::-1], strict=False))
    ]
    if not fitting:
        return _unknown(node)
    best: Tensor = max(fitting, key=Tensor.numel)
    for other in fitting:
        if other is not best and other.shape == best.shape and _far(other - best, best):
            return _MIXED
    return best


def _reshaped(source: Node, shape: torch.Size) -> Tensor:
    places, old, kept = source.places, source.shape, 0
    while kept < min(len(old), len(shape)) and old[-1 - kept] == shape[-1 - kept]:
        kept += 1
    ending = places.shape[len(old) - kept :]  # these axes stay, and so need not be filled
    filled = places.expand((*old[: len(old) - kept], *ending))
    return _compact(filled.reshape((*shape[: len(shape) - kept], *ending)))


def _reads(argument: Any, placed: list[Node]) -> bool:
    return any(one in placed for one in _nodes_in(argument))


def _nodes_in(argument: Any) -> list[Node]:
    values = argument if isinstance(argument, list) else [argument]
    return [value for value in values if isinstance(value, Node)]


def _moved(node: Node, placed: list[Node]) -> Places:
    given, *options = node.arguments
    if any(map(_nodes_in, options)):
        return _WARPED
    first, axis = placed[0].places, options[0] if options else 0
    are_channels = (
        node.operation == "cat" and axis and all(p.places.shape[axis] == 1 for p in placed)
    )
    if are_channels and all(_same(one.places, first) for one in placed):
        return first
    values = [_filled(one) for one in given] if isinstance(given, list) else _filled(given)
    if node.operation == "im2col" and any(options[2]):  # it would pad with zeros, which are places
        high, wide = options[2]
        values = functional.pad(values, (wide, wide, high, high), value=torch.nan)  # type: ignore[arg-type]
        options[2] = [0, 0]
    result = getattr(torch.ops.aten, node.operation)(values, *map(_on_processor, options))
    result = _compact(result if isinstance(result, Tensor) else result[node.position])
    if node.operation == "slice" and len(options) == 4 and options[3] > 1 and len(node.shape) == 4:
        result = _strided(result, first, *options)
    return None if result.isnan().all() else result


def _strided(taken: Tensor, places: Tensor, axis: int, start: int, end: int, step: int) -> Tensor:
    """Spread every n-th cell of a side over that whole side, as a convolution's stride does."""
    side, count = places.shape[axis], taken.shape[axis]
    if axis % 4 == 0 or side == 1 or (start or 0) >= step or (end or side) < side:
        return taken
    return _spread(taken, places, axis, (start or 0) + step * torch.arange(count))


def _spread(taken: Tensor, places: Tensor, axis: int, numbers: Tensor) -> Tensor:
    """Shift the cells that were taken at these numbers, so that they fill the side evenly."""
    side, count = places.shape[axis], len(numbers)
    cell = places.narrow(axis, side // 2 - 1, 2).diff(dim=axis)
    shifts = (torch.arange(count, dtype=torch.float64) + 0.5) * side / count - 0.5 - numbers
    return taken + cell * shifts.view(-1, *[1] * (places.ndim - 1 - axis % places.ndim))


def _written(node: Node) -> Tensor:
    before, written, strides, view_strides, offset = node.arguments
    places = torch.empty_strided(node.shape, strides, dtype=torch.complex128)
    places.copy_(_filled(before)) if before else places.fill_(NOWHERE)
    places.as_strided(written.shape, view_strides, offset).copy_(_filled(written))
    return _compact(places)


def _multiplied(node: Node, placed: list[Node]) -> Places:
    """A matrix product keeps the places of its left factor's rows, or of its right's columns."""
    for factor, axis in zip(node.arguments[-2:], (-1, -2), strict=True):
        if isinstance(factor, Node) and factor in placed:
            return _merged(factor.places, [axis])
    return None


def _reduced(node: Node, source: Node) -> Places:
    position = 2 if node.operation == "linalg_vector_norm" else 1
    axes = node.arguments[position] if len(node.arguments) > position else None
    if not isinstance(axes, int | list) or axes == []:
        return None
    axes = [axes] if isinstance(axes, int) else axes
    if (places := _merged(source.places, axes)) is None or len(node.shape) == places.ndim:
        return places
    return places.squeeze(axes)


def _merged(places: Tensor, axes: list[int]) -> Tensor | None:
    """Return the mean place along some axes, or None if more than one cell is merged."""
    if all(places.shape[axis] == 1 for axis in axes):
        return places
    known = ~places.isnan()
    mean = places.where(known, 0).sum(axes, keepdim=True) / known.sum(axes, keepdim=True)
    return None if _far(places - mean, mean) else _compact(mean)


def _far(offsets: Tensor, places: Tensor) -> bool:
    """Say whether any offset is more than a cell of these places. Pooled ones have no cells."""
    steps = [
        float(places.narrow(axis, 0, min(side, 8)).diff(dim=axis).abs().nanmedian())
        for axis, side in enumerate(places.shape)
        if side > 1
    ]
    cell = max((step for step in steps if step < 2), default=0)
    return bool((offsets.abs() > _NEAR * cell + 1e-6).any())


def _padded(source: Node, amounts: list[int]) -> Tensor:
    places, amounts = source.places, list(amounts)
    for axis in range(-1, -1 - len(amounts) // 2, -1):
        pair, side = slice(-2 * axis - 2, -2 * axis), places.shape[axis]
        if side == 1 < source.shape[axis]:  # more channels
            amounts[pair] = 0, 0
        elif source.learned and side > 1 and side % 2 and amounts[pair] == [0, 1]:
            # It evens out an odd side, as Swin does before it merges cells.
            numbers = torch.arange(side + 1).clamp(max=side - 1)
            places = _spread(places.index_select(axis, numbers), places, axis, numbers)
            amounts[pair] = 0, 0
    return functional.pad(places, amounts, value=torch.nan)


def _resampled(node: Node, source: Node) -> Places:
    places = source.places
    if node.operation in CONVOLUTIONS:
        if (places := _merged(places, [1])) is None:
            return _MIXED
        if len(node.shape) == 3:  # along a row of tokens
            return places if node.shape[2] == source.shape[2] else None
    size = node.shape[-2:]
    if size.numel() == 1:
        return None
    if size == source.shape[-2:]:
        return places
    planes = places.expand(*places.shape[:-2], *source.shape[-2:]).flatten(0, -3)
    if (frames := Frames.fitted(_without_own_padding(node, planes))) is None:
        return BENT
    return frames.cells(*size).view(*places.shape[:-2], *size)


def _without_own_padding(node: Node, planes: Tensor) -> Tensor:
    """Cut off a margin that only lets a convolution or a pooling keep the size of its input."""
    if node.operation in CONVOLUTIONS:
        strides = node.arguments[3]
    elif node.operation.startswith(("max_pool", "avg_pool")):
        strides = (len(node.arguments) > 2 and node.arguments[2]) or node.arguments[1]
    else:
        return planes
    known = ~planes[0].isnan()
    for axis, stride in ((1, strides[0]), (2, strides[-1])):
        lines = known.any(dim=2 - axis).nonzero()
        if len(lines) and math.ceil(len(lines) / stride) == node.shape[axis - 3]:
            planes = planes.narrow(axis, int(lines[0]), len(lines))
    return planes


def _sampled(node: Node, source: Node) -> Places:
    _, points, _, _, aligns_corners = node.arguments
    if isinstance(points, Node):
        return _WARPED
    if (frames := Frames.fitted(_filled(source)[:, 0])) is None:
        return BENT
    u, v = points.detach().cpu().double().unbind(dim=3)
    if aligns_corners:
        u, v = u * (1 - 1 / source.shape[3]), v * (1 - 1 / source.shape[2])
    return frames.at(u, v)[:, None]


def _filled(value: Node | Tensor) -> Tensor:
    """Return a place for each of a tensor's values."""
    known = isinstance(value, Node) and isinstance(value.places, Tensor)
    places = value.places if known else torch.tensor(NOWHERE, dtype=torch.complex128)  # type: ignore[union-attr]
    return places.expand(value.shape)


def _compact(places: Tensor) -> Tensor:
    for axis in reversed(range(places.ndim)):
        if places.shape[axis] > 1:
            first, last = places.narrow(axis, 0, 1), places.narrow(axis, -1, 1)
            if places.stride(axis) == 0 or (_same(first, last) and _same(first, places)):
                places = first
    return places


def _same(first: Tensor, second: Tensor) -> bool:
    if first is second:
        return True
    fits = all(a in (1, b) for a, b in zip(first.shape, second.shape, strict=True))
    return fits and first.allclose(second, rtol=0, atol=1e-8, equal_nan=True)


def _on_processor(option: Any) -> Any:
    if isinstance(option, list):
        return [_on_processor(one) for one in option]
    return option.cpu() if isinstance(option, Tensor) else option
