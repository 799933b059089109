"""Xie's Theorem 2: the generalisation bound of sparse coding."""

import mpmath as mp
import numpy as np
import pytest
from hypothesis import strategies as st

from numkern import theory
from numkern.kernels import RBF

from .internals import lasso
from .ledger import holds, press
from .oracles import EPS
from .strategies import generators, powers

LASSO_TOL = 1e-11  # the lasso stops at this share of the largest correlation
GEOMETRY = {"dimension": 2, "cover_constant": 3, "holder_constant": 1}


@holds(
    60,
    sizes=st.tuples(st.integers(2, 10**9), st.integers(1, 10), st.integers(10, 500)),
    geometry=st.tuples(powers(0, 2), powers(0, 2), powers(0, 2), st.floats(0.1, 1)),
    gamma=powers(0, 1),
    overlap=st.floats(0, 0.99),
    x=powers(-1, 2),
)
def test_the_bound_is_theorem_14(sizes, geometry, gamma, overlap, x):
    (n, m, count), (d, c, L, a) = sizes, geometry
    with mp.workdps(30):
        # Hoeffding's inequality for errors in [0, γ], over a cover of precision 1/√n.
        radius = ((1 - mp.mpf(overlap)) / (mp.sqrt(n) * m * gamma**2 * L)) ** (1 / mp.mpf(a))
        cover = (c / radius) ** (d * count)
        deviation = mp.sqrt(mp.log(cover) / (2 * n)) + mp.sqrt(mp.mpf(x) / (2 * n))
        expected = float(gamma * deviation + 2 / mp.sqrt(n))
    options = {"dimension": d, "cover_constant": c, "holder_constant": L, "holder_order": a}
    s = overlap / (m * gamma**2)
    found = theory.dictionary_generalization_bound(
        n, count, s, gamma, np.exp(-x), sparsity=m, **options
    )
    assert found == pytest.approx(expected, rel=50 * EPS / (1 - overlap), abs=0)


@holds(60, random=generators, m=st.integers(2, 6), overlap=st.floats(0, 0.99), gamma=powers(0, 1))
def test_a_small_overlap_keeps_the_best_code_short(random, m, overlap, gamma):
    # This is what the hypothesis μ < 1 is for: short codes make the error Lipschitz in the atoms.
    lengths, cosines = gamma ** random.uniform(size=m), np.triu(random.uniform(-1, 1, (m, m)), 1)
    G = (np.eye(m) + overlap / (m * gamma**2) * (cosines + cosines.T)) * np.outer(lengths, lengths)
    mu = theory.babel(G, m - 1)
    assert mu <= overlap
    values, vectors = np.linalg.eigh(G)
    worst = gamma * values[0] ** 0.5 * vectors[:, 0]  # the correlations of a row of norm γ
    code = lasso(G, worst, 0.0)
    rounding = m * LASSO_TOL * values[-1] / values[0]
    assert np.linalg.norm(G @ code - worst) <= rounding * np.linalg.norm(worst)
    press(code @ code, gamma**2 / (1 - mu), rounding)


@holds(30, random=generators, gamma=powers(-3, 3), apart=powers(-2, 1))
def test_the_rbf_has_the_documented_holder_constant(random, gamma, apart):
    X = apart * random.normal(size=(2, 3)) / gamma**0.5
    squared = 2 - 2 * RBF(gamma)(X)[0, 1]
    assert squared <= 2 * gamma * ((X[0] - X[1]) ** 2).sum() + 20 * EPS


def test_an_overlap_of_one_is_refused():
    assert theory.dictionary_generalization_bound(99, 8, 0.24, 1, 0.1, sparsity=4, **GEOMETRY) > 0
    with pytest.raises(ValueError, match="< 1"):
        theory.dictionary_generalization_bound(99, 8, 0.25, 1, 0.1, sparsity=4, **GEOMETRY)


def test_a_lasso_code_is_not_the_best_sparse_code():
    code = lasso(np.eye(2), [1.0, 0.0], 0.25)
    assert code == pytest.approx([0.75, 0])  # the best code of one atom is (1, 0)
