"""The estimate for a copy is the best linear one, and its held-out errors are those of refits."""

import numpy as np
from hypothesis import strategies as st

from .internals import copy_errors, copy_estimate
from .ledger import holds
from .strategies import generators, powers

variances = {"within": powers(-2, 2), "between": powers(-2, 2)}


def best_linear(y, prior, within, between):
    """Condition one more observation on the others, by their whole covariance matrix."""
    covariance = between + within * np.eye(len(y))
    weights = np.linalg.solve(covariance, np.full(len(y), between))
    return prior + weights @ (y - prior), np.sqrt(within + between * (1 - weights.sum()))


@holds(60, random=generators, count=st.integers(1, 12), **variances)
def test_it_is_the_conditional_mean(random, count, within, between):
    y, prior = random.integers(4, size=count) / 2, random.normal()
    expected = best_linear(y, prior, within, between)
    np.testing.assert_allclose(copy_estimate(y, prior, within, between), expected, 1e-7, 1e-9)


@holds(60, random=generators, count=st.integers(2, 12), **variances)
def test_one_copy_leaves_and_the_others_stay(random, count, within, between):
    y, prior = random.integers(4, size=count) / 2, random.normal()
    expected = []
    for value, first in zip(*np.unique(y, return_index=True), strict=True):
        mean, deviation = best_linear(np.delete(y, first), prior, within, between)
        expected.append((value - mean) / deviation)
    np.testing.assert_allclose(copy_errors(y, prior, within, between), expected, 1e-7, 1e-9)
