"""`numkern.verify` as its users call it."""

import copy
import dataclasses
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import laplacian_kernel
from sklearn.pipeline import make_pipeline

import numkern
from numkern import (
    MultipleKernelClassifier,
    MultipleKernelRegressor,
    RadiusMarginClassifier,
    RadiusMarginRegressor,
    verify,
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
from tests.helpers import sequences

MODELS = [
    RadiusMarginClassifier(kernel_bank(), C=10),
    RadiusMarginClassifier(
        kernel_bank(), loss="squared_hinge", class_weight={0: 3}, C=0.5, norm="l2"
    ),
    RadiusMarginClassifier(kernel_bank(), solver="projected_gradient", C="auto", norm=None),
    MultipleKernelClassifier(kernel_bank(), class_weight="balanced", C=1),
    MultipleKernelClassifier(kernel_bank(), C=10, p=1.5, loss="squared_hinge"),
    MultipleKernelClassifier(kernel_bank(), C=10, p=np.inf),
    RadiusMarginRegressor(),
    RadiusMarginRegressor(C=30, epsilon=0),
    MultipleKernelRegressor(C=1, p=3),
]
KERNELS = {
    "distances": [Laplacian(), Chi2(), Matern(0.5), Matern(1.5), Matern(2.5, columns=[0, 1])],
    "polynomials": [Linear(), Polynomial(3), Polynomial(2, normalize=True)],
    "columns": [Linear(columns=[j]) for j in range(5)],
    "algebra": [0.5 * RBF() + Tanimoto(), Linear(columns=[0]) * RBF(columns=[1]) * Laplacian()],
    "function": [laplacian_kernel, RBF() * laplacian_kernel],
    "views": kernel_bank({"some": [0, 1], "constant": [4]}),
}


def assert_tight(model, *data):
    """Require the verified interval to lie within the solver's, but for rounding."""
    result = verify(model, *data)
    assert result.lower >= model.objective_ * (1 - model.duality_gap_ - 1e-6)
    assert_allclose(result.upper, model.objective_, 1e-6)
    assert result.gap == 1 - result.lower / result.upper >= 0
    return result


@pytest.fixture
def counts(rng):
    X = rng.poisson(2, (90, 5)) * 1.0
    X[:, 4] = 3
    return X, X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=90) > 5


@pytest.mark.filterwarnings("ignore:class_weight had no effect")
@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("classes", [2, 4])
def test_every_model_with_weights_and_repeats(model, classes, rng):
    X, y = make_classification(120, 6, n_informative=4, n_classes=classes, random_state=0)
    y = y if hasattr(model, "loss") else 1e6 - 50 * (y + X[:, 0])
    rows, weights = rng.integers(120, size=150), rng.integers(4, size=150) / 3
    model = clone(model).fit(X[rows], y[rows], weights)
    assert assert_tight(model, X[rows], y[rows], weights).gap <= model.tol


@pytest.mark.parametrize("kernels", KERNELS)
@pytest.mark.parametrize("form", [np.float32, sparse.csr_array, pd.DataFrame])
def test_every_kind_of_kernel(kernels, form, counts):
    X, y = form(counts[0]), counts[1]
    result = assert_tight(RadiusMarginClassifier(KERNELS[kernels], C=10).fit(X, y), X, y)
    assert len(result.assumptions) == (3 if kernels == "function" else 1)


def test_fixed_scales_bits_strings_and_objects(counts):
    X, y = counts
    assert_tight(MultipleKernelClassifier(AnisotropicRBF(), C=10).fit(X, y), X, y)
    assert_tight(RadiusMarginClassifier(Tanimoto(), C=10).fit(X[:, :4] > 2, y), X[:, :4] > 2, y)
    strings, labels = sequences(40)
    strings[0] = "A"
    model = RadiusMarginClassifier([Spectrum(2), Spectrum(5)], C=10).fit(strings, labels)
    assert_tight(model, strings, labels)

    sets = [set(np.flatnonzero(row > 1)) for row in X]
    model = RadiusMarginClassifier(lambda A, B: [[len(a & b) for b in B] for a in A], C=10)
    assert "symmetric and positive" in assert_tight(model.fit(sets, y), sets, y).assumptions[1]


