"""The certificate holds on more rows than one working set takes, or one tile, or the cache."""

import warnings

import numpy as np
import pytest
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning

from numkern import RadiusMarginClassifier
from numkern.kernels import RBF, Laplacian, Linear
from numkern.solvers import solve_ball

from . import oracles
from .ledger import holds, press
from .oracles import CONE, ball_bracket
from .strategies import Problem, generators, powers

losses = st.sampled_from(["hinge", "squared_hinge"])


def fit(kernels, problem, X, **options):
    model = RadiusMarginClassifier(kernels, C=problem.C, loss=problem.loss, n_jobs=1, **options)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the gap says as much
        return model.fit(X, problem.y, problem.sample_weight)


def primal_bracket(model, grams, problem):
    """Return the model's own objective, in a ball that is too small and in one that is not."""
    K = grams @ model.weights_
    on_support = K[:, model.support_] @ model.dual_coef_[0] / model.radius_**2
    norm = on_support[model.support_] @ model.dual_coef_[0] / model.radius_**2
    slacks = np.maximum(1 - problem.y * (on_support + model.intercept_[0]), 0)
    radii = np.array(ball_bracket(K, solve_ball(K, n_jobs=1).dual_coef))
    return radii * norm / 2 + problem.costs @ slacks ** (1 + problem.squared)


@holds(3, random=generators, n=st.integers(550, 700), classes=st.integers(2, 3), loss=losses)
def test_linear_views_bracket_the_cone_program(random, n, classes, loss):
    y = random.integers(classes, size=n)
    X = random.normal(size=(n, 6)) + np.outer(y, random.uniform(0, 2, 6)) + 1
    problem = Problem(np.split(X, 3, axis=1), y, 0.1, loss, random.uniform(0.3, 3, n))
    kernels = [Linear(columns=[j, j + 1]) for j in (0, 2, 4)]
    optimum = oracles.optimum(problem)
    early, finished = fit(kernels, problem, X, max_iter=2), fit(kernels, problem, X, tol=1e-4)
    assert finished.duality_gap_ <= 1e-4
    assert optimum <= min(early.objective_, finished.objective_) * (1 + CONE)
    lower = [model.objective_ * (1 - model.duality_gap_) for model in (early, finished)]
    press(max(lower), optimum, CONE)


@pytest.mark.parametrize("memory_limit", [None, "4MB"])
@holds(2, random=generators, n=st.integers(900, 1200), C=powers(-0.5, 0.5), loss=losses)
def test_full_rank_kernels_are_bounded_below_a_better_model(memory_limit, random, n, C, loss):
    X = random.normal(size=(n, 4))
    y = np.where(X[:, 0] * X[:, 1] + 0.3 * random.normal(size=n) > 0, 1, -1)
    problem = Problem([], y, C, loss, random.uniform(0.3, 3, n))
    kernels = [RBF(0.5, columns=[0, 1]), RBF(0.2), Laplacian(0.3)]
    distances = [cdist(Z, Z, "sqeuclidean") for Z in (X[:, :2], X)] + [cdist(X, X, "cityblock")]
    grams = np.exp(-np.dstack(distances) * [0.5, 0.2, 0.3])

    model = fit(kernels, problem, X, tol=1e-2, memory_limit=memory_limit)
    assert model.duality_gap_ <= 1e-2
    assert primal_bracket(model, grams, problem)[0] <= model.objective_ * (1 + 1e-9)
    better = primal_bracket(fit(kernels, problem, X, tol=1e-5), grams, problem)[1]
    press(model.objective_ * (1 - model.duality_gap_), better, 1e-9)
