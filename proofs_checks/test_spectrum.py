"""The spectrum kernel is an inner product of unit vectors, and so is positive semi-definite."""

from collections import Counter

import numpy as np
from hypothesis import strategies as st

from numkern.kernels import Spectrum

from .ledger import holds
from .oracles import least_eigenvalue

strings = st.lists(st.text("AC", max_size=30) | st.text(max_size=12), min_size=1, max_size=12)


@holds(30, X=strings, k=st.integers(1, 6))
def test_it_is_positive_semidefinite(X, k):
    assert least_eigenvalue(Spectrum(k)(X)) >= -1e-13


@holds(30, X=strings, Y=strings, k=st.integers(1, 6))
def test_it_is_an_inner_product_of_unit_vectors(X, Y, k):
    def unit_vector(string):
        counts = Counter(string[j : j + k] for j in range(len(string) - k + 1))
        return {run: count / np.linalg.norm([*counts.values()]) for run, count in counts.items()}

    left, right = ([unit_vector(string) for string in side] for side in (X, Y))
    expected = [[sum(a[run] * b.get(run, 0) for run in a) for b in right] for a in left]
    np.testing.assert_allclose(Spectrum(k)(X, Y), expected, atol=1e-14)
