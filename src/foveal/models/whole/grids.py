"""Read a traced tensor as a feature map, whatever the order of its axes."""

from dataclasses import dataclass

from torch import Tensor

from foveal.models.whole.frames import Frames
from foveal.models.whole.places import BENT, Lost, places_of
from foveal.models.whole.trace import Node


@dataclass(frozen=True)
class Grid:
    """How a tensor holds a feature map in each row, and where those lie on the images."""

    #: Its axes in the order rows, channels, and then height and width, or tokens.
    axes: tuple[int, ...]
    channels: int
    size: tuple[int, int]
    frames: Frames
    #: Which tokens are cells. A class token is not.
    tokens: slice

    def maps(self, tensor: Tensor) -> Tensor:
        """Return the tensor, or its gradient, as (rows, channels, height, width)."""
        ordered = tensor.permute(self.axes)
        return ordered if tensor.ndim == 4 else ordered[..., self.tokens].unflatten(2, self.size)


def grid_of(node: Node) -> Grid | Lost | None:
    """Return the node's grid, or why it cannot be placed, or None if it is no feature map."""
    if len(node.shape) not in (3, 4):
        return None
    if not isinstance(places := places_of(node), Tensor):
        return places
    # The channels are the axis along which the place stays the same.
    same = [axis for axis in range(1, places.ndim) if places.shape[axis] == 1]
    wide = [axis for axis in same if node.shape[axis] > 1]
    if not same or len(wide) > 1:
        return None
    channels = (wide or same)[0]
    others = [axis for axis in range(places.ndim) if axis != channels]
    if places.ndim == 4:
        return _grid(node, places, (0, channels, *others[1:]))
    longer_last = sorted(others, key=lambda axis: node.shape[axis])
    for rows, tokens in (longer_last, longer_last[::-1]):
        if isinstance(grid := _grid(node, places, (rows, channels, tokens)), Grid):
            return grid
    return None


def _grid(node: Node, places: Tensor, axes: tuple[int, ...]) -> Grid | Lost | None:
    cells, tokens = places.expand(node.shape).permute(axes)[:, 0], slice(None)
    if cells.ndim == 2:
        known = (~cells.isnan()).any(dim=0).nonzero()
        if len(known) < 4:
            return None
        tokens = slice(int(known[0]), int(known[-1]) + 1)
        # A line of the grid ends where the step to the next token changes.
        steps = cells[0, tokens].diff()
        turns = ((steps - steps[0]).abs() > steps[0].abs() / 2).nonzero()
        width = int(turns[0]) + 1 if len(turns) else len(steps) + 1
        if (len(steps) + 1) % width:
            return None
        cells = cells[:, tokens].unflatten(1, (-1, width))
    height, width = cells.shape[1:]
    if height * width == 1:
        return None
    if (frames := Frames.fitted(cells)) is None:
        return BENT
    if frames.area.abs().max() < 1e-6:
        return None
    return Grid(axes, node.shape[axes[1]], (height, width), frames, tokens)
