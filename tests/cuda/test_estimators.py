"""Each estimator on CUDA against the CPU: on 16 rows in the simulator, on thousands otherwise."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel

from numkern import (
    EnclosingBall,
    KernelDictionaryLearner,
    KernelMetricLearner,
    MultipleKernelClassifier,
    RadiusMarginClassifier,
    RadiusMarginRegressor,
)
from numkern.kernels import (
    RBF,
    AnisotropicRBF,
    Chi2,
    Laplacian,
    Linear,
    Matern,
    Polynomial,
    Spectrum,
    Tanimoto,
    kernel_bank,
)
from tests.helpers import WITH_KERNEL, output, sequences, triplets_of
from tests.marks import SIMULATED, each, size

pytestmark = pytest.mark.usefixtures("cuda")
compiled_only = pytest.mark.skipif(SIMULATED, reason="too slow for the simulator")

BANK = [RBF(), RBF(width=0.5), Polynomial(2, normalize=True)]
OTHERS = [Laplacian(columns=[0, 1]), Chi2(), Linear(columns=[2]), rbf_kernel]


def data(n, classes=2):
    """Return positive rows whose classes overlap."""
    rng = np.random.default_rng(0)
    y = np.arange(n) % classes
    return np.abs(2 + rng.normal(size=(n, 4)) + 1.5 * np.eye(classes, 4)[y]), y


def both(model, *arguments, method="fit"):
    """Return copies of `model`, fitted on CUDA and on the CPU."""
    fitted = [clone(model).set_params(device=device) for device in ("cuda", "cpu")]
    return [getattr(model, method)(*arguments) for model in fitted]


def assert_same_outputs(model, X, *methods):
    """Require a model to give on CUDA what a pickled copy gives on the CPU."""
    portable = pickle.loads(pickle.dumps(model)).set_params(device="cpu")
    assert b"cupy" not in pickle.dumps(model)
    for method in methods:
        actual = getattr(model, method)(X)
        assert type(actual) is np.ndarray
        assert_allclose(actual, getattr(portable, method)(X), rtol=1e-6, atol=1e-6)


def assert_same_optimum(ours, cpu):
    """Require each certified interval to reach the other."""
    assert ours.duality_gap_ <= ours.tol
    assert ours.history_["lower_bound"].max() <= cpu.objective_ * (1 + 1e-9)
    assert cpu.history_["lower_bound"].max() <= ours.objective_ * (1 + 1e-9)


@pytest.mark.parametrize(
    ("model", "rows", "classes"),
    [
        (RadiusMarginClassifier(BANK, C=1), 4201, 2),  # more rows than a working set holds
        (RadiusMarginClassifier(BANK[:2], loss="squared_hinge", C=1), 1501, 3),
        (MultipleKernelClassifier(BANK, p=2, C=1), 1501, 2),
        (RadiusMarginClassifier(kernel_bank(), C=10), 701, 3),
        (MultipleKernelClassifier(kernel_bank(), C=10), 701, 2),
        pytest.param(
            RadiusMarginClassifier(kernel_bank(), C=1, memory_limit="9MB"),
            1501,
            2,
            marks=compiled_only,
        ),
        pytest.param(RadiusMarginClassifier(OTHERS, C=10), 701, 2, marks=compiled_only),
    ],
)
def test_classifier(model, rows, classes):
    X, y = data(size(16, rows), classes)
    ours, cpu = both(model, X, y)
    assert_same_optimum(ours, cpu)
    assert np.mean(ours.predict(X) == cpu.predict(X)) > 0.98
    assert_same_outputs(ours, X, "decision_function")


def test_regressor():
    X, y = data(size(8, 701))
    ours, cpu = both(RadiusMarginRegressor(BANK[:2], C=1), X, y + X[:, 3])
    assert_same_optimum(ours, cpu)
    assert_same_outputs(ours, X, "predict")


@compiled_only
def test_held_out_folds():
    X, y = data(301, 3)
    views = kernel_bank([[0, 1], [2, 3]])
    for estimator in (RadiusMarginClassifier, RadiusMarginRegressor):
        ours, cpu = both(estimator(views, C="auto"), X, y)
        assert_allclose(ours.cv_results_["loss"].min(), cpu.cv_results_["loss"].min(), 0.02)
        assert ours.view_importances_ == pytest.approx(cpu.view_importances_, abs=0.05)
    ours, cpu = both(EnclosingBall("auto"), X)
    assert_allclose(ours.decision_function(X), cpu.decision_function(X), atol=1e-5)


def test_the_objective_is_that_of_the_model():
    X, y = data(size(16, 1501))
    model = MultipleKernelClassifier(BANK[:2], C=1, device="cuda").fit(X, y)
    K, u = model.kernel_(X, model.support_vectors_), model.dual_coef_[0]
    slacks = np.maximum(1 - (2 * y - 1) * (K @ u + model.intercept_), 0)
    assert_allclose(model.objective_, u @ K[model.support_] @ u / 2 + slacks.sum(), 1e-9)


@compiled_only
@pytest.mark.parametrize("limit", [None, "5MB"])
def test_precomputed_kernels(limit):
    X, y = data(501)
    stack = np.stack([kernel(X) for kernel in BANK], axis=-1)
    ours, cpu = both(RadiusMarginClassifier("precomputed", C=10, memory_limit=limit), stack, y)
    assert_same_optimum(ours, cpu)
    assert_same_outputs(ours, stack, "decision_function")


@compiled_only
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_feature_scales(form):
    X, y = data(201)
    ours, cpu = both(RadiusMarginClassifier(AnisotropicRBF(), C=10), form(X), y)
    assert_allclose(ours.feature_importances_, cpu.feature_importances_, atol=0.02)


@pytest.mark.parametrize("kernel", [None, Chi2(), Polynomial(2)])
def test_ball(kernel):
    X, _ = data(size(16, 3001))
    ours, cpu = both(EnclosingBall(kernel, nu=0.2), X)
    assert_allclose(ours.objective_, cpu.objective_, 2e-6)
    assert_allclose(ours.score_samples(X), cpu.score_samples(X), 1e-3)
    assert_same_outputs(ours, X, "score_samples")


# A fine tolerance asks for float64, in which the devices take the same steps. A few are compared,
# as further ones amplify rounding.
EXACT = {"n_basis": size(6, 101), "tol": 1e-6, "max_iter": size(6, 12), "random_state": 0}
stops_short = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
OPTIONS = [
    {},
    {"regularizer": None},
    pytest.param({"solver": "admm", "max_iter": 3}, marks=compiled_only),
    pytest.param({"regularizer": "angle", "kernel": Laplacian()}, marks=compiled_only),
    pytest.param({"kernel": rbf_kernel, "n_basis": 21}, marks=compiled_only),
    pytest.param({"basis": "fourier"}, marks=compiled_only),
]


def assert_same_functions(ours, cpu, X):
    assert ours.n_iter_ == cpu.n_iter_
    assert_allclose(ours.objective_, cpu.objective_, 1e-5)
    assert_allclose(ours.transform(X[:999]), cpu.transform(X[:999]), atol=1e-3)
    assert_same_outputs(ours, X[:999], "transform")


@stops_short
@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("learner", [KernelMetricLearner, KernelDictionaryLearner])
def test_learner(learner, options):
    X, y = data(size(16, 1001), 3)
    assert_same_functions(*both(learner(size(2, 9), **EXACT | options), X, y), X)


@stops_short
@pytest.mark.parametrize("learner", [KernelMetricLearner, KernelDictionaryLearner])
def test_default_learners_on_few_rows(learner):
    """The metric's long runs part through rounding, so only the first steps must agree."""
    X, y = data(16)
    ours, cpu = both(learner(random_state=0, **size({"max_iter": 15}, {})), X, y)
    assert_allclose(ours.history_["objective"][:15], cpu.history_["objective"][:15], 1e-7)
    assert_same_outputs(ours, X, "transform")


