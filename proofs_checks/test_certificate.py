"""g is quasi-convex, and `duality_gap_` brackets its global minimum."""

import warnings

import numpy as np
import pytest
import z3
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning

from numkern.solvers import solve_ball, solve_svm

from . import oracles, symbolic
from .inequalities import prove_on_every_path, reals
from .internals import rough_model
from .ledger import holds, press, proof
from .oracles import CONE
from .strategies import KINK, Problem, generators, powers, problems

solvers = st.sampled_from(["newton", "projected_gradient"])
any_classes = st.sampled_from([2, 3]).flatmap(lambda count: problems(classes=count))


def feasible_point(problem, random):
    """Return an α and a β that have nothing to do with the optimum, often at their bounds."""
    n, positive = len(problem.y), problem.y > 0
    alpha = problem.costs * random.uniform(0.01, 2, n).clip(max=None if problem.squared else 1)
    sums = np.where(positive, alpha[positive].sum(), alpha[~positive].sum())
    beta = random.dirichlet(np.full(n, 10 ** random.uniform(-2, 1)))
    return alpha * sums.min() / sums * 10 ** random.uniform(-2, 0), beta


def plain_bound(problem, alpha, beta):
    u = alpha * problem.y
    q = np.array([((u @ F) ** 2).sum() for F in problem.features])
    v = np.array([beta @ ((F - beta @ F) ** 2).sum(axis=1) for F in problem.features])
    ridge = problem.squared * (alpha**2 / (4 * problem.costs)).sum()
    return alpha.sum() - ridge - (q / v).max() / 2


def solution(problem, weights):
    K = problem.grams @ weights
    ball = solve_ball(K, n_jobs=1)
    svm = solve_svm(K / ball.objective, problem.y, tol=1e-8, n_jobs=1, **problem.options)
    return np.abs(svm.dual_coef), ball.dual_coef


@holds(12, problem=problems(), random=generators)
def test_every_feasible_point_gives_a_lower_bound(problem, random):
    best, other = solution(problem, problem.fit().weights_), feasible_point(problem, random)
    bounds = [
        problem.lower_bound(*((1 - t) * a + t * b for a, b in zip(best, other, strict=True)))
        for t in (0, 1e-3, 0.1, 0.5, 1)
    ]
    press(max(bounds), oracles.optimum(problem), CONE)


@holds(15, problem=problems(), random=generators)
def test_the_bound_is_at_least_the_plain_formula(problem, random):
    alpha, beta = feasible_point(problem, random)
    beta = 0.9 * beta + 0.1 / len(beta)  # keeps v away from 0, where the plain formula is noise
    plain, bound = plain_bound(problem, alpha, beta), problem.lower_bound(alpha, beta)
    assert plain - 1e-10 * (abs(plain) + alpha.sum()) <= bound
    assert bound <= problem.objective(problem.draw_weights(random)) * (1 + 2e-8)


@holds(10, problem=any_classes, solver=solvers, max_iter=st.integers(1, 4))
def test_a_fit_brackets_the_optimum_wherever_it_stops(problem, solver, max_iter):
    optimum = oracles.optimum(problem)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        early = problem.fit(solver=solver, max_iter=max_iter)
    finished = problem.fit(tol=1e-4)
    assert finished.duality_gap_ <= 1e-4
    for model in (early, finished):
        assert model.objective_ * (1 - model.duality_gap_) <= optimum * (1 + CONE)
        assert optimum <= model.objective_ * (1 + CONE)


@holds(20, problem=problems(), random=generators, tol=powers(-3, 0.5))
def test_half_converged_solves_still_bound_it_from_above(problem, random, tol):
    weights = problem.draw_weights(random)
    reported, coefficients, intercept = rough_model(problem, weights, tol)
    # The model's own objective, in the true ball. Comparing with g alone leaves too much slack.
    K = problem.grams @ weights
    slacks = np.maximum(1 - problem.y * (K @ coefficients + intercept), 0)
    norm, r2 = coefficients @ K @ coefficients, solve_ball(K, n_jobs=1).objective
    held = r2 * norm / 2 + problem.costs @ slacks ** (1 + problem.squared)
    assert problem.objective(weights) <= held * (1 + 4e-8)
    press(held, reported, 1e-9)


@holds(12, problem=problems(), random=generators, share=st.floats(0.01, 0.99))
def test_the_objective_is_quasi_convex(problem, random, share):
    first, second = problem.draw_weights(random), problem.draw_weights(random)
    first[0] = second[-1] = 0
    ends = max(problem.objective(first), problem.objective(second))
    press(problem.objective(share * first + (1 - share) * second), ends, 4e-8)


@proof
def test_the_bound_is_below_its_cut_at_every_feasible_weight_of_two_kernels():
    dual_term, q, v, theta = z3.Real("dual_term"), reals("q", 2), reals("v", 2), reals("theta", 2)
    # A scaled kernel alone has an r² of at least 1/4, so r² ≤ 1 keeps its weight within 4.
    feasible = [x >= 0 for x in (*q, *v, *theta)] + [x <= 4 for x in theta] + [v @ theta <= 1]
    prove_on_every_path(
        feasible, lambda: symbolic.certified_bound(dual_term, q, v) <= dual_term - q @ theta / 2
    )


def test_the_objective_is_not_convex():
    problem = Problem.of_columns([[1, -1, 1, -1], [1, 1, -1, -1]], [1, -1, 1, -1], C=0.25)
    low, middle, high = (problem.objective([1, t]) for t in (0, 3, 6))
    assert (low, middle, high) == pytest.approx((1 / 2, 7 / 8, 13 / 14))
    assert middle > (low + high) / 2


def test_at_a_kink_one_solve_does_not_close_the_gap():
    alpha, optimal_betas = np.full(4, 0.5), np.array([[4, 4, 1, 1], [1, 1, 4, 4]]) / 10
    for beta in optimal_betas:
        assert oracles.ball_bracket(KINK.grams.sum(axis=2), beta) == pytest.approx((1, 1))
        assert plain_bound(KINK, alpha, beta) == pytest.approx(-0.5)
    assert KINK.lower_bound(alpha, optimal_betas[0]) < 0
    assert KINK.lower_bound(alpha, optimal_betas.mean(axis=0)) == pytest.approx(1)
    model = KINK.fit(tol=1e-6)
    assert model.objective_ == pytest.approx(1, rel=2e-6)
    assert model.duality_gap_ <= 1e-6
