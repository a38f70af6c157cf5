"""Use someone's model for a while, and leave it as it was found."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import torch
from torch import Tensor, nn

from foveal.errors import FovealError
from foveal.models.hardware import true_float32


def unwrap(model: nn.Module) -> nn.Module:
    """Return the model inside any wrappers for parallelism or compilation."""
    if not isinstance(model, nn.Module) or isinstance(model, torch.jit.ScriptModule):
        raise FovealError(
            f"The model must be an ordinary torch.nn.Module, not {type(model).__name__}, "
            "because heatmaps need to see inside it."
        )
    if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return unwrap(model.module)
    inner = getattr(model, "_orig_mod", None)
    if inner is not None:
        return unwrap(inner)
    if any(parameter.is_inference() for parameter in model.parameters()):
        with torch.inference_mode(False):  # no gradient can pass such weights, but it can a copy
            return copied(model)
    return model


def copied(model: nn.Module) -> nn.Module:
    """Copy deeply, even a model that keeps its last activations, which torch refuses to copy.

    Other attributes that cannot be copied, such as an open log file, are shared with the original.
    """
    stand_ins = _kept_results(model)
    with suppress(TypeError, RuntimeError):
        return copy.deepcopy(model, dict(stand_ins))
    parts = {id(part): part for part in (*model.modules(), *model.parameters(), *model.buffers())}
    for value in (value for module in model.modules() for value in vars(module).values()):
        try:
            copy.deepcopy(value, stand_ins | parts)
        except (TypeError, RuntimeError):
            stand_ins[id(value)] = copy.copy(value) if isinstance(value, dict) else value
    return copy.deepcopy(model, stand_ins)


def _kept_results(model: nn.Module) -> dict[int, Any]:
    """Return stand-ins for the computed tensors that the model's modules hold, by their ids."""
    found = {}
    for value in (value for module in model.modules() for value in vars(module).values()):
        inner = value.values() if isinstance(value, dict) else value
        for one in inner if isinstance(value, dict | list | tuple) else [value]:
            if isinstance(one, Tensor) and not one.is_leaf:
                found[id(one)] = one.detach().clone()
    return found


@contextmanager
def borrowed(model: nn.Module) -> Iterator[None]:
    """Switch to evaluation and freeze the parameters, so that only tapped tensors build a graph."""
    modes = [(module, module.training) for module in model.modules()]
    learning = [parameter for parameter in model.parameters() if parameter.requires_grad]
    # timm's recomputation would run the hooks twice, or skip them.
    recomputing = [module for module, _ in modes if vars(module).get("grad_checkpointing")]
    try:
        for module in recomputing:
            vars(module)["grad_checkpointing"] = False
        for module, _ in modes:
            module.training = False
        for parameter in learning:
            parameter.requires_grad_(False)
        # Compiled code would skip hooks that were added after compilation.
        eager = torch.compiler.set_stance("force_eager")
        with eager, torch.inference_mode(False), torch.no_grad(), true_float32():
            yield
    finally:
        for module in recomputing:
            vars(module)["grad_checkpointing"] = True
        for module, training in modes:
            module.training = training
        for parameter in learning:
            with torch.inference_mode(parameter.is_inference()):
                parameter.requires_grad_(True)
