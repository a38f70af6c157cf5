"""A TFLite file, run by LiteRT on the processor. No custom operator or delegate is loaded."""

import struct
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from foveal.errors import FovealError
from foveal.models.failures import ModelFailure
from foveal.models.runtimes.network import (
    WRAP_IN_FUNCTION,
    Input,
    Kind,
    Network,
    Operation,
    Quantization,
    kinds_by_name,
)
from foveal.models.runtimes.tflite_metadata import normalization_in
from foveal.stats.arrays import Array

_KINDS = kinds_by_name(
    {
        Kind.COPY: "CAST DEQUANTIZE QUANTIZE",
        Kind.IN_PLACE: """ABS ADD_N CONCATENATION ELU EXP GELU GREATER HARD_SWISH L2_NORMALIZATION
            LEAKY_RELU LESS LOCAL_RESPONSE_NORMALIZATION LOG MAXIMUM MINIMUM NEG POW PRELU RELU
            RELU6 RELU_0_TO_1 RELU_N1_TO_1 ROUND RSQRT SELECT SELECT_V2 SQRT SQUARE
            SQUARED_DIFFERENCE TANH""",
        Kind.ADD: "ADD SUB",
        Kind.MULTIPLY: "MUL",
        Kind.DIVIDE: "DIV",
        Kind.SOFTMAX: "SOFTMAX",
        Kind.LOG_SOFTMAX: "LOG_SOFTMAX",
        Kind.SIGMOID: "LOGISTIC",
        Kind.CONVOLUTION: "CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV",
        Kind.POOL: "AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D",
        Kind.RESIZE: "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR",
        Kind.PAD: "MIRROR_PAD PAD PADV2",
        Kind.DENSE: "BATCH_MATMUL FULLY_CONNECTED",
        Kind.REDUCE: "MEAN REDUCE_MAX REDUCE_MIN SUM",
        Kind.RESHAPE: "EXPAND_DIMS RESHAPE SQUEEZE",
        Kind.REARRANGE: """BROADCAST_TO GATHER REVERSE_V2 SLICE SPLIT SPLIT_V STRIDED_SLICE TILE
            TRANSPOSE UNPACK""",
        Kind.MEASURE: "RANK SHAPE",
    }
)
_OPERATORS = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
_TYPES = {
    getattr(schema.TensorType, name.upper()): name
    for name in ("float32", "float16", "int8", "uint8")
}
#: Where the table of a subgraph says that its list of outputs is.
_OUTPUTS_FIELD = 8


