"""Find the tensors of a network whose grid lies on the whole picture, and the one that CAMs read.

The picture's two axes are followed through the graph. A tensor is offered only if every operation
before it is known to keep them. So none is offered after a crop, a mirroring, a warp or a
division into tokens, where a map could lie in the wrong place.
"""

import re
from dataclasses import dataclass, replace
from itertools import permutations
from math import prod

import numpy as np

from foveal.errors import FovealError, suggest
from foveal.models.runtimes.network import AT_EACH_PLACE, MOVING, Kind, Network, Operation, Shape
from foveal.stats.arrays import Array

JOIN = "+"
#: The most cells that a convolution's own padding adds to an axis: 3 on each side, for 7 x 7.
_OWN_PADDING = 6
_WINDOWS = Kind.CONVOLUTION, Kind.POOL
#: A head may turn a grid into one row of numbers by these.
_COLLAPSING = *_WINDOWS, *MOVING, Kind.REDUCE, Kind.DENSE


@dataclass(frozen=True)
class Grid:
    #: The tensor's axes that run down and across the picture.
    axes: tuple[int, int]
    #: If it has a frame, which the next convolution or pooling must take off: the size inside.
    padded: tuple[int, int] | None = None
    #: Whether a convolution came before it, so that it is more than the picture itself.
    learned: bool = False

    def size(self, shape: Shape) -> tuple[int, int]:
        return shape[self.axes[0]], shape[self.axes[1]]


