"""The verifier's parts against exact arithmetic."""

import operator
from fractions import Fraction
from types import SimpleNamespace

import mpmath
import numpy as np
import pytest
from scipy import sparse

from numkern._estimator import ClassData, RealData
from numkern._verify._bank import read_bank
from numkern._verify._bounds import _conjugate, _norm
from numkern._verify._definite import proven_shift
from numkern._verify._intervals import Interval
from numkern._verify._kernels import Tile
from numkern._verify._losses import on_simplex, read_loss
from numkern._verify._products import Coefficients, Multiplier
from numkern.kernels import RBF, Chi2, Laplacian, Linear, Matern, Polynomial, Tanimoto
from tests.helpers import fixed_kernels

fractions = np.frompyfunc(Fraction, 1, 1)
precise = np.frompyfunc(mpmath.mpf, 1, 1)
exp = np.frompyfunc(mpmath.exp, 1, 1)


@pytest.fixture(autouse=True)
def many_digits():
    with mpmath.workprec(400):
        yield


def wild(rng, *shape):
    return rng.normal(size=shape) * 10.0 ** rng.integers(-20, 20, shape)


def assert_holds(interval, exact, convert=fractions):
    assert np.all(convert(interval.low) <= exact)
    assert np.all(exact <= convert(interval.high))


@pytest.mark.parametrize("operation", [operator.add, operator.sub, operator.mul])
@pytest.mark.parametrize("scale", [1, 1e-160, 1e-320])
def test_an_operation_holds_the_results_at_its_ends(operation, scale, rng):
    a, b = (Interval(*np.sort(scale * wild(rng, 2, 300), axis=0)) for _ in range(2))
    for x in (a.low, a.high):
        for y in (b.low, b.high):
            assert_holds(operation(a, b), operation(fractions(x), fractions(y)))
            assert_holds(operation(x, b), operation(fractions(x), fractions(y)))


def test_sums_that_cancel_and_inverses(rng):
    x = wild(rng, 50, 40)
    x = np.hstack([x, -x[:, ::-1] * (1 + 2.0**-52)])
    assert_holds(Interval.of(x).sum(axis=1), fractions(x).sum(axis=1))
    assert_holds(Interval.of(np.abs(x)).inverse(), 1 / fractions(np.abs(x)))


@pytest.mark.parametrize("p", [1, 1 + 1e-9, 1.1, 3, 1e9])
def test_norms_and_their_duals_are_bounded_closely(p, rng):
    x = rng.random(9) * 1e200
    dual = mpmath.mpf(p) / (mpmath.mpf(p) - 1) if p > 1 else mpmath.inf
    for exponent, exact in [(p, mpmath.mpf(p)), (_conjugate(p), dual)]:
        norm = x.max() if exact == mpmath.inf else (precise(x) ** exact).sum() ** (1 / exact)
        assert 1 <= float(_norm(x, exponent).high) / norm < 1 + 1e-12


def squared(X):
    return ((X[:, None] - X) ** 2).sum(axis=2)


def matern(t):
    return (1 + t + t * t / 3) * exp(-t)


def cosines(K):
    return K / np.sqrt(np.outer(K.diagonal(), K.diagonal()))


def chi2(X):
    return ((X[:, None] - X) ** 2 / (X[:, None] + X)).sum(axis=2)


EXACT = [
    (RBF(0.5), lambda X: exp(-squared(X) / 2)),
    (Matern(0.5, 1.0), lambda X: exp(-np.sqrt(squared(X)))),
    (Matern(2.5, 1.0), lambda X: matern(np.sqrt(5 * squared(X)))),
    (Laplacian(0.5), lambda X: exp(-np.abs(X[:, None] - X).sum(axis=2) / 2)),
    (Chi2(0.5), lambda X: exp(-chi2(X) / 2)),
    (Tanimoto(), lambda X: np.minimum(X[:, None], X).sum(2) / np.maximum(X[:, None], X).sum(2)),
    (Linear(), lambda X: X @ X.T),
    (Polynomial(7, 0.25, 3.0), lambda X: (X @ X.T / 4 + 3) ** 7),
    (Polynomial(9, 1.0, 1.0, normalize=True), lambda X: cosines(X @ X.T + 1) ** 9),
    (3.0 * Linear() * RBF(0.5) + Linear(), lambda X: X @ X.T * (3 * exp(-squared(X) / 2) + 1)),
]


