"""When memory runs out, take fewer images at once, or say what would help."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch

from foveal.errors import FovealError

T = TypeVar("T")
_SIGNS = ("out of memory", "can't allocate memory", "not enough memory", "alloc_failed")
#: A guess that no GPU has tested. If a model needs more, `ShrinkingBatch` takes over.
_BYTES_PER_PIXEL = 2000
LESS_MEMORY = "Use a smaller picture size or model, close other programs, or use another device."


class OutOfMemory(FovealError, torch.OutOfMemoryError):
    """Also torch's error, so that a caller with a larger batch can still shrink its own."""


def is_out_of_memory(error: BaseException) -> bool:
    """Recognize CUDA's error class, and the words in which the processor and Apple's GPU say it."""
    in_words = isinstance(error, RuntimeError) and any(s in str(error).lower() for s in _SIGNS)
    return in_words or isinstance(error, MemoryError | torch.OutOfMemoryError)


@contextmanager
def needing_memory(work: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if isinstance(error, FovealError) or not is_out_of_memory(error):
            raise
        raise OutOfMemory(f"The device ran out of memory {work}. {remedy}") from None


def pixels_at_once(device: torch.device) -> int:
    """Return the pixels of a pass without gradients. A processor's cache holds few images."""
    if device.type != "cuda":
        return (8 if device.type == "cpu" else 24) * 256 * 256
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return (torch.cuda.mem_get_info(device)[0] + cached) // _BYTES_PER_PIXEL


class ShrinkingBatch:
    """Halves the batch until it fits, and keeps that size."""

    def __init__(self, most: int | None = None) -> None:
        self._most = most

    def run(self, work: Callable[[slice], T], count: int) -> list[T]:
        """Return the results for `count` images, in as few parts as fit."""
        results, done = [], 0
        with needing_memory("for a single image", LESS_MEMORY):
            while done < count:
                size = min(self._most or count, count - done)
                try:
                    results.append(work(slice(done, done + size)))
                    done += size
                except (RuntimeError, MemoryError) as error:
                    if size == 1 or not is_out_of_memory(error):
                        raise
                    self._most = size // 2
        return results
