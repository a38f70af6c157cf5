"""Vision transformers with one grid of patches: ViT, DeiT, DINOv2, BEiT and EVA."""

from torch import Tensor

from foveal.models.families.base import Block, Grid
from foveal.models.families.transformer import Transformer

#: A distilled model averages this head with its first.
SECOND_HEADS = ("head_dist", "distillation_classifier")


class ViT(Transformer):
    backbones = (
        *("timm.VisionTransformer", "timm.Eva", "timm.Beit", "torchvision.VisionTransformer"),
        *("transformers.ViTModel", "transformers.DeiTModel", "transformers.BeitModel"),
        *("transformers.Dinov2Model", "transformers.Dinov2WithRegistersModel"),
    )

    def default_layer(self, images: Tensor) -> str:
        """Return the last block's first norm. Later, no class token's gradient reaches a patch."""
        return self.last_part("norm1")

    def attention_to_grid(self, block: Block, links: Tensor, grid: Grid) -> Tensor:
        patches = grid[0] * grid[1]
        read = self._class_tokens() if links.shape[1] > patches else 0
        rows = links[:, :read] if read else links
        return rows.sum(dim=1)[:, -patches:].unflatten(1, grid)

    def _class_tokens(self) -> int:
        """Count the leading tokens that the head reads. It reads none if it pools the patches."""
        pools = getattr(getattr(self.backbone, "config", None), "use_mean_pooling", False)
        if pools or getattr(self.backbone, "global_pool", "token") not in ("token", ""):
            return 0
        is_distilled = any(name.endswith(SECOND_HEADS) for name, _ in self.model.named_modules())
        return 2 if is_distilled else 1
