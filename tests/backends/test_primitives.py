import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import additive_chi2_kernel

from numkern.backends import EXP, POWER, KernelMap, Side
from tests import oracles

MAPS = [
    KernelMap(EXP, 0.7, np.array([0.1, 0.4, 0.4, 1.6, 2.0])),
    KernelMap(POWER, -0.7, np.array([1.0, 2, 2, 5])),
    KernelMap(POWER, 0.7, np.array([3.0])),
]


def tile_case(rng, kernels):
    tile, left, right = rng.random((13, 37)), Side(*rng.random((2, 13))), Side(*rng.random((2, 37)))
    return tile, left, right, oracles.kernel_maps(tile, kernels, left, right, kernels.link == EXP)


@pytest.mark.parametrize("kernels", MAPS)
@pytest.mark.parametrize("add", [False, True])
def test_mix(backend, rng, kernels, add):
    tile, left, right, stack = tile_case(rng, kernels)
    weights, slots = rng.random(len(stack)), rng.permutation(20)[:13]
    weights[1:2] = 0
    out, expected = np.ones((20, 50)), np.ones((20, 50))
    expected[slots, 5:42] = np.tensordot(weights, stack, 1) + add
    backend.mix(tile, kernels, left, right, weights, out, slots, 5, add)
    assert_allclose(out, expected, rtol=1e-13, atol=1e-15)


@pytest.mark.parametrize("kernels", MAPS)
def test_products(backend, rng, kernels):
    tile, left, right, stack = tile_case(rng, kernels)
    u, v = rng.normal(size=13), rng.normal(size=37)
    by_row, by_column = backend.products(tile, kernels, left, right, u, v)
    assert_allclose(by_row, stack @ v, atol=1e-13)
    assert_allclose(by_column, u @ stack, atol=1e-13)


def test_exp_is_exact_over_its_whole_range(backend):
    x = np.concatenate([[0], np.geomspace(1e-20, 707, 5000), [750, 1e300, np.inf]])[None]
    out, kernels = np.empty_like(x), KernelMap(EXP, 1.0, np.ones(1))
    left, right = (Side(np.zeros(n), np.ones(n)) for n in x.shape)
    backend.mix(x, kernels, left, right, np.ones(1), out, np.arange(1), 0, False)
    assert_allclose(out, np.exp(-x), rtol=5e-16)


def test_distances(backend, rng):
    A, B = rng.poisson(1, (7, 5)) / 2, rng.poisson(1, (19, 5)) / 2
    assert_allclose(backend.distances("manhattan", A, B), cdist(A, B, "cityblock"))
    assert_allclose(backend.distances("chi2", A, B), -additive_chi2_kernel(A, B))


def test_row_operations(backend, rng):
    matrix, rows, columns = rng.normal(size=(9, 30)), rng.permutation(9)[:7], np.arange(3, 10)
    v, diag, out = rng.normal(size=7), rng.random(7), np.empty((7, 7))
    block = matrix[np.ix_(rows, columns)]
    assert_array_equal(backend.take(matrix, rows, columns), block)
    assert_allclose(backend.combine_rows(matrix, rows, v), v @ matrix[rows])
    backend.curvatures(matrix, rows, columns, 0.3, diag, out)
    assert_allclose(out, (diag[:, None] + diag - 0.6 * block) * (1 - np.eye(7)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_smo(backend, rng, dtype):
    X, signs = rng.normal(size=(43, 4)), rng.choice([-1.0, 1.0], 43)
    K, u = np.exp(-cdist(X, X, "sqeuclidean") / 4), np.zeros(43)
    low, high = np.minimum(2 * signs, 0), np.maximum(2 * signs, 0)
    assert backend.smo((2 - 2 * K).astype(dtype), signs, u, low, high, 1e-5) > 0
    assert abs(u.sum()) < 1e-12
    assert_array_equal(u, np.clip(u, low, high))
    assert_allclose(signs @ u - u @ K @ u / 2, oracles.svm_value(K, signs, np.full(43, 2)), 1e-7)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_code_sums(backend, rng, dtype):
    codes = rng.normal(size=(21, 7)) * (rng.random((21, 7)) < 0.4)
    features = rng.normal(size=(21, 11)).astype(dtype)
    squares, products = np.ones((7, 7)), np.ones((7, 11), dtype)
    assert_allclose(backend.code_sums(codes, features, squares, products), np.abs(codes).sum())
    assert_allclose(squares, 1 + codes.T @ codes)
    assert_allclose(products, 1 + codes.T @ features, atol=50 * np.finfo(dtype).eps)


@pytest.mark.parametrize(("count", "scale"), [(5, 0.3), (1300, 500.0), (40_001, 0.3)])
def test_pair_loss(backend, rng, count, scale):
    E, pairs = rng.normal(size=(50, 5)), rng.integers(50, size=(count, 2))
    signs, slopes = rng.choice([-1.0, 1.0], count), np.empty(count)
    loss, expected, gradient = oracles.pair_loss(E, pairs, signs, scale, 2.0)
    sums = backend.logistic(backend.pair_distances(E, pairs), signs, scale, 2.0, slopes)
    assert_allclose(sums, [loss, expected.sum(), np.abs(expected) @ (1 - np.abs(expected))], 1e-9)
    assert_allclose(slopes, expected, atol=1e-12)
    assert_allclose(backend.pair_gradient(E, pairs, slopes), gradient, atol=1e-9)


def test_nearest(backend, rng):
    E, labels = rng.normal(size=(30, 3)), np.append(rng.integers(2, size=27), [2, 2, 3])
    found = backend.nearest(E[20:] @ E.T, (E**2).sum(axis=1), 20, labels, 4)
    for i, lists in enumerate(found, 20):
        order = np.argsort(((E - E[i]) ** 2).sum(axis=1))[1:]
        for same, actual in zip((True, False), lists, strict=True):
            expected = [*order[(labels[order] == labels[i]) == same], -1, -1, -1, -1]
            assert_array_equal(actual, expected[:4])
