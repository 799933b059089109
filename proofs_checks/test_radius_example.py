"""Gai's example: p kernels of radius B mix to r² = B²·max θ_j."""

import numpy as np
import pytest
from hypothesis import strategies as st

from numkern.solvers import solve_ball

from .ledger import holds
from .strategies import powers

TOL = 1e-10


def squared_radius(weights, B):
    K = np.kron(np.diag(weights), B**2 * np.array([[1, -1], [-1, 1]]))
    return solve_ball(K, tol=TOL, n_jobs=1).radius ** 2


@holds(40, weights=st.lists(powers(-3, 0), min_size=1, max_size=8), B=powers(-6, 6))
def test_the_heaviest_kernel_sets_the_radius(weights, B):
    assert squared_radius(weights, B) == pytest.approx(B**2 * max(weights), rel=2 * TOL, abs=0)


@pytest.mark.parametrize("p", [1, 2, 50])
def test_the_uniform_mix_has_exactly_one_pth(p):
    assert squared_radius(np.full(p, 1 / p), 3.0) == pytest.approx(9 / p, rel=2 * TOL)
