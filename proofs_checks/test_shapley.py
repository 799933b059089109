"""A walk and its reverse give the Shapley values of pairs, and any walk's credits add up."""

from itertools import permutations

import numpy as np
from hypothesis import strategies as st

from .internals import sampled_shapley_values
from .ledger import holds
from .strategies import generators


def over_all_orders(function, point, start):
    ranks = np.array(list(permutations(range(len(point)))))

    def worth(is_changed):
        return function(np.where(is_changed, point, start))

    steps = [worth(ranks <= own) - worth(ranks < own) for own in ranks.T[..., None]]
    return np.mean(steps, axis=1)


@holds(30, random=generators, columns=st.integers(1, 5))
def test_pairs_are_exact(random, columns):
    point, start = random.normal(size=(2, columns))
    pairs = random.normal(size=(columns, columns))

    def function(X):
        return ((np.sin(X) @ pairs) * X).sum(axis=1)

    values, _ = sampled_shapley_values(function, point, start[None])
    np.testing.assert_allclose(values, over_all_orders(function, point, start), atol=1e-9)


@holds(30, random=generators, columns=st.integers(3, 8))
def test_the_credits_add_up(random, columns):
    point, start = random.normal(size=(2, columns))

    def function(X):
        return np.tanh(X).prod(axis=1) + X.max(axis=1)

    values, base = sampled_shapley_values(function, point, start[None])
    np.testing.assert_allclose(base + values.sum(), function(point[None]), atol=1e-9)
