"""What a Keras model says of its input, by its shape and by how it rescales the pixels."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from torch import Tensor

from foveal.models.declared import Source, Statement
from foveal.models.keras.layout import Layout
from foveal.models.keras.overrides import override

_BYTES, _SHARES = {"mean": 0, "std": 1 / 255}, {"mean": 0, "std": 1}


class _Reached(BaseException):
    """Ends a pass at the first layer that learned something. Keras rewrites an `Exception`."""


def declared_by_keras(
    model: Any, layout: Layout, run: Callable[[Tensor], object]
) -> list[Statement]:
    """`run` passes (N, channels, height, width) through the model's own layers."""
    is_built_for_one = not layout.is_fixed and layout.height and layout.width
    size = (layout.height, layout.width) if is_built_for_one else None
    black, white = (_received(model, run, layout.plain_image(value)) for value in (0.0, 1.0))
    pixels = _BYTES if layout.takes_bytes else _pixels(black, white - black)
    return [(Source.INFERRED, pixels), (Source.ASSUMED, {"size": size})]


def _pixels(offset: float, gain: float) -> dict[str, Any]:
    """Return the `mean` and `std` of the pixels that `gain * pixel + offset` is made for, if sure.

    Either it shrinks them as only bytes need, or it centers them on a gray of one of the ranges.
    """
    if not gain > 0:
        return {}
    center = -offset / gain
    if gain < 1 / 20 or 20 < center < 235:
        return _BYTES
    return _SHARES if gain > 1.9 and 0.1 < center < 0.9 else {}


def _received(model: Any, run: Callable[[Tensor], object], image: Tensor) -> float:
    """Return the typical value that reaches the first learned layer, by whatever layers or code."""

    def stop(first: Any = None, *_given: Any, **_named: Any) -> None:
        raise _Reached(first.cpu() if isinstance(first, Tensor) else first)

    with ExitStack() as undo, torch.no_grad():
        for layer in model._flatten_layers():
            owns_weights = sum(bool(one.weights) for one in layer._flatten_layers()) == 1
            if owns_weights and type(layer).__name__ != "Normalization":
                override(undo, layer, call=stop, quantized_call=stop)
        try:
            run(image)
        except _Reached as reached:
            first = reached.args[0]
            return float(np.median(np.asarray(first, float))) if hasattr(first, "shape") else 0
    return 0
