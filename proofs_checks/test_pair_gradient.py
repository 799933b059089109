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


def stated(rows, W, pairs, similar, scale, given):
    """Return the mean loss, gradient and threshold over the pairs that count."""
    losses, thresholds, gradient = [], [], np.zeros(W.shape)
    for group, own, alike in zip(rows.groups, pairs, similar, strict=True):
        if given is None and (alike.all() or not alike.any()):
            continue  # an infinite threshold would satisfy it
        Z = rows.features[group[own[:, 0]]] - rows.features[group[own[:, 1]]]
        distances, signs = scale * ((Z @ W) ** 2).sum(axis=1), 2.0 * alike - 1
        threshold = best_threshold(distances, signs) if given is None else given
        margins = signs * (distances - threshold)
        losses += [*np.logaddexp(0, margins)]
        thresholds += [threshold] * len(own)
        gradient += 2 * scale * (Z.T * signs * expit(margins)) @ Z @ W
    count = max(len(losses), 1)
    return sum(losses) / count, gradient / count, sum(thresholds) / count


def draw_case(rows, random, scale, spread):
    """Return a W whose scaled distances are about `spread`, and each group's pairs and signs."""
    W = random.normal(size=(rows.features.shape[1], random.integers(1, 6)))
    W *= np.sqrt(spread / scale / (rows.features @ W).var(axis=0).sum())
    return W, *zip(*(draw_pairs(random, len(group)) for group in rows.groups), strict=True)


@pytest.mark.parametrize("learned", [False, True], ids=["fixed", "learned"])
@holds(
    25,
    rows=grouped_rows(300),
    random=generators,
    scale=powers(-1, 3),
    given=st.floats(0, 3),
    one_sign=st.sampled_from([None, False, True]),
)
def test_the_value_and_the_gradient(learned, rows, random, scale, given, one_sign):
    W, pairs, similar = draw_case(rows, random, scale, 1)
    if one_sign is not None:
        similar[random.integers(len(similar))][:] = one_sign
    case = rows, W, pairs, similar, scale, None if learned else given
    found, expected = pair_objective(*case), stated(*case)
    # The search for a threshold leaves 1e-13 of the loss, and so about the root of that in it.
    tolerance = 1e-5 if learned else 1e-9
    size = scale * np.abs(rows.features - rows.features.mean(axis=0)).max() ** 2 * np.abs(W).max()
    assert found[0] == pytest.approx(expected[0], rel=1e-10)
    assert np.abs(found[1] - expected[1]).max() <= tolerance * size
    assert found[2] == pytest.approx(expected[2], abs=tolerance)


@holds(25, rows=grouped_rows(30), random=generators, spread=powers(1, 5))
def test_the_best_threshold_is_found_where_the_loss_is_nearly_linear(rows, random, spread):
    case = rows, *draw_case(rows, random, 1.0, spread), 1.0, None
    assert pair_objective(*case)[0] == pytest.approx(stated(*case)[0], rel=1e-9)
