"""One torch module for each layer of a Keras model, which holds a copy of that layer's weights.

Convolutions, batch norms and dense layers become torch's own. So they run sooner, and whatever
Foveal does with a PyTorch network works on them, such as folding batch norms or drawing weights.
"""

from collections.abc import Callable
from inspect import isfunction
from typing import Any

from torch import Tensor, nn
from torch.nn import functional

from foveal.models.borrow import copied
from foveal.models.keras.library import keras

layers = keras.layers
_CONVOLUTIONS = layers.Conv2D, layers.DepthwiseConv2D, layers.SeparableConv2D


class Part(nn.Module):
    """Hooks on it see the layer's input and output, with a grid as (N, channels, height, width)."""

    def __init__(self, kind: str, steps: dict[str, nn.Module]) -> None:
        super().__init__()
        #: The name of the layer's class, and of the modules that compute in its place.
        self.kind, self.steps = kind, list(steps)
        for name, step in steps.items():
            self.add_module(name, step)

    def forward(self, given: Any, rest: Callable[[Any], Any]) -> Any:
        """`rest` is what is left to Keras: the activation, or without `steps` the whole layer."""
        for name in self.steps:
            given = self.get_submodule(name)(given)
        return rest(given)


def hold(module: nn.Module, variable: Any, *, is_learned: bool) -> str:
    """Give the module a copy of a variable with which Keras computes, and return its name there."""
    name, value = variable.name.replace(".", "_"), copy_of(variable)
    while hasattr(module, name):
        name = f"next_{name}"
    if is_learned and value.is_floating_point():
        module.register_parameter(name, nn.Parameter(value))
    else:
        module.register_buffer(name, value)
    return name


def copy_of(variable: Any) -> Tensor:
    value = getattr(variable, "value", variable).detach().to("cpu", copy=True)
    return value.float() if value.is_floating_point() else value


def torch_steps(layer: Any, data_format: str) -> dict[str, nn.Module]:
    """Return the modules that compute a layer up to its activation, or none if Keras must."""
    kind, activation = type(layer), getattr(layer, "activation", None)
    if not getattr(layer, "weights", None) or layer.quantization_mode:
        return {}
    if kind is layers.BatchNormalization:
        return _batch_norm(layer, data_format)
    if kind is layers.Dense and isfunction(activation):
        inputs, outputs = layer.kernel.shape
        linear = nn.Linear(inputs, outputs, bias=layer.use_bias, device="meta")
        _filled(linear, weight=copy_of(layer.kernel).T, bias=layer.bias)
        return {"linear": _InKerasOrder(linear, data_format)}
    if kind is layers.TorchModuleWrapper:  # its module would not read Keras's variables
        return {"wrapped": _InKerasOrder(copied(layer.module), data_format)}
    if kind in _CONVOLUTIONS and isfunction(activation) and layer.data_format == data_format:
        return _convolutions(layer)
    return {}


def _convolutions(layer: Any) -> dict[str, nn.Module]:
    steps: dict[str, nn.Module] = {}
    reach = [layer.dilation_rate[axis] * (layer.kernel_size[axis] - 1) for axis in (0, 1)]
    options = {"stride": tuple(layer.strides), "dilation": tuple(layer.dilation_rate)}
    if layer.padding == "same" and max(layer.strides) == 1 and not any(one % 2 for one in reach):
        options["padding"] = reach[0] // 2, reach[1] // 2
    elif layer.padding == "same" and any(reach):
        steps["pad"] = _SamePadding(reach, layer.strides)
    if type(layer) is layers.Conv2D:
        return steps | {"conv": _conv(copy_of(layer.kernel), layer.bias, layer.groups, options)}
    is_separable = type(layer) is layers.SeparableConv2D
    kernel = copy_of(layer.depthwise_kernel if is_separable else layer.kernel)
    bias = None if is_separable else layer.bias
    steps["depthwise"] = _conv(kernel.flatten(2)[:, :, None], bias, kernel.shape[2], options)
    if is_separable:
        steps["conv"] = _conv(copy_of(layer.pointwise_kernel), layer.bias, 1, {})
    return steps


def _conv(kernel: Tensor, bias: Any, groups: int, options: dict[str, Any]) -> nn.Module:
    height, width, inputs, outputs = kernel.shape
    options = options | {"groups": groups, "bias": bias is not None, "device": "meta"}
    conv = nn.Conv2d(inputs * groups, outputs, (height, width), **options)
    return _filled(conv, weight=kernel.permute(3, 2, 0, 1), bias=bias)


def _batch_norm(layer: Any, data_format: str) -> dict[str, nn.Module]:
    axes, (channels,) = layer.input_spec.ndim, layer.moving_mean.shape
    of_channels = 3 if axes == 4 and data_format == "channels_last" else 1
    if layer.axis % axes != of_channels or axes > 4:
        return {}
    norm = (nn.BatchNorm2d if axes == 4 else nn.BatchNorm1d)(channels, layer.epsilon)
    statistics = {"running_mean": layer.moving_mean, "running_var": layer.moving_variance}
    gamma, beta = layer.gamma if layer.scale else None, layer.beta if layer.center else None
    return {"norm": _filled(norm, weight=gamma, bias=beta, **statistics)}


def _filled(module: nn.Module, **values: Any) -> nn.Module:
    state = {name: copy_of(one).contiguous() for name, one in values.items() if one is not None}
    module.load_state_dict(module.state_dict() | state, assign=True)
    return module


class _InKerasOrder(nn.Module):
    """Hands a module its grids with the channels where the Keras model has them."""

    def __init__(self, inner: nn.Module, data_format: str) -> None:
        super().__init__()
        self.inner, self.axis = inner, 3 if data_format == "channels_last" else 1

    def forward(self, given: Tensor) -> Tensor:
        result = self.inner(given.movedim(1, self.axis) if given.ndim == 4 else given)
        return result.movedim(self.axis, 1) if result.ndim == 4 else result


class _SamePadding(nn.Module):
    """Pad as TensorFlow does: just enough for the last step, with an odd pixel at the far end."""

    def __init__(self, reach: list[int], strides: list[int]) -> None:
        super().__init__()
        self.reach, self.strides = tuple(reach), tuple(strides)

    def forward(self, grid: Tensor) -> Tensor:
        high, wide = (
            max(0, reach - (side - 1) % stride)
            for side, reach, stride in zip(grid.shape[2:], self.reach, self.strides, strict=True)
        )
        return functional.pad(grid, (wide // 2, wide - wide // 2, high // 2, high - high // 2))
