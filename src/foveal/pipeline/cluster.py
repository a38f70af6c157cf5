"""Make a run's costly stages on a Dask cluster. Results travel through the shared folder.

A job writes whole folders or nothing, so one that dies with its worker can simply run again.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from graphlib import TopologicalSorter
from ipaddress import ip_address
from queue import Empty, Queue
from threading import Lock
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from foveal import __version__
from foveal.errors import KEPT, FovealError, missing_extra
from foveal.models.threads import sharing_cores
from foveal.pipeline.stage import Stage
from foveal.progress import Reporter
from foveal.store.folder import ResultsFolder

if TYPE_CHECKING:
    from distributed import Client, Future

# Seeds, the number of threads and the GPU belong to the whole process.
_ONE_AT_A_TIME = Lock()


@contextmanager
def connected(address: str) -> Iterator["Client"]:
    """Connect to the user's own scheduler, with the certificates of Dask's configuration."""
    _require_safe(address)
    try:
        from distributed import Client
    except ImportError:
        raise missing_extra("--scheduler", "cluster") from None
    try:
        client = Client(address, timeout=15, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:  # the last, if TLS lacks its certificates
        raise FovealError(
            f"No Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`, "
            "or leave out --scheduler. For tls://, name the certificates in Dask's configuration."
        ) from None
    with client:
        # One that answers on loopback may listen on the network too.
        _require_safe(client.scheduler_info()["address"])
        yield client


def _require_safe(address: str) -> None:
    """Refuse a scheduler that is reached over a network without TLS."""
    try:
        parts = urlsplit(address if "://" in address else f"tcp://{address}")
        host = "127.0.0.1" if parts.hostname == "localhost" else parts.hostname or ""
        is_safe = parts.scheme in ("tls", "wss") or ip_address(host).is_loopback
    except ValueError:  # a computer's name
        is_safe = False
    if not is_safe:
        raise FovealError(
            f"The scheduler at {address} has no TLS, so anyone on its network could read your "
            "patient ids and run code as you. For SLURM or PBS, use --cluster, which sets up TLS. "
            "On one computer, start the scheduler with --host 127.0.0.1. Or give a tls:// address."
        )


def make_on_cluster(
    client: "Client",
    stages: list[Stage],
    reporter: Reporter,
    threads: int | None,
    wait_minutes: float,
) -> None:
    """Start each stage once those before it are finished. Stages not for workers run here."""
    from distributed import KilledWorker

    # As a task's result, the stages are sent once, and outlive any worker that holds them.
    shared = client.submit(_same, _Parcel(stages), pure=False)
    order = TopologicalSorter({stage: stage.after for stage in stages})
    ended, owners, left = Queue["Future"](), dict["Future", Stage](), Counter[Stage]()

    def start(stage: Stage) -> None:
        if jobs := stage.jobs() if stage.on_workers else []:
            stage.hand_over(reporter)
        for job in jobs:
            future = client.submit(_do, shared, stages.index(stage), job, threads, pure=False)
            owners[future] = stage
            left[stage] += 1
            future.add_done_callback(ended.put)
        if not left[stage]:
            stage.make(reporter)
            order.done(stage)

    watch = _WorkerWatch(client, reporter, wait_minutes)
    order.prepare()
    while order.is_active():
        if ready := order.get_ready():
            for stage in sorted(ready, key=stages.index):
                start(stage)
            continue
        stage = owners.pop(future := watch.next_of(ended))
        try:
            future.result()
        except KilledWorker:
            raise FovealError(
                f"{stage.name} outlasted several workers. Give them more memory or time, and run "
                "the same command again. Finished work is kept."
            ) from None
        except CancelledError:
            raise FovealError(f"The cluster is gone. {KEPT}") from None
        left[stage] -= 1
        reporter.say(f"{stage.name}: a job is done on the cluster, {len(owners)} jobs open")
        if not left[stage]:
            stage.finish()
            order.done(stage)


class _WorkerWatch:
    """Dask keeps a job for ever if no worker is left. The first worker may take any time."""

    def __init__(self, client: "Client", reporter: Reporter, wait_minutes: float) -> None:
        self._client, self._reporter, self._minutes = client, reporter, wait_minutes
        self._last_seen: float | None = None
        self._has_workers = True
        self._look()

    def next_of(self, ended: Queue["Future"]) -> "Future":
        while True:
            try:
                future = ended.get(timeout=1)
            except Empty:
                self._look()
            else:
                self._last_seen = time.monotonic()
                return future

    def _look(self) -> None:
        had_workers = self._has_workers
        try:
            self._has_workers = bool(self._client.nthreads())
        except (OSError, RuntimeError):
            raise FovealError(f"The cluster is gone. {KEPT}") from None
        if self._has_workers:
            self._last_seen = time.monotonic()
        elif self._last_seen is None:
            if had_workers:
                self._reporter.say("Waiting for the cluster's first worker.")
        elif had_workers:
            self._last_seen = time.monotonic()
            self._reporter.say(f"All workers are gone. Waiting {self._minutes:g} minutes for one.")
        elif time.monotonic() - self._last_seen > 60 * self._minutes:
            raise FovealError(
                f"The cluster has had no worker for {self._minutes:g} minutes. Start workers "
                f"again, or raise --wait-minutes if they wait in a queue. {KEPT}"
            )


class _Parcel:
    """The stages as one object, which Dask does not take apart."""

    def __init__(self, stages: list[Stage]) -> None:
        self.stages, self.version = stages, __version__


def _same(parcel: _Parcel) -> _Parcel:
    return parcel


def _do(parcel: _Parcel, number: int, job: object, threads: int | None) -> None:
    """Do a stage's jobs on a worker."""
    if parcel.version != __version__:
        raise FovealError(f"A worker has Foveal {__version__}. Install {parcel.version} on all.")
    stage = parcel.stages[number]
    with _ONE_AT_A_TIME, sharing_cores(threads):
        (reporter := _Watchful(stage.folder)).check()
        stage.do([job], reporter)


class _Watchful(Reporter):
    """Shows nothing, and ends a job at its next step once the run that asked for it is over."""

    def __init__(self, folder: ResultsFolder) -> None:
        super().__init__()
        self._folder = folder

    def check(self, _done: float = 0) -> None:
        if not self._folder.scratch.is_dir():
            raise FovealError(
                f"A worker cannot see {self._folder.root}. Choose a results folder that all "
                "workers have under the same path."
            )

    @contextmanager
    def task(self, title: str, total: float = 1) -> Iterator[Callable[[float], None]]:
        yield self.check