def test_unread_columns_may_hold_anything(counts):
    table, y = pd.DataFrame(counts[0]).assign(text="a", gaps=np.nan), counts[1]
    table.columns = table.columns.astype(str)
    assert_tight(RadiusMarginClassifier(RBF(columns=[0, 1]), C=10).fit(table, y), table, y)


def test_a_far_code_costs_no_accuracy(wine):
    X, y = wine[0].copy(), wine[1]
    X[::5, 2] = 999999999
    assert_tight(RadiusMarginClassifier([RBF(0.05), RBF(0.5)], C=10).fit(X, y), X, y)


def test_a_constant_target_is_optimal(counts):
    X, y = counts[0], np.full(90, 7.0)
    result = verify(RadiusMarginRegressor(C=1).fit(X, y), X, y)
    assert (result.lower, result.upper, result.gap) == (0, 0, 0)
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.gap = 1


def test_a_precomputed_stack_is_proven_definite(wine):
    X, y = wine
    stack = np.dstack([RBF()(X), X @ X.T, np.ones((178, 178))])
    result = assert_tight(RadiusMarginClassifier("precomputed", C=10).fit(stack, y), stack, y)
    assert "is proven to make" in result.assumptions[-1]


def test_a_rounded_matrix_is_verified_with_its_jitter(wine):
    K, y = np.corrcoef(wine[0]).round(4), wine[1]
    result = assert_tight(RadiusMarginClassifier("precomputed", C=1).fit(K, y), K, y)
    assert "as in jitter_" in result.assumptions[1]


def test_a_defect_that_the_fit_misses_is_found_or_assumed_away():
    X, y = make_classification(1500, random_state=0)
    K = RBF(0.5)(X)
    K[2, 5] = K[5, 2] = 1.5  # neither is among the rows that a fit checks
    model = RadiusMarginClassifier("precomputed", C=0.1).fit(K, y)
    with pytest.raises(ValueError, match="not positive semi-definite"):
        verify(model, K, y)
    assumptions = verify(model.set_params(memory_limit="15MB"), K, y).assumptions
    assert "is positive semi-definite. Proving that needs 18 MB" in assumptions[-1]


def changed(model, name, change):
    model = copy.deepcopy(model)
    setattr(model, name, change(getattr(model, name)))
    return model


@pytest.mark.parametrize(
    "model",
    [RadiusMarginClassifier(kernel_bank(), C=1), MultipleKernelRegressor(kernel_bank(), C=1)],
)
def test_a_changed_model_gets_a_wide_gap_or_a_refusal(model, wine):
    model = clone(model).fit(*wine)
    honest = verify(model, *wine)
    for name, change in [
        ("dual_coef_", lambda a: 1.5 * a),
        ("dual_coef_", lambda a: a[:, ::-1]),
        ("dual_coef_", lambda a: a * np.nan),
        ("intercept_", lambda b: b + 0.5),
        ("C", lambda C: 10 * C),
        ("_witness", lambda w: dataclasses.replace(w, duals=-w.duals)),
        ("_witness", lambda w: dataclasses.replace(w, duals=np.abs(w.duals) * 1e300)),
    ]:
        result = verify(changed(model, name, change), *wine)
        assert result.gap > 0.05, name
        assert name == "C" or (result.lower <= honest.upper and result.upper >= honest.lower)
    for name, change in [
        ("support_vectors_", lambda a: a + 1e-9),
        ("support_", lambda a: a[::-1]),
        ("weights_", lambda a: a[::-1]),
        ("kernels", lambda _: [RBF()]),
        ("intercept_", lambda b: np.append(b, 0)),
        ("jitter_", lambda jitter: jitter - 1),
    ]:
        with pytest.raises(ValueError, match=r"was changed|wrong shape|negative"):
            verify(changed(model, name, change), *wine)
    assert verify(changed(model, "objective_", lambda _: 0.0), *wine) == honest


