"""The pair loss and its gradient in W, at a fixed threshold and at the best one."""

import numpy as np
import pytest
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.special import expit

from .learners import pair_objective
from .ledger import holds
from .strategies import generators, grouped_rows, powers


def draw_pairs(random, size):
    """Return pairs within a group, and which of them are similar: some, but not all."""
    count = random.integers(2, 3 * size)
    similar = random.uniform(size=count) < random.uniform()
    similar[:2] = True, False
    return random.integers(size, size=(count, 2)), similar


def best_threshold(distances, signs):
    def slope(threshold):
        return signs @ expit(signs * (distances - threshold))

    return brentq(slope, distances.min() - 10, distances.max() + 10, xtol=1e-14)


@pytest.mark.parametrize("learned", [False, True], ids=["fixed", "learned"])
@holds(25, rows=grouped_rows(300), random=generators, scale=powers(-1, 3), given=st.floats(0, 3))
def test_the_value_and_the_gradient(learned, rows, random, scale, given):
    features = rows.features
    W = random.normal(size=(features.shape[1], random.integers(1, 6)))
    W /= np.sqrt(scale * (features @ W).var(axis=0).sum())  # so that the loss is not linear
    pairs, similar = zip(*(draw_pairs(random, len(group)) for group in rows.groups), strict=True)

    losses, thresholds, expected = [], [], np.zeros(W.shape)
    for group, own, alike in zip(rows.groups, pairs, similar, strict=True):
        Z, signs = features[group[own[:, 0]]] - features[group[own[:, 1]]], 2.0 * alike - 1
        distances = scale * ((Z @ W) ** 2).sum(axis=1)
        threshold = best_threshold(distances, signs) if learned else given
        margins = signs * (distances - threshold)
        losses += [*np.logaddexp(0, margins)]
        thresholds += [threshold] * len(own)
        expected += 2 * scale * (Z.T * signs * expit(margins)) @ Z @ W

    found = pair_objective(rows, W, pairs, similar, scale, None if learned else given)
    # The search for a threshold leaves 1e-13 of the loss, and so about the root of that in it.
    tolerance = 1e-5 if learned else 1e-9
    assert found[0] == pytest.approx(np.mean(losses), rel=1e-10)
    size = scale * np.abs(features - features.mean(axis=0)).max() ** 2 * np.abs(W).max()
    assert np.abs(found[1] - expected / len(losses)).max() <= tolerance * size
    assert found[2] == pytest.approx(np.mean(thresholds), abs=tolerance)
