"""Eq. (45): the Babel function is at most m·B²·s, and that is tight."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import strategies as st

from numkern import theory

from .ledger import holds, press
from .oracles import EPS, largest_cosine
from .strategies import functions, generators, powers


@holds(60, W=functions())
def test_babel_is_the_maximum_over_all_subsets(W):
    G, count = W.T @ W, W.shape[1]
    for m in range(count):
        sums = (
            sum(abs(G[i, j]) for j in subset)
            for i in range(count)
            for subset in combinations(set(range(count)) - {i}, m)
        )
        assert theory.babel(G, m) == pytest.approx(max(sums), rel=2 * count * EPS, abs=0)


@holds(60, W=functions())
def test_the_cosines_are_those_of_the_functions(W):
    units = W / np.where(W.any(axis=0), np.linalg.norm(W, axis=0), 1)
    expected, rounding = units.T @ units + np.diag(~W.any(axis=0)), 10 * len(W) * EPS
    assert np.abs(theory.cosines(W.T @ W) - expected).max() <= rounding
    assert abs(theory.coherence(W.T @ W) - largest_cosine(W)) <= rounding


@holds(120, W=functions(), share=st.floats(0, 1))
def test_the_bound_holds(W, share):
    G, m = W.T @ W, int(np.ceil(share * (W.shape[1] - 1)))
    press(theory.babel(G, m), m * G.diagonal().max() * theory.coherence(G), 10 * len(G) * EPS)


@holds(40, random=generators, count=st.integers(2, 9), share=powers(-6, 0), size=powers(-12, 12))
def test_equal_norms_and_cosines_of_any_signs_reach_it(random, count, share, size):
    signs, s = np.triu(random.choice([-1, 1], (count, count)), 1), share / (count - 1)
    G, m = size * (np.eye(count) + s * (signs + signs.T)), random.integers(1, count)
    assert theory.babel(G, m) == pytest.approx(m * size * s, rel=10 * count * EPS, abs=0)
