"""Gai's Propositions 1 to 3: no scale and no norm constraint changes the optimum."""

from dataclasses import replace

import numpy as np
import pytest
import z3
from hypothesis import strategies as st

from numkern.solvers import solve_svm

from . import oracles, symbolic
from .identities import assert_identical, symbols
from .inequalities import prove_on_every_path, reals
from .internals import projected_gradient
from .ledger import holds, proof
from .oracles import CONE
from .strategies import KINK, generators, powers, problems

GAP = 1e-3


@holds(12, problem=problems(), random=generators, factor=powers(-12, 12))
def test_scaling_the_weights_leaves_the_objective(problem, random, factor):
    weights = problem.draw_weights(random)
    assert problem.objective(factor * weights) == pytest.approx(
        problem.objective(weights), rel=4e-8
    )


@holds(10, problem=problems())
def test_projected_gradient_reaches_one_optimum_under_each_norm(problem):
    optimum = oracles.optimum(problem)
    for norm, order in (("l1", 1), ("l2", 2), (None, None)):
        iterate, weights = projected_gradient(problem, norm, GAP)
        assert iterate.min() >= 0
        if order:
            assert np.linalg.norm(iterate, order) == pytest.approx(1, rel=1e-10)
        assert 1 - CONE <= problem.objective(weights) / optimum <= 1 / (1 - GAP) + CONE


@holds(
    10,
    problem=problems(),
    random=generators,
    solver=st.sampled_from(["newton", "projected_gradient"]),
)
def test_rescaling_the_kernels_leaves_the_optimum(problem, random, solver):
    factors = 10 ** random.uniform(-6, 6, len(problem.features))
    features = [F * factor for F, factor in zip(problem.features, factors, strict=True)]
    model = replace(problem, features=features).fit(solver=solver, tol=GAP, max_iter=5000)
    reached = problem.objective(model.weights_ * factors**2)
    assert 1 - CONE <= reached / oracles.optimum(problem) <= 1 / (1 - GAP) + CONE


@proof
def test_the_dual_value_ignores_the_scale_of_three_weights():
    theta, q, v, (dual_term, c) = symbols("t", 3), symbols("q", 3), symbols("v", 3), symbols("a", 2)
    value, _ = symbolic.value_and_gradient(theta, dual_term, q, v)
    assert_identical(symbolic.value_and_gradient(c * theta, dual_term, q, v)[0], value)


@proof
def test_the_projection_of_three_weights_is_the_nearest_point_of_the_simplex():
    theta = reals("theta", 3)

    def conclusion():
        x = symbolic.onto_simplex(theta)
        # At the nearest point, only the weights that were lowered the most are positive.
        lowered = theta - x
        nearest = [z3.Implies(x[i] > 0, lowered[i] >= other) for i in range(3) for other in lowered]
        return z3.And(x.sum() == 1, *(weight >= 0 for weight in x), *nearest)

    prove_on_every_path([], conclusion)


def test_the_margin_alone_rewards_a_larger_scale():
    K = KINK.grams.sum(axis=2)
    values = [solve_svm(factor * K, KINK.y, KINK.C).objective for factor in (1, 100)]
    assert values == pytest.approx([1, 0.01], rel=1e-5)
    assert [KINK.objective([factor, factor]) for factor in (1, 100)] == pytest.approx([1, 1])


def test_zero_weights_are_outside_the_propositions():
    with pytest.raises(ValueError, match="positive"):
        KINK.objective([0, 0])
