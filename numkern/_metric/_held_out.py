"""Holding pairs out, and judging distances by them."""

from collections.abc import Iterator

import numpy as np
from scipy.stats import rankdata

from .._inputs import squared_lengths
from .._typing import Array
from ._comparisons import Comparisons

# A fold of the rows holds out every pair that touches it, which is about a quarter of them.
_FOLDS = 8
#: More held-out pairs than this would change no choice.
MOST_HELD_OUT = 20_000
_SIGNIFICANT = 2  # standard errors
_PAIRS_AT_ONCE = 1024


def pair_distances(embedding: Array, pairs: Array) -> Array:
    """Return the squared distances of pairs of rows, on the host."""
    parts = np.array_split(pairs, len(pairs) // _PAIRS_AT_ONCE + 1)
    differences = (embedding[part[:, 0]] - embedding[part[:, 1]] for part in parts)
    return np.concatenate([squared_lengths(difference) for difference in differences])


def best_cut(distances: Array, similar: Array) -> float:
    """Return the squared distance that judges most pairs rightly, in the middle of its gap."""
    levels, level = np.unique(distances, return_inverse=True)
    gains = np.cumsum(np.bincount(level, np.where(similar, 1, -1)))
    if gains.max() < 0:
        return float(levels[0] / 2)
    best = np.flatnonzero(gains == gains.max())
    last = best[len(best) // 2]
    return float(np.append(levels, 2 * levels[-1])[last : last + 2].mean())


def folds(
    given: Comparisons, units: Array, random: np.random.RandomState
) -> Iterator[tuple[Comparisons, Comparisons]]:
    """Yield training and test pairs. Each test pair has a row that is new, as it will in use."""
    distinct, unit = np.unique(units, return_inverse=True)
    fold_of = (random.permutation(len(distinct)) % _FOLDS).astype(np.int8)[unit][given.positions]
    for fold in range(_FOLDS):
        held = (fold_of == fold).any(axis=(1, 2))
        training = given[~held]
        if held.any() and training.evidence:
            yield training, given[random.permutation(np.flatnonzero(held))[:MOST_HELD_OUT]]


def first_good_enough(distances: Array, similar: Array, repeats: float) -> int:
    """Return the first row of `distances` whose area under the ROC curve is about the best.

    Differences are judged by the test of DeLong et al. (Biometrics, 1988). A pair stands
    in the columns `repeats` times on average, from different folds.
    """
    ranks = rankdata(distances, axis=1)
    # For each pair, the share of the other kind's that lie on the right side of it.
    below_near = ranks[:, similar] - rankdata(distances[:, similar], axis=1)
    below_far = ranks[:, ~similar] - rankdata(distances[:, ~similar], axis=1)
    of_near = 1 - below_near / below_far.shape[1]
    of_far = below_far / below_near.shape[1]
    areas = of_near.mean(axis=1)
    best = areas.argmax()
    variances = sum((part - part[best]).var(axis=1) / part.shape[1] for part in (of_near, of_far))
    return int(np.argmax(areas[best] - areas <= _SIGNIFICANT * np.sqrt(repeats * variances)))
