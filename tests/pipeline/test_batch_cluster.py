"""SLURM and PBS, played by shell scripts that start a real worker on loopback."""

import os
import signal
import ssl
from contextlib import suppress
from unittest.mock import MagicMock

import pytest
from builders import command, write_dataset

from foveal import FovealError
from foveal.pipeline.batch_cluster import read_cluster_file, started
from foveal.pipeline.cluster import connected

distributed = pytest.importorskip("distributed")
STUDY = """
bootstrap_draws = 100
datasets = [{ source = "data/manifest.csv" }]
preprocessing.size = 64
splits.folds = 2
training.head_only = true
trust.sample = 0
heatmaps = { methods = ["grad-cam"], controls = [] }
model = { backbone = "test_resnet", weights = "random" }
"""
OPTIONS = """
[options]
memory = "2GB"
nanny = false
scheduler_options = { host = "127.0.0.1" }
worker_extra_args = ["--host", "127.0.0.1"]
"""


@pytest.fixture
def queue(tmp_path, monkeypatch):
    """Write the queue's commands and a cluster file, and return the file as read."""
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("DASK_TEMPORARY_DIRECTORY", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    runs = "cp $1 job.sh; setsid bash job.sh >log 2>&1 & echo $! | tee pid"

    def queue(kind, submit=runs, more=""):
        cancel = "touch cancelled"
        for name, line in {
            "sbatch": submit,
            "qsub": submit,
            "scancel": cancel,
            "qdel": cancel,
        }.items():
            (tmp_path / name).write_text(f"#!/bin/bash\n{line}\n")
            (tmp_path / name).chmod(0o700)
        (tmp_path / "cluster.toml").write_text(f'kind = "{kind}"\n{OPTIONS}{more}')
        return read_cluster_file(tmp_path / "cluster.toml")

    yield queue
    with suppress(FileNotFoundError, ProcessLookupError):
        os.killpg(int((tmp_path / "pid").read_text()), signal.SIGKILL)


@pytest.mark.parametrize("kind", ["slurm", "pbs"])
def test_the_cluster_is_encrypted_and_takes_only_its_own_key(queue, tmp_path, kind):
    with started(queue(kind), tmp_path) as client:
        assert client.submit(abs, -3).result(timeout=120) == 3
        scheduler = client.cluster.scheduler
        assert all(
            a.startswith("tls://127.0.0.1:") for a in [scheduler.address, *client.nthreads()]
        )
        listening = scheduler.security.get_listen_args("scheduler")["ssl_context"]
        assert listening.verify_mode == ssl.CERT_REQUIRED
        stranger = distributed.Security.temporary()
        with pytest.raises((OSError, RuntimeError)):
            distributed.Client(scheduler.address, security=stranger, timeout=1)
        pages = client.run(lambda dask_worker: dask_worker.http_server.address)
        assert {scheduler.http_server.address, *pages.values()} == {"127.0.0.1"}
        keys = [tmp_path / "keys", *(tmp_path / "keys").iterdir()]
        assert len(keys) == 3 and not any(path.stat().st_mode & 0o077 for path in keys)
        assert "PRIVATE KEY" not in (tmp_path / "job.sh").read_text()
    assert (tmp_path / "cancelled").exists()


def test_a_job_that_the_queue_refuses_stops_the_run(queue, tmp_path):
    file = queue("slurm", submit="echo no such partition >&2; exit 1")
    with pytest.raises(FovealError, match="no such partition"), started(file, tmp_path):
        pass


def test_the_file_cannot_turn_the_encryption_off(queue):
    with pytest.raises(FovealError, match="remove protocol"):
        queue("slurm", more='protocol = "tcp://"')


@pytest.mark.parametrize(
    ("given", "own", "is_safe"),
    [
        ("tcp://192.0.2.1:8786", "", False),
        ("node.invalid:8786", "", False),
        ("127.0.0.1:8786", "tcp://192.0.2.1:8786", False),
        ("localhost:8786", "tcp://127.0.0.1:8786", True),
        ("tls://node.invalid:8786", "tls://192.0.2.1:8786", True),
    ],
)
def test_a_scheduler_needs_tls_or_loopback(monkeypatch, given, own, is_safe):
    client = MagicMock(scheduler_info=lambda: {"address": own}, __exit__=lambda *_: False)
    monkeypatch.setattr("distributed.Client", lambda *_, **__: client)  # nothing is connected to
    if is_safe:
        with connected(given) as found:
            assert found is client
    else:
        with pytest.raises(FovealError, match="has no TLS"), connected(given):
            pass


@pytest.mark.usefixtures("without_figures")
def test_the_command_trains_on_the_cluster_and_leaves_no_key(queue, tmp_path, capsys):
    queue("slurm")
    write_dataset(tmp_path / "data", patients=4, per_patient=1)
    (tmp_path / "study.toml").write_text(STUDY)
    assert command("run", "study.toml", "--out", "out", "--cluster", "cluster.toml") == 0
    assert "fold-2: a job is done on the cluster" in "".join(capsys.readouterr())
    assert (tmp_path / "out/report.html").exists() and not list(tmp_path.glob("out/**/keys"))
