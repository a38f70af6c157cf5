"""Expose the attention probabilities of a module, however its library computes them.

timm, torchvision and `transformers` each hide them in another way, and change the way between
releases. All end in a softmax or in one of torch's two fused kernels, so those are intercepted
while the module runs. No flag of the model is touched, and the module's own code still runs.
"""

import inspect
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from foveal.models.needs import CannotGive

Tap = Callable[[Tensor], Tensor]
_SOFTMAXES = (functional.softmax, torch.softmax, Tensor.softmax)
_ARGUMENTS = inspect.signature(functional.multi_head_attention_forward)
#: Rounding moves a result by less than this share of its largest value, by its bytes a number.
_ROUNDING = {2: 0.05, 4: 1e-3, 8: 1e-3}


@contextmanager
def exposed_attention(module: nn.Module, tap: Tap, *, checks: bool = True) -> Iterator[None]:
    """Pass the module's (groups, heads, queries, keys) probabilities through `tap`.

    With `checks`, each fused kernel runs too, and must give what was computed in its place.
    """
    with ExitStack() as hooks, ExitStack() as running:

        def start(*_: Any) -> None:
            running.enter_context(_Unfused(tap, checks=checks))

        hooks.enter_context(module.register_forward_pre_hook(start))
        hooks.enter_context(module.register_forward_hook(lambda *_: running.close()))
        yield


class _Unfused(TorchFunctionMode):
    def __init__(self, tap: Tap, *, checks: bool) -> None:
        super().__init__()
        self.tap, self.checks = tap, checks

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is functional.scaled_dot_product_attention:
            found = _attend(self.tap, *args, **kwargs)
            self._check(found, lambda: func(*args, **kwargs))
            return found
        if func is functional.multi_head_attention_forward:
            found = _self_attention(self.tap, **_ARGUMENTS.bind(*args, **kwargs).arguments)
            self._check(found, lambda: func(*args, **kwargs)[0])
            return found, None
        result = func(*args, **kwargs)
        return self.tap(result) if func in _SOFTMAXES else result

    def _check(self, found: Tensor, fused: Callable[[], Tensor]) -> None:
        if not self.checks:
            return
        with torch.no_grad():
            own = fused()
            if (found - own).abs().max() > _ROUNDING[own.element_size()] * own.abs().max():
                raise CannotGive(
                    "The model's attention has a form that Foveal cannot compute in the open: "
                    "its result would differ from the model's own."
                )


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


def _self_attention(
    tap: Tap,
    query: Tensor,
    num_heads: int,
    in_proj_weight: Tensor,
    in_proj_bias: Tensor | None,
    out_proj_weight: Tensor,
    out_proj_bias: Tensor | None,
    **_: Any,
) -> Tensor:
    """Compute what a ViT asks of `nn.MultiheadAttention`, with the weights of this very call."""
    projected = functional.linear(query.transpose(0, 1), in_proj_weight, in_proj_bias)
    heads = projected.unflatten(-1, (3, num_heads, -1)).permute(2, 0, 3, 1, 4)
    joined = _attend(tap, *heads).transpose(1, 2).flatten(2)
    return functional.linear(joined, out_proj_weight, out_proj_bias).transpose(0, 1)