@compiled_only
@stops_short
@pytest.mark.parametrize("limit", [None, "24MB", "40MB"])
@pytest.mark.parametrize("learner", [KernelMetricLearner, KernelDictionaryLearner])
def test_shards_of_many_groups(learner, limit, monkeypatch):
    """Groups make the result, however the shards join them and whichever are stored."""
    monkeypatch.setattr("numkern._parallel._shards.GROUP_ROWS", 600)
    X, y = data(10_001, 3)
    ours = learner(5, **EXACT, memory_limit=limit, device="cuda").fit(X, y)
    assert_same_functions(ours, learner(5, **EXACT).fit(X, y), X)


@compiled_only
@pytest.mark.parametrize("learner", [KernelMetricLearner, KernelDictionaryLearner])
def test_float32_features(learner):
    X, y = data(8501, 3)  # two groups, and enough features for float32
    model = learner(9, n_basis=201, random_state=0)
    ours, cpu = both(model, X.astype(np.float32), y)
    assert_allclose(ours.objective_, cpu.objective_, 3 * model.tol)
    assert ours.transform(X[:9].astype(np.float32)).dtype == np.float32
    assert_array_equal(clone(ours).fit(X.astype(np.float32), y).gram_, ours.gram_)


@stops_short
def test_given_pairs():
    X, y = data(size(16, 1001))
    pairs = np.column_stack([np.arange(len(X)), np.roll(np.arange(len(X)), 1)])
    pairs = np.vstack([pairs, np.column_stack([pairs[:, 0], np.roll(pairs[:, 0], 2)])])
    similar = y[pairs[:, 0]] == y[pairs[:, 1]]
    model = KernelMetricLearner(2, **EXACT)
    assert_same_functions(*both(model, X, pairs, similar, method="fit_pairs"), X)


