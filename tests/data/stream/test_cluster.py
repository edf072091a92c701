"""A real Dask cluster of two processes gives the answers of one machine."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import Executor

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from streamed_data import FORMULAS, assert_same, profile
from tables import assert_same_json

from varsel import ModelSpace
from varsel.errors import InputError
from varsel.parallel import submit
from varsel.search.exact import schedule

pytestmark = pytest.mark.xdist_group("cluster")
FRAME = profile()


@pytest.fixture(scope="module")
def cluster():
    local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        client.wait_for_workers(2, timeout=120)
        yield client


def fatal_once(marker):
    """A function that kills the first worker to call it. It is nested so that it is sent whole."""
    test_process = os.getpid()

    def strike():
        if os.getpid() != test_process and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)

    return strike


class Sabotaged(Executor):
    """The cluster's executor, except that one job after the first kills its worker."""

    def __init__(self, client, marker):
        self.executor, self.strike, self.jobs = client.get_executor(), fatal_once(marker), 0

    def submit(self, function, *arguments):
        self.jobs += 1
        strike = self.strike if self.jobs >= 2 else int

        def job(*arguments):
            strike()
            return function(*arguments)

        return self.executor.submit(job, *arguments)


@pytest.mark.parametrize("formula", FORMULAS[::2])
def test_a_dask_frame_gives_the_answer_in_memory(client, formula):
    partitions = dd.from_pandas(FRAME, npartitions=11)
    space = ModelSpace(formula, partitions[(partitions.id < 100) | (partitions.id > 190)])
    assert_same(space, ModelSpace(formula, FRAME.drop(range(100, 191))))


def test_a_worker_dies_among_the_partitions(client, tmp_path):
    strike = fatal_once(marker := tmp_path / "killed")

    def late(part):
        if part.id.max() > 10_500:
            strike()
        return part

    frame = profile(n=15_000)
    partitions = dd.from_pandas(frame, npartitions=12).map_partitions(late, meta=frame)
    assert_same(
        ModelSpace("y ~ .", partitions, weights="w"), ModelSpace("y ~ .", frame, weights="w")
    )
    assert marker.exists()


def test_a_bad_cell_on_a_worker_is_named(client):
    frame = FRAME.assign(a=FRAME.a.mask(FRAME.index == 577, np.inf))
    with pytest.raises(InputError, match="'a' is inf in row 578"):
        ModelSpace("y ~ a + k", dd.from_pandas(frame, npartitions=4))


def test_a_dask_frame_can_be_loaded(client):
    space = ModelSpace("y ~ .", dd.from_pandas(FRAME, npartitions=3), stream=False)
    assert space.forward("press").terms == ModelSpace("y ~ .", FRAME).forward("press").terms


def test_cancelling_a_job_spares_its_twin(client):
    executor = client.get_executor()
    first, twin = (submit(executor, time.sleep, 0.5) for _ in range(2))
    assert first.cancel()
    assert twin.result(timeout=60) is None


def test_a_worker_dies_in_the_exact_search(client, tmp_path, monkeypatch):
    monkeypatch.setattr(schedule, "_ALONE", 0)
    monkeypatch.setattr(schedule, "_HARD", 0)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 52)) + rng.normal(size=(120, 1))
    space = ModelSpace.from_arrays(X, X.sum(axis=1) + 8 * rng.normal(size=120))
    executor = Sabotaged(client, marker := tmp_path / "killed")
    remote = space.best_by_size(executor=executor, time_limit=None)
    assert marker.exists()
    assert remote.optimal
    pd.testing.assert_frame_equal(remote.table, space.best_by_size().table)


def test_a_worker_dies_while_resampling(client, tmp_path):
    space = ModelSpace("y ~ .", FRAME)
    executor = Sabotaged(client, marker := tmp_path / "killed")
    remote = space.stability(repeats=400, executor=executor)
    assert marker.exists()
    assert_same_json(remote.to_json(), space.stability(repeats=400).to_json())
    assert_same_json(space.validate(executor=client).to_json(), space.validate().to_json())


def test_the_command_takes_a_scheduler(cluster, tmp_path):
    FRAME.to_csv(path := tmp_path / "data.csv", index=False)
    words = ["stability", path, "--response", "y", "--repeats", "50", "--json"]
    words += ["--scheduler", cluster.scheduler_address]
    before = cluster.scheduler.n_tasks
    done = subprocess.run([sys.executable, "-m", "varsel", *words], capture_output=True)
    assert done.returncode == 0, done.stderr
    assert cluster.scheduler.n_tasks > before
    assert_same_json(done.stdout, ModelSpace("y ~ .", path).stability(repeats=50).to_json())
