"""Σ min / Σ max is the chance that two min-hashes agree, and so is positive semi-definite."""

from itertools import permutations

import numpy as np
from hypothesis import strategies as st

from numkern.kernels import Tanimoto

from .ledger import holds
from .oracles import least_eigenvalue
from .strategies import generators, powers


@holds(60, random=generators, kind=st.sampled_from(["bits", "counts", "reals"]), rate=powers(-2, 1))
def test_it_is_positive_semidefinite(random, kind, rate):
    X = random.poisson(rate, (30, random.integers(1, 80)))
    X = {"bits": rate < X, "counts": X, "reals": X * random.lognormal(0, 3, X.shape)}[kind]
    assert least_eigenvalue(Tanimoto()(X)) >= -1e-13


@holds(30, random=generators, top=st.integers(1, 2))
def test_it_is_the_chance_that_min_hashes_agree(random, top):
    X = random.integers(top + 1, size=(6, 3))
    X[0] = 0
    sets = [{(d, level) for d in range(3) for level in range(row[d])} for row in X]
    agreements = []
    for order in permutations(set().union(*sets)):
        hashes = [next((item for item in order if item in own), None) for own in sets]
        agreements.append([[a == b for b in hashes] for a in hashes])
    np.testing.assert_allclose(Tanimoto()(X), np.mean(agreements, axis=0), atol=1e-14)
