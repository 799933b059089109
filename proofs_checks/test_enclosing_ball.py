"""Any centre brackets the squared radius, and the soft ball leaves out at most a share ν."""

import numpy as np
import pytest
from hypothesis import strategies as st

from numkern.solvers import solve_ball

from .internals import warm_radius
from .ledger import holds, press
from .oracles import ball_bracket
from .strategies import Problem, generators, powers

TOL = 1e-9
sizes = st.integers(3, 60)


def cloud(random, n):
    """Return off-centre features with rows of very unequal lengths."""
    return random.normal(size=(n, 3)) * random.lognormal(0, 0.7, (n, 1)) + random.normal(size=3)


@holds(40, random=generators, n=sizes, tol=powers(-4, 0.5))
def test_after_a_warm_start_the_upper_radius_covers_every_row(random, n, tol):
    problem = Problem([cloud(random, n) for _ in range(3)], np.resize([1, -1], n), C=1.0)
    # Other rows lie farthest out under each kernel, so the start's support misleads.
    earlier, weights = (problem.draw_weights(random) * [1, 0.1, 0.01][::way] for way in (1, -1))
    lower, upper, beta = warm_radius(problem, earlier, weights, tol)
    assert beta.min() >= 0
    assert beta.sum() == pytest.approx(1, rel=1e-12)
    assert (lower, upper) == pytest.approx(ball_bracket(problem.grams @ weights, beta), rel=1e-10)
    press(upper, lower * (1 + tol), 1e-10)


@holds(30, random=generators, n=sizes, nu=st.floats(0.05, 0.9), size=powers(-6, 6))
def test_the_soft_ball_is_optimal_and_leaves_out_at_most_its_share(random, n, nu, size):
    F, weights = size * cloud(random, n), random.uniform(0.3, 3, n)
    ball = solve_ball(F @ F.T, nu, sample_weight=weights, tol=TOL, n_jobs=1)
    beta, caps = ball.dual_coef, weights / (nu * weights.sum())
    assert beta.sum() == pytest.approx(1, rel=1e-12)
    assert ((beta >= 0) & (beta <= caps * (1 + 1e-12))).all()

    distances, r2 = ((F - beta @ F) ** 2).sum(axis=1), ball.radius**2
    rounding = 1e-12 * (F**2).sum(axis=1).max()
    assert ball.objective == pytest.approx(beta @ distances, abs=rounding, rel=0)
    primal = r2 + caps @ np.maximum(distances - r2, 0)
    assert primal == pytest.approx(ball.objective, rel=2 * TOL, abs=rounding * caps.sum())
    assert weights[distances > r2 + rounding].sum() <= nu * weights.sum() * (1 + 1e-12)