def test_other_data_gets_a_wide_gap_or_a_refusal(wine):
    X, y = wine
    model = RadiusMarginClassifier([RBF(0.05), Linear()], C=1).fit(X, y)
    outside = np.setdiff1d(np.arange(178), model._witness.rows)[0]
    moved, relabelled = X.copy(), y.copy()
    moved[outside] = 9
    relabelled[outside] = (y[outside] + 1) % 3
    for data in [(moved, y), (X, relabelled), (X, y, np.full(178, 3))]:
        assert verify(model, *data).gap > 0.05
    for data in [(X[::-1], y[::-1]), (X[:100], y[:100]), (X, y[::-1]), (X + 1, y), (X, y % 2)]:
        with pytest.raises(ValueError, match="fitted to other data"):
            verify(model, *data)
    assert verify(model, X, y).gap < 1e-3


def test_models_without_a_certificate_are_refused(small):
    for model, reason in [
        (
            RadiusMarginClassifier(AnisotropicRBF(), C=10, tol=0.1),
            "AnisotropicRBF. That .* not convex",
        ),
        (numkern.KernelMetricLearner(2), "not convex"),
        (numkern.KernelDictionaryLearner(2), "not convex"),
        (numkern.AutoKernelClassifier(), "not convex"),
        (numkern.EnclosingBall(RBF("median")), "keeps no witness"),
    ]:
        with pytest.raises(ValueError, match=reason):
            verify(model.fit(*small), *small)
    with pytest.raises(TypeError, match="pass its last step"):
        verify(make_pipeline(RadiusMarginClassifier(kernel_bank(), C=10)).fit(*small), *small)
    with pytest.raises(NotFittedError):
        verify(RadiusMarginClassifier(kernel_bank(), C=10), *small)


def test_a_saved_model_verifies_as_before(wine, tmp_path):
    model = RadiusMarginClassifier(kernel_bank(), C=10).fit(*wine)
    numkern.save(model, tmp_path / "model")
    assert verify(numkern.load(tmp_path / "model"), *wine) == verify(model, *wine)


@pytest.mark.parametrize("name", ["MultipleKernelClassifier", "classifier-precomputed"])
def test_a_model_of_the_first_format_verifies_without_a_witness(name):
    model = numkern.load(Path(__file__).parent.parent / "saved" / "v1" / f"{name}.numkern")
    y = np.arange(54) % 3
    X = np.random.RandomState(0).random_sample((54, 4)) + 0.6 * np.eye(3, 4)[y]
    X = np.dstack([RBF()(X), X @ X.T])[:45, :45] if name.endswith("precomputed") else X[:45]
    result = verify(model, X, y[:45])
    assert 1 - model.duality_gap_ <= result.upper / model.objective_ <= 1 + 1e-6
    assert result.gap < 0.05


@pytest.mark.parametrize(("columns", "classes", "limit"), [(8, 2, 12e6), (300, 12, 55e6)])
def test_it_keeps_to_the_memory_limit(columns, classes, limit):
    X, y = make_classification(1500, columns, n_informative=6, n_classes=classes, random_state=0)
    model = RadiusMarginClassifier(kernel_bank(), memory_limit=limit, C=1, tol=0.01).fit(X, y)
    tracemalloc.start()
    try:
        assert_tight(model, X, y)
        assert tracemalloc.get_traced_memory()[1] < limit
    finally:
        tracemalloc.stop()


def test_another_function_or_an_asymmetric_matrix_is_refused(wine, rng):
    model = RadiusMarginClassifier(laplacian_kernel, C=10).fit(*wine)
    with pytest.raises(ValueError, match="its kernels are not those"):
        verify(model.set_params(kernels=lambda A, B: A @ B.T), *wine)
    K, skew = RBF()(wine[0]), rng.normal(size=(178, 178))
    model = RadiusMarginClassifier("precomputed", C=10).fit(K, wine[1])
    with pytest.raises(ValueError, match="not symmetric"):
        verify(model, K + skew - skew.T, wine[1])
