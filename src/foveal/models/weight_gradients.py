"""Train convolutions in bfloat16 without a barrier that no setting can keep from spinning.

For the weights' gradient, oneDNN's threads meet at a barrier of their own after each image. On
shared cores, that makes a layer up to eight times as slow. So each worker takes whole layers
instead. They do so once, at the end of the backward pass: after each of its other operations,
torch's own threads spin for a while, and would hold the workers' cores.
"""

from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from foveal.models.threads import side_by_side, workers


def deferred_weight_gradients(
    module: nn.Module, device: torch.device
) -> AbstractContextManager[Any]:
    """Enter this for a forward pass, within autocast."""
    is_short = torch.is_autocast_enabled("cpu") and device.type == "cpu"
    if not (is_short and torch.is_grad_enabled() and workers() > 1):
        return nullcontext()
    learning = [one for one in module.parameters() if one.ndim == 4 and one.requires_grad]
    return _Deferring(learning) if learning else nullcontext()


class _Call(NamedTuple):
    """One call of a convolution, with the gradient of its output. `place` numbers its weight."""

    place: int
    gradient: Tensor
    values: Tensor
    weight: Tensor
    steps: Any

    def gradient_of(self, wanted: int) -> Tensor:
        """Return the gradient of the values for 0, and that of the weight for 1."""
        how = None, *self.steps, False, (0, 0), 1, [place == wanted for place in range(3)]
        tensors = self.gradient, self.values, self.weight
        return torch.ops.aten.convolution_backward(*tensors, *how)[wanted]


class _Deferring(TorchFunctionMode):
    def __init__(self, weights: list[nn.Parameter]) -> None:
        super().__init__()
        self._places = {id(weight): place for place, weight in enumerate(weights)}
        self._calls = list[_Call]()
        self._last = _Weights.apply(self._calls, *weights)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is functional.conv2d and len(args) == 7 and torch.is_autocast_enabled("cpu"):
            values, weight, bias, *steps, groups = args
            is_plain = groups == 1 and values.ndim == 4 and all(type(s) is tuple for s in steps)
            if is_plain and (place := self._places.get(id(weight))) is not None:
                given = values, weight.detach(), bias
                short = (one if one is None else one.bfloat16() for one in given)
                return _Convolution.apply(*short, self._last, (self._calls, place, steps))
        return func(*args, **(kwargs or {}))

    def __exit__(self, *error: Any) -> None:
        self._calls.clear()  # a model's forward may take gradients of its own
        super().__exit__(*error)


class _Weights(torch.autograd.Function):
    """Stands for all weights. Every convolution takes its result, so its turn comes last."""

    @staticmethod
    def forward(ctx: Any, calls: list[_Call], *weights: Tensor) -> Tensor:
        ctx.calls, ctx.count = calls, len(weights)
        return torch.zeros(())

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> Any:
        found = side_by_side(lambda call: (call.place, call.gradient_of(1).float()), ctx.calls)
        ctx.calls.clear()
        sums = dict[int, Tensor]()
        for place, gradient in found:
            sums[place] = sums[place] + gradient if place in sums else gradient
        return None, *map(sums.get, range(ctx.count))


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, values: Tensor, weight: Tensor, bias: Any, _last: Tensor, about: Any
    ) -> Tensor:
        ctx.save_for_backward(values, weight)
        ctx.calls, ctx.place, ctx.steps = about
        return functional.conv2d(values, weight, bias, *ctx.steps)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        (gradient,), (values, weight), needs = gradients, ctx.saved_tensors, ctx.needs_input_grad
        ctx.calls.append(call := _Call(ctx.place, gradient, values.detach(), weight, ctx.steps))
        of_bias = gradient.sum(dim=(0, 2, 3)) if needs[2] else None
        return call.gradient_of(0) if needs[0] else None, None, of_bias, torch.zeros(()), None
