"""What Keras 2 meant by its layers and by TensorFlow's operations, in the terms of Keras 3."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from foveal.models.keras.library import keras

ops, layers = keras.ops, keras.layers

#: Options that Keras 2 stored without using them, or that change only the speed.
_NO_MEANING = {
    "DepthwiseConv2D": ("groups",),
    "SeparableConv2D": ("groups",),
    "Conv2DTranspose": ("groups",),
    "BatchNormalization": ("fused", "virtual_batch_size"),
    "MultiHeadAttention": ("query_shape", "key_shape", "value_shape"),
    "SpatialDropout1D": ("noise_shape",),
    "SpatialDropout2D": ("noise_shape",),
}
#: Keras 3 lacks these layers, which act only in training.
AUGMENTATIONS = "RandomHeight", "RandomWidth"


def translated(kind: type, options: dict[str, Any]) -> tuple[type, dict[str, Any]]:
    """Return the class and the options that compute in Keras 3 what these did in Keras 2."""
    name = kind.__name__
    options = {key: value for key, value in options.items() if key not in _NO_MEANING.get(name, ())}
    if name == "RandomCrop":  # outside training, it resizes the largest central part that fits
        size = {key: options[key] for key in ("name", "height", "width")}
        return layers.Resizing, size | {"crop_to_aspect_ratio": True}
    if name.startswith("Random") or kind is layers.Identity:
        return layers.Identity, {"name": options["name"]}
    if name in ("BatchNormalization", "Softmax") and np.size(options.get("axis", ())) == 1:
        options["axis"] = int(np.squeeze(options["axis"]))
    if name == "LeakyReLU":
        options["negative_slope"] = float(options.pop("alpha"))
    if options.get("time_major") is False:
        del options["time_major"]
    for key in ("activation", "recurrent_activation"):
        if options.get(key) == "hard_sigmoid":
            options[key] = _hard_sigmoid
    return kind, options


def _hard_sigmoid(x: Any) -> Any:
    """Keras 3 has a function of the same name, whose slope is a sixth."""
    return ops.clip(0.2 * x + 0.5, 0, 1)


# A Bidirectional copies its layer by way of the layer's description.
keras.saving.register_keras_serializable("foveal")(_hard_sigmoid)


class TensorFlowCall(keras.Operation):  # type: ignore[misc]
    """Stands in the graph for a call of one of the known `FUNCTIONS`."""

    def __init__(self, function: str, name: str) -> None:
        super().__init__(name=name)
        self.function = function

    def call(self, first: Any, name: str | None = None, **named: Any) -> Any:
        return FUNCTIONS[self.function](first, **named)

    def compute_output_spec(self, first: Any, **named: Any) -> Any:
        return self.call(first, **named)


def _of_two(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda x, y: function(*(_constant(one) for one in (x, y)))


def _constant(value: Any) -> Any:
    return np.array(value, "float32") if isinstance(value, list) else value


def _add_bias(x: Any, bias: list[float], data_format: str | None = None) -> Any:
    return ops.add(x, _constant(bias)[:, None, None] if data_format == "NCHW" else _constant(bias))


def _item(x: Any, slice_spec: Any, var: None = None) -> Any:
    """torch takes no slice that runs backward, such as the one that turns RGB into BGR."""
    key = list(slice_spec) if isinstance(slice_spec, list | tuple) else [slice_spec]
    for position, part in enumerate(key):
        if part == slice(None, None, -1) and None not in key:
            x = ops.flip(x, position - len(key) if ... in key[:position] else position)
            key[position] = slice(None)
    return x[tuple(key)]


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "__operators__.add": _of_two(ops.add),
    "math.add": _of_two(ops.add),
    "math.subtract": _of_two(ops.subtract),
    "math.multiply": _of_two(ops.multiply),
    "math.truediv": _of_two(ops.divide),
    "math.divide": _of_two(ops.divide),
    "__operators__.getitem": _item,
    "nn.bias_add": _add_bias,
    "cast": lambda x, dtype: ops.cast(x, "float32" if "float" in dtype else dtype),
    "concat": ops.concatenate,
    "expand_dims": ops.expand_dims,
    "clip_by_value": lambda x, clip_value_min, clip_value_max: ops.clip(
        x, clip_value_min, clip_value_max
    ),
    "image.grayscale_to_rgb": lambda x: ops.repeat(x, 3, axis=-1),
    "math.reduce_mean": ops.mean,
    "math.reduce_max": ops.max,
    "math.reduce_sum": ops.sum,
    "math.sigmoid": ops.sigmoid,
    "math.tanh": ops.tanh,
    "nn.gelu": partial(ops.gelu, approximate=False),
    "nn.relu": ops.relu,
    "nn.relu6": ops.relu6,
    "nn.silu": ops.silu,
    "nn.softmax": lambda x, axis=None: ops.softmax(x, -1 if axis is None else axis),
}
