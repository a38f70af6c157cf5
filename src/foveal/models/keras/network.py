"""A Keras model as an ordinary torch module, which has its own copy of every weight.

Keras still runs the graph, so any model works, even one with its own `call`. For the time of a
pass, each layer's call is led through its `Part`. Copies of the module share the Keras model.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from operator import is_not
from typing import Any, Self

import torch
from torch import Tensor, nn

from foveal.errors import FovealError
from foveal.models.keras.layout import Layout
from foveal.models.keras.library import keras
from foveal.models.keras.overrides import override
from foveal.models.keras.parts import Part, hold, torch_steps

#: A deep network gives outputs that differ by up to this share if it sums in another order.
_ROUNDING = 2e-3
_STILL_TRAINING = (
    "A layer that is called with training=True stays random, or goes on learning, while the model "
    "predicts. Build the model without that, and give it the same weights with set_weights."
)


@dataclass
class _Source:
    """The Keras model, and where the module keeps what stands for each piece of it."""

    model: Any
    #: The layer or operation behind each part, by the part's dotted name.
    layers: dict[str, Any] = field(default_factory=dict)
    #: The variables with which Keras computes, each with the part and the name of its copy.
    held: list[tuple[Any, str, str]] = field(default_factory=list)

    def __deepcopy__(self, _memo: object) -> Self:
        return self


class KerasNetwork(nn.Module):
    def __init__(self, model: Any, layout: Layout) -> None:
        super().__init__()
        self.source, self.layout = _Source(model), layout
        formats = (getattr(layer, "data_format", None) for layer in model._flatten_layers())
        #: Where the grids inside the model have their channels.
        self.data_format = next(filter(None, formats), "channels_last")
        self._mirror(model, self, "")
        self.to(model.weights[0].value.device).eval()

    def forward(self, images: Tensor) -> Any:
        grids, scope = _Grids(self.data_format), keras.StatelessScope()
        modules = dict(self.named_modules())
        for variable, path, name in self.source.held:
            scope.add_update((variable, getattr(modules[path], name)))
        with _inferring(self.source.model, scope, images.device) as undo:
            for name, layer in self.source.layers.items():
                override(undo, layer, call=partial(grids.call, modules[name], layer, layer.call))
            return self.layout.named(self.source.model(self.layout.arrange(images), training=False))

    def in_keras_alone(self, images: Tensor) -> Any:
        """Return what the Keras model gives in float32, with none of its layers replaced."""
        model, scope = self.source.model, keras.StatelessScope()
        values = [
            one.value.float() if "float" in one.dtype else one.value for one in model.variables
        ]
        for update in zip(model.variables, values, strict=True):
            scope.add_update(update)
        with _inferring(model, scope, model.weights[0].value.device):
            outputs = model(self.layout.arrange(images), training=False)
        if any(map(is_not, map(scope.get_current_value, model.variables), values)):
            raise FovealError(f"A pass changes the Keras model {model.name}. {_STILL_TRAINING}")
        return self.layout.named(outputs)

    def check(self) -> None:
        """Stop unless it gives what Keras gives, for noise in the two usual ranges of pixels."""
        shape = self.layout.plain_image(0).shape
        noise = torch.rand(shape, generator=torch.Generator().manual_seed(0))
        images = torch.cat([noise, 255 * noise]).to(next(self.parameters()).device)
        theirs, ours = (keras.tree.flatten(run(images)) for run in (self.in_keras_alone, self))
        for one, other in zip(chain(*ours), chain(*theirs), strict=True):  # image by image
            if (one - other).abs().max() > _ROUNDING * other.abs().max().clamp(min=1):
                raise FovealError(
                    f"Foveal's copy of the Keras model {self.source.model.name} gives other "
                    f"outputs than the model. {_STILL_TRAINING} Or else give a function that calls "
                    "the model, so that Foveal works from its scores."
                )

    def _mirror(self, layer: Any, module: nn.Module, path: str) -> None:
        """Give the module a part for each of the layer's own layers, and its other weights."""
        inner = _inner_layers(layer)
        for one in inner:
            if any(one is known for known in self.source.layers.values()):
                continue  # it is shared
            name = one.name.replace(".", "_")
            while hasattr(module, name):
                name += "_"
            part = Part(type(one).__name__, torch_steps(one, self.data_format))
            module.add_module(name, part)
            self.source.layers[name := f"{path}.{name}".lstrip(".")] = one
            if isinstance(one, keras.Layer) and not part.steps:
                self._mirror(one, part, name)
        for owner in [layer] if inner else layer._flatten_layers():
            # Unlike `trainable_weights`, this list keeps the weights of a frozen layer.
            learned = {id(one) for one in owner._trainable_variables}
            for one in owner._trainable_variables + owner._non_trainable_variables:
                name = hold(module, one, is_learned=id(one) in learned)
                self.source.held.append((one, path, name))


