"""The same synthetic network in PyTorch, and as an ONNX graph that each test can vary."""

from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from runtime_files.synthetic import SHAPE, weights
from torch import nn


def tflite(name):
    return Path(__file__).with_name(f"{name}.tflite")


def pixels(count=5, colors=3):
    """Smooth images from 0 to 1, each different."""
    coarse = torch.rand(count, colors, 4, 6, generator=torch.Generator().manual_seed(1))
    return nn.functional.interpolate(coarse, SHAPE, mode="bilinear")


def twin(seed=0, colors=3):
    module = nn.Sequential(
        *(nn.Conv2d(colors, 6, 3, 2, 1, bias=False), nn.BatchNorm2d(6), nn.ReLU()),
        *(nn.Conv2d(6, 8, 3, 2, 1, bias=False), nn.ReLU()),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 2)),
    )
    own = [value for key, value in module.state_dict().items() if "num_batches" not in key]
    for tensor, values in zip(own, weights(seed, colors).values(), strict=True):
        tensor.copy_(torch.from_numpy(values))
    return module.eval()


class Graph:
    """Each call adds an operation, and returns the name of its result. Arrays become constants."""

    def __init__(self, shape=("n", 3, *SHAPE), dtype=onnx.TensorProto.FLOAT):
        self.input = helper.make_tensor_value_info("image", dtype, shape)
        self.nodes, self.constants = [], []

    def __call__(self, operator, *inputs, name=None, **attributes):
        name = name or f"{operator.lower()}_{len(self.nodes)}"
        self.nodes.append(
            helper.make_node(operator, map(self._named, inputs), [name], **attributes)
        )
        return name

    def features(self, x="image", seed=0, colors=3):
        own, window = weights(seed, colors), {"strides": [2, 2], "pads": [1] * 4}
        x = self("Conv", x, own["conv1"], **window)
        x = self("BatchNormalization", x, *(own[k] for k in ("scale", "shift", "mean", "variance")))
        return self("Relu", self("Conv", self("Relu", x), own["conv2"], **window))

    def head(self, x, seed=0, colors=3):
        own, row = weights(seed, colors), self("Flatten", self("GlobalAveragePool", x))
        return self("Gemm", row, own["linear"], own["bias"], transB=1)

    def logits(self, x="image", seed=0, colors=3):
        return self.head(self.features(x, seed, colors), seed, colors)

    def save(self, path, *outputs, metadata=None, weights_in=None):
        described = [
            helper.make_tensor_value_info(o, onnx.TensorProto.FLOAT, None) for o in outputs
        ]
        graph = helper.make_graph(self.nodes, "synthetic", [self.input], described, self.constants)
        domains = {"": 18} | {node.domain: 1 for node in self.nodes if node.domain}
        versions = [helper.make_opsetid(*entry) for entry in domains.items()]
        model = helper.make_model(graph, opset_imports=versions, ir_version=9)
        helper.set_model_props(model, metadata or {})
        apart = {"save_as_external_data": True, "location": weights_in, "size_threshold": 200}
        onnx.save(model, path, **(apart if weights_in else {}))
        return path

    def _named(self, value):
        if isinstance(value, str):
            return value
        self.constants.append(numpy_helper.from_array(np.array(value), f"c{len(self.constants)}"))
        return self.constants[-1].name


def write_onnx(path, seed=0, **options):
    """Write the plain network, which ends in a softmax."""
    graph = Graph()
    return graph.save(path, graph("Softmax", graph.logits(seed=seed)), **options)