class Grids:
    """The layers of one network, at the size of one image of noise, which is (1, C, H, W)."""

    def __init__(self, network: Network, noise: Array) -> None:
        self._network, self._noise = network, noise
        made = {name: one for name, one in network.from_image.items() if one}
        tensors = [name for name, one in made.items() if one.kind is not Kind.COLLECT]
        self._shapes = dict(zip(tensors, network.shapes(noise, tensors), strict=True))
        self._shapes[network.input.name] = network.feed(noise).shape
        self._grids = {network.input.name: Grid((network.axes.index("h"), network.axes.index("w")))}
        self._values = self._of_rearrangements()
        for name in tensors:
            if (grid := self._after(made[name], name)) and prod(grid.size(self._shapes[name])) > 1:
                self._grids[name] = grid
        self._values = {}
        #: Each offered tensor, by a name that a method's key and a file's name can hold.
        self.layers: dict[str, str] = {}
        for tensor in filter(self._is_offered, self._grids):
            name = re.sub(r"[^\w-]+", ".", tensor.removesuffix("_output_0")).strip(".")
            self.layers[f"{name}.{len(self.layers)}" if name in self.layers else name] = tensor

    def default(self, scores: str) -> str | None:
        """Name the last layers, through which all of the image passes on its way to the scores.

        An ensemble has several. There are none if anything but a plain head follows.
        """
        last, seen, waiting = set(), set(), [scores]
        while waiting:
            if (tensor := waiting.pop()) in seen:
                continue
            seen.add(tensor)
            if tensor in self._grids:
                last.add(tensor)
            elif (operation := self._network.from_image.get(tensor)) and self._is_head(tensor):
                waiting += self._network.sources(operation)
            else:
                return None
        names = [name for name, tensor in self.layers.items() if tensor in last]
        return JOIN.join(names) if len(names) == len(last) else None

    def finer(self, layer: str) -> str | None:
        """Name the last layer whose grid is one step finer. Joined branches have none."""
        cells = {name: prod(self.size(name)) for name in self.layers}
        finer = [name for name in cells if cells[name] > cells.get(layer, np.inf)]
        return min(reversed(finer), key=cells.__getitem__, default=None)

    def named(self, wanted: str) -> str:
        """Find a tensor by its name, or by that of the layer or module that it was the end of."""
        if wanted not in self.layers.values() and JOIN in wanted:
            return JOIN.join(map(self.named, wanted.split(JOIN)))
        for name, tensor in reversed(self.layers.items()):
            operation = self._network.from_image[tensor]
            assert operation
            is_last_conv = wanted == "last-conv" and operation.kind is Kind.CONVOLUTION
            if wanted in (name, tensor, *operation.layers) or is_last_conv:
                return name
        last = ", ".join(list(self.layers)[-8:])
        others = suggest(wanted, self.layers, f"The last ones that do are {last}.")
        raise FovealError(
            f"The {self._network.format} model has no layer '{wanted}' whose grid is known to lie "
            f"on the whole picture. {others if last else 'It has no such layer at all.'}"
        )

    def size(self, layer: str) -> tuple[int, int]:
        return self._grids[self.layers[layer]].size(self._shapes[self.layers[layer]])

    def activations(self, layer: str, rows: Array) -> Array:
        """Turn the layer's row for each image into (N, channels, height, width)."""
        tensor = self.layers[layer]
        values = rows.reshape(len(rows), *self._shapes[tensor][1:])
        return np.ascontiguousarray(np.moveaxis(values, self._grids[tensor].axes, (2, 3)))

    def _is_offered(self, tensor: str) -> bool:
        grid, shape = self._grids[tensor], self._shapes[tensor]
        has_rows = len(shape) == 4 and shape[0] == (self._network.batch or 1) and 0 not in grid.axes
        return has_rows and grid.learned and not grid.padded

    def _is_row(self, tensor: str) -> bool:
        """Say whether it is one row of numbers for each image, with no places in it."""
        if tensor in self._grids or tensor not in self._shapes:
            return False
        shape = self._shapes[tensor]
        each = shape[1:] if shape[:1] == (self._network.batch,) else shape
        return sum(length > 1 for length in each) <= 1

    def _is_head(self, tensor: str) -> bool:
        operation = self._network.from_image[tensor]
        if operation is None or tensor not in self._shapes:
            return False
        sources = self._network.sources(operation)
        if all(map(self._is_row, sources)):
            return True
        is_flattened = operation.kind in MOVING and self._keeps_all(sources[0], tensor)
        return is_flattened or (self._is_row(tensor) and operation.kind in _COLLAPSING)

    def _keeps_all(self, source: str, tensor: str) -> bool:
        return prod(self._shapes.get(source, ())) == prod(self._shapes[tensor])

    def _after(self, operation: Operation, tensor: str) -> Grid | None:
        """Return the grid of an operation's result, if it is sure to lie on the whole picture."""
        # A row, such as a squeeze-and-excitation's weights, acts on all places alike.
        sources = [one for one in self._network.sources(operation) if not self._is_row(one)]
        if not sources or not all(one in self._grids for one in sources):
            return None
        kind, grid = operation.kind, self._grids[sources[0]]
        before, after = self._shapes[sources[0]], self._shapes[tensor]
        if kind in MOVING:
            return self._rearranged(sources[0], tensor) if len(sources) == 1 else None
        if any(len(self._shapes[one]) != len(after) for one in sources):
            return None
        if kind in (*AT_EACH_PLACE, Kind.REDUCE):
            grids = [self._grids[one] for one in sources]
            placed = {(self._grids[one].axes, grid.size(self._shapes[one])) for one in sources}
            if placed != {(grid.axes, grid.size(after))} or len({g.padded for g in grids}) > 1:
                return None
            return replace(grid, learned=any(one.learned for one in grids))
        if len(sources) > 1:
            return None
        if kind in _WINDOWS and set(grid.axes) == set(self._network.grid_axes):
            if grid.padded and np.greater(grid.size(after), grid.padded).any():
                return None
            return Grid(grid.axes, learned=grid.learned or kind is Kind.CONVOLUTION)
        if kind is Kind.DENSE:
            is_over_channels = operation.inputs[0] == sources[0] and len(after) - 1 not in grid.axes
            return grid if is_over_channels and before[:-1] == after[:-1] else None
        added = np.subtract(grid.size(after), grid.size(before))
        if kind is Kind.PAD and not added.any():  # it adds channels, or else it shifts the picture
            return self._rearranged(sources[0], tensor)
        if kind is Kind.PAD and added.min() >= 0 and added.max() <= _OWN_PADDING:
            return None if grid.padded else replace(grid, padded=grid.size(before))
        return grid if kind is Kind.RESIZE and not grid.padded else None

    def _of_rearrangements(self) -> dict[str, Array]:
        """Return what goes into and comes out of each rearrangement that may keep a grid."""
        wanted: dict[str, None] = {}
        for tensor, operation in self._network.from_image.items():
            may_move = operation and operation.kind in (*MOVING, Kind.PAD)
            if operation and may_move and len(self._shapes[tensor]) > 2:
                source = self._network.sources(operation)[0]
                if len(self._shapes.get(source, ())) > 2:
                    wanted |= dict.fromkeys([source, tensor])
        if not wanted:
            return {}
        return dict(zip(wanted, self._network.values(self._noise, list(wanted)), strict=True))

    def _rearranged(self, source: str, tensor: str) -> Grid | None:
        """Find the two axes along which the result holds unchanged channels of the source.

        The values tell, so no operation's attributes need to be read.
        """
        if not {source, tensor} <= self._values.keys():
            return None
        grid, shape = self._grids[source], self._shapes[tensor]
        known, size = _planes(self._values[source], grid.axes), grid.size(self._shapes[source])
        found = [
            (down, across)
            for down, across in permutations(range(len(shape)), 2)
            if (shape[down], shape[across]) == size
            and (planes := _planes(self._values[tensor], (down, across)))
            and planes <= known
        ]
        return replace(grid, axes=found[0]) if len(found) == 1 else None


def _planes(values: Array, axes: tuple[int, int]) -> set[bytes]:
    """Return the distinct channels, without those that are the same everywhere."""
    planes = np.moveaxis(values, axes, (-2, -1))
    planes = planes.reshape(-1, prod(planes.shape[-2:]))
    return {plane.tobytes() for plane in planes[planes.min(axis=1) < planes.max(axis=1)]}
