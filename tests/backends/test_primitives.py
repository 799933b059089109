"""Every backend's primitives against the oracles. No size is a multiple of a block."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.linear_model import orthogonal_mp
from sklearn.metrics.pairwise import additive_chi2_kernel

from numkern.backends import (
    EXP,
    MATERN_1_2,
    MATERN_3_2,
    MATERN_5_2,
    MAX_WORKING_SET,
    POWER,
    BlockProblems,
    Distance,
    KernelMap,
    RowTerms,
    to_host,
)
from tests import oracles
from tests.marks import size

MAPS = [
    KernelMap(EXP, 0.7, np.array([0.1, 0.4, 0.4, 1.6, 2.0])),
    KernelMap(EXP, 0.7, np.linspace(0.1, 2, 19)),
    KernelMap(POWER, -0.7, np.array([1.0, 2, 2, 5])),
    KernelMap(POWER, 0.7, np.array([3.0])),
    KernelMap(POWER, -0.7, np.array([1.0, 1, 2, 2, 3])),
    *(KernelMap(link, 0.7, np.array([0.1, 0.4])) for link in (MATERN_1_2, MATERN_3_2, MATERN_5_2)),
]
precisions = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@pytest.fixture
def backend(any_backend):
    return any_backend


def tile_case(backend, rng, kernels, height, width):
    """Return the arguments that describe a tile's kernels, and those kernels."""
    tile, sides = rng.random((height, width)), [rng.random((2, n)) for n in (height, width)]
    stack = oracles.kernel_maps(tile, kernels, *(RowTerms(*s) for s in sides))
    return (backend.put(tile), kernels, *(RowTerms(*backend.put(s)) for s in sides)), stack


@pytest.mark.parametrize("kernels", MAPS)
@pytest.mark.parametrize("add", [False, True])
def test_mix(backend, rng, kernels, add):
    height, width = size(3, 301), size(19, 2101)
    arguments, stack = tile_case(backend, rng, kernels, height, width)
    weights, slots = rng.random(len(stack)), rng.permutation(height + 7)[:height]
    weights[1:2] = 0
    expected = np.ones((height + 7, width + 13))
    out = backend.put(expected.copy())
    expected[slots, 5 : 5 + width] = np.tensordot(weights, stack, 1) + add
    backend.mix(*arguments, weights, out, slots, 5, add)
    assert_allclose(to_host(out), expected, rtol=1e-13, atol=1e-15)


@pytest.mark.parametrize("kernels", MAPS)
def test_products(backend, rng, kernels):
    height, width = size(5, 301), size(67, 1101)
    arguments, stack = tile_case(backend, rng, kernels, height, width)
    u, v = rng.normal(size=height), rng.normal(size=width)
    by_row, by_column = backend.products(*arguments, u, v)
    assert_allclose(to_host(by_row), stack @ v, atol=1e-13)
    assert_allclose(to_host(by_column), u @ stack, atol=1e-13)


def test_exp_is_exact_over_its_whole_range(backend):
    x = np.concatenate([[0], np.geomspace(1e-20, 707, size(50, 5000)), [750, 1e300, np.inf]])[None]
    out, kernels = backend.put(np.empty_like(x)), KernelMap(EXP, 1.0, np.ones(1))
    left, right = (RowTerms(*backend.put(np.array([np.zeros(n), np.ones(n)]))) for n in x.shape)
    backend.mix(backend.put(x), kernels, left, right, np.ones(1), out, np.arange(1), 0, False)
    assert_allclose(to_host(out), np.exp(-x), rtol=5e-16)


def test_distances(backend, rng):
    A, B = rng.poisson(1, (size(3, 301), 5)) / 2, rng.poisson(1, (size(19, 2101), 5)) / 2
    assert_allclose(to_host(backend.distances("manhattan", A, B)), cdist(A, B, "cityblock"))
    assert_allclose(to_host(backend.distances("sqeuclidean", A, B)), cdist(A, B, "sqeuclidean"))
    assert_allclose(to_host(backend.distances("chi2", A, B)), -additive_chi2_kernel(A, B))
    assert not to_host(backend.distances("chi2", A[:, :0], B[:, :0])).any()


def test_tanimoto(backend, rng):
    A, B = (rng.random((n, 128)) < rng.random((n, 1)) for n in (size(3, 31), size(19, 2101)))
    A[0], B[1], A[1], B[2] = False, False, True, True
    words = (backend.put(np.packbits(bits, axis=1).view(np.uint64)) for bits in (A, B))
    assert_allclose(to_host(backend.tanimoto(*words)), oracles.min_max_ratios(A, B), 1e-15)


