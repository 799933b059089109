import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from numkern._history import History
from numkern._optim import Hinge, SVMDual
from numkern._optim._smo import maximize
from numkern.kernels import RBF, Linear, Polynomial
from numkern.solvers import solve_ball, solve_svm
from tests import cone_programs

KERNELS = [RBF(), RBF(1e-5), Linear(columns=[0, 1]), Polynomial(2)]


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("C", [0.01, 10])
def test_svm(cancer, rng, kernel, loss, C):
    K, signs, weights = kernel(cancer[0]), 2 * cancer[1] - 1, rng.integers(3, size=120)
    result = solve_svm(K, signs, C, loss=loss, sample_weight=weights)
    u, power = result.dual_coef, 1 + (loss != "hinge")
    slacks = np.maximum(1 - signs * (K @ u + result.intercept), 0)
    assert_allclose(result.objective, u @ K @ u / 2 + C * weights @ slacks**power, 1e-8)
    assert_allclose(
        result.objective, cone_programs.svm_value(K, signs, C * weights, power == 2), 2e-6
    )
    assert result.duality_gap <= 1e-6


def test_svm_over_several_working_sets(rng):
    X = rng.normal(size=(2500, 4))
    K, signs = RBF()(X), np.sign(X[:, 0] * X[:, 1] + rng.normal(size=2500))
    result, peer = solve_svm(K, signs, 3), SVC(kernel="precomputed", C=3, tol=1e-6).fit(K, signs)
    assert_allclose(K @ result.dual_coef + result.intercept, peer.decision_function(K), atol=1e-3)


def test_an_unreachable_tolerance_warns(cancer):
    with pytest.warns(ConvergenceWarning, match="SVM stopped short"):
        solve_svm(RBF()(cancer[0]), 2 * cancer[1] - 1, 1e4, tol=1e-30)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("nu", [0, 0.1, 1])
def test_ball(cancer, kernel, nu):
    K = kernel(cancer[0])
    result = solve_ball(K, nu)
    unit = result.objective
    assert_allclose(cone_programs.ball_value(K / unit, 1 / (120 * nu) if nu else 1), 1, 1e-6)
    beta = result.dual_coef
    distances = np.diag(K) - 2 * K @ beta + beta @ K @ beta
    assert np.mean(distances > result.radius**2 * (1 + 1e-9)) <= nu
    assert np.mean(distances > result.radius**2 * (1 - 1e-6)) >= nu


class DenseGram:
    """As much of `GramOperator` as the SMO uses, on a plain matrix."""

    def __init__(self, K, backend):
        self.K, self.backend, self.diag, self.capacity = K, backend, K.diagonal(), len(K)

    def product(self, index, v):
        return self.K[:, index] @ v

    def curvatures(self, index, scale, ridge, dtype):
        Q = scale * self.K[np.ix_(index, index)] + np.diag(ridge)
        return (Q.diagonal()[:, None] + Q.diagonal() - 2 * Q).astype(dtype)


def test_the_solver_takes_any_gram_operator(backend, cancer):
    K, signs, costs = RBF()(cancer[0]), 2.0 * cancer[1] - 1, np.full(120, 3.0)
    dual = SVMDual(DenseGram(K, backend), 2.0, 1.0, Hinge.classifying(np.arange(120), signs, costs))
    assert_allclose(dual.solve(1e-7).primal, cone_programs.svm_value(K, signs, costs), 1e-6)


def test_working_sets_that_cannot_hold_the_free_rows_do_not_take_turns(backend, rng):
    X, signs = rng.normal(size=(900, 5)), rng.choice([-1.0, 1.0], 900)
    gram, history = DenseGram(RBF(2.0)(X), backend), History()
    gram.capacity = 300
    dual = SVMDual(gram, 2.0, 1.0, Hinge.classifying(np.arange(900), signs, np.full(900, 10.0)))
    assert maximize(dual, None, 1e-4, history=history).converged
    assert len(history) < 40  # it takes 28 rounds, and twice as many if no rows stay
