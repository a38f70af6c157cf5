"""What ViTs and Swin transformers share, under each library's names."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

from torch import Tensor, nn

from foveal.models.families.base import Block, Family, Grid, find_module, grids_of, no_grid

_PARTS = {
    "norm1": ("norm1", "ln_1", "layernorm_before"),
    "norm2": ("norm2", "ln_2", "layernorm_after"),
    "attention": ("attn", "self_attention", "attention"),
}


class Transformer(Family):
    #: The backbones that it knows, as "library.Class". They may lie inside a user's own module.
    backbones: ClassVar[tuple[str, ...]]

    def __init__(self, model: nn.Module) -> None:
        super().__init__(model)
        self.prefix, self.backbone = find_module(model, self.backbones) or ("", model)

    @classmethod
    def recognizes(cls, model: nn.Module) -> bool:
        return find_module(model, cls.backbones) is not None

    def blocks(self) -> list[Block]:
        return [
            Block(name, parts.get("norm2", parts["norm1"]), parts["attention"])
            for name, parts in self._parts.items()
        ]

    def finer_layer(self, images: Tensor) -> str | None:
        """Return the first norm of a Swin's last block before its last stage.

        A ViT has one grid throughout. There it is the block at two thirds of the depth, whose
        tokens are less mixed.
        """
        norms = [parts["norm1"] for parts in self._parts.values()]
        widths = [len(self.model.get_parameter(f"{norm}.weight")) for norm in norms]
        earlier = norms[: widths.index(widths[-1])] or norms[: 2 * len(norms) // 3]
        return earlier[-1] if earlier else None

    def last_part(self, part: str) -> str:
        return list(self._parts.values())[-1][part]

    def find_layer(self, layer: str | None, images: Tensor) -> str:
        if layer in ("last:norm1", "last:norm2"):  # timm's names stand for every library's
            return self.last_part(layer.removeprefix("last:"))
        return super().find_layer(layer, images)

    def forward(self, images: Tensor) -> Any:
        config = getattr(self.model, "config", None)
        if getattr(config, "model_type", "") in ("vit", "deit", "beit"):
            return self.model(images, interpolate_pos_encoding=True)
        return self.model(images)

    def to_grid(self, layer: str, output: Tensor, convolved: Sequence[Grid]) -> Tensor:
        spatial = super().to_grid(layer, output, convolved)
        if spatial.shape[2:] not in grids_of(convolved):  # an attention matrix, for one
            raise no_grid(layer, output)
        return spatial

    @cached_property
    def _parts(self) -> dict[str, dict[str, str]]:
        """For each block, return the dotted names of its norms and its attention."""
        found = {}
        for name, module in self.backbone.named_modules(prefix=self.prefix.rstrip(".")):
            children = dict(module.named_children())
            parts = {
                part: f"{name}.{child}"
                for part, spellings in _PARTS.items()
                for child in spellings
                if child in children
            }
            if "norm1" in parts and "attention" in parts:
                found[name] = parts
        return found
