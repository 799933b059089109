"""Gai's Theorem 1: the gradient of g, where α and β are unique."""

import numpy as np
import pytest

from . import oracles, symbolic
from .identities import assert_identical, derivative, symbols
from .ledger import holds, proof
from .strategies import KINK, Problem, generators, problems

TOL, STEP = 1e-10, 1e-5


@holds(10, problem=problems(), random=generators)
def test_the_objective_is_that_of_the_primal_problem(problem, random):
    weights = problem.draw_weights(random)
    expected = oracles.objective(problem, weights)
    assert problem.objective(weights) == pytest.approx(expected, rel=oracles.CONE)


@holds(15, problem=problems(definite=True), random=generators)
def test_the_gradient_is_the_slope_on_both_sides(problem, random):
    weights = problem.draw_weights(random)
    direction = weights * random.uniform(-1, 1, len(weights))
    value, slope = problem.objective(weights, TOL), problem.gradient(weights, TOL) @ direction
    # A one-sided difference errs by the solves' gaps over the step, and by the step times the
    # curvature, which grows with the kernel's condition number.
    condition = np.linalg.cond(problem.grams @ weights)
    for step in (-STEP, STEP):  # a central difference would hide a kink
        difference = (problem.objective(weights + step * direction, TOL) - value) / step
        assert abs(difference - slope) <= value * (4 * TOL / STEP + STEP * condition)


@holds(10, problem=problems(), random=generators)
def test_the_gradient_is_orthogonal_to_the_weights(problem, random):
    weights = problem.draw_weights(random)
    # The two terms that cancel are each at most g, and are known to the solves' accuracy.
    assert abs(problem.gradient(weights) @ weights) <= 1e-8 * problem.objective(weights)


@proof
def test_the_formula_is_the_slope_at_fixed_dual_solutions_for_three_kernels():
    theta, q, v, (dual_term,) = symbols("t", 3), symbols("q", 3), symbols("v", 3), symbols("a", 1)
    value, gradient = symbolic.value_and_gradient(theta, dual_term, q, v)
    assert_identical(value, dual_term - theta @ q / (2 * (theta @ v)))
    assert_identical(gradient, derivative(value, theta))


def test_a_low_rank_kernel_has_a_kink():
    left, middle, right = (KINK.objective([1 + step, 1], TOL) for step in (-STEP, 0, STEP))
    assert (middle - left) / STEP == pytest.approx(-0.5, abs=1e-4)
    assert (right - middle) / STEP == pytest.approx(0.5, abs=1e-4)


def test_at_a_zero_weight_the_formula_can_have_the_wrong_sign():
    x, z = np.array([1, 1, 1, -1]), np.array([1, -1, 0, 0])
    problem = Problem.of_columns([x, z], x)
    u, beta = np.array([0.5, 0, 0, -0.5]), np.array([0, 0, 0.5, 0.5])
    assert oracles.ball_bracket(np.outer(x, x), beta) == (1, 1)  # so β is optimal, with r² = 1
    assert np.abs(u).sum() - (u @ x) ** 2 / 2 == pytest.approx(problem.objective([1, 0]))  # and u
    formula = ((u @ x) ** 2 * (beta @ z**2 - (beta @ z) ** 2) - (u @ z) ** 2) / 2
    assert formula == -0.125
    slope = (problem.objective([1, 1e-3]) - problem.objective([1, 0])) / 1e-3
    assert slope == pytest.approx(0.25, abs=1e-3)
