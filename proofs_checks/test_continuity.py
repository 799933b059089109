"""Gai's Lemma 2: unique minimisers, and the gradient, are continuous where a support changes."""

import numpy as np
import pytest
from hypothesis import strategies as st

from numkern.solvers import solve_ball, solve_svm

from .ledger import holds
from .strategies import Problem, generators

TOL, RIDGE, HALVINGS = 1e-10, 0.1, 14


@st.composite
def paths(draw):
    """Two definite kernels. Row 0 is far out on its own side in one, and central in the other."""
    random, n = draw(generators), draw(st.integers(5, 8))
    y, features = (-1) ** np.arange(n), []
    for position in (3.0, 0.2):
        x = y * random.uniform(0.9, 1.1, n)
        x[0] = position
        features.append(np.column_stack([x, RIDGE**0.5 * np.eye(n)]))
    return Problem(features, y, 30.0, draw(st.sampled_from(["hinge", "squared_hinge"])))


def solve(problem, t):
    K = problem.grams @ [1 - t, t]
    ball = solve_ball(K, tol=TOL, n_jobs=1)
    svm = solve_svm(K / ball.objective, problem.y, problem.C, loss=problem.loss, tol=TOL, n_jobs=1)
    return {
        "K": K,
        "r2": ball.objective,
        "beta": ball.dual_coef,
        "u": svm.dual_coef,
        "g": svm.objective,
    }


@pytest.mark.parametrize("dual", ["u", "beta"])
@holds(3, problem=paths())
def test_nothing_jumps_where_a_row_enters_a_support(dual, problem):
    def supports(t):
        return solve(problem, t)[dual][0] != 0

    low, high, at_low = 0.0, 1.0, supports(0.0)
    assert supports(high) != at_low
    for _ in range(HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if supports(middle) == at_low else (low, middle)
    a, b, norm = solve(problem, low), solve(problem, high), np.linalg.norm

    # A strongly concave problem's maximiser moves by at most the change of slope over the
    # modulus, and an inexact one is off by at most the root of twice its gap over the modulus.
    change, modulus = a["K"] - b["K"], RIDGE / a["r2"]
    beta_move = norm(np.diag(change) - 2 * change @ b["beta"]) / (2 * RIDGE)
    assert norm(a["beta"] - b["beta"]) <= beta_move + 2 * (TOL / modulus) ** 0.5
    u_move = norm((a["K"] / a["r2"] - b["K"] / b["r2"]) @ b["u"]) / modulus
    assert norm(a["u"] - b["u"]) <= u_move + 2 * (2 * TOL * a["g"] / modulus) ** 0.5

    # The gradient is a smooth function of u and β, so it moves in proportion to them.
    moved = norm(a["u"] - b["u"]) / norm(a["u"]) + norm(a["beta"] - b["beta"]) + high - low
    size = max(norm(F, 2) ** 2 for F in problem.features) / a["r2"]
    jump = problem.gradient([1 - low, low], TOL) - problem.gradient([1 - high, high], TOL)
    assert np.abs(jump).max() <= 4 * size * (norm(a["u"]) ** 2 + a["g"]) * moved


def test_a_minimiser_that_is_not_unique_jumps():
    def beta(t):
        return solve_ball(np.kron(np.diag([1, t]), [[1, -1], [-1, 1]]), tol=TOL).dual_coef

    assert beta(1 - 1e-6) == pytest.approx([0.5, 0.5, 0, 0], abs=1e-3)
    assert beta(1 + 1e-6) == pytest.approx([0, 0, 0.5, 0.5], abs=1e-3)
