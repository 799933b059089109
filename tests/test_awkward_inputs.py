"""Whatever the data, a call gives a finite result or an error that says what is wrong."""

import traceback
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import numkern
from numkern import (
    EnclosingBall,
    KernelDictionaryLearner,
    KernelMetricLearner,
    MultipleKernelClassifier,
    RadiusMarginClassifier,
)
from numkern.kernels import RBF, AnisotropicRBF, Chi2, Laplacian, Linear, Polynomial

pytestmark = [
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),  # an overflow may precede the error
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
    pytest.mark.filterwarnings("ignore:n_components=.* exceeds the rank"),
    pytest.mark.filterwarnings("ignore:The number of unique classes"),
]
examples = settings(max_examples=100)
one_of = st.sampled_from

SCALES = one_of([1, 1, 1, 1, 1e-9, 1e9, 1e-30, 1e30, 1e-100, 1e100, 1e-155, 1e153, 1e-320, 1e300])
KERNELS = one_of(
    [
        RBF(),
        RBF(1.0),
        RBF("median", 1e-3),
        Laplacian(),
        Chi2(),
        Linear(),
        Linear(columns=[0]),
        Polynomial(2),
        Polynomial(3, "scale", 0.0, normalize=True),
        AnisotropicRBF(),
    ]
)
COMMON = {"max_iter": one_of([1, 20]), "n_jobs": st.just(1)}
CLASSIFIER = {
    "kernels": st.none() | st.lists(KERNELS, min_size=1, max_size=3),
    "C": one_of([10, 1e-6, 1e3]),
    "loss": one_of(["hinge", "squared_hinge"]),
    "class_weight": one_of([None, "balanced"]),
}
LEARNER = {
    "n_components": one_of([None, 1, 5]),
    "kernel": st.none() | KERNELS,
    "regularizer": one_of(
        ["logdet", "von_neumann", "frobenius", "hilbert_norm", "dpp", "angle", None]
    ),
    "basis": one_of(["auto", "auto", "fourier"]),
    "n_basis": one_of([30, 1, 4]),
    "solver": one_of(["lbfgs", "lbfgs", "admm"]),
    "random_state": st.just(0),
}
PARAMETERS = {
    RadiusMarginClassifier: CLASSIFIER | {"solver": one_of(["newton", "projected_gradient"])},
    MultipleKernelClassifier: CLASSIFIER | {"p": one_of([1, 1.5, np.inf])},
    EnclosingBall: {"kernel": st.none() | KERNELS, "nu": one_of([0.05, 0, 0.5, 1])},
    KernelMetricLearner: LEARNER,
    KernelDictionaryLearner: LEARNER | {"alpha": one_of([0.05, 0, 10])},
}
METHODS = ("decision_function", "transform", "evaluate_atoms", "reconstruction_error")


@st.composite
def matrices(draw, shape):
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    X = draw(
        one_of(
            [
                rng.normal(size=shape),
                rng.random(shape),
                rng.integers(2, size=shape),
                rng.random(shape) * (rng.random(shape) < 0.2),
                rng.random((2, shape[1]))[rng.integers(2, size=shape[0])],
                np.outer(rng.random(shape[0]), rng.random(shape[1])),
                np.ones(shape),
            ]
        )
    ).astype(float)
    dtype = np.dtype(draw(one_of("ddddfeqB?")))
    with np.errstate(all="ignore"):
        X[draw(one_of([np.s_[:], np.s_[0], np.s_[:, 0]]))] *= draw(SCALES)
        X += draw(one_of([0, 0, 0, 1e6, 1e15]))
        X = np.nan_to_num(X.astype(dtype))
    forms = [np.asarray, np.asfortranarray] + [sparse.csr_array] * (dtype != np.float16)
    return draw(one_of(forms))(X)


@contextmanager
def only_our_errors():
    """Let pass a refusal by numkern, but no error that escapes from NumPy or from arithmetic."""
    try:
        yield
    except (TypeError, ValueError) as error:
        last = traceback.extract_tb(error.__traceback__)[-1]
        ours = Path(numkern.__file__).parent in Path(last.filename).parents
        if not (ours and last.line.startswith("raise")):
            raise


def assert_finite(model, X):
    for name in METHODS:
        if hasattr(model, name):
            values = getattr(model, name)(X)
            assert len(values) == X.shape[0]
            assert np.isfinite(values).all(), name


def assert_finite_attributes(model):
    for name, value in vars(model).items():
        if name == "duality_gap_" and hasattr(model, "feature_importances_"):
            continue  # NaN by design: that problem is not convex
        if name.endswith("_") and isinstance(value, float | np.ndarray):
            assert np.isfinite(value).all(), name


@pytest.mark.parametrize("estimator", PARAMETERS)
@examples
@given(data=st.data())
def test_awkward_rows(estimator, data):
    model = data.draw(st.builds(estimator, **COMMON, **PARAMETERS[estimator]))
    n, width = data.draw(one_of([12, 1, 2, 3, 5, 30])), data.draw(one_of([3, 1, 2, 60]))
    X, new = data.draw(matrices((n, width))), data.draw(matrices((2, width)))
    y, options = np.arange(n) % data.draw(one_of([2, 3])), {}
    if not hasattr(model, "transform") and data.draw(st.booleans()):
        weights = np.random.default_rng(0).choice([0, 1, 1, data.draw(SCALES)], n)
        options["sample_weight"] = weights * data.draw(one_of([1, 1e-6, 1e6]))
    with only_our_errors():
        model.fit(X, y, **options)
        assert_finite_attributes(model)
        assert_finite(model, X)
        assert_finite(model, new)


@pytest.mark.parametrize("estimator", [RadiusMarginClassifier, MultipleKernelClassifier])
@examples
@given(data=st.data())
def test_awkward_precomputed_kernels(estimator, data):
    parameters = PARAMETERS[estimator] | {"kernels": st.just("precomputed")}
    model = data.draw(st.builds(estimator, **COMMON, **parameters))
    n, rng, layers = data.draw(one_of([12, 2, 3])), np.random.default_rng(0), []
    for _ in range(data.draw(st.integers(1, 3))):
        A, noise = rng.normal(size=(n, data.draw(one_of([n, 1, 0])))), rng.normal(size=(n, n))
        K = A @ A.T + data.draw(one_of([0, 1, 1e6]))
        K += data.draw(one_of([0, 1e-7, 1e-6])) * K.max() * (noise + noise.T)
        layers.append(K / (K.max() or 1) * data.draw(SCALES))
    with np.errstate(all="ignore"):
        stack = np.nan_to_num(np.dstack(layers).astype(data.draw(one_of("ddfeq"))))
    with only_our_errors():
        model.fit(stack, np.arange(n) % data.draw(one_of([2, 3])))
        assert_finite_attributes(model)
        assert_finite(model, stack)
