"""What Foveal needs to know of an architecture, with the answers for an unknown one."""

from collections.abc import Collection, Sequence
from contextlib import ExitStack
from functools import cached_property, lru_cache, partial
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.jit import ScriptModule

from foveal.errors import FovealError, suggest
from foveal.models.failures import naming_failures
from foveal.models.hardware import takes_channels_last
from foveal.models.outputs import Output
from foveal.models.recording import Block

Grid = tuple[int, int]
_MOST_PREFIX_TOKENS = 16
_LIBRARIES = ("timm", "torchvision", "transformers")


class Family:
    """Subclass this, and pass it to `foveal.register_family`, to teach Foveal an architecture."""

    #: Whether the model is safe and faster with channels-last input.
    channels_last = False
    #: Whether attention stays within windows, so that no matrix links all tokens.
    has_windows = False

    def __init__(self, model: nn.Module) -> None:
        self.model = model
        self.output_reader = Output(model)

    def for_copy(self, model: nn.Module) -> Self:
        """Return the adapter of a copy of the model, whose output is read in the same way."""
        family = type(self)(model)
        family.output_reader = self.output_reader
        return family

    @classmethod
    def recognizes(cls, model: nn.Module) -> bool:
        return False

    @cached_property
    def is_stock(self) -> bool:
        """Say whether it is one network as a library ships it, which moves no pixel."""
        return library_of(type(self.model)) in _LIBRARIES and all(
            library_of(kind := type(module)) in ("torch", "foveal", *_LIBRARIES)
            and not kind.__module__.startswith("torchvision.transforms")
            and not (module._forward_pre_hooks or "forward" in vars(module))
            for module in self.model.modules()
        )

    def has_own(self, method: str) -> bool:
        """Say whether a user's family overrides this method."""
        return not getattr(type(self), method).__module__.startswith("foveal.")

    def default_layer(self, images: Tensor) -> str:
        """Return the layer that CAMs read when the user names none."""
        raise FovealError(
            f"Foveal does not know where {type(self.model).__name__} keeps its spatial features. "
            "Pass layer= with the dotted name of a late module, from model.named_modules()."
        )

    def finer_layer(self, images: Tensor) -> str | None:
        """Return a layer before the default one, whose maps show more detail, or None."""
        return None

    def blocks(self) -> list[Block]:
        """Return the transformer blocks in order, if there are any."""
        return []

    def attention_to_grid(self, block: Block, links: Tensor, grid: Grid) -> Tensor:
        """Reduce (groups, queries, keys) to what each position receives: (N, height, width)."""
        raise NotImplementedError

    def forward(self, images: Tensor) -> Any:
        return self.model(images)

    def to_grid(self, layer: str, output: Tensor, convolved: Sequence[Grid]) -> Tensor:
        """Return a layer's output as (N, channels, height, width), without any prefix tokens.

        `convolved` holds the height and width of each convolution's output in this pass.
        """
        if output.ndim == 3 and (grid := _token_grid(output.shape[1], convolved)):
            return output[:, -grid[0] * grid[1] :].unflatten(1, grid).permute(0, 3, 1, 2)
        if output.ndim == 4:
            spatial = (
                output.permute(0, 3, 1, 2) if self._is_last(layer, output, convolved) else output
            )
            if spatial.shape[2:].numel() > 1:
                return spatial
        raise no_grid(layer, output)

    def logits(self, images: Tensor) -> Tensor:
        """Return (N, outputs) in float32, whatever the model takes and returns."""
        images = images.to(next(self.model.parameters(), images).dtype)
        if not takes_channels_last(images.device):
            images = images.contiguous()
        elif self.channels_last:
            images = images.contiguous(memory_format=torch.channels_last)
        with naming_failures(self.model, images):
            return self.output_reader.logits(self.forward, images)

    def find_layer(self, layer: str | None, images: Tensor) -> str:
        """Resolve None, "last-conv", "last:NAME" or a dotted name to a dotted name."""
        if layer is None:
            return self.default_layer(images)
        if layer == "finer" and (finer := self.finer_layer(images)):
            return finer
        if layer == "last-conv":
            return self.last_convolution(images)
        if not isinstance(layer, str):
            raise FovealError("layer must be a module's dotted name, such as 'layer4'.")
        names = [name for name, _ in self.model.named_modules(remove_duplicate=False) if name]
        if layer.startswith("last:"):
            ending = [name for name in names if f".{name}".endswith(f".{layer[5:]}")]
        else:
            bare = layer.removeprefix("module.").removeprefix("_orig_mod.")
            ending = [name for name in (bare, layer) if name in names]
        if not ending:
            hint = suggest(layer, names, "model.named_modules() lists the names.")
            raise FovealError(f"{type(self.model).__name__} has no layer '{layer}'. {hint}")
        return ending[-1]

    def last_convolution(self, images: Tensor) -> str:
        return self.last_spatial(images, nn.Conv2d)

    def last_spatial(self, images: Tensor, kind: type[nn.Module]) -> str:
        """Run one image, and name the last module of this kind whose output has a grid."""
        spatial = []

        def note(name: str, _module: nn.Module, _inputs: Any, output: Any) -> None:
            if isinstance(output, Tensor) and output.ndim == 4 and output.shape[2:].numel() > 1:
                spatial.append(name)

        with ExitStack() as hooks, torch.no_grad():
            for name, module in self.model.named_modules():
                if name and isinstance(module, kind) and not isinstance(module, ScriptModule):
                    hooks.enter_context(module.register_forward_hook(partial(note, name)))
            self.logits(images[:1])
        return spatial[-1] if spatial else Family.default_layer(self, images)

    def _is_last(self, layer: str, output: Tensor, convolved: Sequence[Grid]) -> bool:
        """Say whether the channels are the last axis. The grid is one that the model made."""
        grids = grids_of(convolved)
        fits_first, fits_last = output.shape[2:] in grids, output.shape[1:3] in grids
        if fits_first != fits_last:
            return fits_last
        return self.prefers_channels_last(self.model.get_submodule(layer))

    def prefers_channels_last(self, module: nn.Module) -> bool:
        """Settle a shape that reads both ways, such as (N, 56, 56, 56)."""
        return type(module) in (nn.LayerNorm, nn.Linear)


