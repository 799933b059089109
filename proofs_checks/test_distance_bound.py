"""Xie's Lemma 5: a learned squared distance is at most J = 4B²B′²((K − 1)s + 1)."""

import numpy as np
import pytest
from hypothesis import strategies as st

from numkern import KernelMetricLearner, theory
from numkern.kernels import RBF, Linear

from .internals import pair_distances
from .ledger import holds, press
from .oracles import EPS
from .strategies import equiangular, functions, generators, powers


@holds(60, W=functions(), random=generators, norm=powers(-6, 6), noise=st.floats(0, 2))
def test_the_bound_holds(W, random, norm, noise):
    # The pair is near the worst: opposite ends of the direction that W stretches most.
    rows = np.outer([1, -1], np.linalg.svd(W)[0][:, 0]) + noise * random.normal(size=(2, len(W)))
    rows *= norm / np.linalg.norm(rows, axis=1).max()
    distance = pair_distances(rows @ W, [[0, 1]]).item()
    press(distance, theory.distance_bound(W.T @ W, norm), 10 * W.size * EPS)


@holds(20, count=st.integers(1, 8), s=st.floats(0, 0.999), B=powers(-6, 6), norm=powers(-6, 6))
def test_opposite_rows_under_a_linear_kernel_reach_it(count, s, B, norm):
    W = B * np.linalg.cholesky(equiangular(count, s)).T
    x = norm * W.sum(axis=1) / np.linalg.norm(W.sum(axis=1))
    distance = pair_distances(np.array([x, -x]) @ W, [[0, 1]]).item()
    expected = theory.distance_bound(W.T @ W, norm)
    assert distance == pytest.approx(expected, rel=10 * W.size * EPS, abs=0)


@pytest.mark.parametrize(("kernel", "share"), [(Linear(), 1), (RBF(), 0.5)], ids=["linear", "rbf"])
def test_a_fitted_model_obeys_it_and_a_non_negative_kernel_halves_it(kernel, share):
    X = np.random.default_rng(0).normal(size=(40, 3))
    model = KernelMetricLearner(2, kernel=kernel, random_state=0).fit(X, X[:, 0] > 0)
    pairs = np.argwhere(np.ones((40, 40))).tolist()
    largest = pair_distances(model.transform(X), pairs).max()
    bound = theory.distance_bound(model.gram_, kernel.diag(X).max() ** 0.5)
    assert 0 < largest <= share * bound
