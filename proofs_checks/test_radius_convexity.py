"""Gai's Lemma 1: r²(θ) is convex, monotone and homogeneous of degree 1."""

import numpy as np
import pytest
from hypothesis import strategies as st

from numkern.solvers import solve_ball

from .ledger import holds, press
from .oracles import ball_bracket
from .strategies import generators, powers, problems

TOL = 1e-9


def squared_radius(K):
    """Return the solver's r², once its own dual point has proved it right."""
    ball = solve_ball(K, tol=TOL, n_jobs=1)
    assert ball.dual_coef.min() >= 0
    assert ball.dual_coef.sum() == pytest.approx(1, rel=1e-13)
    assert ball_bracket(K, ball.dual_coef) == pytest.approx(
        (ball.radius**2,) * 2, rel=2 * TOL, abs=0
    )
    return ball.radius**2


@holds(20, problem=problems(), random=generators, share=st.floats(0.01, 0.99))
def test_the_squared_radius_is_convex(problem, random, share):
    first, second = (problem.grams @ problem.draw_weights(random) for _ in range(2))
    chord = share * squared_radius(first) + (1 - share) * squared_radius(second)
    press(squared_radius(share * first + (1 - share) * second), chord, 4 * TOL)


@holds(12, problem=problems(), random=generators, factor=powers(-12, 12))
def test_it_is_monotone_and_homogeneous(problem, random, factor):
    weights = problem.draw_weights(random)
    r2 = squared_radius(problem.grams @ weights)
    scaled = squared_radius(problem.grams @ (factor * weights))
    assert scaled == pytest.approx(factor * r2, rel=4 * TOL, abs=0)
    weights[random.integers(len(weights))] *= random.integers(2) * random.uniform()
    assert squared_radius(problem.grams @ weights) <= r2 * (1 + 4 * TOL)


def test_the_radius_itself_is_not_convex():
    K = np.array([[1.0, -1.0], [-1.0, 1.0]])
    low, middle, high = (squared_radius(theta * K) ** 0.5 for theta in (1, 25, 49))
    assert (low, middle, high) == pytest.approx((1, 5, 7))
