"""Find the range of pixel values that a network is built for, where its graph leaves no doubt."""

from typing import Any

import numpy as np

from foveal.models.runtimes.network import MOVING, Kind, Network

#: The normalizations that give 0 to 255, 0 to 1, and -1 to 1.
BYTES: dict[str, Any] = {"mean": 0, "std": 1 / 255}
UNIT: dict[str, Any] = {"mean": 0, "std": 1}
SIGNED: dict[str, Any] = {"mean": 0.5, "std": 0.5}
#: A network that starts by dividing by one of these takes 0 to 255.
_DIVISORS = 127.5, 128, 255, 256
#: A quantized input's ends may miss those of a range by this share of it.
_NEAR = 0.02


def range_in_graph(network: Network) -> dict[str, Any]:
    """Return the `mean` and `std` that give that range, or nothing."""
    if _divides_bytes(network):
        return BYTES
    if network.input.dtype == np.uint8 and not network.quantization(network.input.name):
        return BYTES
    if ends := _quantized_ends(network):
        for usual in (BYTES, UNIT, SIGNED):
            own = (np.array([0, 1]) - usual["mean"]) / usual["std"]
            if np.allclose(ends, own, rtol=0, atol=_NEAR / usual["std"]):
                return usual
    return {}


def _divides_bytes(network: Network) -> bool:
    """Say whether its first product is a rescaling, which comes before anything is learned."""
    for operation in filter(None, network.from_image.values()):
        if operation.kind in (Kind.MULTIPLY, Kind.DIVIDE):
            constants = [one for one in operation.inputs if one not in network.from_image]
            if not constants or (values := network.constant(constants[0])) is None:
                return False
            power = -1 if operation.kind is Kind.MULTIPLY else 1
            return any(np.allclose(values, float(one) ** power, 2e-3, 0) for one in _DIVISORS)
        if operation.kind not in (Kind.COPY, Kind.ADD, Kind.RESIZE, *MOVING):
            break
    return False


def _quantized_ends(network: Network) -> tuple[float, float] | None:
    """Return the least and the greatest value that the converter saw at the input."""
    stored = network.quantization(network.input.name)
    if not stored or network.input.dtype.itemsize != 1:
        return None
    limits = np.iinfo(network.input.dtype.name)
    return stored.scale * (limits.min - stored.zero), stored.scale * (limits.max - stored.zero)
