"""Reinitialize a network so that it knows nothing but still passes a signal."""

import math
import re
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn

from foveal.models.borrow import copied
from foveal.models.families.vit import SECOND_HEADS

#: A variance is among them, since a negative one gives NaN.
_SCALE = re.compile(r"weight|gamma|lambda|scale|var|std|sigma")
_FRESH_STATISTICS = {"running_mean": 0, "running_var": 1}


def reinitialized(model: nn.Module, seed: int) -> nn.Module:
    """Return a copy with random weights and every scale at one.

    The libraries' own initializers start some scales at zero, which gives empty maps.
    """
    fresh = copied(model)
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for module in fresh.modules():
            if hasattr(module, "reset_running_stats"):
                module.reset_running_stats()  # type: ignore[operator]
            else:  # a saved graph has a batch norm's statistics without its methods
                for name, buffer in module.named_buffers(recurse=False):
                    if name in _FRESH_STATISTICS:
                        buffer.fill_(_FRESH_STATISTICS[name])
            for name, parameter in module.named_parameters(recurse=False):
                parameter.copy_(_draw(name, parameter, generator))
    return fresh


def cascade(model: nn.Module, seed: int, shares: Sequence[float]) -> Iterator[nn.Module]:
    """Yield one copy again and again, with a growing share of its layers random.

    Layers count from the head down, in the order of definition. The head is always random.
    """
    mixed, fresh = copied(model), reinitialized(model, seed).state_dict()
    layers = list(dict.fromkeys(name.rpartition(".")[0] for name, _ in model.named_parameters()))
    heads = 2 if layers[-1].endswith(SECOND_HEADS) else 1
    for share in shares:
        top = set(layers[-max(heads, round(share * len(layers))) :])
        mixed.load_state_dict(
            {k: v for k, v in fresh.items() if k.rpartition(".")[0] in top}, strict=False
        )
        yield mixed


def _draw(name: str, like: Tensor, generator: torch.Generator) -> Tensor:
    if name.endswith("weight") and like.ndim > 1:
        gain = 2 if like.ndim == 4 else 1  # convolutions feed rectifiers
        return torch.randn(like.shape, generator=generator) * math.sqrt(gain / like[0].numel())
    if name.endswith("kernel") and like.ndim > 1:  # as Keras lays it out, with the outputs last
        return _draw("weight", like.movedim(-1, 0), generator).movedim(0, -1)
    if _SCALE.search(name):
        return torch.ones(like.shape)
    if name.endswith("bias"):
        return torch.zeros(like.shape)
    return torch.randn(like.shape, generator=generator) * 0.02
