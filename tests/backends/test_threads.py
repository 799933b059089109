import multiprocessing
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from subprocess import PIPE
from unittest.mock import patch

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info

from numkern import RadiusMarginClassifier
from numkern.backends import get_backend
from numkern.kernels import kernel_bank
from tests.marks import posix


def blas_threads():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


def weights(data):
    return RadiusMarginClassifier(kernel_bank(), C=10, n_jobs=2).fit(*data).weights_


def test_map_keeps_order_and_nests(backend):
    rows = backend.map(lambda i: list(backend.map(lambda j: 10 * i + j, range(10))), range(30))
    assert_array_equal(np.ravel(list(rows)), np.arange(300))


@pytest.mark.parametrize(
    ("allowed", "n_jobs", "threads"),
    [("4", None, 4), ("4,2", None, 4), ("", None, 16), ("0", None, 16), ("4", 6, 6), ("4", -2, 15)],
)
def test_the_default_threads_are_those_allowed(allowed, n_jobs, threads, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", allowed)
    for module in ("numkern._share", "numkern._parallel._threads"):
        monkeypatch.setattr(f"{module}.all_cores", lambda: 16)
    assert get_backend("cpu", n_jobs, "4GB").workers == threads


def test_only_the_workers_of_joblib_share_the_memory(monkeypatch):
    def plan():
        with (
            patch("numkern._share.all_cores", lambda: 16),
            patch("numkern._memory.available_memory", lambda: 32 * 10**9),
        ):
            backend = get_backend()
        return backend.workers, backend.budget

    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    assert plan() == (4, 16 * 10**9)
    with joblib.parallel_config("loky", inner_max_num_threads=2):
        assert joblib.Parallel(2)([joblib.delayed(plan)()]) == [(2, 2 * 10**9)]


def test_a_task_error_surfaces_and_blas_is_restored():
    before = blas_threads()
    with pytest.raises(ZeroDivisionError), get_backend("cpu", 2) as backend:
        backend.run(lambda i: 1 / i, range(-5, 50))
    assert blas_threads() == before


def test_concurrent_fits_give_the_serial_result(wine):
    before, expected = blas_threads(), weights(wine)
    with ThreadPoolExecutor(3) as pool:
        assert_array_equal(list(pool.map(weights, [wine] * 3)), [expected] * 3)
    assert blas_threads() == before


@posix
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_after_a_fit(wine):
    expected = weights(wine)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(weights, [wine]).get(120), expected)


@posix
def test_ctrl_c_ends_a_fit_and_leaves_it_unfitted():
    script = """
import signal, numpy as np, numkern
signal.signal(signal.SIGINT, signal.default_int_handler)
rng = np.random.default_rng(0)
model = numkern.RadiusMarginClassifier(tol=1e-12, solver="projected_gradient", verbose=1)
try:
    model.fit(rng.normal(size=(3000, 5)), rng.integers(3, size=3000))
except KeyboardInterrupt:
    print("interrupted", hasattr(model, "classes_"))
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=PIPE, stderr=PIPE) as child:
        while b"gap" not in (shown := child.stderr.read1()):
            assert shown
        child.send_signal(signal.SIGINT)
        assert child.communicate(timeout=120)[0].splitlines()[-1] == b"interrupted False"


def test_a_model_works_after_the_main_thread_has_ended():
    script = """
import atexit, threading, numpy as np, numkern
X = np.random.default_rng(0).normal(size=(900, 3))
models = [numkern.RadiusMarginClassifier(n_jobs=2), numkern.KernelMetricLearner(n_jobs=2)]

def outputs():
    classifier, learner = (model.fit(X[:60], X[:60, 0] > 0) for model in models)
    return np.column_stack([classifier.decision_function(X), learner.transform(X)])

def serve():
    threading.main_thread().join()
    print("thread", np.array_equal(outputs(), expected))

models[1].set_params(random_state=0)
expected = outputs()
atexit.register(lambda: print("atexit", np.array_equal(outputs(), expected)))
threading.Thread(target=serve).start()
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=300)
    assert run.stdout.decode().splitlines() == ["thread True", "atexit True"], run.stderr


def test_tasks_run_where_no_thread_can_start(wine, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't create new thread at interpreter shutdown")

    before, expected = blas_threads(), weights(wine)
    monkeypatch.setattr("threading.Thread.start", refuse)
    assert_array_equal(weights(wine), expected)
    with get_backend("cpu", 2) as backend:
        assert list(backend.map(abs, range(20))) == list(range(20))
    assert blas_threads() == before
