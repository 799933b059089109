"""From the margin alone too, `duality_gap_` brackets the global minimum, under any ℓp norm."""

import warnings
from dataclasses import replace
from itertools import combinations

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning

from numkern import MultipleKernelClassifier

from .ledger import holds, press
from .oracles import CONE, solve_cone_program
from .strategies import generators, problems

GAP = 1e-4
any_classes = st.sampled_from([2, 3]).flatmap(lambda count: problems(classes=count))


def optimum(problem, p):
    """Solve the primal over θ and the classifiers; numkern works on the dual."""
    theta, total = cp.Variable(len(problem.features), nonneg=True), 0
    for first, second in combinations(np.unique(problem.y), 2):
        signs = 1.0 * (problem.y == second) - (problem.y == first)
        parts = [cp.Variable(F.shape[1]) for F in problem.features]
        values = np.hstack(problem.features) @ cp.hstack(parts) + cp.Variable()
        slacks = cp.pos(1 - cp.multiply(signs, values))[signs != 0]
        total += sum(cp.quad_over_lin(part, theta[j]) for j, part in enumerate(parts)) / 2
        total += problem.costs[signs != 0] @ (cp.square(slacks) if problem.squared else slacks)
    return solve_cone_program(cp.Problem(cp.Minimize(total), [cp.pnorm(theta, p) <= 1]))


def fit(problem, **options):
    model = MultipleKernelClassifier("precomputed", C=problem.C, loss=problem.loss, **options)
    return model.set_params(n_jobs=1).fit(problem.grams, problem.y, problem.sample_weight)


@pytest.mark.parametrize("p", [1, 1.5, 4, np.inf])
@holds(5, problem=any_classes, random=generators, max_iter=st.integers(1, 3))
def test_a_fit_brackets_the_optimum_wherever_it_stops(p, problem, random, max_iter):
    # This problem depends on the kernels' scales, so they must be within the oracle's reach.
    features = [F * random.uniform(0.3, 3) / np.abs(F).max() for F in problem.features]
    problem = replace(problem, features=features)
    expected = optimum(problem, p)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        early = fit(problem, p=p, max_iter=max_iter)
    finished = fit(problem, p=p, tol=GAP)
    assert finished.duality_gap_ <= GAP
    for model in (early, finished):
        assert np.linalg.norm(model.weights_, p) == pytest.approx(1)
        assert expected <= model.objective_ * (1 + CONE)
    if len(finished.classes_) == 2:
        q = [((finished.dual_coef_ @ F[finished.support_]) ** 2).sum() for F in features]
        norms = finished.weights_ * q
        assert finished.shares_ * norms.sum() == pytest.approx(norms, rel=1e-6, abs=1e-9)
    lower = [model.objective_ * (1 - model.duality_gap_) for model in (early, finished)]
    press(max(lower), expected, CONE)