def _inner_layers(layer: Any) -> list[Any]:
    """Return what a model or a user's layer is made of. Keras's own layers count as one piece."""
    if isinstance(layer, keras.Function):
        inner = layer.operations
    elif isinstance(layer, keras.Model) or not type(layer).__module__.startswith("keras."):
        inner = layer._flatten_layers(include_self=False, recursive=False)
    else:
        return []
    is_sequence = isinstance(layer, keras.Sequential)
    return [
        one
        for one in (layer.layers if is_sequence else inner)
        if not isinstance(one, keras.layers.InputLayer)
    ]


class _Grids:
    """Hands the tensors of one pass to and fro between Keras's order of axes and torch's."""

    def __init__(self, data_format: str) -> None:
        self._has_channels_last = data_format == "channels_last"
        #: The latest grid in both forms. So a part gets the very tensor that the one before gave.
        self._for_keras = self._for_torch = torch.empty(0)

    def call(
        self, part: Part, layer: Any, own_call: Callable[..., Any], *given: Any, **named: Any
    ) -> Any:
        def rest(first: Any) -> Any:
            if part.steps:
                activation = getattr(layer, "activation", keras.activations.linear)
                is_linear = activation is keras.activations.linear
                return first if is_linear else self._to_torch(activation(self._to_keras(first)))
            arguments = (self._to_keras(first), *given[1:]) if given else ()
            return self._to_torch(own_call(*arguments, **named))

        first = given[0] if given else named.get("inputs")
        return self._to_keras(part(self._to_torch(first), rest))

    def _to_torch(self, value: Any) -> Any:
        if value is self._for_keras:
            return self._for_torch
        return value.permute(0, 3, 1, 2) if self._is_grid(value) else value

    def _to_keras(self, value: Any) -> Any:
        if not self._is_grid(value):
            return value
        self._for_keras, self._for_torch = value.permute(0, 2, 3, 1), value
        return self._for_keras

    def _is_grid(self, value: Any) -> bool:
        return self._has_channels_last and isinstance(value, Tensor) and value.ndim == 4


@contextmanager
def _inferring(model: Any, scope: Any, device: torch.device) -> Iterator[ExitStack]:
    """Let the model compute with the scope's values, and leave it as it was found."""
    float32 = keras.DTypePolicy("float32")
    with ExitStack() as undo, scope, keras.device(str(device)):
        if keras.config.is_traceback_filtering_enabled():  # it would also rewrite Foveal's errors
            keras.config.disable_traceback_filtering()
            undo.callback(keras.config.enable_traceback_filtering)
        for layer in model._flatten_layers():
            if not layer.quantization_mode:
                override(undo, layer, _dtype_policy=float32, autocast=False)
            for tensor in getattr(layer, "inputs", ()) if isinstance(layer, keras.Model) else ():
                override(undo, tensor, _dtype="float32")  # bytes would pass no gradient
        yield undo