@pytest.mark.parametrize(("kernel", "exact"), EXACT, ids=[repr(kernel) for kernel, _ in EXACT])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("shift", "share"), [(0, 0), (7, 0.5), (1e6, 1), (1e9, 0.3), (1e9, 0.7)])
def test_a_kernels_entries_and_products_are_within_their_bounds(
    kernel, exact, form, shift, share, rng, backend
):
    X = rng.random((12, 3)) + shift * (np.arange(12) < 12 * share)[:, None]
    X[1] = X[0] * (1 + 1e-9)
    rows = np.arange(12)
    fixed = fixed_kernels([kernel], X, backend)
    claim = SimpleNamespace(X=form(X), rows=rows, kernels=fixed, names=[""], jitter=np.zeros(1))
    bank = read_bank(claim, 5)
    (bounded,) = bank.kernels
    K = exact(precise(X))
    sizes = np.outer(bounded.lengths, bounded.lengths)
    assert bounded.error < 1e-8
    assert np.all(np.abs(K) <= sizes * (1 + mpmath.mpf(2) ** -300))
    assert np.all(np.abs(precise(bounded.values(Tile(rows, rows))) - K) <= bounded.error * sizes)

    u = wild(rng, 12, 1)
    vectors = Coefficients(0 * rows, u, 0 * u)
    multiplier = Multiplier(backend, 2)
    for some, products in multiplier.map(lambda *a: a, [bounded], bank.ridges, vectors, rows):
        assert_holds(products[0, :, 0], (K @ precise(u))[some, 0], precise)


@pytest.mark.parametrize("kind", ["hinge", "squared", "tube"])
@pytest.mark.parametrize("wildness", [1e-15, 1e-3, 1e30])
def test_any_witness_becomes_exactly_feasible(kind, wildness, rng):
    labels = np.arange(60) % 4
    data = RealData(rng.normal(size=60), 0.0, 1.0, 0.1)
    if kind != "tube":
        data = ClassData(labels, kind == "squared")
    others, machines = (1, 1) if kind == "tube" else (3, 6)
    blank = np.zeros((others, 60))
    costs = rng.uniform(0.9, 2, 60)
    witness = SimpleNamespace(duals=blank)
    model = {"coefficients": blank, "intercepts": np.zeros(machines), "witness": witness}
    loss = read_loss(SimpleNamespace(data=data, costs=costs, **model))
    first = np.arange(3) >= labels[:, None] if others == 3 else labels[:, None] < 2
    signs = np.where(first, 1, -1)
    given = signs + wildness * rng.normal(size=signs.shape)

    u = loss.feasible(given)
    assert not any(fractions(u[loss.machines == k]).sum() for k in range(machines))
    assert kind == "squared" or (np.abs(u) <= costs[:, None]).all()
    assert kind == "tube" or (signs * u >= 0).all()
    assert wildness > 1 or np.abs(u).mean() > 0.95
    beta = on_simplex(given[:, 0])
    assert fractions(beta).sum() == 1
    assert beta.min() >= 0


@pytest.mark.parametrize("defect", [0, 1e-16, 1e-13, 1e-7])
def test_a_proven_shift_is_enough_and_small(defect, rng):
    F = rng.normal(size=(12, 3))
    K = F @ F.T - defect * np.eye(12)
    shift = proven_shift(lambda a, b: K[np.ix_(a, b)], 12, 0.0, "", 5)
    least = min(mpmath.eigsy(mpmath.matrix(K.tolist()), eigvals_only=True))
    assert -least <= shift <= 31 * defect + 1e-12


@pytest.mark.parametrize("value", [np.nan, np.inf, np.finfo(float).max])
def test_a_factor_that_is_not_finite_proves_nothing(value, rng):
    F = rng.normal(size=(300, 400))
    K = F @ F.T / 400
    K[3, 200] = K[200, 3] = value
    with np.errstate(all="ignore"), pytest.raises(ValueError, match="not positive semi-definite"):
        proven_shift(lambda a, b: K[np.ix_(a, b)], 300, 0.0, "K", 64)
