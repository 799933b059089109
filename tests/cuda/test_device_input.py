"""Arrays that are on the GPU already, and those that a fitted model keeps there."""

import copy
import gc
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel

import numkern
from numkern import (
    AutoKernelRegressor,
    EnclosingBall,
    KernelDictionaryLearner,
    KernelMetricLearner,
    MultipleKernelRegressor,
    RadiusMarginClassifier,
)
from numkern._inputs import row_ranks
from numkern.backends import get_backend
from numkern.kernels import RBF, AnisotropicRBF, Linear, Matern, Tanimoto
from tests.cuda import strict_memory
from tests.cuda.test_estimators import BANK, OTHERS, compiled_only, data, stops_short
from tests.helpers import output, triplets_of
from tests.marks import each

pytestmark = [pytest.mark.usefixtures("cuda"), compiled_only, stops_short]

LEARNER = {"n_basis": 50, "max_iter": 3, "tol": 1e-6, "random_state": 0, "device": "cuda"}
MODELS = [
    RadiusMarginClassifier(BANK, C=10, device="cuda", max_iter=2),
    MultipleKernelRegressor(BANK, C=1, device="cuda", max_iter=2),
    EnclosingBall(RBF("median"), nu=0.3, device="cuda"),
    KernelMetricLearner(4, **LEARNER),
    KernelDictionaryLearner(4, **LEARNER),
    KernelDictionaryLearner(4, basis="fourier", **LEARNER),
]
VARIANTS = [
    RadiusMarginClassifier([*OTHERS, Matern(0.5), Tanimoto()], C=10, device="cuda", max_iter=2),
    RadiusMarginClassifier(BANK, C="auto", device="cuda"),
    RadiusMarginClassifier(AnisotropicRBF(), C=10, device="cuda", max_iter=2),
    RadiusMarginClassifier(BANK, C=10),
    EnclosingBall("auto", device="cuda"),
    EnclosingBall(Linear(), device="cuda"),
    KernelMetricLearner(3, open_set=True, unlabeled=1, **LEARNER),
    KernelMetricLearner(3, kernel=rbf_kernel, **LEARNER),
    KernelDictionaryLearner(3, kernel=Linear(), n_nonzero=2, **LEARNER),
    AutoKernelRegressor(device="cuda", random_state=0),
]


class Foreign:
    """Another library's array."""

    def __init__(self, array):
        self.array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__


def assert_alike(ours, there, expected, X):
    """A GPU sums the columns' moments in another order than the host."""
    assert_allclose(output(ours, there), output(expected, X), atol=1e-6)
    assert b"cupy" not in pickle.dumps(ours)


@each(MODELS + VARIANTS)
def test_rows_and_labels_on_the_gpu(cupy, model):
    X, y = data(101, 3)
    X[50:55] = X[:5]
    for wrap in (lambda array: array, Foreign):
        there, labels = wrap(cupy.asarray(X)), wrap(cupy.asarray(y))
        fitted, expected = clone(model).fit(there, labels), clone(model).fit(X, y)
        assert_alike(fitted, there, expected, X)
    if hasattr(model, "score"):
        assert_allclose(fitted.score(there, labels), expected.score(X, y), atol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.uint8, bool])
@each(MODELS[::3])
def test_other_types(cupy, model, dtype):
    X, y = data(101)
    X = (np.tile(X, 5) * np.linspace(0, 2, 20)).round().astype(dtype)
    there = cupy.asarray(X)
    assert_alike(clone(model).fit(there, y), there, clone(model).fit(X, y), X)


def test_other_arguments_on_the_gpu(cupy, rng):
    X, y = data(101)
    weights, pairs = 1.0 + y, np.column_stack([np.arange(100), np.full(100, 100)])
    stack = np.stack([kernel(X) for kernel in BANK], axis=-1)
    precomputed = {"kernel": "precomputed"}
    for model, options, method, arguments in [
        (MODELS[0], {}, "fit", (X, y, weights)),
        (MODELS[0], {"kernels": "precomputed"}, "fit", (stack, y)),
        (MODELS[2], {}, "fit", (X, y, weights)),
        (MODELS[2], precomputed, "fit", (stack[:, :, 0],)),
        (MODELS[3], {}, "fit_pairs", (X, pairs, y[:100] == y[100])),
        (MODELS[3], {"open_set": True}, "fit_triplets", (X, triplets_of(y, 40, rng))),
        (MODELS[3], precomputed, "fit", (stack[:, :, 0], y)),
        (MODELS[4], precomputed, "fit", (stack[:, :, 0],)),
    ]:
        there = [cupy.asarray(argument) for argument in arguments]
        model = clone(model).set_params(**options)
        fitted, expected = (getattr(clone(model), method)(*a) for a in (there, arguments))
        assert_alike(fitted, there[0], expected, arguments[0])


