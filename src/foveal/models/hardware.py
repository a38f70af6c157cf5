"""Choose the device, and how it computes."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch

from foveal.errors import FovealError


def choose_device(device: str | torch.device = "auto") -> torch.device:
    """Return the named device. "auto" is CUDA, else Apple's GPU, else the processor."""
    name = str(device).replace("cpu:0", "cpu").replace("mps:0", "mps")
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    usable = [kind for kind, found in present.items() if found] + ["cpu"]
    numbered = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    if name not in ("auto", *usable, *numbered):
        raise FovealError(
            f"There is no device '{name}' here. Use auto, {', '.join(usable + numbered)}."
        )
    return torch.device(usable[0] if name == "auto" else name)


@contextmanager
def true_float32() -> Iterator[None]:
    """Keep CUDA's convolutions from rounding float32 to TF32, which has only three digits."""
    flags: Any = torch.backends
    operations = flags.cudnn.conv, flags.cudnn.rnn, flags.cuda.matmul, flags.mkldnn.matmul
    with ExitStack() as undo:
        for operation in operations:
            undo.callback(setattr, operation, "fp32_precision", operation.fp32_precision)
        # torch has older flags too. It raises an error on reading one that disagrees with the new.
        with suppress(RuntimeError):
            undo.callback(setattr, flags.cudnn, "allow_tf32", flags.cudnn.allow_tf32)
            flags.cudnn.allow_tf32 = False
        with suppress(RuntimeError):
            undo.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
            torch.set_float32_matmul_precision("highest")
        for operation in operations:
            operation.fp32_precision = "ieee"
        yield


def takes_channels_last(device: torch.device) -> bool:
    """Say whether the layout is safe. On Apple's GPU, batch norm gives wrong gradients in it.

    That is PyTorch's bug 175189.
    """
    return device.type != "mps"


def trains_in_bfloat16(precision: str, device: torch.device) -> bool:
    return precision == "bf16" or (precision == "auto" and has_bfloat16(device))


def has_bfloat16(device: torch.device) -> bool:
    """Say whether the hardware computes in bfloat16 itself. Emulation is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def has_onednn(device: torch.device) -> bool:
    onednn: Any = torch.backends.mkldnn
    return bool(device.type == "cpu" and onednn.is_available() and onednn.enabled)


def is_quicker_with_onednn(device: torch.device) -> bool:
    """Recognize AMD's processors since Zen 4: they have bfloat16, but not Intel's AMX."""
    return has_onednn(device) and has_bfloat16(device) and not torch.cpu._is_amx_tile_supported()
