"""Time rivals in turns, so that a change in the machine's load falls on all alike."""

import ctypes
import os
import platform
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple


def race(rivals: dict[str, Callable[[], object]], rounds: int = 3) -> dict[str, float]:
    """The best time of each, in seconds."""
    best = dict.fromkeys(rivals, float("inf"))
    for _ in range(rounds):
        for name, work in rivals.items():
            started = time.perf_counter()
            work()
            best[name] = min(best[name], time.perf_counter() - started)
    return best


class Timed(NamedTuple):
    #: Each printed line, after the second at which it came.
    lines: list[tuple[float, str]]

    @property
    def seconds(self) -> float:
        """The time to the last line. Python then takes a while to shut down."""
        return self.lines[-1][0]


def timed_process(arguments: Iterable[object], source: Path | None = None) -> Timed:
    """Run Python with these arguments, and with Foveal from the folder `source`, if given."""
    command = [sys.executable, "-u", *map(str, arguments)]
    environment = os.environ | ({"PYTHONPATH": str(source)} if source else {})
    started, lines = time.perf_counter(), []
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        for line in process.stdout:
            lines.append((time.perf_counter() - started, line))
            print(f"{lines[-1][0]:6.1f} {line}", end="", file=sys.stderr)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Timed(lines)


def describe_machine() -> None:
    # Imported here, so that a peer's process does not pay for Foveal.
    import torch

    from foveal.models.hardware import has_bfloat16

    bfloat16 = "with" if has_bfloat16(torch.device("cpu")) else "without"
    threads = torch.get_num_threads()
    print(
        f"{platform.machine()}, {threads} threads, {bfloat16} bfloat16, torch {torch.__version__}"
    )


@contextmanager
def extra_memory(title: str) -> Iterator[None]:
    """Print how far the process grew at its peak. Linux only."""

    def read(field: str) -> float:
        return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1e6

    ctypes.CDLL(None).malloc_trim(0)  # freed memory would otherwise be used again unseen
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = read("VmRSS")
    yield
    print(f"{title}: {read('VmHWM') - before:.2f} GB more", flush=True)