def no_grid(layer: str, output: Tensor) -> FovealError:
    return FovealError(
        f"The layer '{layer}' gives the shape {tuple(output.shape)}, which has no spatial grid. "
        "Name a layer before the pooling and outside any attention, or give no layer to use the "
        "default."
    )


def find_module(model: nn.Module, classes: Collection[str]) -> tuple[str, nn.Module] | None:
    """Return the first module of one of these library classes, with its name as a prefix."""
    for name, module in model.named_modules():
        if is_one_of(module, classes):
            return (f"{name}." if name else ""), module
    return None


def is_one_of(module: nn.Module, classes: Collection[str]) -> bool:
    kind: type = type(module)
    return not _lineage(kind).isdisjoint(classes)


@lru_cache(maxsize=1024)
def _lineage(kind: type) -> frozenset[str]:
    return frozenset(f"{library_of(base)}.{base.__name__}" for base in kind.__mro__)


def library_of(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def grids_of(convolved: Sequence[Grid]) -> set[Grid]:
    """Return the convolutions' grids, and what merging 2 x 2 patches makes of them."""
    return {
        (-(-height // 2**merges), -(-width // 2**merges))
        for height, width in convolved
        for merges in range(6)
    }


def _token_grid(tokens: int, convolved: Sequence[Grid]) -> Grid | None:
    fitting = [g for g in grids_of(convolved) if 0 <= tokens - g[0] * g[1] <= _MOST_PREFIX_TOKENS]
    best = max(fitting, key=lambda grid: grid[0] * grid[1], default=None)
    return None if best == (1, 1) else best
