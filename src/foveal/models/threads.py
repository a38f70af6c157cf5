"""Share the processor's cores with other programs.

After each operation, torch's threads wait for each other by spinning. If another program holds one
of the cores, the others spin away their turns, and a run takes ten times as long as it should.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import TypeVar

import torch
from threadpoolctl import ThreadpoolController

Part = TypeVar("Part")
Result = TypeVar("Result")
#: The cores count as shared if, within so many seconds, the threads wait this share for one.
_INTERVAL, _WAITED = 0.25, 0.15
#: They count as free again after so many intervals without that.
_CALM = 4
_workers: ContextVar[ThreadPoolExecutor | None] = ContextVar("workers", default=None)


@contextmanager
def sharing_cores(threads: int | None = None) -> Iterator[None]:
    """Compute with so many threads, or else with torch's own number, within a container's quota.

    No result depends on how busy the machine is, and all is as it was after the block.
    """
    before = torch.get_num_threads()
    threads = threads or _allowed(before)
    with ExitStack() as stack:
        stack.callback(torch.set_num_threads, before)
        if threads > 1:
            pool = stack.enter_context(_single_threaded(threads))
            stack.callback(_workers.reset, _workers.set(pool))
        torch.set_num_threads(threads)
        with yielding_cores():
            yield


@contextmanager
def yielding_cores() -> Iterator[None]:
    """Keep torch's threads from spinning whenever they have to wait for cores."""
    with ExitStack() as stack:
        if torch.get_num_threads() > 1:
            done, watcher = threading.Event(), stack.enter_context(ThreadPoolExecutor(1))
            stack.callback(done.set)
            watcher.submit(_watch, _libraries(), done)
        yield


def workers() -> int:
    """Return how many parts `side_by_side` does at once."""
    return torch.get_num_threads() if _workers.get() else 1


def side_by_side(work: Callable[[Part], Result], parts: Sequence[Part]) -> list[Result]:
    """Do each part on one thread and without gradients, so that none waits for another."""
    pool = _workers.get()
    return list((pool.map if pool else map)(torch.no_grad()(work), parts))


@cache
def _libraries() -> ThreadpoolController:
    """Find the loaded libraries. On a second thread, that could deadlock with an import."""
    return ThreadpoolController().select(user_api="openmp")


def _allowed(threads: int) -> int:
    if threads == 1 or "OMP_NUM_THREADS" in os.environ:
        return threads
    from joblib import cpu_count  # it reads the quota, and takes a while to import

    return min(threads, int(cpu_count()))


def _single_threaded(count: int) -> ThreadPoolExecutor:
    """Start all workers now, since each also changes the number that later threads begin with."""
    pool, all_started = ThreadPoolExecutor(count), threading.Barrier(count)

    def start(_: int) -> None:
        torch.get_num_threads()  # a thread's first call would undo the next line
        torch.set_num_threads(1)
        all_started.wait()

    list(pool.map(start, range(count)))
    return pool


def _watch(libraries: ThreadpoolController, done: threading.Event) -> None:
    before = _waits()

    def is_shared() -> bool:
        nonlocal before
        earlier, before = before, _waits()
        waited = sum(seconds - earlier.get(thread, 0) for thread, seconds in before.items())
        return not before or waited > _WAITED * _INTERVAL

    while not done.wait(_INTERVAL):
        if is_shared():
            with _without_spinning(libraries):
                calm = 0
                while calm < _CALM and not done.wait(_INTERVAL):
                    calm = 0 if is_shared() else calm + 1


def _waits() -> dict[Path, float]:
    """Return the seconds for which each thread has waited for a core. Only Linux tells."""
    found = {}
    for file in Path("/proc/self/task").glob("*/schedstat"):
        with suppress(OSError):  # the thread has ended
            found[file] = int(file.read_text().split()[1]) / 1e9
    return found


@contextmanager
def _without_spinning(libraries: ThreadpoolController) -> Iterator[None]:
    """Keep a team of sleeping threads that is larger than the number of cores.

    OpenMP reads OMP_WAIT_POLICY only when torch is imported. But it also stops spinning while it
    has more threads than cores, and a team lasts as long as the thread that started it.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()

    def start_team() -> None:
        torch.get_num_threads()
        with libraries.limit(limits=(cores or 1) + 1):
            torch.ones(2**17)  # large enough to be filled in parallel

    with ThreadPoolExecutor(1) as leader:
        leader.submit(start_team).result()
        yield
