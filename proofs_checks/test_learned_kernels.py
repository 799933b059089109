"""The AutoKernel estimators' kernels are positive semi-definite."""

import numpy as np
from hypothesis import strategies as st

from .internals import learned_gram, trend_features
from .ledger import holds
from .oracles import learned_kernel, least_eigenvalue
from .strategies import generators, processes

_SINGLE = np.finfo(np.float32).eps


@holds(60, process=processes())
def test_the_sum_of_terms(process):
    K = learned_gram(process).astype(float)
    np.testing.assert_allclose(K, learned_kernel(process), 100 * _SINGLE, 10 * _SINGLE)
    assert least_eigenvalue(K) >= -4 * _SINGLE * np.trace(K)


@holds(60, random=generators, knots=st.integers(2, 20), columns=st.integers(1, 5))
def test_the_ramps_are_features_of_the_additive_kernel(random, knots, columns):
    values = np.sort(random.normal(size=(knots, columns)), axis=0)
    ranks = random.integers(knots, size=(30, columns))
    weights = random.dirichlet(np.ones(columns))
    additive = 1 - np.abs(ranks[:, None] - ranks) @ weights / (knots - 1)

    above = trend_features(values, np.take_along_axis(values, ranks, axis=0))
    shares = weights.repeat(knots - 1) / (knots - 1)
    same_side = (above * shares) @ above.T + ((1 - above) * shares) @ (1 - above).T
    np.testing.assert_allclose(same_side, additive, atol=1e-12)
    assert least_eigenvalue(additive) >= -1e-12
