"""Find a layer of a convolutional network whose grid is one step finer than a given layer's."""

from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn


def finer_than(layer: str, model: nn.Module, run: Callable[[], object]) -> str | None:
    """Name the end of the stage before, such as `layer3` for `layer4`. `run` makes a pass."""
    calls: list[tuple[str, int]] = []

    def note(name: str, _module: nn.Module, _inputs: Any, output: Any) -> None:
        output = next(iter(output.values()), None) if isinstance(output, dict) else output
        if isinstance(output, Tensor) and output.ndim == 4:
            calls.append((name, output.shape[2:].numel()))

    with ExitStack() as hooks, torch.no_grad():
        for name, module in model.named_modules():
            hooks.enter_context(module.register_forward_hook(partial(note, name)))
        run()
    runs, cells = Counter(name for name, _ in calls), dict(calls)
    # A convolution's channels come first for certain, so only its grids can be trusted.
    grids = {cells[n] for n in cells if isinstance(model.get_submodule(n), nn.Conv2d)}
    finer = min((grid for grid in grids if grid > cells.get(layer, torch.inf)), default=None)
    if not (names := [name for name, grid in calls if grid == finer and runs[name] == 1]):
        return None
    if "LayerNorm" in type(model.get_submodule(names[-1])).__name__:
        return names[-1]  # just before a LayerNorm, the terms of a CAM cancel
    return min(reversed(names), key=lambda name: name.count("."))
