"""Eq. (40): λmax(G) ≤ B² + μ_{K−1} ≤ B²((K − 1)s + 1), and both are tight."""

import numpy as np
import pytest
from hypothesis import strategies as st

from numkern import theory

from .ledger import holds, press
from .oracles import EPS, largest_cosine
from .strategies import equiangular, functions, powers


def gershgorin(G):
    return G.diagonal().max() + theory.babel(G, len(G) - 1)


@holds(150, W=functions())
def test_the_bounds_hold(W):
    G, norm, rounding = W.T @ W, np.linalg.norm(W, 2) ** 2, 10 * W.size * EPS
    assert norm <= gershgorin(G) * (1 + rounding)
    assert gershgorin(G) <= theory.operator_norm_bound(G) * (1 + rounding)
    press(norm, theory.operator_norm_bound(G), rounding)


@holds(40, W=functions())
def test_the_bound_is_the_stated_one_at_unequal_norms(W):
    longest, count = max(f @ f for f in W.T), W.shape[1]
    stated = longest * ((count - 1) * largest_cosine(W) + 1)
    found = theory.operator_norm_bound(W.T @ W)
    assert found == pytest.approx(stated, rel=10 * W.size * EPS, abs=0)


@holds(40, count=st.integers(1, 12), cosine=st.floats(0, 1), size=powers(-12, 12))
def test_equal_norms_and_cosines_reach_them(count, cosine, size):
    G = size * equiangular(count, cosine)
    largest = pytest.approx(np.linalg.eigvalsh(G)[-1], rel=10 * count * EPS, abs=0)
    assert gershgorin(G) == largest
    assert theory.operator_norm_bound(G) == largest
