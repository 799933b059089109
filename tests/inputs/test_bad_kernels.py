"""Kernels that are rounded, indefinite, misshapen or too large."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from numkern import (
    EnclosingBall,
    MultipleKernelClassifier,
)
from numkern._mkl._certificate import Cuts
from numkern.kernels import RBF, Polynomial, kernel_bank
from tests.helpers import CLASSIFIERS, LEARNERS, WITH_KERNEL, fit_output, fitted, output
from tests.marks import each


@each(CLASSIFIERS)
def test_precomputed_shapes_are_explained(model, small):
    (X, y), K = small, RBF()(small[0])
    for wrong in ([K, K], np.array([K, K]), K[:50]):
        with pytest.raises(ValueError, match=r"\(60, 60, kernels\)"):
            fitted(model, wrong, y, kernels="precomputed")
    with pytest.raises(ValueError, match="y should be a 1d array"):
        fitted(model, K, np.column_stack([y, y]), kernels="precomputed")
    model = fitted(model, np.dstack([K, K]), y, kernels="precomputed")
    for wrong in (K, np.dstack([K] * 3), np.dstack([X, X])):
        with pytest.raises(ValueError, match=r"\(rows, 60, 2\)"):
            model.predict(wrong)


@each(WITH_KERNEL)
@pytest.mark.parametrize(
    ("matrix", "fault"), [([[1, 2], [2, 1]], "positive semi-definite"), ([[1, 0], [1, 1]], "symm")]
)
def test_a_function_that_is_no_kernel_is_named(model, matrix, fault):
    def lookup(X, Y):
        return X @ matrix @ Y.T

    with pytest.raises(ValueError, match=f"Kernel lookup is not {fault}"):
        fitted(model, np.tile(np.eye(2), (2, 1)), [0, 1, 0, 1], kernel=lookup)


@each(CLASSIFIERS)
def test_a_large_indefinite_matrix_is_found_on_a_sample(model, rng):
    x = rng.normal(size=1100)
    with pytest.raises(ValueError, match="precomputed 0 is not positive semi-definite"):
        fitted(model, np.tanh(np.outer(x, x) - 1), x > 0, kernels="precomputed")


@each(WITH_KERNEL)
def test_a_kernel_rounded_to_six_digits_passes(model, small):
    def rounded(X, Y):
        return RBF(0.05)(X, Y).round(6)

    exact, model = (fitted(model, *small, kernel=kernel) for kernel in (RBF(0.05), rounded))
    assert_allclose(model.objective_, exact.objective_, 2 * model.tol)


@each(CLASSIFIERS)
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.filterwarnings("ignore:Kernel precomputed 1 varies so little")
def test_a_kernel_that_is_only_rounding_gets_no_weight(model, small, loss):
    (X, y), options = small, {"kernels": "precomputed", "loss": loss}
    stack = np.dstack([RBF(0.05)(X), RBF(3e-8)(X)]).round(6)
    both, one = fitted(model, stack, y, **options), fitted(model, stack[:, :, 0], y, **options)
    assert both.weights_.tolist() == [1, 0]
    assert both.objective_ == one.objective_


@each(CLASSIFIERS)
def test_a_half_precision_stack_is_read_in_place(model, rng):
    X = rng.integers(3, size=(600, 4))
    K, y = X @ X.T, X[:, 0] > 0
    expected = fit_output(model, K, y, kernels="precomputed")
    result = fit_output(model, K.astype(np.float16), y, kernels="precomputed", memory_limit="4MB")
    assert_allclose(result, expected, atol=1e-3)


@each(CLASSIFIERS)
def test_bounds_that_cross_certify_nothing(model, small, monkeypatch):
    add = Cuts.add
    monkeypatch.setattr(Cuts, "add", lambda cuts, point, _: add(cuts, point, 2 * point.upper))
    with pytest.warns(ConvergenceWarning, match="Rounding"):
        assert fitted(model, *small).duality_gap_ == pytest.approx(1)


@each(WITH_KERNEL)
def test_a_kernel_that_overflows_is_refused(model, small):
    X, y = small
    with pytest.raises(ValueError, match=r"Polynomial\(degree=50\) overflows on X"):
        fitted(model, X * 1e9, y, kernel=Polynomial(50))
    with pytest.raises(ValueError, match="X is too large"):
        fitted(model, X * 1e200, y)
    with pytest.raises(ValueError, match="raise width"):
        fitted(model, X, y, kernel=RBF(width=1e-200))


@each(LEARNERS)
def test_an_output_that_overflows_float32_is_refused(model, small):
    model = fitted(model, *small, kernel=Polynomial(2))
    with pytest.raises(ValueError, match="overflows float32"):
        model.transform(np.float32(1e30 * small[0]))


@each(WITH_KERNEL)
def test_a_badly_scaled_polynomial_ends(model):
    X, y = [[1, 99999], [2, 99999]] * 2, [0, 1] * 2
    model = fitted(model, X, y, kernel=Polynomial(2))
    assert np.isfinite(output(model, X)).all()
    if hasattr(model, "classes_"):
        assert model.predict(X).tolist() == y


@each([MultipleKernelClassifier(kernel_bank(), C=10), EnclosingBall(RBF("median"))])
def test_a_function_sees_only_the_support_rows(model, small):
    seen = []

    def linear(X, Y):
        seen.append(Y)
        return X @ Y.T

    model, new = fitted(model, *small, kernel=linear), np.full((1, 13), 0.5)
    seen.clear()
    model.predict(new)
    assert_array_equal(np.vstack([Y for Y in seen if (new != Y).any()]), model.support_vectors_)
