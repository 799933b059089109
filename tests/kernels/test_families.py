import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.gaussian_process import kernels as gaussian_process
from sklearn.metrics import pairwise
from sklearn.preprocessing import scale

from numkern.kernels import (
    RBF,
    Chi2,
    Laplacian,
    Linear,
    Matern,
    Polynomial,
    Spectrum,
    Tanimoto,
    kernel_bank,
)
from tests.oracles import min_max_ratios


def normalised(X, Y, degree):
    lengths = [np.sqrt((A**2).sum(axis=1) + 1) for A in (X, Y)]
    return ((X @ Y.T + 1) / np.outer(*lengths)) ** degree


CASES = [
    (RBF(0.3, 2), lambda X, Y: pairwise.rbf_kernel(X, Y, 0.3 / 4)),
    (Laplacian(0.3), lambda X, Y: pairwise.laplacian_kernel(X, Y, 0.3)),
    (Chi2(0.3), lambda X, Y: pairwise.chi2_kernel(X, Y, gamma=0.3)),
    (Linear(), lambda X, Y: X @ Y.T),
    (Linear(columns=[2]), lambda X, Y: np.outer(X[:, 2], Y[:, 2])),
    (Polynomial(4, 0.5, 2), lambda X, Y: pairwise.polynomial_kernel(X, Y, 4, 0.5, 2)),
    (Polynomial(normalize=True), lambda X, Y: normalised(X, Y, 3)),
    *((Matern(nu, 0.25, 3), gaussian_process.Matern(6, nu=nu)) for nu in (0.5, 1.5, 2.5)),
    (Tanimoto(), min_max_ratios),
    (
        2 * Linear() + Laplacian(0.3),
        lambda X, Y: 2 * X @ Y.T + pairwise.laplacian_kernel(X, Y, 0.3),
    ),
    (Linear() * (RBF(0.3) * 3 + Linear()), lambda X, Y: X @ Y.T * (3 * RBF(0.3)(X, Y) + X @ Y.T)),
]


@pytest.mark.parametrize(("kernel", "formula"), CASES)
@pytest.mark.parametrize("first", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("second", [np.asarray, sparse.csr_matrix])
def test_values(rng, kernel, formula, first, second):
    X, Y = (rng.random((n, 6)) * (rng.random((n, 6)) < 0.7) for n in (270, 530))
    assert_allclose(kernel(first(X), second(Y)), formula(X, Y), rtol=1e-12, atol=1e-14)
    assert_allclose(kernel(first(X)), formula(X, X), rtol=1e-12, atol=1e-14)
    assert_allclose(kernel.diag(first(X)), np.diag(formula(X, X)), rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_automatic_gammas(rng, form):
    X = rng.normal(3, 2, (40, 4)) * (rng.random((40, 1)) < 0.3)  # most distances are zero
    squared, plain = pdist(X, "sqeuclidean"), pdist(X, "cityblock")
    assert_allclose(RBF()(form(X)), RBF(1 / (4 * X.var()))(X))
    assert_allclose(RBF("median")(form(X)), RBF(1 / np.median(squared[squared > 0]))(X))
    assert_allclose(Laplacian()(form(X)), Laplacian(1 / np.median(plain[plain > 0]))(X))


def test_the_median_finds_a_lone_different_row():
    X = np.zeros((3000, 1))
    X[1] = 1e-6
    assert_allclose(RBF("median")(X, X[1:2])[0], np.exp(-1))


def test_close_float32_rows_keep_their_distance():
    X = np.array([[1.0] * 1000, [1.001] * 1000], np.float32)
    assert_allclose(np.sqrt(-np.log(RBF(1.0)(X)[0, 1])), 0.0316, atol=5e-5)


def test_a_zero_row_has_no_direction(rng):
    X = np.vstack([np.zeros(3), rng.normal(size=(9, 3))])
    assert_allclose(Polynomial(1, coef0=0, normalize=True)(X), pairwise.cosine_similarity(X), 1e-12)


@pytest.mark.parametrize(
    "columns", [slice(1, 3), [1, 2], [1, -2], ["b", "c"], slice("b", "c"), np.arange(4) % 3 > 0]
)
def test_columns(rng, columns):
    X = rng.normal(size=(9, 4))
    assert_allclose(RBF(columns=columns)(pd.DataFrame(X, columns=list("abcd"))), RBF()(X[:, 1:3]))


@pytest.mark.parametrize(("factor", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e6)])
def test_the_bank_ignores_scale_and_shift(rng, factor, shift):
    X = np.column_stack([rng.normal(size=(30, 3)), np.full(30, 0.1)])
    for kernel in kernel_bank():
        assert_allclose(kernel(X * factor + shift), kernel(X), atol=1e-8)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_bank_polynomials_standardise(rng, form):
    X = rng.poisson(1, (30, 4)) * [1.0, 10, 100, 1000]
    kernel = kernel_bank({"a": slice(0, 4)})[-1]
    assert kernel.name == "a: polynomial(degree=3)"
    assert_allclose(kernel(form(X)), normalised(scale(X) / 2, scale(X) / 2, 3), atol=1e-13)


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (RBF(-1), "gamma must be a positive"),
        (RBF("auto"), "'scale', 'median'"),
        (RBF(width=0), "width"),
        (Polynomial(2.5), "degree must be an integer"),
        (Polynomial(coef0=-1), "coef0"),
        (Polynomial(normalize="no"), "normalize"),
        (Matern(2), "nu must be 0.5, 1.5 or 2.5"),
        (Tanimoto(), "Negative values"),
        (Spectrum(), "one object for each row"),
        (Spectrum() + RBF(), "no X suits them all"),
        ((2 * RBF()).set_params(factor=-1), "factor must be a positive"),
        ((RBF() + RBF()).set_params(k2="rbf"), "k2 must be a kernel"),
        (Chi2(), "Negative values"),
        (Linear(columns=[5]), "position 5"),
        (Linear(columns=slice(0, 9)), "reaches past"),
        (Linear(columns=[]), "selects none"),
        (Linear(columns=["a"]), "no column names"),
        (Linear(columns=[0.5]), "columns must be"),
    ],
)
def test_bad_parameters(kernel, message):
    with pytest.raises((TypeError, ValueError), match=message):
        kernel(-np.eye(3))
