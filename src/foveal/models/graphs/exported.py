"""Read what `torch.export` makes, from memory or from a file.

`torch.export.load` is never called: it unpickles parts of the file, evaluates its expressions for
sizes, and loads any compiled library in it. The graph is JSON and the weights are raw bytes, so
they are read as such.
"""

import json
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.utils._pytree import tree_leaves

from foveal.errors import FovealError
from foveal.models.failures import ONE_INPUT
from foveal.models.graphs.program import (
    WITHOUT_GRADIENTS,
    ExportedGraph,
    Graph,
    Step,
    Value,
    inlined,
)

_SCHEMA = 8
#: The numbers that the format gives to types and layouts.
_TYPES = {1: torch.uint8, 2: torch.int8, 3: torch.int16, 4: torch.int32, 5: torch.int64}
_TYPES |= {6: torch.half, 7: torch.float32, 8: torch.float64, 12: torch.bool, 13: torch.bfloat16}
_NUMBERED: dict[str, dict[int, Any]] = {
    "as_scalar_type": _TYPES,
    "as_layout": {7: torch.strided},
    "as_memory_format": {
        1: torch.contiguous_format,
        2: torch.channels_last,
        4: torch.preserve_format,
    },
}
_AS_WRITTEN = "as_int", "as_ints", "as_bool", "as_bools", "as_string", "as_strings", "as_int_lists"
_KEYWORD = 2
_IF_TRUSTED = "If you trust the file, give foveal.audit the result of torch.export.load(path)."


def read_file(path: Path) -> ExportedGraph:
    try:
        with zipfile.ZipFile(path) as archive:
            return _from_archive(path, archive)
    except FovealError:
        raise
    except (LookupError, ValueError, TypeError, RuntimeError, zipfile.BadZipFile) as error:
        raise FovealError(
            f"{path} is damaged, or holds parts that Foveal does not read "
            f"({type(error).__name__}: {error}). {_IF_TRUSTED}"
        ) from None


def is_exported(given: object) -> bool:
    """Know an `ExportedProgram`, and the module that one gives."""
    is_module = isinstance(given, fx.GraphModule) and hasattr(given, "_in_spec")
    return is_module or type(given).__name__ == "ExportedProgram"


def read_object(given: Any) -> ExportedGraph:
    module: Any = given if isinstance(given, fx.GraphModule) else given.module()
    nodes, name = list(module.graph.nodes), "The exported model"
    inputs = [node for node in nodes if node.op == "placeholder"]
    _require_one(name, inputs)
    held = {node: _attribute(module, node.target) for node in nodes if node.op == "get_attr"}
    tensors = {node.target: one for node, one in held.items() if isinstance(one, Tensor)}
    weights = {node.name: node.target for node in held if node.target in tensors}
    sides = inputs[0].meta["val"].shape  # one that was meant to vary may have become fixed
    shape = tuple(side if isinstance(side, int) else side.node.maybe_as_int() for side in sides)
    returned = module._out_spec.unflatten(_given(nodes[-1].args[0]))
    steps = list(_calls(module))
    graph = Graph(name, inputs[0].name, shape, steps, returned, weights)
    return ExportedGraph(graph, tensors)


def _calls(module: Any) -> Iterator[Step]:
    for node in (node for node in module.graph.nodes if node.op == "call_function"):
        keywords = {key: _given(value) for key, value in node.kwargs.items()}
        step = Step(_name_of(node.target), _given(node.args), keywords, node.name)
        if not step.operation.endswith(WITHOUT_GRADIENTS):
            yield step
            continue
        inner = module.get_submodule(node.args[1].target)
        inputs = [one.name for one in inner.graph.find_nodes(op="placeholder")]
        outputs = _given(inner.graph.output_node().args[0])
        call = replace(step, arguments=step.arguments[2:])
        yield from inlined(call, inputs, list(_calls(inner)), outputs)


def _given(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_given(part) for part in value]
    return Value(value.name) if isinstance(value, fx.Node) else value


def _attribute(module: nn.Module, name: str) -> object:
    owner, _, last = name.rpartition(".")
    return getattr(module.get_submodule(owner), last)


def _name_of(target: Any) -> str:
    is_operation = hasattr(target, "_schema")
    return str(target) if is_operation else f"{target.__module__}.{target.__name__}"


def _require_one(name: object, inputs: list[Any]) -> None:
    if len(inputs) != 1:
        raise FovealError(f"{name} takes {len(inputs)} inputs. {ONE_INPUT}")


