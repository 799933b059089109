"""The memory that a fit takes on a GPU, and what it sends."""

import gc
import re

import numpy as np
import pytest
from sklearn.base import clone

from numkern import (
    EnclosingBall,
    KernelDictionaryLearner,
    KernelMetricLearner,
    RadiusMarginClassifier,
)
from numkern._mkl._one_vs_one import pair_losses
from numkern._mkl._path import FOLDS
from numkern._mkl._svms import make_svms
from numkern._operators import GramStack
from numkern._optim import Hinge
from numkern.backends import get_backend
from numkern.kernels import RBF, kernel_bank
from tests.cuda import strict_cupy, strict_memory
from tests.cuda.test_estimators import BANK, compiled_only, data, stops_short
from tests.marks import each

pytestmark = [pytest.mark.usefixtures("cuda"), compiled_only, stops_short]

MODELS = [
    RadiusMarginClassifier(BANK, C=10, device="cuda", max_iter=2),
    EnclosingBall(RBF("median"), nu=0.3, device="cuda"),
    KernelMetricLearner(4, n_basis=200, max_iter=6, random_state=0, device="cuda"),
    KernelDictionaryLearner(8, n_basis=200, max_iter=4, random_state=0, device="cuda"),
]


def outputs(model, X):
    return model.transform(X) if hasattr(model, "transform") else model.decision_function(X)


@each(MODELS)
def test_the_limit_holds_and_all_memory_comes_back(cupy, model, monkeypatch):
    """Without the limit each job would take more, and the pool refuses to exceed it."""
    if cupy is strict_cupy:  # whose libraries need no working space
        monkeypatch.setattr("numkern.backends.cuda._devices._FIXED_BYTES", 0)
    learner = hasattr(model, "transform")
    (X, y), limit = data(20_001 if learner else 1501), 110e6 if model is MODELS[2] else 20e6
    model = clone(model).set_params(memory_limit=limit)
    outputs(clone(model).fit(X, y), X)  # loads the kernels and the libraries, which stay
    free, strict_memory.driver.peak = cupy.cuda.runtime.memGetInfo()[0], 0
    gc.disable()  # memory must not wait for the collector
    try:
        outputs(clone(model).fit(X, y), X)
    finally:
        gc.enable()
    # A real driver keeps pages of its own.
    assert free - cupy.cuda.runtime.memGetInfo()[0] <= (0 if cupy is strict_cupy else 2**22)
    assert strict_memory.driver.peak <= limit


def test_a_failed_fit_gives_its_memory_back(cupy):
    X, y = data(4001)
    calls = iter(range(400))

    def failing(A, B):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return RBF(0.1)(A, B)

    model = RadiusMarginClassifier([RBF(), failing], C=10, device="cuda", memory_limit="100MB")
    clone(MODELS[0]).set_params(C=0.1).fit(X, y)  # loads the kernels, which stay
    free = cupy.cuda.runtime.memGetInfo()[0]
    with pytest.raises(KeyboardInterrupt) as caught:
        model.fit(X, y)
    caught.value.cycle = caught.value  # as when a caller keeps the error in a variable
    del caught
    gc.collect()
    assert free - cupy.cuda.runtime.memGetInfo()[0] <= (0 if cupy is strict_cupy else 2**22)


@each(MODELS)
def test_a_job_that_cannot_fit_is_refused(model):
    with pytest.raises(ValueError, match="needs a memory_limit of at least"):
        clone(model).set_params(memory_limit="100kB").fit(*data(4001))


def quoted_limit(call):
    with pytest.raises(ValueError, match="needs a memory_limit of at least") as refusal:
        call()
    return re.search(r"at least (\S+ MB)", str(refusal.value))[1]


@each(MODELS[1:])
def test_the_quoted_limit_is_enough_for_wide_rows(model):
    X, y = data(301)
    X, model = np.tile(X, 2000), clone(model).set_params(memory_limit=1000)
    if hasattr(model, "n_basis"):
        model.set_params(n_basis=20)
    model.set_params(memory_limit=quoted_limit(lambda: model.fit(X, y))).fit(X, y)
    expected = outputs(model, X)
    model.set_params(memory_limit=1000)
    model.set_params(memory_limit=quoted_limit(lambda: outputs(model, X)))
    np.testing.assert_allclose(outputs(model, X[:20]), expected[:20], atol=1e-9)


