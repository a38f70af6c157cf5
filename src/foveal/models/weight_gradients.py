"""Train convolutions in bfloat16 without a barrier that no setting can keep from spinning.

For the weights' gradient, oneDNN's threads meet at a barrier of their own after each image. On
shared cores, that makes a layer up to eight times as slow. So each worker takes a part instead.
"""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from foveal.models.threads import side_by_side, workers

#: A layer with fewer multiplications for a batch is done before the workers have woken.
_WORTH_SPLITTING = 1e8


def split_weight_gradients(device: torch.device) -> AbstractContextManager[Any]:
    """Enter this for a forward pass, within autocast."""
    is_short = torch.is_autocast_enabled("cpu") and device.type == "cpu"
    return _Splitting() if is_short and workers() > 1 else nullcontext()


class _Splitting(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is functional.conv2d and len(args) == 7 and torch.is_autocast_enabled("cpu"):
            values, weight, bias, *steps, groups = args
            is_plain = groups == 1 and values.ndim == 4 and all(type(s) is tuple for s in steps)
            if is_plain and weight.requires_grad and torch.is_grad_enabled():
                short = (one if one is None else one.bfloat16() for one in (values, weight, bias))
                return _Convolution.apply(*short, steps)
        return func(*args, **(kwargs or {}))


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, weight: Tensor, bias: Any, steps: Any) -> Tensor:
        ctx.save_for_backward(values, weight)
        ctx.steps = steps
        return functional.conv2d(values, weight, bias, *steps)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        (gradient,), (values, weight), needs = gradients, ctx.saved_tensors, ctx.needs_input_grad

        def backward(tensors: tuple[Tensor, ...], wanted: int = 1) -> Any:
            how = None, *ctx.steps, False, (0, 0), 1, [place == wanted for place in range(3)]
            return torch.ops.aten.convolution_backward(*tensors, *how)[wanted]

        whole, count = (gradient, values, weight), workers()
        if gradient.numel() * weight[0].numel() < _WORTH_SPLITTING:
            of_weight = backward(whole)
        elif count * weight.numel() < values.numel():
            by_images = zip(gradient.chunk(count), values.chunk(count), strict=True)
            parts = side_by_side(backward, [(*pair, weight) for pair in by_images])
            of_weight = sum(part.float() for part in parts)
        else:
            by_channels = zip(gradient.chunk(count, dim=1), weight.chunk(count), strict=True)
            of_weight = torch.cat(side_by_side(backward, [(g, values, w) for g, w in by_channels]))
        of_bias = gradient.sum(dim=(0, 2, 3)) if needs[2] else None
        return backward(whole, 0) if needs[0] else None, of_weight, of_bias, None
