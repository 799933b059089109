"""Gai's Propositions 1 to 3: no scale and no norm constraint changes the optimum."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import strategies as st

from numkern.solvers import solve_svm

from . import oracles
from .internals import projected_gradient
from .ledger import holds
from .oracles import CONE
from .strategies import KINK, generators, powers, problems

GAP = 1e-3


@holds(25, problem=problems(), random=generators, factor=powers(-12, 12))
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


def test_the_margin_alone_rewards_a_larger_scale():
    K = KINK.grams.sum(axis=2)
    values = [solve_svm(factor * K, KINK.y, KINK.C).objective for factor in (1, 100)]
    assert values == pytest.approx([1, 0.01], rel=1e-5)
    assert [KINK.objective([factor, factor]) for factor in (1, 100)] == pytest.approx([1, 1])


def test_zero_weights_are_outside_the_propositions():
    with pytest.raises(ValueError, match="positive"):
        KINK.objective([0, 0])
