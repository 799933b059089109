"""The regressors' `duality_gap_` brackets the global minimum under the ε-insensitive loss."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning

from numkern import MultipleKernelRegressor, RadiusMarginRegressor
from numkern.solvers import solve_ball

from . import oracles
from .ledger import holds, press
from .oracles import CONE
from .strategies import generators, problems

hinge_problems = problems(losses=("hinge",))
# A wider tube could hold every row, and the optimum would be 0.
epsilons = st.sampled_from([0, 0.1, 0.3])


def targets(problem, random):
    """Return a y far from 0, and its standardised form."""
    y = 50 + 7 * (problem.y + random.normal(size=len(problem.y)))
    centered = y - np.average(y, weights=problem.costs)
    return y, centered / np.average(centered**2, weights=problem.costs) ** 0.5


def assert_brackets(model, problem, y, optimum):
    model.set_params(kernels="precomputed", C=problem.C, n_jobs=1)
    for max_iter in (1, 2, 1000):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.set_params(max_iter=max_iter).fit(problem.grams, y, problem.sample_weight)
        assert optimum <= model.objective_ * (1 + CONE)
        assert model.objective_ * (1 - model.duality_gap_) <= optimum * (1 + CONE)
    assert model.duality_gap_ <= model.tol
    press(model.objective_ * (1 - model.duality_gap_), optimum, CONE)


@holds(10, problem=hinge_problems, random=generators, epsilon=epsilons)
def test_a_radius_margin_fit_brackets_the_optimum_wherever_it_stops(problem, random, epsilon):
    y, standardised = targets(problem, random)
    optimum = oracles.regression_optimum(problem.features, standardised, problem.costs, epsilon)
    assert_brackets(RadiusMarginRegressor(epsilon=epsilon, tol=1e-4), problem, y, optimum)


@holds(10, problem=hinge_problems, random=generators, epsilon=epsilons)
def test_a_margin_only_fit_does_too(problem, random, epsilon):
    problem = replace(problem, features=[F / np.abs(F).max() for F in problem.features])
    y, standardised = targets(problem, random)
    optimum = oracles.margin_regression_optimum(
        problem.features, standardised, problem.costs, epsilon
    )
    assert_brackets(MultipleKernelRegressor(epsilon=epsilon, tol=1e-4), problem, y, optimum)


@holds(10, problem=hinge_problems, random=generators, epsilon=epsilons)
def test_the_objective_is_that_of_the_model_in_the_units_of_y(problem, random, epsilon):
    y, standardised = targets(problem, random)
    deviation = np.ptp(y) / np.ptp(standardised)
    model = RadiusMarginRegressor("precomputed", C=problem.C, epsilon=epsilon, tol=1e-6, n_jobs=1)
    K = model.fit(problem.grams, y, problem.sample_weight).kernel_(problem.grams)
    u = model.dual_coef_[0] / deviation
    norm = u @ K[np.ix_(model.support_, model.support_)] @ u
    errors = np.abs(model.predict(problem.grams) - y) / deviation
    held = solve_ball(K, n_jobs=1).objective * norm / 2 + problem.costs @ (errors - epsilon).clip(0)
    assert held == pytest.approx(model.objective_, rel=1e-5)