def test_other_methods_on_the_gpu(cupy):
    X, y = data(101)
    there = cupy.asarray(X)
    for model in MODELS[3:5]:
        fitted, expected = (clone(model).partial_fit(A, y).partial_fit(A, y) for A in (there, X))
        assert_alike(fitted, there, expected, X)
    assert_allclose(fitted.reconstruction_error(there), fitted.reconstruction_error(X))
    assert_array_equal(RBF()(there), RBF()(X))
    assert_array_equal(fitted.kernel_(there), fitted.kernel_(X))
    K = RBF()(X)
    ball = EnclosingBall("precomputed", device="cuda")
    assert_array_equal(ball.fit_predict(cupy.asarray(K)), ball.fit_predict(K))
    machine = RadiusMarginClassifier(BANK, C=10, device="cuda").fit(there, y)
    assert numkern.verify(machine, there, y).gap < 2 * machine.tol


def test_a_stack_too_large_to_copy_is_read_in_place(cupy):
    X, y = data(501)
    stack = np.stack([kernel(X) for kernel in BANK], axis=-1)
    model = RadiusMarginClassifier("precomputed", C=10, memory_limit="5MB", device="cuda")
    there = cupy.asarray(stack)
    assert_alike(clone(model).fit(there, y), there, model.fit(stack, y), stack)


def test_strided_rows_are_not_copied_whole(cupy):
    X = np.tile(data(30_001)[0], 40)
    model = clone(MODELS[4]).set_params(n_basis=20, memory_limit="10MB")
    fitted = clone(model).fit(cupy.asarray(X)[:, 1:])
    assert_allclose(fitted.gram_, model.fit(X[:, 1:]).gram_, atol=1e-6)


def test_rows_sort_as_on_the_host(cupy, rng):
    X = rng.integers(-1, 2, (301, 11)) * rng.choice([-1.0, 1.0], (301, 11))
    X[:, 2:7] = 0
    X[200:] = X[:101]
    with get_backend("cuda"):
        for rows in (X, X[:1], rng.normal(size=(9, 6))):
            assert_array_equal(row_ranks(cupy.asarray(rows)), row_ranks(rows))


def test_bad_rows_get_the_hosts_errors(cupy):
    X, y = data(20)
    model = clone(MODELS[0]).fit(X, y)
    with pytest.raises(ValueError, match="3 features"):
        model.predict(cupy.asarray(X[:, :3]))
    with pytest.raises(ValueError, match="views"):
        model.predict(cupy.asarray(X[:, :, None]))
    with pytest.raises(ValueError, match=r"got shape \(20, 4\)"):
        clone(model).set_params(kernels="precomputed").fit(cupy.asarray(X), y)
    X[3, 2] = np.nan
    for call in (model.predict, lambda rows: model.fit(rows, y)):
        with pytest.raises(ValueError, match="Column 2 of X contains NaN"):
            call(cupy.asarray(X))
    model.set_params(kernels=RBF(columns=[0, 1])).fit(cupy.asarray(X), y)


@each([MODELS[0], EnclosingBall(RBF("median"), nu=0.01, device="cuda"), *MODELS[3:]])
def test_the_rows_stay_on_the_gpu(cupy, traffic, model):
    """Only samples of them come to the host, and those that the model keeps."""
    X, y = data(3001)
    X = np.tile(X + 3 * y[:, None], 200)
    there = cupy.asarray(X)
    output(clone(model).fit(there, y), there)
    assert traffic["down"] < X.nbytes / 2
    assert traffic["up"] < X.nbytes / 10


AUTO = [AutoKernelRegressor(cell_size=size, device="cuda", random_state=0) for size in (999, 120)]


@each(MODELS + AUTO)
def test_a_model_keeps_its_arrays_and_saves_none(cupy, traffic, model, tmp_path):
    X, y = data(401)
    X = np.tile(X, 1 if model in AUTO else 50)
    model = clone(model).fit(X, y)
    numkern.save(model, tmp_path / "model")
    loaded = numkern.load(tmp_path / "model")
    sizes = len(pickle.dumps(loaded)), (tmp_path / "model").stat().st_size
    sent = []
    for _ in range(2):
        traffic.clear()
        assert_allclose(output(loaded, X[:2]), output(model.set_params(device="cpu"), X[:2]), 1e-6)
        sent.append(traffic["up"])
    assert sent[1] < sent[0] / 2
    numkern.save(loaded, tmp_path / "model")
    assert (len(pickle.dumps(loaded)), (tmp_path / "model").stat().st_size) == sizes
    assert_array_equal(output(copy.deepcopy(loaded), X[:2]), output(loaded, X[:2]))


@pytest.mark.usefixtures("traffic")
def test_kept_rows_hold_no_more_memory_than_they_take(rng):
    """They are sent in float32 and then converted, and those copies must go back to the driver."""
    X = rng.normal(size=(100, 1000)).astype(np.float32)
    ball = EnclosingBall(RBF(), nu=0.9).fit(X).set_params(device="cuda")
    gc.collect()
    held = strict_memory.driver.held
    ball.predict(X[:2])
    assert 1 <= (strict_memory.driver.held - held) / (8 * ball.support_vectors_.size) < 1.1


@each(MODELS)
def test_a_new_fit_replaces_the_kept_arrays(cupy, model):
    X, y = data(201)
    model = clone(model).fit(X, y)
    output(model, X)
    other = X[:101] + 1, y[:101]
    assert_array_equal(output(model.fit(*other), X), output(clone(model).fit(*other), X))
