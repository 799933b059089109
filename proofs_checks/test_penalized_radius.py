"""Gai's Proposition 4: the optimum also solves a convex problem with a price on r²."""

import numpy as np
import pytest

from numkern.solvers import solve_ball, solve_svm

from . import oracles
from .ledger import holds
from .strategies import Problem, powers, problems

GAP = 1e-5


def machine(problem, weights, C):
    """Return the squared-hinge SVM's value and ‖w‖² at the cost C."""
    K = problem.grams @ weights
    svm = solve_svm(
        K, problem.y, C, loss=problem.loss, sample_weight=problem.sample_weight, tol=1e-10
    )
    return svm.objective, svm.dual_coef @ K @ svm.dual_coef


@holds(12, problem=problems(definite=True, losses=["squared_hinge"]), r2=powers(-1, 1))
def test_the_optimum_solves_the_convex_problem(problem, r2):
    # Definite kernels make w ≠ 0. The radius is not left at 1, which would hide C₂.
    model = problem.fit(tol=GAP)
    weights = model.weights_ * r2 / model.radius_**2
    assert solve_ball(problem.grams @ weights).radius ** 2 == pytest.approx(r2, rel=GAP)
    C2 = problem.C / r2
    value, norm = machine(problem, weights, C2)
    C1 = norm / (2 * r2)
    # θ need not be unique, so compare objectives. Both C₁ and θ are only as good as the gap.
    expected = oracles.penalized_optimum(problem, C1, C2)
    assert value + C1 * r2 == pytest.approx(expected, rel=2 * GAP + oracles.CONE)


@pytest.mark.parametrize("C1", [1e-3, 1.0])
@pytest.mark.parametrize("C2", [0.1, 10.0])
def test_it_fails_where_the_best_classifier_is_constant(C1, C2):
    problem = Problem.of_columns([[-1, 0, 1]], [1, -1, 1], loss="squared_hinge")
    assert problem.fit().objective_ == pytest.approx(problem.objective([1.0]), rel=1e-3)
    value, norm = machine(problem, np.ones(1), C2)
    assert norm == pytest.approx(0, abs=1e-8)
    # θ = 1 is optimal for g, but θ = 0 saves the whole price of its radius.
    assert oracles.penalized_optimum(problem, C1, C2) == pytest.approx(value, rel=oracles.CONE)
