"""Swin and SwinV2, whose attention stays within windows that shift from block to block."""

from torch import Tensor, nn

from foveal.models.families.base import Block, Grid, library_of
from foveal.models.families.transformer import Transformer


class Swin(Transformer):
    backbones = (
        *("timm.SwinTransformer", "timm.SwinTransformerV2", "torchvision.SwinTransformer"),
        *("transformers.SwinModel", "transformers.Swinv2Model"),
    )
    has_windows = True

    def default_layer(self, images: Tensor) -> str:
        """Return the final norm. Its input would not do: there the terms of a CAM cancel."""
        return self.prefix + ("norm" if hasattr(self.backbone, "norm") else "layernorm")

    def last_convolution(self, images: Tensor) -> str:
        """Return the patch embedding, after its norm for the same reason."""
        modules = self.backbone.named_modules()
        return self.prefix + next(name for name, m in modules if isinstance(m, nn.LayerNorm))

    def prefers_channels_last(self, module: nn.Module) -> bool:
        return not isinstance(module, nn.Conv2d)

    def attention_to_grid(self, block: Block, links: Tensor, grid: Grid) -> Tensor:
        (high, wide), shift = self._windows(block, grid)
        down, across = -(-grid[0] // high), -(-grid[1] // wide)
        windows = links.sum(dim=1).view(-1, down, across, high, wide)
        padded = windows.transpose(2, 3).reshape(-1, down * high, across * wide)
        # timm shifts and then pads. The others pad and then shift.
        if self._library == "timm":
            return padded[:, : grid[0], : grid[1]].roll(shift, dims=(1, 2))
        return padded.roll(shift, dims=(1, 2))[:, : grid[0], : grid[1]]

    def _windows(self, block: Block, grid: Grid) -> tuple[Grid, Grid]:
        """Return the window's size and its shift, as the block has just used them."""
        in_attention = self._library == "torchvision"
        owner = self.model.get_submodule(block.attention if in_attention else block.name)
        size, shift = _pair(owner.window_size), _pair(owner.shift_size)
        if in_attention:  # a side that one window covers is not shifted
            shift = shift[0] if grid[0] > size[0] else 0, shift[1] if grid[1] > size[1] else 0
        return size, shift

    @property
    def _library(self) -> str:
        libraries = map(library_of, type(self.backbone).__mro__)
        return next(name for name in libraries if name in ("timm", "torchvision", "transformers"))


def _pair(value: object) -> Grid:
    first, second = value if isinstance(value, tuple | list) else (value, value)
    return int(first), int(second)
