"""The members against slow and obvious versions, and what it takes to add one."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import fractional_matrix_power
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

import numkern
from numkern._auto import _members
from numkern._auto._members import Job
from numkern._auto._members._gaussian import Trial
from numkern._auto._members._steered import Steered
from numkern._gp import LearnedKernel, StationaryTerm, hinge_fit
from numkern.backends import to_host
from tests.auto.problems import KERNEL, LAYOUT, regressor, training_set


def squared_hinge(K, y, mass, ridge):
    """Return the coefficients that minimise Σ mass·(1 − yf)₊² + ridge·‖f‖², by plain descent."""
    root = np.linalg.cholesky(K + 1e-9 * np.eye(len(K)))

    def objective(w):
        slack = np.maximum(1 - y * (root @ w), 0)
        return mass @ slack**2 + ridge * w @ w, 2 * (ridge * w - root.T @ (mass * y * slack))

    w = minimize(objective, 0 * y, jac=True, method="BFGS", options={"gtol": 1e-8}).x
    return mass * y * np.maximum(1 - y * (root @ w), 0) / ridge


def test_the_hinge_fit_is_the_minimiser_and_its_held_out_values_are_refits(backend, rng):
    data = training_set(40, rng, classes=True)
    on_device = KERNEL.gram(data.points[None], backend)
    K = to_host(on_device)[0].astype(float)
    fit = hinge_fit(data, on_device, KERNEL, np.ones(data.Y.shape, bool), backend)
    y = data.Y[:, 0].astype(float)
    exact = squared_hinge(K, y, data.mass, KERNEL.ridge)
    assert 3 < np.count_nonzero(exact == 0) < 30
    assert_allclose(fit.coefficients[:, 0], exact, atol=1e-3)

    checked = []
    for k in range(40):
        refit = squared_hinge(K, y, data.mass * (np.arange(40) != k), KERNEL.ridge)
        # The formula is exact as long as no other point crosses the margin.
        if np.array_equal(np.delete(refit != 0, k), np.delete(exact != 0, k)):
            assert_allclose(fit.held_out[0, k, 0], K[k] @ refit, atol=1e-3)
            checked.append(exact[k] != 0)
    assert 5 <= sum(checked) < len(checked)


@pytest.mark.parametrize("n", [6, 60], ids=["wide", "tall"])
def test_the_steered_metric_is_a_power_of_the_gradients_outer_product(n, backend, rng):
    data = training_set(n, rng)
    data.points[:, LAYOUT.codes] = np.arange(n)[:, None] % (3 if n == 6 else 4)
    data.points[:, :3] *= 2
    data = replace(data, points=np.delete(data.points, [7, 8], axis=1))
    data = replace(data, layout=replace(LAYOUT, block_widths=()))
    if n == 6:  # more columns than points
        noise = rng.normal(size=(n, 5)).astype(np.float32)
        points = np.hstack(
            [data.points[:, :3], noise, data.points[:, :3], noise, data.points[:, 6:]]
        )
        data = replace(data, points=points, layout=replace(data.layout, numbers=8))
    plain = LearnedKernel((StationaryTerm.isotropic(data, True, 1.0),), 0.1)
    job = Job(data, None, None, None, None, None, backend, None)
    steered = Steered().learn(job, Trial(plain, None, None))

    codes = data.points[:, data.layout.codes]
    X = np.hstack([data.points[:, data.layout.smooth], 1.5 * (codes == np.unique(codes))]) * 1.0
    typical = cdist(X, X, "sqeuclidean").mean()

    def gaussian(A):
        return 1 + np.exp(-cdist(A, X, "sqeuclidean") / typical)

    a = np.linalg.solve(gaussian(X) + np.diag(0.1 / data.mass), data.Y)
    steps = 1e-5 * np.eye(X.shape[1])
    gradients = np.array([((gaussian(X + h) - gaussian(X - h)) @ a).ravel() for h in steps])
    G = gradients @ gradients.T
    metric = fractional_matrix_power(G / G.trace() + 1e-12 * np.eye(len(G)), 0.75).real
    distances = cdist(X, X, "mahalanobis", VI=metric) ** 2
    expected = 1 + np.exp(-distances / distances.mean())
    assert_allclose(to_host(steered.gram(data.points[None], backend))[0], expected, atol=1e-3)


def test_the_contributors_recipe_adds_a_member(monkeypatch, tmp_path, rng):
    page = (Path(__file__).parents[2] / "docs" / "contributing.md").read_text()
    (recipe,) = re.findall(r"```py\n(.*?)```", page, re.S)
    names = {}
    exec(recipe, names)
    X = rng.normal(size=(60, 20))
    y = X.sum(axis=1) + rng.normal(size=60)
    members = [*_members.SMALL, names["Smooth"]()]
    monkeypatch.setattr("numkern._auto._model.SMALL", members)
    model = regressor().fit(X, y)
    blend = model._model.blends[0]
    assert blend.predictors[-1].kernel.ridge == 1e-3
    assert blend.shares[0, -1] > 0.1
    numkern.save(model, tmp_path / "model")
    assert_allclose(numkern.load(tmp_path / "model").predict(X), model.predict(X))
