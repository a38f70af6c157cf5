"""Build the model that a file describes, from Keras's own layers alone.

Keras 3's loader refuses many files of Keras 2, reads others with another meaning, and imports what
a file names. Here a file only chooses among known classes, and gives them plain values.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from foveal.models.keras import keras_2
from foveal.models.keras.library import keras
from foveal.models.keras.pooling import AveragePooling2D

Config = dict[str, Any]
#: A tensor of the graph: its layer's name, which call of that layer, and which of its outputs.
Place = tuple[str, int, int]

_RUN_CODE = "Lambda", "TorchModuleWrapper", "TFSMLayer", "JaxLayer", "FlaxLayer"
#: The layers of `keras.applications` that are not among `keras.layers`, each with its module.
_OF_APPLICATIONS = {
    "LayerScale": "convnext",
    "StochasticDepth": "convnext",
    "CustomScaleLayer": "inception_resnet_v2",
}
_MODULES_OF_OPERATIONS = "numpy", "nn", "core", "math", "image"
_ONLY_FOR_TRAINING = "_initializer", "_regularizer", "_constraint"
_SHAPES = "batch_shape", "batch_input_shape"


class CannotRebuild(Exception):
    """The file is sound, but has a part that Foveal does not build. The text names that part."""


class Builder:
    def __init__(self, keras_version: str) -> None:
        self.is_keras_2 = not keras_version.startswith("3.")

    def model(self, described: Config) -> Any:
        """Return the whole model, without its weights."""
        model = self._part(described)
        if not model.built:  # a Sequential without an Input
            model.build(_input_shape(described))
        return model

    def _part(self, described: Config) -> Any:
        kind, config = described["class_name"], described["config"]
        if kind == "InputLayer":
            shape, name = _input_shape(described), _name(config)
            dtype = "uint8" if config.get("dtype") == "uint8" else "float32"
            return keras.layers.InputLayer(batch_shape=shape, dtype=dtype, name=name)
        if kind == "Sequential":
            own_name = _name(config) if isinstance(config, dict) else None
            model = keras.Sequential(list(map(self._part, layers_in(described))), name=own_name)
        elif kind in ("Functional", "Model") and "input_layers" in config:
            model = self._functional(config)
        else:
            return self._layer(described)
        if not self.is_keras_2 and config.get("trainable") is False:
            model.trainable = False  # the order of the stored weights follows it
        return model

    def _layer(self, described: Config) -> Any:
        kind, config = described["class_name"], described["config"]
        if kind in ("function", "__lambda__"):
            raise CannotRebuild(f"the custom function {config}, which Foveal does not run")
        if kind in ("TFOpLambda", "SlicingOpLambda"):
            if (function := config["function"]) not in keras_2.FUNCTIONS:
                raise CannotRebuild(f"the operation tf.{function}, which needs TensorFlow")
            return keras_2.TensorFlowCall(function, _name(config))
        is_layer = self.is_keras_2 or "trainable" in config
        library = (described.get("module") or "keras").partition(".")[0]
        found = _layer_class(kind) if is_layer else _operation_class(kind)
        if found is None or library not in ("keras", "tf_keras"):
            what = "Lambda layer" if kind == "Lambda" else f"custom {kind}"
            raise CannotRebuild(f"the {what} '{config.get('name')}', which Foveal does not run")
        if "Quantized" in str(config.get("dtype")):
            raise CannotRebuild("quantized layers, which only Keras's own loader builds")
        options = {
            key: self._value(value)
            for key, value in config.items()
            if not key.endswith(_ONLY_FOR_TRAINING) and key not in ("dtype", *_SHAPES)
        }
        if "name" in options:
            options["name"] = _name(config)
        _check_meaning(kind, options)
        if self.is_keras_2:
            found, options = keras_2.translated(found, options)
        dtype = "float32" if is_layer else config.get("dtype")
        is_frozen = options.pop("trainable", None) is False  # not every constructor takes it
        part = found(**options, **({"dtype": dtype} if dtype else {}))
        if is_frozen:
            part.trainable = False
        return part

    def _value(self, value: Any, tensor_at: Callable[[Place], Any] | None = None) -> Any:
        """Return what a piece of JSON stands for."""
        decode = partial(self._value, tensor_at=tensor_at)
        match value:
            case {"class_name": "__keras_tensor__", "config": {"keras_history": place}} if (
                tensor_at
            ):
                return tensor_at(tuple(place))
            case ["_CONSTANT_VALUE", -1, constant]:
                return decode(constant)
            case [str(name), int(call), int(output)] if tensor_at:
                return tensor_at((name, call, output))
            case list():
                return list(map(decode, value))
            case {"class_name": "__tuple__" | "TensorShape"}:
                return tuple(decode(value.get("items", value.get("config", {}).get("value"))))
            case {"class_name": "__numpy__" | "__tensor__", "config": array}:
                return np.array(array["value"], array["dtype"])
            case {"class_name": "__ellipsis__"}:
                return ...
            case {"class_name": "__slice__", "config": bounds}:
                return decode(bounds)
            case {"class_name": _}:
                return self._part(value)
            case {"start": start, "stop": stop, "step": step}:
                return slice(*decode([start, stop, step]))
            case dict():
                return {key: decode(part) for key, part in value.items()}
        return value

    def _functional(self, config: Config) -> Any:
        """Call each layer as soon as its inputs are there. A shared layer is called repeatedly."""
        parts = {one["name"]: self._part(one) for one in config["layers"]}
        waiting = {one["name"]: list(one["inbound_nodes"]) for one in config["layers"]}
        made: dict[str, list[Any]] = defaultdict(list)
        for name, part in parts.items():
            if isinstance(part, keras.layers.InputLayer):
                made[name].append([part.output])

        def tensor_at(place: Place, first_calls: dict[str, int]) -> Any:
            name, call, output = place
            if (call := call - first_calls.get(name, 0)) >= len(made[name]):
                raise _NotYet
            return made[name][call][output]

        inner, outer = (partial(tensor_at, first_calls=one) for one in self._first_calls(config))
        while any(waiting.values()):
            before = sum(map(len, waiting.values()))
            for name, calls in waiting.items():
                while calls and (given := self._arguments(calls[0], inner)):
                    made[name].append(keras.tree.flatten(parts[name](*given[0], **given[1])))
                    del calls[0]
            if sum(map(len, waiting.values())) == before:
                raise ValueError("its layers are not connected")
        ends = (self._value(config[key], outer) for key in ("input_layers", "output_layers"))
        return keras.Model(*map(_alone, ends), name=_name(config))

    def _first_calls(self, config: Config) -> tuple[dict[str, int], dict[str, int]]:
        """Return the number of each nested model's first call, among layers and among outputs.

        Most versions count from 1, because the model's own graph counts as a call. Some do not.
        """
        if not self.is_keras_2:
            nested = (one for one in config["layers"] if one["class_name"] == "Functional")
            return {}, {one["name"]: 1 for one in nested}
        first: dict[str, int] = {}

        def note(place: Place) -> None:
            first[place[0]] = min(place[1], first.get(place[0], place[1]))

        self._value(config["output_layers"], note)
        for call in (call for one in config["layers"] for call in one["inbound_nodes"]):
            self._arguments(call, note)
        return first, first

    def _arguments(
        self, call: Any, tensor_at: Callable[[Place], Any]
    ) -> tuple[list[Any], Config] | None:
        """Return the positional and the named arguments, or None while a tensor is missing."""
        try:
            if not self.is_keras_2:
                return self._value(call["args"], tensor_at), self._value(call["kwargs"], tensor_at)
            inputs = [call] if isinstance(call[0], str) else call
            named = inputs[0][3] if len(inputs[0]) > 3 else {}
            first = _alone([self._value(one[:3], tensor_at) for one in inputs])
            return [first], self._value(named, tensor_at)
        except _NotYet:
            return None


class _NotYet(Exception):
    """A layer's input is the output of a call that is still to be made."""


