"""Run the linear layers of a transformer with the library that is quicker on this processor.

torch multiplies float32 matrices with Intel's MKL, which leaves half of the width of a recent AMD
processor unused. oneDNN, which torch uses for convolutions, takes all of it.
"""

from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from foveal.models.hardware import is_quicker_with_onednn


def quick_linear_layers(device: torch.device) -> AbstractContextManager[Any]:
    """Speed up passes without gradients. The results differ only by the rounding of float32."""
    return _WithOneDnn() if is_quicker_with_onednn(device) else nullcontext()


class _WithOneDnn(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is functional.linear and not kwargs and _fits(*args):
            with suppress(RuntimeError):  # oneDNN refuses some calls, as under torch.vmap
                return _linear(*args)
        return func(*args, **(kwargs or {}))


def _linear(tokens: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    # oneDNN takes at most five axes, and would read a bias with gaps as if it had none.
    rows = tokens.flatten(end_dim=-2).contiguous().to_mkldnn()
    found = functional.linear(
        rows, weight.contiguous(), None if bias is None else bias.contiguous()
    )
    return found.to_dense().unflatten(0, tokens.shape[:-1])


def _fits(tokens: Tensor, weight: Tensor, bias: Tensor | None = None) -> bool:
    """Say whether it is a layer on tokens, in plain float32. A head is too small to gain."""
    if torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"):
        return False
    has_usual_bias = bias is None or bias.shape == weight.shape[:1]
    is_usual = tokens.ndim > 2 and weight.ndim == 2 and has_usual_bias
    return is_usual and all(_is_plain(one) for one in (tokens, weight, bias) if one is not None)


def _is_plain(tensor: Tensor) -> bool:
    is_dense = type(tensor) in (Tensor, nn.Parameter) and tensor.layout == torch.strided
    return (
        is_dense and not tensor.is_nested and tensor.dtype == torch.float32 and tensor.numel() > 0
    )
