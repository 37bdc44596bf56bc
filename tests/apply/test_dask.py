"""A real scheduler and two worker processes on loopback give the local results."""

import os
from functools import partial

import numpy as np
import psutil
import pytest
from pandas.testing import assert_frame_equal

import tobrep
from tobrep.core.parallel import fan_out, watched, workers
from tobrep.io.cubes import write_cube

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster


def worker_ids(cluster):
    with distributed.Client(cluster) as client:
        client.wait_for_workers(2)
        return set(client.run(os.getpid).values())


def killing_one_of(ids):
    "Ends one of this test's own workers once two tasks are done, while others are under way."
    alive = [min(ids)]
    return watched(lambda done, _: done >= 2 and alive and psutil.Process(alive.pop()).kill())


def test_tasks_run_on_the_workers_and_return_in_order(cluster):
    matrices = list(np.random.default_rng(0).normal(size=(8, 60, 60)))
    with workers(dask=cluster.scheduler_address):
        assert set(fan_out(lambda _: os.getpid(), range(8))) <= worker_ids(cluster)
        remote = fan_out(partial(np.linalg.matrix_power, n=3), matrices)
    assert np.array_equal(remote, [np.linalg.matrix_power(matrix, 3) for matrix in matrices])


def test_measure_equals_the_local_run(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    for number in range(4):
        cube = rng.normal(0.05, 0.001, (12, 5, 12)).astype(np.float32)
        cube[3:9, :, 3:9] += 0.4
        write_cube(f"cubes/{number}.hdr", [cube], np.linspace(950, 1450, 5))
    local = tobrep.measure("hyperspectral", "cubes")
    assert_frame_equal(
        tobrep.measure("hyperspectral", "cubes", dask=cluster.scheduler_address), local, check_exact=True
    )


def test_fit_equals_the_local_run_though_a_worker_is_killed(cluster, batches, tmp_path):
    fit = partial(tobrep.fit, "redrying", batches(4), "moisture", group="batch")
    fit(tmp_path / "local.model")
    before = worker_ids(cluster)
    with killing_one_of(before):
        fit(tmp_path / "remote.model", dask=cluster.scheduler_address)
    assert min(before) not in worker_ids(cluster)
    assert (tmp_path / "remote.model").read_bytes() == (tmp_path / "local.model").read_bytes()
