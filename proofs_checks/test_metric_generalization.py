"""Xie's Theorem 1: the generalisation bound of metric learning."""

import numpy as np
import pytest
from hypothesis import strategies as st

from numkern import theory

from .internals import pair_loss
from .ledger import holds, press
from .oracles import EPS
from .strategies import equiangular, generators, powers

classes = st.tuples(st.integers(1, 20), st.floats(0, 1), powers(-2, 1), powers(-2, 1))


def largest_distance(count, s, B, kernel_norm):
    return theory.distance_bound(B**2 * equiangular(count, s), kernel_norm)


@holds(60, n=st.integers(1, 10**12), limits=classes, delta=powers(-12, -0.01))
def test_the_bound_is_lemma_3_for_the_compiled_loss(n, limits, delta):
    count, _, B, kernel_norm = limits
    largest_loss, steepest = pair_loss(largest_distance(*limits), 1)
    complexity = steepest * theory.rademacher_bound(n, count, B, kernel_norm)
    expected = 4 * complexity + largest_loss * np.sqrt(2 * np.log(2 / delta) / n)
    found = theory.metric_generalization_bound(n, *limits, delta)
    assert found == pytest.approx(expected, rel=50 * EPS, abs=0)


@holds(60, limits=classes, share=st.floats(0, 1), sign=st.sampled_from([-1, 1]))
def test_the_compiled_loss_has_the_assumed_range_and_slope(limits, share, sign):
    J = largest_distance(*limits)
    loss, slope = pair_loss(share * J, sign)
    assert loss == pytest.approx(np.logaddexp(0, sign * share * J), rel=10 * EPS, abs=10 * EPS)
    assert abs(slope) <= (1 + 10 * EPS) / (1 + np.exp(-J))


@holds(60, random=generators, n=powers(0, 9).map(int), limits=classes, delta=powers(-3, -0.5))
def test_the_bound_covers_the_gap_on_coin_toss_labels(random, n, limits, delta):
    # Every pair is the farthest one. The gap is linear in u, so its supremum is at 0 or at J.
    J = largest_distance(*limits)
    surplus = 0.5 - random.binomial(n, 0.5, size=2000) / n
    gaps = np.maximum(surplus * (pair_loss(J, 1)[0] - pair_loss(J, -1)[0]), 0)
    press(np.quantile(gaps, 1 - delta), theory.metric_generalization_bound(n, *limits, delta), 0)


def test_a_value_worked_by_hand():
    # K = 3, s = ½, B = ½ and B′ = 1 give J = 2, and δ = 2/e² makes the last root 2/√n.
    expected = (24 / (1 + np.exp(-2)) + 2 * np.log(1 + np.exp(2))) / 100
    found = theory.metric_generalization_bound(10_000, 3, 0.5, 0.5, 1.0, 2 / np.e**2)
    assert found == pytest.approx(expected, rel=10 * EPS)


def test_the_bound_says_nothing_for_few_pairs():
    limits = (32, 0.05, 1.0, 1.0)
    largest_loss = pair_loss(largest_distance(*limits), 1)[0]
    assert theory.metric_generalization_bound(10_000, *limits, 0.05) > largest_loss
    assert theory.metric_generalization_bound(11_000, *limits, 0.05) < largest_loss
