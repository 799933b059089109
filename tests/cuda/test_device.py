"""Arrays that come from a GPU, the memory that a fit takes there, and what it sends."""

import gc
import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

from numkern import (
    EnclosingBall,
    KernelDictionaryLearner,
    KernelMetricLearner,
    RadiusMarginClassifier,
)
from numkern.backends import get_backend
from numkern.kernels import RBF
from tests.cuda import strict_cupy, strict_memory
from tests.cuda.test_estimators import BANK, compiled_only, data, stops_short
from tests.marks import each

pytestmark = [pytest.mark.usefixtures("cuda"), compiled_only, stops_short]

MODELS = [
    RadiusMarginClassifier(BANK, device="cuda", max_iter=2),
    EnclosingBall(nu=0.3, device="cuda"),
    KernelMetricLearner(4, n_basis=200, max_iter=6, random_state=0, device="cuda"),
    KernelDictionaryLearner(8, n_basis=200, max_iter=4, random_state=0, device="cuda"),
]


@pytest.fixture
def cupy(cuda):
    import cupy

    return cupy


@pytest.fixture
def traffic(cupy):
    if cupy is not strict_cupy:
        pytest.skip("only the stand-in counts transfers")
    strict_cupy.traffic.clear()
    return strict_cupy.traffic


class Foreign:
    """Another library's array."""

    def __init__(self, array):
        self.array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__


def outputs(model, X):
    return model.transform(X) if hasattr(model, "transform") else model.decision_function(X)


@each(MODELS)
@pytest.mark.parametrize("wrap", [lambda array: array, Foreign], ids=["cupy", "foreign"])
def test_rows_and_labels_on_the_gpu(cupy, model, wrap):
    X, y = data(101)
    there, labels = wrap(cupy.asarray(X)), wrap(cupy.asarray(y))
    fitted, expected = clone(model).fit(there, labels), clone(model).fit(X, y)
    assert_array_equal(outputs(fitted, there), outputs(expected, X))
    if hasattr(model, "score"):
        assert fitted.score(there, labels) == expected.score(X, y)


def test_other_arguments_on_the_gpu(cupy):
    X, y = data(101)
    weights, pairs = 1.0 + y, np.column_stack([np.arange(100), np.full(100, 100)])
    stack = np.stack([kernel(X) for kernel in BANK], axis=-1)
    for model, method, arguments in [
        (MODELS[0], "fit", (X, y, weights)),
        (clone(MODELS[0]).set_params(kernels="precomputed"), "fit", (stack, y)),
        (MODELS[1], "fit", (X, y, weights)),
        (MODELS[2], "fit_pairs", (X, pairs, y[:100] == y[100])),
        (MODELS[2], "partial_fit", (X, y)),
    ]:
        there = [cupy.asarray(argument) for argument in arguments]
        fitted, expected = (getattr(clone(model), method)(*a) for a in (there, arguments))
        assert_array_equal(outputs(fitted, there[0]), outputs(expected, arguments[0]))
    assert_array_equal(RBF()(cupy.asarray(X)), RBF()(X))


def test_strided_rows_are_not_copied_whole_on_the_gpu(cupy):
    X = np.tile(data(30_001)[0], 40)
    model = clone(MODELS[3]).set_params(n_basis=20, memory_limit="10MB")
    fitted = clone(model).fit(cupy.asarray(X)[:, 1:])
    assert_array_equal(fitted.gram_, model.fit(X[:, 1:]).gram_)


def test_bad_rows_on_the_gpu_name_their_column(cupy):
    X, y = data(20)
    X[3, 2] = np.nan
    with pytest.raises(ValueError, match="Column 2 of X contains NaN"):
        clone(MODELS[0]).fit(cupy.asarray(X), y)


@each(MODELS)
def test_the_limit_holds_and_all_memory_comes_back(cupy, model, monkeypatch):
    """Without the limit each job would take more, and the pool refuses to exceed it."""
    if cupy is strict_cupy:  # whose libraries need no working space
        monkeypatch.setattr("numkern.backends.cuda._devices._FIXED_BYTES", 0)
    learner = hasattr(model, "transform")
    (X, y), limit = data(20_001 if learner else 1501), 110e6 if model is MODELS[2] else 20e6
    model = clone(model).set_params(memory_limit=limit)
    outputs(model.fit(X, y), X)  # loads the kernels and the libraries, which stay
    free, strict_memory.driver.peak = cupy.cuda.runtime.memGetInfo()[0], 0
    gc.disable()  # memory must not wait for the collector
    try:
        outputs(model.fit(X, y), X)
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

    model = RadiusMarginClassifier([RBF(), failing], device="cuda", memory_limit="100MB")
    clone(MODELS[0]).fit(X, y)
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
    X, y = data(4001)
    RadiusMarginClassifier(BANK, device="cuda").fit(X, y)
    assert (traffic["up"] + traffic["down"]) / traffic["launches"] < 2 * 8 * len(X)


def test_a_dask_array_is_predicted_but_not_fitted():
    da = pytest.importorskip("dask.array")
    X, y = data(101)
    model, rows = clone(MODELS[3]).fit(X), da.from_array(X, (50, -1))
    np.testing.assert_allclose(model.transform(rows).compute(), model.transform(X), atol=1e-9)
    with pytest.raises(ValueError, match="not a Dask array"):
        clone(MODELS[2]).fit(rows, y)