def test_rows_of_a_matrix(backend, rng):
    n, width = size(67, 1101), size(19, 2101)
    matrix, v = rng.normal(size=(n + 2, width)), rng.normal(size=n)
    rows, columns = rng.permutation(n + 2)[:n], rng.permutation(width)[1:]
    for some in (columns, np.arange(3, 9), np.array([3, 5, 4, 6])):
        taken = backend.take(backend.put(matrix), rows[:7], some)
        assert_array_equal(to_host(taken), matrix[np.ix_(rows[:7], some)])
    assert_allclose(backend.combine_rows(backend.put(matrix), rows, v), v @ matrix[rows])


@precisions
@pytest.mark.parametrize(("squared", "codes"), [(False, 0), (True, 2), (False, 7)])
@pytest.mark.parametrize("lower", [False, True])
def test_decay(backend, rng, dtype, squared, codes, lower):
    A, B = (rng.normal(size=(2, n, 7)).astype(dtype) / 2 for n in (size(3, 301), size(5, 1901)))
    numbers = 7 - codes
    for P in (A, B):
        P[..., numbers:] = P[..., numbers:].round()
    A[1, 0] = 1e6
    mismatch = rng.random(codes).astype(dtype)
    gaps = A[:, :, None].astype(float) - B[:, None]
    distances = (abs(gaps[..., :numbers]) ** (1 + squared)).sum(axis=3)
    K = 0.3 * np.exp(-(distances + (gaps[..., numbers:] != 0) @ mismatch).clip(0, 40))
    out = backend.put(np.full(K.shape, 7, dtype))
    columns = (backend.put(P.mT.copy()) for P in (A, B))
    backend.decay(*columns, Distance(squared, mismatch), 0.3, out, lower)
    written = np.tri(*K.shape[1:], dtype=bool) | (not lower)
    assert_allclose(to_host(out), np.where(written, K, 7), 50 * np.finfo(dtype).eps)


@pytest.mark.parametrize("squared", [False, True])
def test_decay_sums(backend, rng, squared):
    n = size(7, 1101)
    A, K = (rng.random((2, rows, n), np.float32) for rows in (3, n))
    A[:, 2] = (2 * A[:, 2]).round()
    inverse, U = (rng.random((2, rows, n), backend.factor_dtype) for rows in (n, 2))
    weights = np.tril(K * (inverse + U.mT.astype(float) @ -U), -1)
    *numbers, code = (abs(a[:, :, None] - a[:, None]) ** (1 + squared) for a in A.swapaxes(0, 1))
    expected = [(weights * part).sum() for part in (*numbers, 0.25 * (code > 0), 1)]
    upper = ~np.tri(n, k=-1, dtype=bool)
    K[:, upper] = inverse[:, upper] = np.nan
    distance = Distance(squared, np.array([0.25]))
    sums = backend.decay_sums(backend.put(A), distance, *map(backend.put, (K, inverse, U)))
    assert_allclose(to_host(sums), expected, atol=1e-7 * np.abs(weights).sum())


def lower_triangles(backend, K):
    return backend.put(np.where(np.tri(K.shape[1], dtype=bool), K, 99), np.float32)


