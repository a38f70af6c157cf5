"""What a heatmap method is: a frozen record of options, and a function of a `Capture`."""

from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from foveal.heatmaps.capture import Capture
from foveal.models.needs import Needs


@dataclass(frozen=True)
class RawMap:
    """For methods that say more of each map, in (N,) tensors."""

    values: Tensor
    #: Which maps could be upside down.
    ambiguous: Tensor | None = None
    #: Of an approximation: the passes that it used, and its estimated error.
    passes: Tensor | None = None
    error: Tensor | None = None


@dataclass(frozen=True, kw_only=True)
class Method:
    """The base of all methods. `layer` and `key` override the call's layer and the result's key."""

    name: ClassVar[str]
    needs: ClassVar[Needs] = Needs.NOTHING
    #: Which transformer blocks it reads, as indices; None for all.
    blocks: ClassVar[tuple[int, ...] | None] = (0, 1, -2, -1)
    uses_class: ClassVar[bool] = True
    fits_windows: ClassVar[bool] = True

    layer: str | None = None
    key: str | None = None

    @property
    def has_own_passes(self) -> bool:
        return type(self).passes is not Method.passes

    def passes(self, seen: Capture) -> int:
        """Return about how many forward passes an image costs beyond the shared one."""
        return 0

    def __call__(self, seen: Capture) -> Tensor | RawMap:
        """Return (N, h, w) at any resolution, or (N, 2, h, w) for two color layers.

        Foveal cuts off negative values, resizes and scales.
        """
        raise NotImplementedError