def test_running_out_of_memory_names_the_limit():
    with pytest.raises(MemoryError, match="memory_limit"), get_backend("cuda", 1, 1e6) as backend:
        backend.xp.empty(10**7)


@each(MODELS[2:])
def test_a_learner_sends_its_rows_once_and_gets_little_back(traffic, model):
    """The traffic of further iterations must not grow with the rows."""
    X, y = data(9001)
    X, totals = np.tile(X, 25), []
    for max_iter in (2, 5):
        traffic.clear()
        fitted = clone(model).set_params(max_iter=max_iter, tol=1e-9).fit(X, y)
        totals.append(np.array([traffic["up"], traffic["down"], fitted.n_iter_]))
    up, down, iterations = totals[1] - totals[0]
    assert X.nbytes < totals[0][0] < 1.5 * X.nbytes
    assert max(up, down) / iterations < 4 * len(X)


def test_a_classifier_gets_back_only_vectors(traffic):
    X, y = data(2001)
    RadiusMarginClassifier(BANK, C=10, device="cuda").fit(X, y)
    assert (traffic["up"] + traffic["down"]) / traffic["launches"] < 2 * 8 * len(X)


def test_the_default_classifier_seldom_waits(traffic):
    X, y = data(1001, 10)
    RadiusMarginClassifier(kernel_bank(), C=10, device="cuda").fit(X, y)
    assert traffic["waits"] < 100
    assert traffic["launches"] < 300


def test_the_folds_of_automatic_c_share_launches(monkeypatch):
    from numkern.backends.cuda import _backend  # which imports numba.cuda

    sizes = []
    solve = _backend.solve_requests

    def counting(requests, **options):
        sizes.append(len(requests))
        return solve(requests, **options)

    monkeypatch.setattr(_backend, "solve_requests", counting)
    RadiusMarginClassifier(BANK, C="auto", device="cuda").fit(*data(201))
    assert max(sizes) == FOLDS


@pytest.mark.parametrize(("rows", "layered"), [(46_340, True), (46_341, False)])
def test_no_layer_is_longer_than_cublas_can_count(rows, layered):
    """The matrices are allocated on first use, so the budget need not exist."""
    X = np.linspace(0, 1, rows)[:, None]
    losses = pair_losses(Hinge, np.arange(rows) % 3, np.ones(rows))
    kernels = EnclosingBall(RBF(1.0)).fit(X[:2]).kernel_._kernels
    with get_backend("cuda") as backend:
        stack = GramStack.of(kernels, ["RBF"], X, backend, 0)
        assert make_svms(stack, losses, 10**11)[1].layered == layered


def test_the_budget_respects_cupys_own_pool(traffic, monkeypatch):
    """Its idle blocks can be had, and its limit holds."""
    pool = strict_memory.MemoryPool()
    monkeypatch.setattr(strict_memory, "default_pool", pool)
    monkeypatch.setattr(strict_memory.driver, "capacity", strict_memory.driver.held + 10**8)
    pool.malloc(9 * 10**7)
    with get_backend("cuda") as backend:
        assert backend.budget == 10**8 // 2
        backend.xp.empty(4 * 10**7, np.int8)
    pool.set_limit(10**7)
    assert get_backend("cuda").budget == 10**7 // 2
    assert get_backend("cuda", memory_limit="1GB").budget < 10**7
    assert pool.get_limit() == 10**7


def test_linear_algebra_fails_aloud_on_every_thread(cupy):
    def factorise(backend):
        with pytest.raises(np.linalg.LinAlgError):
            cupy.linalg.cholesky(backend.put(-np.eye(3)))

    cupy.linalg.cholesky(cupy.asarray(-np.eye(3)))  # outside a job, the setting is the user's
    with get_backend("cuda") as backend:
        factorise(backend)
        backend.map_together(factorise, [backend] * 2)


def test_a_dask_array_is_predicted_but_not_fitted():
    da = pytest.importorskip("dask.array")
    X, y = data(101)
    model, rows = clone(MODELS[3]).fit(X), da.from_array(X, (50, -1))
    np.testing.assert_allclose(model.transform(rows).compute(), model.transform(X), atol=1e-9)
    with pytest.raises(ValueError, match="not a Dask array"):
        clone(MODELS[2]).fit(rows, y)
