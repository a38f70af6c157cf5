"""What to record in one pass through a model, and what it then saw."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from torch import Tensor


@dataclass(frozen=True)
class Block:
    """The dotted names of a transformer block and of the parts that methods read."""

    name: str
    tokens: str
    attention: str


@dataclass
class Taps:
    """The layers and attention modules to record, each with whether it needs its gradient."""

    layers: dict[str, bool] = field(default_factory=dict)
    attention: dict[Block, bool] = field(default_factory=dict)

    def add_layers(self, names: Iterable[str], *, gradient: bool = False) -> None:
        self.layers |= {name: gradient or self.layers.get(name, False) for name in names}

    def add_attention(self, blocks: Iterable[Block], *, gradient: bool) -> None:
        self.attention |= {b: gradient or self.attention.get(b, False) for b in blocks}


@dataclass(frozen=True)
class Features:
    """One layer, each tensor as (N, channels, height, width)."""

    name: str
    activations: Tensor
    before_norm: Tensor
    gradients: Tensor | None
    #: If a branch or a view shows only a part of the image, its channels are 0 on the rest. Here
    #: they have their mean there, for methods that would otherwise find the part's outline.
    filled: Tensor | None = None
    #: The factor by which each channel's gradients changed when it was laid on another grid.
    gain: Tensor | float = 1.0

    @property
    def even(self) -> Tensor:
        return self.activations if self.filled is None else self.filled


@dataclass(frozen=True)
class Attention:
    """One block's attention as (groups, queries, keys), where a group is an image or a window."""

    #: The probabilities, averaged over heads.
    weights: Tensor
    #: max(probability x its gradient, 0), averaged over heads.
    relevance: Tensor
    #: Turns such a matrix into (N, height, width): what each position passes to the head.
    to_grid: Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Recording:
    logits: Tensor
    targets: Tensor
    layers: dict[str, Features] = field(default_factory=dict)
    attention: dict[Block, Attention] = field(default_factory=dict)
