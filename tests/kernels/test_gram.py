import numpy as np
import pytest
from numpy.testing import assert_allclose

from numkern._operators import GramStack, RowCache
from numkern.kernels import RBF, Laplacian, Linear, Polynomial, kernel_bank
from tests.helpers import fixed_kernels

KERNELS = [
    RBF(0.04),
    Polynomial(3, 0.1, normalize=True),
    Laplacian(0.1),
    RBF(0.01),
    Linear(columns=[0, 1]),
    Polynomial(2, 0.1, normalize=True),
    lambda X, Y: (X @ Y.T / 50) ** 2,
]
N = 600


@pytest.fixture(params=[0, 10**9], ids=["recomputed", "stored"])
def case(request, backend, rng):
    X = rng.normal(size=(N, 50))
    stack = GramStack.of(fixed_kernels(KERNELS, X, backend), "abcdefg", X, backend, request.param)
    matrices = np.array([kernel(X, X) for kernel in KERNELS])
    stack.jitter[-1] = 0.25
    stack.diag[-1] += 0.25
    matrices[-1] += 0.25 * np.eye(N)
    return stack, matrices


def test_kernels_on_the_same_columns_share_a_tile(case):
    assert len(case[0].kernels.evaluators) == 4


def test_products(case, rng):
    (stack, dense), index, v = case, rng.permutation(N)[:550], rng.normal(size=550)
    assert_allclose(stack.diag, dense.diagonal(axis1=1, axis2=2))
    assert_allclose(stack.products(index, v), dense[:, index][:, :, index] @ v, atol=1e-10)


@pytest.mark.parametrize("budget", [400_000, 10**9])
def test_the_row_cache_is_right_whatever_it_evicts(case, rng, budget):
    (stack, dense), ridge = case, rng.random(N)
    gram = RowCache(stack, np.ones(7), budget)
    assert gram.capacity * N * 8 <= budget
    for weights in rng.random((2, 7)) * (rng.random((2, 7)) < 0.7):
        gram.reweight(weights)
        K = np.tensordot(weights, dense, 1)
        Q = 0.5 * K + np.diag(ridge)
        for size in (30, 300, 35):
            index, v = rng.permutation(N)[:size], rng.normal(size=size)
            assert_allclose(gram.product(index, v), K[:, index] @ v, atol=1e-10)
            v -= v.mean()
            error = (
                gram.zero_sum_operator(index, 0.5, ridge[index])(v[None])
                - v @ Q[np.ix_(index, index)]
            )
            assert np.ptp(error) < 1e-3
        block = Q[np.ix_(index, index)]
        expected = block.diagonal()[:, None] + block.diagonal() - 2 * block
        assert_allclose(gram.curvatures(index, 0.5, ridge[index], np.float64), expected, atol=1e-12)


def test_a_bank_on_standardised_rows_needs_one_inner_product(backend, rng):
    X = rng.normal(size=(40, 3))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    shared, apart = (fixed_kernels(kernel_bank(), rows, backend) for rows in (X, 2 * X))
    assert [len({kernel.pairwise for kernel in bank}) for bank in (shared, apart)] == [1, 2]
    cubic = (X @ X.T / 3 + 1) ** 3
    expected = cubic / np.sqrt(np.outer(cubic.diagonal(), cubic.diagonal()))
    assert_allclose(kernel_bank()[-1](X, X), expected, atol=1e-12)
