"""An interval from n held-out errors covers a new one as often as it says, and hardly more."""

import numpy as np
from hypothesis import strategies as st

from .internals import residuals
from .ledger import holds, press
from .strategies import generators


@holds(80, random=generators, n=st.integers(1, 59), coverage=st.floats(0.02, 0.98))
def test_each_error_in_turn_is_the_new_one(random, n, coverage):
    errors = random.standard_cauchy(n + 1)
    levels = np.array([1 - coverage, 1 + coverage]) / 2
    covered = 0
    for k, new in enumerate(errors):
        others = residuals(np.delete(errors, k), np.ones(n), np.arange(n))
        low, high = others.quantiles(np.zeros(1), levels)[0]
        covered += low <= new <= high
    if others.can_promise(levels):
        press(coverage, covered / (n + 1), 1e-8)
        assert covered < coverage * (n + 1) + 1
    else:
        assert covered == n < coverage * (n + 1) * (1 + 1e-8)


@holds(60, random=generators, n=st.integers(4, 40), effect=st.floats(0, 3))
def test_a_group_is_worth_as_many_rows_as_its_mean_says(random, n, effect):
    units = random.integers(n // 2, size=n)
    errors = effect * random.normal(size=n)[units] + random.normal(size=n)
    weights = random.uniform(0.5, 2, n)
    are_mates = (units[:, None] == units) & ~np.eye(n, dtype=bool)
    correlation = np.outer(errors, errors)[are_mates].mean() / np.mean(errors**2)
    covariance = np.eye(n) + correlation.clip(0, 1) * are_mates
    variance_of_mean = weights @ covariance @ weights / weights.sum() ** 2
    np.testing.assert_allclose(residuals(errors, weights, units).observations, 1 / variance_of_mean)
