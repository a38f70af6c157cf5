"""Run a network's convolutions and linear layers with oneDNN, from weights that are packed once.

torch multiplies float32 matrices with Intel's MKL, which leaves half of the width of a recent AMD
processor unused, and it packs a convolution's weights anew for every pass.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

_ONEDNN: Any = torch.ops.mkldnn
#: The last arguments of oneDNN's layers, which fuse no further step into them.
_UNFUSED: tuple[Any, ...] = "none", [], ""
#: A layer with fewer inputs or outputs reads the image or gives the logits.
_NARROWEST = 16
#: The weights are packed for so many images, whatever the first batch has.
_USUAL_BATCH = 8
_POOLING = functional.adaptive_avg_pool2d, torch.mean, Tensor.mean
_PRODUCTS = torch.matmul, Tensor.matmul, Tensor.__matmul__
_MIXED = [torch.bfloat16, torch.float32]


class Kernels(TorchFunctionMode):
    """Speeds up passes without gradients. The results differ only by the rounding of float32."""

    def __init__(self) -> None:
        super().__init__()
        self._packed: dict[int, tuple[Tensor, int, Tensor, Tensor]] = {}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if (func is functional.linear or func is functional.conv2d) and not kwargs and _fits(*args):
            layer: Any = self._linear if func is functional.linear else self._convolution
            with suppress(RuntimeError):  # oneDNN refuses some calls, as under torch.vmap
                return layer(*args)
        return func(*args, **(kwargs or {}))

    def _type_of(self, values: Tensor, weight: Tensor, groups: int = 1) -> torch.dtype:
        return torch.float32

    def _linear(self, tokens: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        tokens = tokens.to(self._type_of(tokens, weight))
        if tokens.shape[:-1].numel() == 1:  # a lone row is summed in another order than a batch
            twice = self._linear(tokens.reshape(1, -1).expand(2, -1), weight, bias)
            return twice[0].view(*tokens.shape[:-1], -1)
        if tokens.dtype == torch.bfloat16:
            weight = self._once(weight, lambda: _ONEDNN._reorder_linear_weight(weight.bfloat16()))
        else:
            weight = weight.contiguous()
        return _ONEDNN._linear_pointwise(tokens.contiguous(), weight, _gapless(bias), *_UNFUSED)

    def _convolution(self, values: Tensor, weight: Tensor, bias: Any = None, *how: Any) -> Tensor:
        if len(how) < 4 or values.ndim != 4 or not all(isinstance(one, tuple) for one in how[:3]):
            return functional.conv2d(values.float(), weight, bias, *how)
        stride, padding, dilation, groups = how
        values = values.to(self._type_of(values, weight, groups))
        steps, size = (padding, stride, dilation, groups), [_USUAL_BATCH, *values.shape[1:]]

        def packed() -> Tensor:
            own = weight if values.dtype == weight.dtype else _rounded(weight)
            own = own.contiguous(memory_format=torch.channels_last)
            return _ONEDNN._reorder_convolution_weight(own, *steps, size)

        own = self._once(weight, packed)
        found = _ONEDNN._convolution_pointwise(values, own, _gapless(bias), *steps, *_UNFUSED)
        # It gives the channels last, which a model that calls `view` may refuse.
        is_last = values.is_contiguous(memory_format=torch.channels_last) or values.stride(1) == 1
        return found if is_last else found.contiguous()

    def _once(self, weight: Tensor, pack: Callable[[], Tensor]) -> Tensor:
        if not isinstance(weight, nn.Parameter):  # the model computes it in each pass
            return pack()
        # A change through `.data` leaves the version as it was, so some values are compared too.
        kept, some = self._packed.get(id(weight)), weight.diagonal()
        if kept is None or kept[1] != weight._version or not torch.equal(kept[2], some):
            kept = self._packed[id(weight)] = weight, weight._version, some.clone(), pack()
        return kept[3]


class RoundingKernels(Kernels):
    """Multiplies in bfloat16, except where that would cost most of the precision.

    The first layer stays in float32, since 8 bits cannot hold a faint edit. So do the biases, the
    pooling and the head, and with them a transformer's residual stream.
    """

    def __init__(self) -> None:
        super().__init__()
        #: How many multiplications its layers have done in bfloat16.
        self.products = 0

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is functional.scaled_dot_product_attention:
            return _attention(*args, **(kwargs or {}))
        if func in _POOLING and args and args[0].dtype == torch.bfloat16:
            args = args[0].float(), *args[1:]
        elif func in _PRODUCTS and {one.dtype for one in args} == {*_MIXED}:
            args = [one.bfloat16() for one in args]
        elif func is Tensor.add_ and [getattr(one, "dtype", None) for one in args] == _MIXED:
            args = args[0], args[1].bfloat16()  # torch would make two copies in float32
        found = super().__torch_function__(func, types, args, kwargs)
        if func in (functional.linear, functional.conv2d) and found.dtype == torch.bfloat16:
            self.products += found.numel() * args[1].shape[1:].numel()
        return found

    def _type_of(self, values: Tensor, weight: Tensor, groups: int = 1) -> torch.dtype:
        places = values.shape[2:] if weight.ndim == 4 else values.shape[1:-1]
        is_inner = min(len(weight), groups * weight.shape[1]) >= _NARROWEST and places.numel() > 1
        return torch.bfloat16 if is_inner else torch.float32


def _rounded(weight: Tensor) -> Tensor:
    """Round a convolution's weights to bfloat16, and carry each one's error on to its neighbor.

    A retina's features are smooth, so it is the sum over a kernel that must be kept.
    """
    rounded, owed = [], torch.zeros(())
    for place in weight.permute(2, 3, 0, 1).contiguous().flatten(end_dim=1):
        rounded.append((wanted := place + owed).bfloat16())
        owed = wanted - rounded[-1]
    return torch.stack(rounded, dim=2).view(weight.shape)


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    *more: Any,
    **how: Any,
) -> Tensor:
    """Attend with plain products, which in bfloat16 take half the time of torch's fused kernel."""
    is_plain = not more and not any(how.values()) and query.dtype == key.dtype == torch.bfloat16
    if not is_plain or attn_mask is not None:
        wide = query.float(), key.float(), value.float()
        return functional.scaled_dot_product_attention(*wide, attn_mask, *more, **how)
    query = query * query.shape[-1] ** -0.5
    # A softmax first subtracts each row's maximum, which only rows beyond this range need.
    weights = (query @ key.mT).exp_()
    sums = weights.sum(dim=-1, keepdim=True)
    found, is_in_range = (weights @ value).div_(sums), (sums > 1e-25) & (sums < 1e25)
    if is_in_range.all():
        return found
    return found.where(is_in_range, (query @ key.mT).softmax(dim=-1) @ value)


def _gapless(bias: Tensor | None) -> Tensor | None:
    """oneDNN would read a bias with gaps as if it had none."""
    return None if bias is None else bias.contiguous()


def _fits(values: Tensor, weight: Tensor, bias: Tensor | None = None, *_: Any) -> bool:
    """Say whether it is a plain layer with weights in float32."""
    if torch.is_grad_enabled() or torch.is_autocast_enabled("cpu") or weight.ndim < 2:
        return False
    has_usual_bias = bias is None or (bias.shape == weight.shape[:1] and bias.dtype == weight.dtype)
    is_usual = weight.dtype == torch.float32 and values.dtype in (torch.float32, torch.bfloat16)
    given = (one for one in (values, weight, bias) if one is not None)
    return has_usual_bias and is_usual and all(map(_is_plain, given))


def _is_plain(tensor: Tensor) -> bool:
    is_dense = type(tensor) in (Tensor, nn.Parameter) and tensor.layout == torch.strided
    return is_dense and tensor.is_cpu and not tensor.is_nested and tensor.numel() > 0
