"""The same file however the work is shared out, and stopping on Ctrl-C."""

import importlib.util
import subprocess
import sys

import joblib
import numpy as np
import pytest

from bitao import BivariateTreeClassifier, BivariateTreeRegressor
from bitao.model.storage.modelfile import dumps
from bitao.trainer.jobs import thread_count
from support.needs import need
from support.tables import applicants, slanted, smooth


def saved(kind, data, **arguments):
    return dumps(kind(random_state=0, **arguments).fit(*data).model_)


@pytest.mark.parametrize(
    ("kind", "data", "arguments"),
    [
        (BivariateTreeClassifier, applicants(0, 5000), {}),
        (BivariateTreeClassifier, slanted(0, 9000), {"alpha": 0, "algorithm": "cart"}),
        (BivariateTreeRegressor, smooth(0, 5000), {"denoise": True, "alpha": 0, "max_leaves": 40}),
        (
            BivariateTreeClassifier,
            slanted(0, 100),
            {"teacher": "auto", "loss": "zero_one", "cv": 2, "max_leaves": 6},
        ),
    ],
)
def test_threads_do_not_change_the_file(kind, data, arguments):
    assert saved(kind, data, n_jobs=1, **arguments) == saved(kind, data, n_jobs=2, **arguments)


def test_the_order_of_rows_does_not_change_the_tree():
    X, y = slanted(0, 2000)
    order = np.random.default_rng(0).permutation(2000)
    fits = [
        BivariateTreeClassifier(random_state=0).fit(X[rows], y[rows]) for rows in (order, np.arange(2000))
    ]
    assert fits[0].model_.fingerprint == fits[1].model_.fingerprint


@pytest.mark.slow
def test_a_dask_cluster_does_the_work_and_gives_the_same_file():
    need(importlib.util.find_spec("distributed"), "dask.distributed")
    from distributed import Client, LocalCluster, get_task_stream

    data = applicants(0, 400)
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster), get_task_stream() as tasks, joblib.parallel_config(backend="dask"):
        on_cluster = saved(BivariateTreeClassifier, data)
    assert len(tasks.data) > 5
    assert on_cluster == saved(BivariateTreeClassifier, data)


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_workers_of_a_grid_search_share_the_cores(backend):
    n_workers = max(joblib.cpu_count(), 2)
    assert joblib.Parallel(n_workers, backend=backend)([joblib.delayed(thread_count)(None)] * 2) == [1, 1]
    assert thread_count(-1) == joblib.cpu_count()


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.slow
def test_ctrl_c_ends_fits_that_would_take_hours():
    script = """
import os, signal, threading, time, numpy as np, bitao
signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).normal(size=(20_000, 100))
exhaustive = {"search": "exhaustive"}
slow = [exhaustive | {"alpha": 0}, exhaustive, {"denoise": True}, {"teacher": "auto"}]
for arguments, width in zip(slow, (100, 100, 100, 10)):
    press = threading.Timer(0.7, os.kill, (os.getpid(), signal.SIGINT))
    try:
        estimator = bitao.BivariateTreeRegressor(**arguments)
        estimator.fit(X[:, :width], X.sum(axis=1), progress=lambda *_: press.ident or press.start())
    except KeyboardInterrupt:
        before = time.process_time()
        while threading.active_count() > 1 and time.process_time() - before < 3:
            time.sleep(0.05)
        print("stopped" if threading.active_count() == 1 else "busy")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert done.stdout.split() == ["stopped"] * 4, done.stderr