def _from_archive(path: Path, archive: zipfile.ZipFile) -> ExportedGraph:
    members = {name.partition("/")[2]: name for name in archive.namelist()}
    if "models/model.json" not in members and any("aotinductor" in name for name in members):
        raise FovealError(
            f"{path} holds machine code from AOTInductor, which Foveal never runs. Give the file "
            "from torch.export.save, or give foveal.audit a function that runs this one."
        )
    if "data/weights/model_weights_config.json" not in members:
        raise FovealError(
            f"{path} is from PyTorch 2.8 or earlier, which pickled the weights. Export it again "
            f"with a later PyTorch. {_IF_TRUSTED}"
        )
    stored = json.loads(archive.read(members["models/model.json"]))
    if (version := stored["schema_version"]["major"]) != _SCHEMA:
        raise FovealError(
            f"{path} has version {version} of the format, and Foveal reads {_SCHEMA}. {_IF_TRUSTED}"
        )
    tensors: dict[str, Tensor] = {}
    for kind in ("weights", "constants"):
        listed = json.loads(archive.read(members[f"data/{kind}/model_{kind}_config.json"]))
        for name, entry in listed["config"].items():
            if entry["use_pickle"]:
                raise FovealError(
                    f"{path} holds pickled code ({name}), and Foveal never runs such code. "
                    + _IF_TRUSTED
                )
            data = archive.read(members[f"data/{kind}/{entry['path_name']}"])
            tensor = _tensor(data, entry["tensor_meta"])
            is_learned = entry["is_param"] and tensor.is_floating_point()
            tensors[name] = nn.Parameter(tensor) if is_learned else tensor
    return ExportedGraph(_graph(path.name, stored["graph_module"]), tensors)


def _tensor(data: bytes, about: dict[str, Any]) -> Tensor:
    shape, strides = ([side["as_int"] for side in about[key]] for key in ("sizes", "strides"))
    if 0 in shape:
        return torch.empty(shape, dtype=_TYPES[about["dtype"]])
    flat = torch.frombuffer(bytearray(data), dtype=_TYPES[about["dtype"]])
    return flat.as_strided(shape, strides, about["storage_offset"]["as_int"]).clone()


def _graph(name: str, module: dict[str, Any]) -> Graph:
    graph, signature = module["graph"], module["signature"]
    weights, inputs = {}, []
    for kind, said in map(_only, signature["input_specs"]):
        if kind in ("parameter", "buffer", "tensor_constant"):
            weights[said["arg"]["name"]] = said[f"{kind}_name"]
        elif kind != "constant_input":
            inputs.append(_argument(said["arg"]))
    _require_one(name, inputs)
    sizes = graph["tensor_values"][inputs[0].name]["sizes"]
    outputs = [
        _argument(said["arg"])
        for kind, said in map(_only, signature["output_specs"])
        if kind == "user_output"
    ]
    nesting = json.loads(module["module_call_graph"][0]["signature"]["out_spec"])[1]
    shape, steps = tuple(side.get("as_int") for side in sizes), list(_steps(graph))
    return Graph(name, inputs[0].name, shape, steps, _nested(nesting, iter(outputs)), weights)


def _steps(graph: dict[str, Any]) -> Iterator[Step]:
    for node in graph["nodes"]:
        operation = node["target"].removeprefix("torch.ops.")
        if operation.endswith(WITHOUT_GRADIENTS):
            _, inner, *operands = (one["arg"] for one in node["inputs"])
            inner = inner["as_graph"]["graph"]
            inputs, results = (
                [value.name for value in tree_leaves(list(map(_argument, listed)))]
                for listed in (inner["inputs"], node["outputs"])
            )
            call = Step(operation, list(map(_argument, operands)), {}, results)
            outputs = list(map(_argument, inner["outputs"]))
            yield from inlined(call, inputs, list(_steps(inner)), outputs)
            continue
        if operation.startswith("higher_order."):  # its arguments are graphs, and it is refused
            yield Step(operation, [], {}, [])
            continue
        given = [(one, _argument(one["arg"])) for one in node["inputs"]]
        arguments = [value for one, value in given if one.get("kind") != _KEYWORD]
        keywords = {one["name"]: value for one, value in given if one.get("kind") == _KEYWORD}
        results = [_argument(one) for one in node["outputs"]]
        result = results[0] if len(results) == 1 else results
        if isinstance(result, list):
            yield Step(operation, arguments, keywords, [getattr(one, "name", "") for one in result])
        else:
            yield Step(operation, arguments, keywords, getattr(result, "name", ""))


def _argument(written: dict[str, Any]) -> Any:
    kind, value = _only(written)
    if kind in _AS_WRITTEN:
        return value
    if kind in _NUMBERED:
        return _NUMBERED[kind][value]
    match kind:
        case "as_none":
            return None
        case "as_float":  # infinity is written as a word
            return float(value)
        case "as_floats":
            return [float(part) for part in value]
        case "as_device":
            return torch.device("cpu")
        case "as_name":
            return Value(value)
        case "as_tensor":
            return Value(value["name"])
        case "as_tensors":
            return [Value(part["name"]) for part in value]
        case "as_sym_int" | "as_sym_float" | "as_sym_bool" | "as_optional_tensor":
            return _argument(value)
        case "as_sym_ints" | "as_sym_floats" | "as_sym_bools" | "as_optional_tensors":
            return [_argument(part) for part in value]
    raise ValueError(f"an argument of the kind {kind}")


def _nested(nesting: dict[str, Any], outputs: Iterator[Value]) -> Any:
    """Put the outputs into tuples and dictionaries, as the model returned them."""
    if nesting["type"] is None:
        return next(outputs)
    parts = [_nested(part, outputs) for part in nesting["children_spec"]]
    context = nesting["context"] or ""
    if isinstance(context, str) and context.startswith("["):
        return dict(zip(json.loads(context), parts, strict=True))
    return tuple(parts)


def _only(choice: dict[str, Any]) -> tuple[str, Any]:
    (pair,) = choice.items()
    return pair
