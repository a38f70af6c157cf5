"""Copy a user's module for an audit, so that their own stays as it is."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import nn

from foveal.errors import FovealError
from foveal.models.borrow import borrowed
from foveal.models.copies import widened
from foveal.models.hardware import choose_device


def in_float32(model: nn.Module, device: str) -> tuple[nn.Module, str]:
    """Return a copy without a card, and the sentence that says where its weights are from."""
    if (first := next(model.parameters(), None)) is None or first.is_meta:
        raise FovealError(f"{type(model).__name__} has no weights. Give a trained model.")
    copy = widened(model).to(choose_device(device)).eval()
    vars(copy).pop("foveal_card", None)
    said = "The model was given in memory, with all its weights."
    if first.dtype != torch.float32:
        said += f" They were converted from {str(first.dtype).removeprefix('torch.')} to float32."
    return copy, said


@contextmanager
def refusing_to_run(model: nn.Module) -> Iterator[None]:
    with borrowed(model), ExitStack() as hooks:
        for module in model.modules():
            if not isinstance(module, torch.jit.ScriptModule):
                hooks.enter_context(module.register_forward_pre_hook(_refuse))
        yield


def _refuse(module: nn.Module, _inputs: object) -> None:
    raise FovealError(
        f"A copy of the model still runs the original's {type(module).__name__}, so Foveal cannot "
        "work without touching your model. This happens if forward is a lambda, or uses a global "
        "variable. Write a torch.nn.Module whose forward reaches every layer through self."
    )


def constants(module: nn.Module) -> dict[str, str]:
    """Return a module's switches and constants. One may change its maps and none of its outputs."""
    classes = (vars(base) for base in reversed(type(module).__mro__))
    named = {name: value for own in (*classes, vars(module)) for name, value in own.items()}
    return {
        name: repr(value)
        for name, value in named.items()
        if isinstance(value, int | float | str) and not name.startswith("__")
    }
