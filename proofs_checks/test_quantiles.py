"""Quantiles stay quantiles when a warp is undone, and when a doubt widens them."""

import numpy as np
from hypothesis import strategies as st
from scipy import stats

from .internals import warp, with_doubt
from .ledger import holds
from .strategies import generators, powers

LEVELS = np.arange(1, 40) / 40


@holds(60, random=generators, sign=st.sampled_from([-1, 1]), offset=powers(-2, 0.5))
def test_a_warp_is_undone_in_order(random, sign, offset):
    y = sign * random.lognormal(size=50)
    own = warp(y, offset)
    of_outputs = np.quantile(own.apply(y[:, None]), LEVELS, method="lower")
    expected = np.quantile(y, LEVELS, method="lower")
    np.testing.assert_allclose(own.undo(of_outputs), expected, 1e-4, 1e-5)  # outputs are float32
    assert (np.diff(own.undo(np.linspace(-5, 50, 500))) >= 0).all()


@holds(60, median=st.floats(-5, 5), deviation=powers(-2, 2), doubt=powers(-2, 2))
def test_normal_variances_add(median, deviation, doubt):
    widened = with_doubt(stats.norm.ppf(LEVELS, median, deviation), median, doubt, LEVELS)
    expected = stats.norm.ppf(LEVELS, median, np.sqrt(deviation**2 + doubt))
    np.testing.assert_allclose(widened, expected, atol=1e-9)


@holds(60, random=generators, doubt=powers(-2, 2))
def test_widened_quantiles_never_cross(random, doubt):
    errors = random.lognormal(0, 2, 30)
    quantiles = np.quantile(errors, LEVELS)
    widened = with_doubt(quantiles, np.median(errors), doubt, LEVELS)
    assert (np.diff(widened) >= 0).all()
    assert widened[0] < quantiles[0] <= quantiles[-1] < widened[-1]
