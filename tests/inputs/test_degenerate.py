"""Constant, repeated and far-off data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from numkern import (
    EnclosingBall,
    KernelDictionaryLearner,
    MultipleKernelClassifier,
)
from numkern.kernels import RBF, Linear, kernel_bank
from tests import cone_programs
from tests.helpers import (
    ALL,
    AUTO,
    CLASSIFIERS,
    LEARNERS,
    REGRESSORS,
    WITH_KERNEL,
    fit_output,
    fitted,
    output,
)
from tests.marks import each


@each(ALL)
def test_constant_columns_change_nothing(model, small):
    X, y = small
    padded = np.column_stack([X, np.zeros(60), np.full(60, 0.1)])
    assert_allclose(fit_output(model, padded, y), fit_output(model, X, y), atol=1e-3)


@each(ALL)
@pytest.mark.parametrize("kind", ["repeated", "opposite labels", "wide", "lone row", "mostly zero"])
def test_degenerate_data_fits(model, rng, kind):
    X, y = rng.normal(size=(20, 500 if kind == "wide" else 3)), np.arange(20) % 2
    if kind == "repeated":
        X = X[np.arange(20) % 4]
    elif kind == "opposite labels":
        X = X[np.arange(20) // 2]
    elif kind == "lone row":
        y[0] = 2
    elif kind == "mostly zero":
        X = np.eye(20, 1)
    model = fitted(model, X, y)
    assert np.isfinite([*output(model, X).ravel(), model.objective_]).all()
    if not isinstance(model, tuple(map(type, AUTO))):  # whose kernels are not public
        assert np.ptp(model.kernel_(X)) > 0.1
    if hasattr(model, "classes_"):
        assert_array_equal(model.classes_, np.unique(y))


@each([*CLASSIFIERS, *REGRESSORS, LEARNERS[0]])
def test_equal_rows_cannot_be_told_apart(model):
    with pytest.raises(ValueError, match="is constant"):
        fitted(model, np.full((6, 2), 0.1), [0, 1] * 3)


@each(AUTO)
def test_equal_rows_give_the_mean_target(model):
    X = np.full((6, 2), 0.1)
    model = fitted(model, X, [0, 1] * 3)
    assert_allclose(getattr(model, "predict_proba", model.predict)(X), 0.5, atol=1e-6)


def test_equal_rows_take_one_atom():
    X = np.full((6, 2), 0.1)
    model = KernelDictionaryLearner(regularizer=None).fit(X)
    assert_allclose(np.abs(model.transform(X)), np.full((6, 1), 1 - model.alpha))


@each(CLASSIFIERS)
def test_a_constant_view_gets_no_weight(model, small):
    X = np.column_stack([small[0], np.full((60, 2), 0.1)])
    model = fitted(model, X, small[1], kernels=kernel_bank([slice(13), slice(13, 15)]), tol=1e-10)
    assert not model.weights_[8:].any()
    assert_allclose(
        output(model, X), fit_output(model, *small, kernels=kernel_bank(), tol=1e-10), atol=1e-6
    )


@each(WITH_KERNEL)
def test_close_float32_rows_keep_their_distance(model):
    X = np.repeat(np.float32([[1.0], [1.001]] * 2), 1000, axis=1)
    K = fitted(model, X, [0, 1, 0, 1], kernel=RBF(1000.0)).kernel_(X)
    assert_allclose(np.sqrt(np.log(K[0, 0] / K[0, 1]) / 1000), 0.0316, atol=5e-5)


def test_the_margin_only_gap_closes_on_binary_columns(digits):
    X, y = (digits[0][:120, 18:38] > 4).astype(float), digits[1][:120] % 2
    model = MultipleKernelClassifier([Linear(columns=[j]) for j in range(20)], C=10).fit(X, y)
    assert model.duality_gap_ <= model.tol
    value = cone_programs.svm_value(model.kernel_(X), 2 * y - 1, np.full(120, 10.0), False)
    assert_allclose(model.objective_, value, model.tol)


def test_the_squared_hinge_on_a_vanishing_kernel_predicts_the_mean_label():
    X, y = [[1e-100], [2e-100], [4e-100]], [0, 1, 0]
    model = MultipleKernelClassifier(Linear(), C=10, loss="squared_hinge").fit(X, y)
    assert_allclose(model.decision_function(X), -1 / 3)


def test_the_ball_finds_outliers_far_from_the_origin(wine):
    near, far = (EnclosingBall(Linear(), nu=0.2).fit_predict(wine[0] + s) for s in (0, 1e6))
    assert_array_equal(far, near)


def test_the_hard_ball_holds_clusters_that_lie_far_apart(rng):
    for width in [1, 3, 40] * 10:
        X = rng.normal(size=(200, width)) + 1e4 * (np.arange(200) < 60)[:, None]
        model = EnclosingBall(RBF("median"), nu=0).fit(X)
        assert model.predict(X).min() == 1
        assert_allclose(-model.offset_, model.radius_**2, 1e-6)
