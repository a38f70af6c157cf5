"""Expose the attention probabilities of a module, however its library computes them.

timm, torchvision and `transformers` each hide them in another way, and change the way between
releases. All end in a softmax or in one of torch's two fused kernels, so those are intercepted
while the module runs. No flag of the model is touched.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

Tap = Callable[[Tensor], Tensor]
_SOFTMAXES = (functional.softmax, torch.softmax, Tensor.softmax)


@contextmanager
def exposed_attention(module: nn.Module, tap: Tap) -> Iterator[None]:
    """Pass the module's (groups, heads, queries, keys) probabilities through `tap`."""
    with ExitStack() as hooks, ExitStack() as running:

        def start(*_: Any) -> None:
            running.enter_context(_Unfused(tap))

        def recompute(attention: Any, inputs: tuple[Tensor, ...], _: Any) -> tuple[Tensor, None]:
            return _self_attention(attention, inputs[0], tap), None

        if isinstance(module, nn.MultiheadAttention):
            hooks.enter_context(module.register_forward_hook(recompute))
        else:
            hooks.enter_context(module.register_forward_pre_hook(start))
            hooks.enter_context(module.register_forward_hook(lambda *_: running.close()))
        yield


class _Unfused(TorchFunctionMode):
    def __init__(self, tap: Tap) -> None:
        super().__init__()
        self.tap = tap

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is functional.scaled_dot_product_attention:
            return _attend(self.tap, *args, **(kwargs or {}))
        result = func(*args, **(kwargs or {}))
        return self.tap(result) if func in _SOFTMAXES else result


def _attend(
    tap: Tap,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    *_: Any,
    scale: float | None = None,
    **__: Any,
) -> Tensor:
    scores = query * (query.shape[-1] ** -0.5 if scale is None else scale) @ key.mT
    if attn_mask is not None:
        boolean = attn_mask.dtype == torch.bool
        scores = scores.masked_fill(~attn_mask, -torch.inf) if boolean else scores + attn_mask
    return tap(scores.softmax(dim=-1)).to(value.dtype) @ value


def _self_attention(module: nn.MultiheadAttention, tokens: Tensor, tap: Tap) -> Tensor:
    """Compute what torchvision's ViT asks of the module: batch first, and no mask."""
    projected = functional.linear(tokens, module.in_proj_weight, module.in_proj_bias)
    query, key, value = projected.unflatten(-1, (3, module.num_heads, -1)).permute(2, 0, 3, 1, 4)
    return module.out_proj(_attend(tap, query, key, value).transpose(1, 2).flatten(2))
