"""Start Dask workers as SLURM or PBS jobs. Only holders of this run's key can reach them."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import PositiveInt

from foveal.data.tables.toml_files import read_toml
from foveal.errors import FovealError, missing_extra, prefixing
from foveal.options import Options, validated

if TYPE_CHECKING:
    from distributed import Client, Security

#: The options of dask-jobqueue through which the encryption could be lost.
_OURS = "security", "protocol"
#: Dask's status pages ask for no key, so they must not face the network.
_PAGES = "127.0.0.1:0"


class ClusterFile(Options):
    format_version: Literal[1] = 1
    kind: Literal["slurm", "pbs"]
    jobs: PositiveInt = 1
    #: For dask-jobqueue's `SLURMCluster` or `PBSCluster`.
    options: dict[str, Any] = {}  # noqa: RUF012, pydantic copies it

    def for_jobqueue(self) -> dict[str, Any]:
        """Return the options, for workers that run one task at a time and show no status page."""
        given: dict[str, Any] = {"cores": 1} | self.options
        scheduler = {"dashboard": False, "dashboard_address": _PAGES}
        worker = ["--no-dashboard", "--dashboard-address", _PAGES]
        return given | {
            "scheduler_options": given.get("scheduler_options", {}) | scheduler,
            "worker_extra_args": [*given.get("worker_extra_args", ()), *worker],
        }


def read_cluster_file(path: Path) -> ClusterFile:
    written = read_toml(path, "a cluster file")
    with prefixing(f"{path}: "):
        file = validated(ClusterFile, written)
    for key in _OURS:
        if key in file.options or key in file.options.get("scheduler_options", ()):
            raise FovealError(f"{path}: remove {key}. Foveal sets up the encryption itself.")
    return file


@contextmanager
def started(file: ClusterFile, shared: Path) -> Iterator["Client"]:
    """Submit the jobs, and cancel them at the end. The workers find the key in `shared`."""
    try:
        import dask
        from dask_jobqueue import PBSCluster, SLURMCluster
        from distributed import Client
        from distributed.deploy.spec import ProcessInterface

        security = _new_key(shared / "keys")
    except ImportError:
        raise missing_extra("--cluster", "cluster") from None
    kind = {"slurm": SLURMCluster, "pbs": PBSCluster}[file.kind]
    if not shutil.which(submit := kind.job_cls.submit_command):
        raise FovealError(f"There is no `{submit}` here. Run Foveal on the cluster's login node.")
    refusals: list[str] = []

    class Job(kind.job_cls):  # type: ignore[name-defined, misc]
        async def start(self) -> None:
            try:
                await super().start()
            except RuntimeError as error:  # Dask would log it, and fail again in closing
                refusals.append(str(error).strip())
                await ProcessInterface.start(self)

    with ExitStack() as stack:
        options = file.for_jobqueue() | {"security": security}
        try:
            with dask.config.set({"distributed.scheduler.http.routes": []}):
                cluster = stack.enter_context(kind(job_cls=Job, protocol="tls://", **options))
            cluster.sync(_submit, cluster, file.jobs)
        except (OSError, RuntimeError, TypeError, ValueError) as error:
            refusals.append(str(error))
        if refusals:
            raise FovealError(f"The cluster did not start. Correct its [options]. {refusals[0]}")
        yield stack.enter_context(Client(cluster, security=security, set_as_default=False))


def _new_key(folder: Path) -> "Security":
    """Write a key and its certificate where only this user can read them."""
    from distributed import Security

    made: Any = Security.temporary()
    folder.mkdir(mode=0o700)
    if folder.stat().st_mode & 0o077:
        raise FovealError(
            f"Other users could read the cluster's key in {folder}, because that disk ignores "
            "permissions. Choose a results folder on another shared disk."
        )
    files = {"key": made.tls_worker_key, "cert": made.tls_worker_cert}
    for name, text in files.items():
        (folder / name).touch(mode=0o600)
        (folder / name).write_text(text, "ascii")
    roles = "client", "scheduler", "worker"
    paths = {f"tls_{role}_{name}": str(folder / name) for role in roles for name in files}
    return Security(require_encryption=True, tls_ca_file=str(folder / "cert"), **paths)


async def _submit(cluster: Any, jobs: int) -> None:
    """Wait until the queue has taken the jobs, so that its refusal is an error and no long wait."""
    cluster.scale(jobs=jobs)
    await cluster