@compiled_only
@stops_short
@pytest.mark.parametrize("basis", ["nystroem", "fourier"])
@pytest.mark.parametrize("learner", [KernelMetricLearner, KernelDictionaryLearner])
def test_streams(learner, basis):
    X, y = data(1501, 3)
    fitted = both(learner(5, **EXACT, basis=basis), X[:500], y[:500], method="partial_fit")
    for model in fitted:
        model.partial_fit(X[500:900], y[500:900]).partial_fit(X[900:], y[900:])
    assert_same_functions(*fitted, X)


@compiled_only
@stops_short
@pytest.mark.parametrize("open_set", [False, True])
def test_triplets_and_open_sets(open_set):
    X, y = data(301, 3)
    model = KernelMetricLearner(3, open_set=open_set, **EXACT)
    triplets = triplets_of(y, 99, np.random.default_rng(0))
    assert_same_functions(*both(model, X, triplets, method="fit_triplets"), X)
    assert_same_functions(*both(model, sparse.csr_array(X), y), sparse.csr_array(X))


@stops_short
@pytest.mark.parametrize(
    "options",
    [{"kernel": Linear(), "n_nonzero": 2}, {"n_nonzero": 2, "positive": True}, {"positive": True}],
)
def test_other_coders(options):
    X, y = data(size(16, 1001), 3)
    ours, cpu = both(
        KernelDictionaryLearner(5, **EXACT | options | {"max_iter": size(3, 12)}), X, y
    )
    assert_same_functions(ours, cpu, X)
    assert_allclose(ours.components_, cpu.components_, atol=1e-3)


def test_the_dictionarys_other_outputs():
    X, _ = data(size(16, 1001))
    model = KernelDictionaryLearner(3, n_basis=size(6, 101), random_state=0).fit(X)
    model.set_params(device="cuda")
    assert_same_outputs(model, X, "evaluate_atoms", "reconstruction_error")


@compiled_only
@stops_short
@pytest.mark.parametrize(
    "model",
    [
        RadiusMarginClassifier([*BANK, *OTHERS], C=10),
        EnclosingBall(RBF("median")),
        KernelMetricLearner(3, **EXACT),
        KernelDictionaryLearner(3, **EXACT, basis="fourier"),
    ],
)
def test_sparse_rows(model):
    X, y = data(301)
    X[X < 1.8] = 0
    ours, cpu = both(model, sparse.csr_array(X), y)
    assert_allclose(ours.objective_, cpu.objective_, 2 * max(model.tol, 1e-5))
    method = "transform" if hasattr(model, "transform") else "decision_function"
    for rows in (X, sparse.csr_array(X)):
        assert_same_outputs(ours, rows, method)


def open_inputs(n):
    """Return a kernel and its rows for each kind of input, and labels."""
    (X, y), strings = data(n), sequences(n)[0]
    bits, text = (
        np.tile(X, 20) > np.linspace(1, 4, 80),
        np.column_stack([X.astype(object), strings]),
    )
    return {
        "matern": (Matern(2.5), X),
        "bits": (Tanimoto(), bits),
        "sparse bits": (Tanimoto(), sparse.csr_array(bits)),
        "counts": (Tanimoto(), X.round()),
        "algebra": (2.0 * Linear(columns=[0]) * RBF(columns=[1]) + Matern(columns=[2, 3]), text),
        "short k-mers": (Spectrum(2), strings),
        "long k-mers": (Spectrum(6), strings),
        "objects": (shared_letters, [{s[k : k + 3] for k in range(22)} for s in strings]),
        "rounded": ("precomputed", RBF(0.02)(X).round(4)),
    }, y


def shared_letters(X, Y):
    return [[len(a & b) / 22 for b in Y] for a in X]


@stops_short
@pytest.mark.parametrize("kind", size(["matern", "bits"], open_inputs(2)[0]))
@each(size([EnclosingBall(RBF("median"))], WITH_KERNEL))
def test_every_kind_of_kernel_and_input(model, kind):
    cases, y = open_inputs(size(16, 151))
    (kernel, X), model = cases[kind], clone(model)
    model.set_params(**{"kernels" if hasattr(model, "kernels") else "kernel": kernel})
    if hasattr(model, "transform"):
        model.set_params(n_components=3, **EXACT | {"max_iter": 3})
    ours, cpu = both(model, X, y)
    assert_allclose(ours.objective_, cpu.objective_, 2 * max(model.tol, 1e-5))
    assert_allclose(output(ours, X), output(ours.set_params(device="cpu"), X), atol=1e-9)


def test_close_float32_rows_keep_their_distance():
    X = np.repeat(np.float32([[1.0], [1.001]]), 1000, axis=1)
    assert_allclose(EnclosingBall(Linear(), nu=0, device="cuda").fit(X).radius_, 0.0316 / 2, 1e-3)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_rows_with_a_code_for_a_gap(form):
    X, y = data(size(8, 600))
    X[::3, 1] = 999999999
    kernels = [RBF(0.5), Matern(0.5, 0.5)][: size(1, 2)]
    ours, cpu = both(RadiusMarginClassifier(kernels, C=10), form(X), y)
    assert_same_optimum(ours, cpu)
    assert_same_outputs(ours, form(X), "decision_function")
