"""Rows far from the others keep their digits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist, pdist

from numkern import EnclosingBall, KernelMetricLearner, RadiusMarginClassifier
from numkern._operators import KernelSet
from numkern.kernels import RBF, AnisotropicRBF, Linear, Matern, Polynomial, kernel_bank
from tests.helpers import fitted, fixed_kernels, output

CODE = 999999999


def coded(X, share=0.2, code=CODE):
    X = X.copy()
    X[np.random.default_rng(0).random(len(X)) < share, 1] = code
    return X


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("share", [0.2, 0.8])
@pytest.mark.parametrize("code", [999, CODE, -1e100])
@pytest.mark.parametrize("width", [5, 45])
def test_kernels_are_those_of_exact_distances(form, share, code, width, rng):
    X = coded(rng.normal(size=(600, width)) / np.sqrt(2 * width), share, code)
    D = cdist(X[:300], X, "sqeuclidean")
    inner = X @ X.T + 1
    cosines = (inner / np.sqrt(inner.diagonal()) / np.sqrt(inner.diagonal())[:, None])[:300]
    for kernel, expected in [
        (RBF(0.7), np.exp(-0.7 * D)),
        (Matern(0.5, 1.0), np.exp(-np.sqrt(D))),
        (RBF(0.7) * RBF(0.1), np.exp(-0.8 * D)),
        (Polynomial(2, gamma=1.0, coef0=1.0, normalize=True), cosines**2),
    ]:
        assert_allclose(kernel(form(X[:300]), form(X)), expected, atol=1e-10)


def test_the_median_width_is_that_of_exact_distances(rng, backend):
    X = coded(rng.normal(size=(200, 5)), 0.85)
    (kernel,) = fixed_kernels([RBF("median")], X, backend)
    (plain,) = fixed_kernels([RBF("median")], np.array([[0.0], [1.0]]), backend)
    expected = plain.link.parameter / np.median(pdist(X, "sqeuclidean"))
    assert_allclose(kernel.link.parameter, expected)


@pytest.mark.parametrize(
    "model",
    [
        RadiusMarginClassifier(kernel_bank(), C=10),
        EnclosingBall(RBF("median")),
        KernelMetricLearner(2, random_state=0),
    ],
)
def test_the_size_of_a_far_code_does_not_matter(model, wine):
    X, y = wine
    near, far = (
        output(fitted(model, rows, y, kernel=RBF(0.05), tol=1e-6), rows)
        for rows in (coded(X, code=100), coded(X))
    )
    if far.shape[-1] == 2:  # a metric is fixed only up to a rotation
        near, far = pdist(near), pdist(far)
    assert np.abs(far - near).mean() < 0.01 * np.abs(near).mean()


def test_learned_scales_bear_a_code(wine):
    X, y = coded(wine[0]), wine[1]
    model = RadiusMarginClassifier(AnisotropicRBF(), C=10, tol=0.01).fit(X[:120], y[:120])
    assert model.score(X[120:], y[120:]) > 0.85


def test_ordinary_rows_still_share_one_matrix_product(digits, backend):
    X = digits[0]
    kernels = fixed_kernels([RBF(width=0.1), Linear(), Polynomial(normalize=True)], X, backend)
    assert len(KernelSet.of(kernels, X, backend).evaluators) == 1


def test_a_linear_kernel_keeps_the_digits_of_the_few_rows_near_zero(rng):
    X = coded(rng.normal(size=(200, 4)), 0.7, 9999999)
    near = X[:, 1] < 99
    assert_allclose(Linear()(X)[near][:, near], X[near] @ X[near].T, atol=1e-13)
