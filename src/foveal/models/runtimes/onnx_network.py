"""An ONNX file, run by ONNX Runtime on the processor. No library of custom operators is loaded."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, inliner, numpy_helper

from foveal.errors import FovealError
from foveal.models.failures import ModelFailure
from foveal.models.runtimes.network import (
    WRAP_IN_FUNCTION,
    Input,
    Kind,
    Network,
    Operation,
    Quantization,
    Shape,
    kinds_by_name,
)
from foveal.models.runtimes.onnx_file import locate_weights, parsed
from foveal.models.runtimes.pixel_range import BYTES, SIGNED, UNIT
from foveal.stats.arrays import Array

# ONNX Runtime reports each model's use to its makers, unless this is set before it starts.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

onnxruntime.disable_telemetry_events()  # for a program that had imported it already

_KINDS = kinds_by_name(
    {
        Kind.COPY: "Cast CastLike DequantizeLinear Dropout Identity QuantizeLinear",
        Kind.IN_PLACE: """Abs BatchNormalization Celu Clip Concat DynamicQuantizeLinear Elu Equal
            Erf Exp Gelu Greater GreaterOrEqual GroupNormalization HardSigmoid HardSwish
            InstanceNormalization LRN LayerNormalization LeakyRelu Less LessOrEqual Log
            LpNormalization Max Mean Min Mish Neg PRelu Pow QLinearConcat QLinearLeakyRelu
            QLinearMul Reciprocal Relu Round Selu Softplus Softsign Sqrt Sum Swish Tanh Where""",
        Kind.ADD: "Add QLinearAdd Sub",
        Kind.MULTIPLY: "Mul",
        Kind.DIVIDE: "Div",
        Kind.SOFTMAX: "Softmax QLinearSoftmax",
        Kind.LOG_SOFTMAX: "LogSoftmax",
        Kind.SIGMOID: "Sigmoid QLinearSigmoid",
        Kind.CONVOLUTION: "Conv ConvInteger ConvTranspose FusedConv QLinearConv",
        Kind.POOL: "AveragePool LpPool MaxPool QLinearAveragePool",
        Kind.RESIZE: "Resize Upsample",
        Kind.PAD: "Pad",
        Kind.DENSE: "Gemm MatMul MatMulInteger QGemm QLinearMatMul",
        Kind.REDUCE: """GlobalAveragePool GlobalLpPool GlobalMaxPool QLinearGlobalAveragePool
            ReduceL2 ReduceMax ReduceMean ReduceMin ReduceSum""",
        Kind.RESHAPE: "Flatten Reshape Squeeze Unsqueeze",
        Kind.REARRANGE: "Expand Gather Slice Split Tile Transpose",
        Kind.MEASURE: "Shape Size",
    }
)
#: Their results are lists or dictionaries, which have no shape.
_NO_TENSORS = re.compile(r"SplitToSequence|Sequence(Construct|Insert|Erase|Map)|ZipMap|Optional")
#: The values of ONNX's standard metadata on images.
_CHANNELS = {"gray8": "gray", "rgb8": "rgb", "bgr8": "bgr"}
_RANGES = {"nominalrange_0_255": BYTES, "normalized_0_1": UNIT, "normalized_1_1": SIGNED}


class OnnxNetwork(Network):
    format = "ONNX"
    grid_axes = (2, 3)

    def __init__(self, path: Path) -> None:
        self._model = parsed(path)
        self._folder = str(locate_weights(self._model, path))
        if self._model.functions:
            self._model = inliner.inline_local_functions(self._model)
        graph = self._model.graph
        self._constants = {one.name: one for one in graph.initializer}
        for node in graph.node:
            if node.op_type == "Constant" and node.attribute[0].HasField("t"):
                self._constants[node.output[0]] = node.attribute[0].t
            elif node.op_type == "Identity" and node.input[0] in self._constants:
                self._constants[node.output[0]] = self._constants[node.input[0]]
        inputs = [_input(path, one) for one in graph.input if one.name not in self._constants]
        outputs = {one.name: one.name for one in graph.output if one.type.HasField("tensor_type")}
        super().__init__(path, inputs, outputs, [_operation(node) for node in graph.node])
        self._session = lru_cache(maxsize=2)(self._new_session)
        if any(node.op_type.startswith("DynamicQuantize") for node in graph.node):
            self.batch = self.batch or 1  # a batch would share one scale, and so change each score

    def _run(self, feed: Array, tensors: tuple[str, ...]) -> list[Array]:
        return self._fetch(feed, tensors, only_shapes=False)

    def shapes(self, image: Array, tensors: Sequence[str]) -> list[Shape]:
        """Ask the runtime for the shapes alone, since all tensors together may not fit."""
        found = self._fetch(self.feed(image), tuple(tensors), only_shapes=True)
        return [tuple(shape.tolist()) for shape in found]

    def quantization(self, tensor: str) -> Quantization | None:
        return self._quantizations.get(tensor)

    @cached_property
    def is_quantized(self) -> bool:
        return any("Quantize" in node.op_type for node in self._model.graph.node)

    @property
    def changes_when_read(self) -> bool:
        """The runtime then fuses other operations, and so rounds in other places."""
        return self.is_quantized

    def constant(self, tensor: str) -> Array | None:
        return self._constant(tensor) if tensor in self._constants else None

    def metadata(self) -> dict[str, Any]:
        said = {one.key.lower(): one.value.lower() for one in self._model.metadata_props}
        channels = _CHANNELS.get(said.get("image.bitmappixelformat", ""))
        return {"channels": channels} | _RANGES.get(said.get("image.nominalpixelrange", ""), {})

    def first_batch_norm(self) -> tuple[str, Array, Array] | None:
        """Most exporters fold it into the convolution, and then its statistics are gone."""
        nodes = self._model.graph.node
        norms = {one.output[0]: one.input for one in nodes if one.op_type == "BatchNormalization"}
        layers = 0
        for tensor, operation in self.from_image.items():
            layers += bool(operation and operation.kind in (Kind.CONVOLUTION, Kind.DENSE))
            if layers > 1 or (operation and operation.kind is Kind.REDUCE):
                break
            if tensor in norms and self._constants.keys() >= set(norms[tensor][3:5]):
                received, _, _, mean, variance = norms[tensor]
                return received, self._constant(mean), self._constant(variance)
        return None

    @cached_property
    def _quantizations(self) -> dict[str, Quantization]:
        """Read them from the operations, which take a scale and a zero after each such tensor."""
        found = {}
        for node in self._model.graph.node:
            names = list(node.input)
            if node.op_type == "QuantizeLinear":
                names[0] = node.output[0]
            elif not node.op_type.startswith(("DequantizeLinear", "QLinear", "QGemm")):
                continue
            for tensor, scale, zero in zip(names, names[1:], [*names[2:], ""], strict=False):
                if tensor in self.from_image and scale in self._constants:
                    scales = self._constant(scale).ravel()
                    zeros = self._constant(zero).ravel() if zero in self._constants else [0]
                    if len(scales) == 1:
                        found[tensor] = Quantization(float(scales[0]), int(zeros[0]))
        return found

    def _constant(self, name: str) -> Array:
        tensor = onnx.TensorProto()
        tensor.CopyFrom(self._constants[name])  # reading from the second file changes it
        return numpy_helper.to_array(tensor, self._folder)

    def _fetch(self, feed: Array, tensors: tuple[str, ...], *, only_shapes: bool) -> list[Array]:
        wanted = tuple(dict.fromkeys(tensors))
        session = self._session(wanted, only_shapes, torch.get_num_threads())
        try:
            found = dict(zip(wanted, session.run(None, {self.input.name: feed}), strict=True))
        except MemoryError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no other base
            raise ModelFailure(
                f"{self.path} failed on an input of the shape {feed.shape} ({str(error).strip()}). "
                "Give the size and the channels that the model was made for."
            ) from None
        return [found[name] for name in tensors]

    def _new_session(self, tensors: tuple[str, ...], only_shapes: bool, threads: int) -> Any:
        """Start the runtime on a copy of the graph that has these tensors as its outputs."""
        model = onnx.ModelProto()
        model.CopyFrom(self._model)
        del model.graph.output[:]
        for number, name in enumerate(tensors):
            if only_shapes:
                model.graph.node.append(helper.make_node("Shape", [name], [f"foveal:{number}"]))
            model.graph.output.add().name = f"foveal:{number}" if only_shapes else name
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 4
        # Threads that spin while they wait would take the cores from torch's between two passes.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", self._folder
        )
        try:
            return onnxruntime.InferenceSession(
                model.SerializeToString(), options, ["CPUExecutionProvider"]
            )
        except MemoryError:
            raise
        except Exception as error:
            raise FovealError(
                f"ONNX Runtime cannot load {self.path} ({str(error).strip()}). If the file is "
                "newer than the runtime, run: pip install --upgrade onnxruntime. Foveal loads no "
                f"custom operators, so if the file needs some: {WRAP_IN_FUNCTION}"
            ) from None


def _input(path: Path, declared: Any) -> Input:
    tensor = declared.type.tensor_type
    if tensor.elem_type in (onnx.TensorProto.UNDEFINED, onnx.TensorProto.STRING):
        raise FovealError(f"{path} takes no array of numbers as its input. {WRAP_IN_FUNCTION}")
    shape = tuple(axis.dim_value if axis.dim_value > 0 else None for axis in tensor.shape.dim)
    return Input(declared.name, shape, np.dtype(helper.tensor_dtype_to_np_dtype(tensor.elem_type)))


def _operation(node: Any) -> Operation:
    kind = _KINDS.get(node.op_type, Kind.UNKNOWN)
    if any(one.s == b"tf_crop_and_resize" for one in node.attribute):
        kind = Kind.UNKNOWN
    elif _NO_TENSORS.fullmatch(node.op_type):
        kind = Kind.COLLECT
    # torch's exporter lists the modules around each node, and the others join them with slashes.
    scopes = (one.value for one in node.metadata_props if one.key.endswith("name_scopes"))
    layers = *node.name.split("/"), *re.findall(r"'([^']*)'", " ".join(scopes))
    return Operation(kind, tuple(_read_by(node)), tuple(filter(None, node.output)), layers)


def _read_by(node: Any) -> Iterator[str]:
    """Yield its inputs, also those that the body of a loop or a branch takes from outside."""
    yield from filter(None, node.input)
    for inner in (inner for one in node.attribute for inner in one.g.node):
        yield from _read_by(inner)
