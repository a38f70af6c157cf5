"""Spare a run the upkeep of memory that it is about to use again."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

#: glibc's numbers for: the free megabytes that it keeps, those that it takes in advance, and the
#: size from which a block goes back to the system at once.
_KEPT, _IN_ADVANCE, _LARGE = -1, -2, -3
_IN_A_RUN: dict[int, float] = {_KEPT: 1024, _IN_ADVANCE: 64, _LARGE: 256}
#: glibc itself arrives at these once a process has worked with tensors.
_USUAL = {_KEPT: 64, _IN_ADVANCE: 1 / 8, _LARGE: 32}


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Keep freed blocks until the end.

    glibc would hand each large activation back, and the system would clear it for the next pass.
    """
    with ExitStack() as stack:
        if library := _glibc():
            stack.callback(library.malloc_trim, 0)
            stack.callback(_set, library, _USUAL)
            _set(library, _USUAL)  # before 2.35, glibc refuses any larger size
            _set(library, _IN_A_RUN)
        yield


def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def _set(library: ctypes.CDLL, megabytes: dict[int, float]) -> None:
    for option, size in megabytes.items():
        library.mallopt(option, int(size * 2**20))