@pytest.mark.parametrize("count", [1, 3])
def test_cholesky(backend, rng, count):
    n = size(7, 301)
    F, Y = rng.normal(size=(count, n, 9)), rng.normal(size=(count, n, 2))
    K, noise = np.float32(F @ F.mT / 9), 1 + rng.random((count, n))
    whole = K + noise[:, None] * np.eye(n)
    inverse = np.linalg.inv(whole)
    tolerance = 80 * np.finfo(backend.factor_dtype).eps

    def factor():
        return backend.cholesky(lower_triangles(backend, K), noise)

    assert not factor().failed.any()
    assert_allclose(to_host(factor().solve(backend.put(Y))), inverse @ Y, atol=10 * tolerance)
    assert_allclose(to_host(factor().log_determinant()), np.linalg.slogdet(whole)[1], tolerance)
    assert_allclose(np.tril(to_host(factor().inverse())), np.tril(inverse), atol=tolerance)
    assert_allclose(to_host(factor().inverse_diagonal()), inverse.diagonal(0, 1, 2), tolerance)
    trailing = to_host(factor().inverse_diagonal(n // 2))
    assert_allclose(trailing, inverse.diagonal(0, 1, 2)[:, n // 2 :], tolerance)


@pytest.mark.parametrize("failed", [[True], [False, True, False, True]])
def test_cholesky_says_which_matrices_failed(backend, failed):
    K = np.ones((len(failed), 5, 5))
    noise = np.ones(K.shape[:2])
    noise[failed, -1] = -0.5
    assert_array_equal(backend.cholesky(lower_triangles(backend, K), noise).failed, failed)


@precisions
def test_curvatures(backend, rng, dtype):
    n = size(7, 1101)
    matrix, diag = rng.normal(size=(n + 2, n + 9)), rng.random(n)
    rows, columns, out = rng.permutation(n + 2)[:n], 3 + np.arange(n), np.empty((n, n), dtype)
    out = backend.put(out)
    backend.curvatures(backend.put(matrix), rows, columns, 0.3, diag, out)
    expected = (diag[:, None] + diag - 0.6 * matrix[np.ix_(rows, columns)]) * (1 - np.eye(n))
    assert_allclose(to_host(out), expected, rtol=np.finfo(dtype).eps, atol=1e-15)


@precisions
@pytest.mark.parametrize("n", [2, size(13, 43), size(5, MAX_WORKING_SET - 1)])
def test_smo(backend, rng, dtype, n):
    X, signs = rng.normal(size=(n, 8)), (-1.0) ** np.arange(n)
    K, u = np.exp(-cdist(X, X, "sqeuclidean") / 4), np.zeros(n)
    low, high = np.minimum(1.2 * signs, 0), np.maximum(1.2 * signs, 0)
    assert backend.smo(backend.put(2 - 2 * K, dtype), signs, u, low, high, 1e-3) > 0
    assert abs(u.sum()) < 1e-12
    assert_array_equal(u, np.clip(u, low, high))
    assert oracles.steepest_pair(signs - K @ u, u, low, high) <= 1.02e-3


@precisions
def test_smo_reaches_the_cone_programs_optimum(backend, rng, dtype):
    pytest.importorskip("cvxpy")  # the CUDA checks must run without it
    from tests.cone_programs import svm_value

    X, signs = rng.normal(size=(43, 4)), rng.choice([-1.0, 1.0], 43)
    K, u = np.exp(-cdist(X, X, "sqeuclidean") / 4), np.zeros(43)
    low, high = np.minimum(2 * signs, 0), np.maximum(2 * signs, 0)
    assert backend.smo(backend.put(2 - 2 * K, dtype), signs, u, low, high, 1e-5) > 0
    assert abs(u.sum()) < 1e-12
    assert_array_equal(u, np.clip(u, low, high))
    assert_allclose(signs @ u - u @ K @ u / 2, svm_value(K, signs, np.full(43, 2)), 1e-7)


def test_smo_takes_no_step_where_none_can_rise(backend):
    u, D = np.ones(3), backend.put(1 - np.eye(3))
    assert backend.smo(D, np.arange(3.0), u, np.zeros(3), np.ones(3), 1e-3) == 0
    assert_array_equal(u, 1)


def block_problems(backend, rng, lengths, cap=1.2):
    """Return SVMs whose terms repeat some rows, with a gap after each, and their quadratics."""
    X = rng.normal(size=(max(lengths) + 3, 4))
    K = np.exp(-cdist(X, X, "sqeuclidean") / 4)
    stops = np.cumsum(np.add(lengths, 1))
    runs = np.column_stack([stops - 1 - lengths, stops - 1])
    rows = rng.integers(len(K), size=stops[-1])
    signs = (-1.0) ** np.arange(len(rows))
    ridge = 0.1 * rng.random(len(rows))
    box = np.minimum(cap * signs, 0), np.maximum(cap * signs, 0)
    Q = 0.7 * K[np.ix_(rows, rows)] + np.diag(ridge)
    return BlockProblems(backend.put(K), 0.7, rows, runs, signs, ridge, *box), Q


def assert_solved(problems, Q, u, gradient, tol):
    assert_array_equal(u, np.clip(u, problems.low, problems.high))
    assert not u[problems.runs[:, 1]].any()
    for terms in map(slice, *problems.runs.T):
        expected = problems.linear[terms] - Q[terms, terms] @ u[terms]
        box = problems.low[terms], problems.high[terms]
        assert abs(u[terms].sum()) < 1e-11
        assert_allclose(gradient[terms], expected, atol=1e-11)
        assert oracles.steepest_pair(expected, u[terms], *box) <= 1.02 * tol


@precisions
def test_block_smo(backend, rng, dtype):
    problems, Q = block_problems(backend, rng, size([2, 7, 3], [2, 131, 43, 3]))
    u = np.zeros(len(Q))
    for tol in (0.3, 1e-3):  # the second starts from the first
        assert_solved(problems, Q, u, backend.block_smo(problems, u, tol, dtype), tol)


@pytest.mark.parametrize("cap", size([0.3], [0.05, 1.2, 100]), ids=lambda cap: f"cap {cap}")
def test_block_smo_chooses_working_sets(backend, rng, device, monkeypatch, cap):
    """The caps leave few variables free, about as many as there are places, and nearly all."""
    if device == "cpu":
        pytest.skip("a CPU's blocks are small")
    monkeypatch.setattr("numkern.backends.cuda._resident.MAX_WORKING_SET", size(6, 101))
    problems, Q = block_problems(backend, rng, size([9, 3], [1301, 43, 211]), cap)
    u = np.zeros(len(Q))
    tol = size(0.1, 1e-3)
    assert_solved(problems, Q, u, backend.block_smo(problems, u, tol, np.float32), tol)


def test_tasks_that_run_together_get_their_own_solutions(backend, rng):
    lengths = size([[3, 4], [5]], [[31, 4], [5], [77, 9, 20]])
    cases = [block_problems(backend, rng, each) for each in lengths]

    def task(k):
        problems, Q = cases[k]
        u = np.zeros(len(Q))
        for tol in np.geomspace(1e-3, 0.1, k + 1)[::-1]:
            gradient = backend.block_smo(problems, u, tol, np.float32)
        return u, gradient

    for case, solution in zip(cases, backend.map_together(task, range(len(cases))), strict=True):
        assert_solved(*case, *solution, 1e-3)


def test_block_products(backend, rng):
    problems, _ = block_problems(backend, rng, size([1, 6, 3], [1, 1101, 43]))
    rows, runs = problems.rows, problems.runs
    matrices = rng.normal(size=(2, *problems.matrix.shape))
    matrices += matrices.mT
    u = rng.normal(size=len(rows)) * (rng.random(len(rows)) < 0.8)
    products = backend.block_products(backend.put(matrices), rows, runs, u)
    for terms in map(slice, *runs.T):
        own = rows[terms]
        assert_allclose(products[:, terms], matrices[:, own[:, None], own] @ u[terms], atol=1e-11)


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("shift", [1, -1], ids=["definite", "indefinite"])
def test_solve(backend, rng, count, shift):
    F, B = rng.normal(size=(count, 13, 5)), rng.normal(size=(count, 13, 2))
    A = F @ F.mT + shift * np.eye(13)
    assert_allclose(A @ to_host(backend.solve(backend.put(A), backend.put(B))), B, atol=1e-10)


@pytest.mark.parametrize("kind", ["plain", "coherent", "repeated"])
def test_lasso(backend, rng, kind):
    dimensions, atoms, rows = size(4, 45), size(7, 131), size(3, 4501 if kind == "plain" else 301)
    D, X = rng.normal(size=(dimensions, atoms)), rng.normal(size=(rows, dimensions))
    if kind == "coherent":
        D = D[:, :1] + 0.1 * D
    elif kind == "repeated":
        D = D[:, rng.integers(atoms, size=atoms)] * rng.integers(-1, 2, atoms)
    X[-1] = 0
    G, H, alpha = D.T @ D, X @ D, 5 if kind == "plain" and rows > 3 else 0.01
    codes, failed = backend.lasso(G, backend.put(H), alpha)
    assert not failed
    assert oracles.lasso_violation(G, H, alpha, to_host(codes)) <= 1e-9 * np.abs(H).max()


def test_positive_codes_and_pursuit(backend, rng):
    dimensions, atoms, rows, most = size(4, 45), size(7, 131), size(2, 301), size(3, 12)
    D, X = 1 + rng.normal(size=(dimensions, atoms)), rng.normal(size=(rows, dimensions))
    D /= np.linalg.norm(D, axis=0)
    G, H = D.T @ D, np.vstack([X @ D, -np.abs(D.T @ D[:, 0])])

    def codes(*options):
        return to_host(backend.lasso(G, backend.put(H), *options)[0])

    assert_allclose(
        codes(0.0, False, most)[:-1].T, orthogonal_mp(D, X.T, n_nonzero_coefs=most), 1e-7
    )
    positive = codes(0.1, True)
    slack = H - positive @ G - 0.1
    assert positive.min() == 0 == positive[-1].max()
    assert np.where(positive > 0, np.abs(slack), slack).max() < 1e-9
    both = codes(0.0, True, most)
    assert both.min() == 0
    assert np.count_nonzero(both, axis=1).max() <= most
    assert np.abs((H - both @ G)[both > 0]).max() < 1e-9


def test_lasso_counts_the_rows_that_fail(backend):
    assert backend.lasso(np.ones((2, 2)), np.array([[1.0, -1], [1, 1], [-1, 1]]), 0.1)[1] == 2


@precisions
def test_code_sums(backend, rng, dtype):
    codes = rng.normal(size=(21, 7)) * (rng.random((21, 7)) < 0.4)
    features = rng.normal(size=(21, 11)).astype(dtype)
    squares, products = backend.put(np.ones((7, 7))), backend.put(np.ones((7, 11), dtype))
    total = backend.code_sums(backend.put(codes), backend.put(features), squares, products)
    assert_allclose(total, np.abs(codes).sum())
    assert_allclose(to_host(squares), 1 + codes.T @ codes)
    assert_allclose(to_host(products), 1 + codes.T @ features, atol=50 * np.finfo(dtype).eps)


@pytest.mark.parametrize(
    ("count", "scale"), [(5, 0.3), (size(70, 140_001), 0.3), (size(37, 1300), 500.0)]
)
def test_logistic(backend, rng, count, scale):
    E, pairs = rng.normal(size=(50, 5)), rng.integers(50, size=(count, 2))
    signs, distances = rng.choice(np.int8([-1, 1]), count), cdist(E, E, "sqeuclidean")[*pairs.T]
    bounds, thresholds = np.array([0, 2, 2, count]), np.array([1.0, 2, 3])
    arrays, slopes = map(backend.put, (distances, signs)), backend.put(np.empty(count))
    sums = backend.logistic(*arrays, bounds, scale, thresholds, slopes)
    for group, threshold in enumerate(thresholds):
        own = slice(*bounds[group : group + 2])
        loss, expected, _ = oracles.pair_loss(E, pairs[own], signs[own], scale, threshold)
        bend = np.abs(expected) @ (1 - np.abs(expected))
        assert_allclose(sums[:, group], [loss, expected.sum(), bend], 1e-9)
        assert_allclose(to_host(slopes)[own], expected, atol=1e-12)


@precisions
def test_pair_distances_and_gradient(backend, rng, dtype):
    n, count = size(9, 3001), size(19, 40_001)
    E, signs = rng.normal(size=(n, 3)).astype(dtype), rng.choice([-1, 1], count)
    positions = rng.integers(1, n, size=(count, 2))  # row 0 is in no pair
    _, slopes, gradient = oracles.pair_loss(E.astype(float), positions, signs, 0.3, 2.0)
    # Later rows and their pairs are left out of both.
    pairs = backend.pairs(backend.put(np.vstack([positions, [[n, n + 1]]])), n + 2)
    distances = backend.pair_distances(backend.put(E), pairs.positions[:count])
    expected = (np.diff(E.astype(float)[positions], axis=1) ** 2).sum(axis=(1, 2))
    assert_allclose(to_host(distances), expected, rtol=5 * np.finfo(dtype).eps)
    actual = backend.pair_gradient(backend.put(E), pairs, backend.put(slopes))
    assert_allclose(to_host(actual), gradient, atol=500 * np.finfo(dtype).eps)


@precisions
def test_nearest(backend, rng, dtype):
    # Small integers keep the distances exact, and make ties, which go to the first row.
    n, start = size(22, 2101), size(17, 1800)
    E = rng.integers(4, size=(n, 3)).astype(dtype)
    labels = np.append(rng.integers(2, size=n - 3), [2, 2, 3])
    inner, norms = backend.put(E[start:] @ E.T), backend.put((E**2).sum(axis=1))
    found = to_host(backend.nearest(inner, norms, start, labels, 4))
    assert_array_equal(found, [oracles.neighbours(E, labels, i, 4) for i in range(start, n)])
