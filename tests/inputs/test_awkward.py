"""Whatever the data, a call gives a finite result or an error that the data has earned."""

import re
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from numkern import (
    EnclosingBall,
    KernelDictionaryLearner,
    KernelMetricLearner,
    MultipleKernelClassifier,
    RadiusMarginClassifier,
)
from numkern.kernels import (
    RBF,
    AnisotropicRBF,
    Chi2,
    Laplacian,
    Linear,
    Matern,
    Polynomial,
    Tanimoto,
    kernel_bank,
)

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
        Matern(0.5),
        Tanimoto(),
        Linear() * Matern(2.5) + 2.0 * RBF(),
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
def refusals(reasons):
    """Let an error pass only if it matches a pattern of `reasons` whose condition holds."""
    try:
        yield
    except ValueError as error:
        if not any(holds() for pattern, holds in reasons.items() if re.search(pattern, str(error))):
            raise


def as_floats(X):
    return (X.toarray() if sparse.issparse(X) else X).astype(float)


def kernels_of(model):
    if hasattr(model, "kernels"):
        return model.kernels or kernel_bank()
    return [model.kernel or RBF("median")]


def is_flat(K, share):
    """Return whether a kernel matrix varies by less than a share of its size, or underflows."""
    return np.ptp(K) <= share * np.abs(K).max() + 1e-245


def reasons_in_rows(model, *tables):
    """Return the errors that some rows may cause, in a fit or later."""
    values = np.vstack([as_floats(X) for X in tables])
    sizes = np.abs(values[values != 0])
    needs_positive = any(isinstance(kernel, Chi2 | Tanimoto) for kernel in kernels_of(model))
    return {
        "^Negative values": lambda: needs_positive and values.min() < 0,
        "overflow": lambda: sizes.max() > 1e25 or sizes.min() < 1e-25,
        "^The output overflows float32": lambda: sizes.max() > 1e9,
    }


def reasons_in_fit(model, X, y, weights):
    """Return the errors that a fit may raise."""
    kept = weights > 1e-100 * weights.max()
    rows, classes = as_floats(X)[kept], len(set(y[kept]))

    def all_flat(share):
        return all(is_flat(kernel(rows), share) for kernel in kernels_of(model))

    def few_landmarks():  # which may all be equal, or all zero
        return model.n_basis < len(rows)

    def unbalanced():
        return np.abs(rows).max() > 1e5 or weights.max() > 1e9 * weights[kept].min()

    bregman = ("logdet", "von_neumann", "frobenius")
    return reasons_in_rows(model, X) | {
        "^solver='admm' needs": lambda: model.solver == "admm" and model.regularizer not in bregman,
        "^basis='fourier' needs": lambda: (
            not isinstance(*kernels_of(model), RBF | Laplacian | AnisotropicRBF | Matern)
        ),
        "^sample_weight is zero": lambda: not weights.any(),
        "^sample_weight peaks": lambda: not 1e-100 <= weights.max() <= 1e100,
        "^y has only 1 class": lambda: classes == 1,
        "metric learning needs two classes": lambda: classes in (1, len(rows)),
        "^Every kernel is constant": lambda: all_flat(1e-6),
        "^The kernel is constant on the basis": lambda: few_landmarks() or all_flat(1e-6),
        "^The kernel is zero": lambda: few_landmarks() or all_flat(0),
        "^Rounding hides": unbalanced,
    }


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
    with refusals(reasons_in_fit(model, X, y, options.get("sample_weight", np.ones(n)))):
        model.fit(X, y, **options)
    if hasattr(model, "n_iter_"):
        assert_finite_attributes(model)
        for rows in (X, new):
            with refusals(reasons_in_rows(model, X, rows)):
                assert_finite(model, rows)


@pytest.mark.usefixtures("impatient")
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
    layers = np.moveaxis(stack.astype(float), 2, 0)
    reasons = {
        "overflows": lambda: np.abs(layers).max() >= 1e250,
        "^Every kernel is constant": lambda: all(is_flat(K, 2e-3) for K in layers),
        "is not positive semi-definite": lambda: any(map(is_indefinite, layers)),
        "^Rounding hides": lambda: any(is_flat(K, 2e-3) for K in layers),
    }
    with refusals(reasons):
        model.fit(stack, np.arange(n) % data.draw(one_of([2, 3])))
        assert_finite_attributes(model)
        assert_finite(model, stack)


def is_indefinite(K):
    return K.any() and np.linalg.eigvalsh(K / np.abs(K).max())[0] < -1e-4
