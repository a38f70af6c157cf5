"""Find the logits behind a network's output."""

from dataclasses import dataclass

import numpy as np
import torch

from foveal.models.meaning import LINEAR
from foveal.models.runtimes.network import Kind, Network
from foveal.stats.arrays import Array

_FUNCTIONS = {
    Kind.SOFTMAX: ("softmax", lambda logits: logits.softmax(dim=1)),
    Kind.LOG_SOFTMAX: ("log-softmax", lambda logits: logits.log_softmax(dim=1)),
    Kind.SIGMOID: ("sigmoid", torch.sigmoid),
}
#: Half precision, and the quick exponentials of some runtimes, move an output by less than this.
_TOLERANCE = 2e-3


@dataclass(frozen=True)
class Scores:
    """The tensor that Foveal reads, and what the network does after it, as `Meaning` names it."""

    tensor: str
    ending: str = ""


def scores_behind(output: str, network: Network, images: Array) -> Scores:
    """Return the input of a last softmax or sigmoid, if it gives the output for these images."""
    last = network.before_copies(output)
    if not (operation := network.from_image.get(last)):
        return Scores(output)
    if operation.kind not in _FUNCTIONS:
        return Scores(output, LINEAR if _is_linear(network, last) else "")
    (name, function), tensor = _FUNCTIONS[operation.kind], operation.inputs[0]
    logits, given = (
        torch.from_numpy(rows).float().reshape(len(images), -1)
        for rows in network.rows(images, (tensor, output))
    )
    tolerance = _TOLERANCE + 2 * step_of(output, network)
    fits = np.allclose(function(logits), given, rtol=_TOLERANCE, atol=tolerance)
    return Scores(tensor, name) if fits else Scores(output)


def step_of(tensor: str, network: Network) -> float:
    """Return the distance between two neighboring values, or 0 if they are not quantized."""
    steps = [0.0]
    while True:
        if stored := network.quantization(tensor):
            steps.append(stored.scale)
        operation = network.from_image.get(tensor)
        if not operation or tensor == network.before_copies(tensor):
            return max(steps)
        tensor = operation.inputs[0]


def _is_linear(network: Network, tensor: str) -> bool:
    """Say whether it is a layer's own result, and not a weighted mean of probabilities."""
    operation = network.from_image.get(network.before_copies(tensor))
    if not operation or len(sources := network.sources(operation)) != 1:
        return False
    if operation.kind is Kind.ADD:  # the layer's bias
        return _is_linear(network, sources[0])
    before = network.from_image[network.before_copies(sources[0])]
    is_pooled = before is not None and before.kind in (Kind.REDUCE, Kind.POOL)
    return operation.kind is Kind.DENSE and (is_pooled or not _has_probabilities_inside(network))


def _has_probabilities_inside(network: Network) -> bool:
    return any(one and one.kind in _FUNCTIONS for one in network.from_image.values())