def layers_in(described: Config) -> list[Config]:
    """Return a model's layers. Before Keras 2.2.3, a Sequential was described by them alone."""
    config = described["config"]
    return config if isinstance(config, list) else config.get("layers", [])


def _input_shape(described: Config) -> tuple[int | None, ...]:
    """Return the shape that a model or its first layer names, for any number of images."""
    config = described["config"] if isinstance(described["config"], dict) else {}
    said = [config.get(key) for key in (*_SHAPES, "build_input_shape")]
    said.append((described.get("build_config") or {}).get("input_shape"))
    if shape := next(filter(None, said), None):
        return None, *(shape["items"] if isinstance(shape, dict) else shape)[1:]
    if not (layers := layers_in(described)):
        raise ValueError("the file does not give the shape of its input")
    return _input_shape(layers[0])


def _layer_class(kind: str) -> type | None:
    kind = "Identity" if kind in keras_2.AUGMENTATIONS else kind
    if kind in _OF_APPLICATIONS:
        return getattr(import_module(f"keras.src.applications.{_OF_APPLICATIONS[kind]}"), kind)
    found = AveragePooling2D if kind == "AveragePooling2D" else getattr(keras.layers, kind, None)
    return found if isinstance(found, type) and kind not in _RUN_CODE else None


def _operation_class(kind: str) -> type | None:
    """Find what stands in a graph of Keras 3 for `x + y` or for a function of `keras.ops`."""
    for module in _MODULES_OF_OPERATIONS:
        found = getattr(import_module(f"keras.src.ops.{module}"), kind, None)
        if isinstance(found, type) and issubclass(found, keras.Operation):
            return found
    return None


def _check_meaning(kind: str, options: Config) -> None:
    activation = options.get("activation")
    if isinstance(activation, str) and not hasattr(keras.activations, activation):
        raise CannotRebuild(f"the custom activation '{activation}', which Foveal does not run")
    if (way := options.get("interpolation", "bilinear")) not in ("bilinear", "nearest") and (
        not kind.startswith("Random")
    ):
        raise CannotRebuild(f"{way} resizing, whose results differ between TensorFlow and torch")


def _name(config: Config) -> str:
    """Keras 3 refuses the slashes that Keras 2 has in names, as in DenseNet's."""
    return config["name"].replace("/", "_")


def _alone(tensors: Any) -> Any:
    return tensors[0] if isinstance(tensors, list) and len(tensors) == 1 else tensors
