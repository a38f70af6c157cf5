"""A real scheduler and two workers, as processes on loopback."""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import torch
from builders import stamps, tiny_study, write_dataset

from foveal import FovealError
from foveal.pipeline.run import run_study
from foveal.progress import Reporter

pytestmark = pytest.mark.usefixtures("without_figures")


@pytest.fixture
def cluster(tmp_path):
    pytest.importorskip("distributed")
    started, file = [], tmp_path / "scheduler.json"

    def start(role, *options):
        line = [sys.executable, "-m", "dask", role, "--host", "127.0.0.1", "--no-dashboard"]
        line += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", file, *options]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        started.append(
            subprocess.Popen(
                line, env=os.environ | {"DASK_TEMPORARY_DIRECTORY": str(tmp_path)}, **quiet
            )
        )
        return started[-1]

    try:
        start("scheduler", "--port", "0")
        workers = [start("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
        wait_for(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        yield json.loads(file.read_text())["address"], workers
    finally:
        for process in started:
            process.kill()
            process.wait()


def wait_for(condition):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_two_workers_give_the_local_tables_though_one_is_killed(
    cluster, tmp_path, monkeypatch, request
):
    address, workers = cluster
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    trust = {"sample": 4, "steps": 2, "road": [0.2], "patients": 10, "swaps": 30, "robustness": 6}
    manifest = write_dataset(tmp_path / "data", patients=20)
    study = tiny_study(manifest, trust=trust, training={"epochs": 6})
    local, shared = tmp_path / "local", tmp_path / "shared"
    run_study(study, local, Reporter(), threads=1)
    monkeypatch.setattr("foveal.pipeline.stages.maps.SHARD", 16)  # any size gives one result
    monkeypatch.setattr("foveal.training.loop.fit", None)  # nothing may be left to do here
    monkeypatch.setattr("foveal.pipeline.stages.maps.Explainer", None)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run_study, study, shared, Reporter(), scheduler=address, threads=1)
        wait_for(lambda: running.done() or any(shared.glob(".foveal/unfinished/*.ckpt")))
        workers[0].kill()
        assert not running.done(), running.result()
        running.result(timeout=240)
    assert stamps(shared).keys() == stamps(local).keys()
    for table in (local / "tables").glob("*.csv"):
        assert table.read_bytes() == (shared / "tables" / table.name).read_bytes(), table.name


def test_a_cluster_whose_workers_have_all_gone_ends_the_run(tmp_path):
    distributed = pytest.importorskip("distributed")
    study = tiny_study(write_dataset(tmp_path / "data", patients=4))
    options = {"host": "127.0.0.1", "protocol": "tcp://", "processes": False}
    options |= dict.fromkeys(["dashboard_address", "worker_dashboard_address"], "127.0.0.1:0")
    with distributed.LocalCluster(n_workers=1, local_directory=tmp_path, **options) as cluster:

        class Leaving(Reporter):
            def say(self, text):
                if "a job is done" in text:
                    cluster.scale(0)
                    wait_for(lambda: not cluster.scheduler.workers)

        address = cluster.scheduler_address
        with pytest.raises(FovealError, match=r"no worker for 0 minutes.*--wait-minutes"):
            run_study(study, tmp_path / "out", Leaving(), scheduler=address, wait_minutes=0)
