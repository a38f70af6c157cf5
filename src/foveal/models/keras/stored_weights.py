"""Give a rebuilt model the weights of a `.h5` file, or of a `.keras` file from Keras 2."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import h5py
import numpy as np

from foveal.models.keras.rebuild import Config, layers_in

#: The parts of attention, of recurrent layers and of wrappers, in the order of their weights.
_PARTS = (
    *("_query_dense", "_key_dense", "_value_dense", "_output_dense"),
    *("cell", "forward_layer/cell", "backward_layer/cell", "layer"),
)


def load_in_order(model: Any, stored: h5py.Group) -> None:
    """A `.h5` file has a group for each outer layer, which lists its trainable weights first.

    Keras 2 does not store all that decides which those are, so names count where they fit.
    """
    groups = {name.replace("/", "_"): stored[name] for name in _names(stored, "layer_names")}
    for layer in model.layers:
        if layer.weights:
            group = groups[layer.name]
            names = _names(group, "weight_names")
            variables = layer.trainable_weights + layer.non_trainable_weights
            _assign(layer, _by_name(layer, names) or variables, [group[name] for name in names])


def _by_name(outer: Any, names: list[str]) -> list[Any]:
    """Return the variable for each name such as conv/kernel:0, or none unless all layers match."""
    layers = [one for one in outer._flatten_layers() if one.weights and not hasattr(one, "layers")]
    waiting = {one.name: list(one.weights) for one in layers}
    variables = []
    for name in names:
        scope = name.split("/")[:-1]
        # A layer's own name may have slashes, and may follow those of the models around it.
        endings = ("_".join(scope[start:]) for start in range(len(scope)))
        if not (own := next((waiting[one] for one in endings if one in waiting), None)):
            return []
        variables.append(own.pop(0))
    return variables if len(variables) == len(outer.weights) else []


def load_by_class(model: Any, described: Config, file: h5py.File) -> None:
    """A `.keras` file names each layer by its class and a count. Windows wrote backslashes."""
    arrays: dict[str, h5py.Dataset] = {}

    def note(path: str, found: Any) -> None:
        path = path.replace("\\", "/").replace("_layer_checkpoint_dependencies", "layers")
        arrays[path] = found

    file.visititems(note)
    for layer, path in _paths(model, described, ""):
        parts = [f"{path}{part}/" for part in _PARTS if f"{path}{part}/vars/0" in arrays]
        names = (f"{part}vars/{n}" for part in parts or [path] for n in range(len(layer.weights)))
        _assign(layer, layer.weights, [arrays[name] for name in names if name in arrays])


def _paths(model: Any, described: Config, prefix: str) -> Iterator[tuple[Any, str]]:
    built, seen = {layer.name: layer for layer in model.layers}, Counter[str]()
    for one in layers_in(described):
        kind = _snake_case(one["class_name"])
        path = f"{prefix}layers/{kind}_{seen[kind]}/" if seen[kind] else f"{prefix}layers/{kind}/"
        seen[kind] += 1
        layer = built.get(one["config"]["name"].replace("/", "_"))
        if layers_in(one):
            yield from _paths(layer, one, path)
        elif layer is not None:
            yield layer, path


def _snake_case(name: str) -> str:
    words = re.sub("(.)([A-Z][a-z]+)", r"\1_\2", name)
    return re.sub("([a-z])([A-Z])", r"\1_\2", words).lower()


def _names(group: h5py.Group, attribute: str) -> list[str]:
    """Read a list of names, which Keras cuts into numbered parts if it is long."""
    numbered = (f"{attribute}{number}" for number in range(len(group.attrs)))
    names = [name for key in (attribute, *numbered) for name in group.attrs.get(key, [])]
    return [name.decode() if isinstance(name, bytes) else name for name in names]


def _assign(layer: Any, variables: list[Any], values: list[h5py.Dataset]) -> None:
    if [tuple(one.shape) for one in variables] != [one.shape for one in values]:
        raise ValueError(f"the stored weights do not fit the layer '{layer.name}'")
    for variable, value in zip(variables, values, strict=True):
        variable.assign(np.asarray(value, variable.dtype))
    for part in layer._flatten_layers():
        if hasattr(part, "finalize_state"):  # a Normalization computes with copies of its weights
            part.finalize_state()
