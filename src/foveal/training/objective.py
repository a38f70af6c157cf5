"""The optimizer, and which parameters learn."""

from contextlib import AbstractContextManager

import torch
from torch import nn

from foveal.models.heads import head_names
from foveal.models.memory import needing_memory
from foveal.training.recipe import Recipe

_UNFREEZING_STEPS = 4


def make_optimizer(model: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    """Return an optimizer with two groups of parameters: the backbone, then the head."""
    head = [p for name in head_names(model) for p in model.get_submodule(name).parameters()]
    in_head = set(head)
    groups = [
        {"params": [p for p in model.parameters() if p not in in_head], "lr": recipe.learning_rate},
        {"params": head, "lr": recipe.head_learning_rate or recipe.learning_rate},
    ]
    if recipe.optimizer == "sgd":
        return torch.optim.SGD(groups, momentum=recipe.momentum, weight_decay=recipe.weight_decay)
    if recipe.optimizer == "muon":
        from timm.optim import Muon

        return Muon(groups, weight_decay=recipe.weight_decay)
    return torch.optim.AdamW(groups, weight_decay=recipe.weight_decay, fused=True)


def training_memory(recipe: Recipe) -> AbstractContextManager[None]:
    """Say what helps if memory runs out. A smaller batch would train another model."""
    return needing_memory(
        f"in training on {recipe.batch_size} images at once",
        "Lower training.batch_size or preprocessing.size, or choose a smaller backbone.",
    )


def freeze(model: nn.Module, recipe: Recipe, epoch: int) -> None:
    """Freeze the backbone's first layers. The head and the last norm always learn."""
    share = recipe.frozen_share
    if recipe.unfreeze_every:
        share = max(share, 1 - epoch // recipe.unfreeze_every / _UNFREEZING_STEPS)
    head = {m for name in head_names(model) for m in model.get_submodule(name).modules()}
    layers = [m for m in model.modules() if m not in head and list(m.parameters(recurse=False))]
    last_norm = [layer for layer in layers if "Norm" in type(layer).__name__][-1:]
    for position, layer in enumerate(layers):
        for parameter in layer.parameters(recurse=False):
            parameter.requires_grad_(position >= round(share * len(layers)) or layer in last_norm)