class TfliteNetwork(Network):
    format = "TFLite"
    grid_axes = (1, 2)

    def __init__(self, path: Path) -> None:
        self._content = path.read_bytes()
        try:
            described = Interpreter(model_content=self._content)  # it verifies the whole file
        except ValueError as error:
            raise FovealError(
                f"{path} is cut short, is no TFLite file, or is newer than LiteRT "
                f"({str(error).strip()}). Copy or download it again, or run: pip install --upgrade "
                "ai-edge-litert"
            ) from None
        self._model = model = schema.Model.GetRootAs(self._content)
        self._graph = model.Subgraphs(0)
        self._tensors = [self._graph.Tensors(i) for i in range(self._graph.TensorsLength())]
        self._names = _distinct_names(self._tensors)
        self._numbers = {name: number for number, name in enumerate(self._names)}
        self._quantizations = dict(zip(self._names, map(_quantization, self._tensors), strict=True))
        operators = _operator_names(path, model)
        steps = (self._graph.Operators(i) for i in range(self._graph.OperatorsLength()))
        super().__init__(
            path,
            [self._input(one) for one in described.get_input_details()],
            self._outputs(),
            [self._operation(step, operators[step.OpcodeIndex()]) for step in steps],
        )
        # A larger batch is no quicker in LiteRT, and many files cannot be resized to one.
        self.batch = self.batch or 1
        self._interpreter = lru_cache(maxsize=2)(self._new_interpreter)

    def _run(self, feed: Array, tensors: tuple[str, ...]) -> list[Array]:
        try:
            interpreter = self._interpreter(tensors, feed.shape, torch.get_num_threads())
            interpreter.set_tensor(self._numbers[self.input.name], feed)
            interpreter.invoke()
            return [interpreter.get_tensor(self._numbers[name]) for name in tensors]
        except (RuntimeError, ValueError) as error:
            raise ModelFailure(
                f"{self.path} failed on an input of the shape {feed.shape} ({str(error).strip()}). "
                "If that is not its own, give the size that the model was made for. Otherwise "
                "convert the model again with float32 operations, or give its Keras file."
            ) from None

    def quantization(self, tensor: str) -> Quantization | None:
        return self._quantizations[tensor]

    @property
    def is_quantized(self) -> bool:
        return any(map(self.quantization, self.from_image))

    def constant(self, tensor: str) -> Array | None:
        made = (one for one in self.operations if one.kind is Kind.COPY and tensor in one.outputs)
        if copy := next(made, None):  # a file with weights in half precision converts each
            return self.constant(copy.inputs[0])
        described = self._tensors[self._numbers[tensor]]
        stored = self._model.Buffers(described.Buffer())
        if not stored.DataLength() or described.Type() not in _TYPES:
            return None
        return self._real(tensor, stored.DataAsNumpy().view(_TYPES[described.Type()]))

    def metadata(self) -> dict[str, Any]:
        for entry in map(self._model.Metadata, range(self._model.MetadataLength())):
            stored = self._model.Buffers(entry.Buffer())
            if entry.Name() == b"TFLITE_METADATA" and stored.DataLength():
                return normalization_in(stored.DataAsNumpy().tobytes())
        return {}

    def _outputs(self) -> dict[str, str]:
        """Name the outputs as the file's signature does, which has the names of Keras."""
        names = dict[str, str]()
        for signature in map(self._model.SignatureDefs, range(self._model.SignatureDefsLength())):
            if signature.SubgraphIndex() == 0:
                entries = map(signature.Outputs, range(signature.OutputsLength()))
                names |= {self._names[one.TensorIndex()]: one.Name().decode() for one in entries}
        return {names.get(one, one): one for one in self._named(self._graph.OutputsAsNumpy())}

    def _new_interpreter(
        self, tensors: tuple[str, ...], shape: tuple[int, ...], threads: int
    ) -> Any:
        interpreter = Interpreter(model_content=self._with_outputs(tensors), num_threads=threads)
        interpreter.resize_tensor_input(self._numbers[self.input.name], shape)
        interpreter.allocate_tensors()
        return interpreter

    def _with_outputs(self, tensors: tuple[str, ...]) -> bytes:
        """Return the file with these tensors as further outputs, so that the runtime keeps them.

        The longer list is appended, and the graph is pointed to it. Nothing else moves.
        """
        numbers = [
            self._numbers[name] for name in dict.fromkeys([*self.outputs.values(), *tensors])
        ]
        content = bytearray(self._content + bytes(-len(self._content) % 4))
        pointer = self._graph._tab.Pos + self._graph._tab.Offset(_OUTPUTS_FIELD)
        struct.pack_into("<I", content, pointer, len(content) - pointer)
        return bytes(content + struct.pack(f"<I{len(numbers)}i", len(numbers), *numbers))

    def _input(self, details: dict[str, Any]) -> Input:
        shape = tuple(int(length) if length > 0 else None for length in details["shape_signature"])
        return Input(self._names[details["index"]], shape, np.dtype(details["dtype"]))

    def _operation(self, step: Any, operator: str) -> Operation:
        outputs = self._named(step.OutputsAsNumpy())
        layers = tuple(part for name in outputs for part in name.split("/"))
        kind = _KINDS.get(operator, Kind.UNKNOWN)
        if kind is Kind.SOFTMAX and schema.OperatorT.InitFromObj(step).builtinOptions.beta != 1:
            kind = Kind.IN_PLACE  # it scales its input first, so that is not the logits
        return Operation(kind, self._named(step.InputsAsNumpy()), outputs, layers)

    def _named(self, numbers: Array | int) -> tuple[str, ...]:
        """Name the tensors of a list. An absent list is 0, and an absent tensor is -1."""
        listed: list[int] = [] if isinstance(numbers, int) else numbers.tolist()
        return tuple(self._names[number] for number in listed if number >= 0)


def _distinct_names(tensors: list[Any]) -> list[str]:
    """The converter joins the names of fused operations with semicolons. The last one is first."""
    names: dict[str, None] = {}
    for number, tensor in enumerate(tensors):
        name = (tensor.Name() or b"").decode(errors="replace").partition(";")[0]
        names[name if name and name not in names else f"{name}_{number}"] = None
    return list(names)


def _quantization(tensor: Any) -> Quantization | None:
    stored = tensor.Quantization()
    if stored is None or stored.ScaleLength() != 1 or not stored.Scale(0):
        return None
    return Quantization(stored.Scale(0), stored.ZeroPoint(0))


def _operator_names(path: Path, model: Any) -> list[str]:
    """Name each operator that the file lists, or stop at those that would need other code."""
    codes = [model.OperatorCodes(i) for i in range(model.OperatorCodesLength())]
    if custom := [code.CustomCode().decode() for code in codes if code.CustomCode()]:
        raise FovealError(
            f"{path} needs operators that LiteRT lacks ({', '.join(custom)}), and Foveal loads no "
            f"others. Give the Keras file that it was made from. Or: {WRAP_IN_FUNCTION}"
        )
    numbers = (max(code.BuiltinCode(), code.DeprecatedBuiltinCode()) for code in codes)
    return [_OPERATORS.get(number, "") for number in numbers]
