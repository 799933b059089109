"""One-vs-one problems, and their coefficients in the layout of scikit-learn's SVC."""

from collections.abc import Sequence
from itertools import combinations, pairwise

import numpy as np
from scipy.special import logsumexp

from .._optim import MarginLoss
from .._typing import Array
from ..backends import namespace, to_host


def pair_losses(loss: type[MarginLoss], labels: Array, costs: Array) -> list[MarginLoss]:
    """Return a loss for each pair of the classes 0, 1, ...

    As in SVC, the first class is the positive one, unless there are only two.
    """
    count = labels.max() + 1
    members = [np.flatnonzero(labels == label) for label in range(count)]
    losses = []
    for first, second in combinations(range(count), 2):
        rows = np.concatenate([members[first], members[second]])
        signs = np.ones(len(rows))
        negative = slice(len(members[first]), None) if count > 2 else slice(len(members[first]))
        signs[negative] = -1
        losses.append(loss.classifying(rows, signs, costs[rows]))
    return losses


def pack(labels: Array, losses: Sequence[MarginLoss], u: Array) -> Array:
    """Return each row's coefficients against each of the other classes, shape (count − 1, rows)."""
    count = labels.max() + 1
    sizes = [len(loss.rows) for loss in losses]
    first, second = np.repeat(np.nonzero(_before(count)), sizes, axis=1)
    rows = np.concatenate([loss.rows for loss in losses])
    opponents = np.where(labels[rows] == first, second - 1, first)
    coefficients = np.zeros((count - 1, len(labels)))
    coefficients[opponents, rows] = u
    return coefficients


def pair_margins(K: Array, dual_coef: Array, intercept: Array, n_support: Array) -> Array:
    """Return each class's margin over each other, shape (rows, classes, classes).

    K is the kernel against support rows that are sorted by class. `dual_coef` is on its device.
    """
    count = len(n_support)
    margins = np.zeros((len(K), count, count))
    if count == 2:
        margins[:, 1, 0] = to_host(K @ dual_coef[0]) + intercept[0]
    else:
        ends = pairwise([0, *np.cumsum(n_support).tolist()])
        shares = to_host(namespace(K).stack([K[:, a:b] @ dual_coef[:, a:b].T for a, b in ends], 1))
        first, second = np.nonzero(_before(count))
        both = shares[:, first, second - 1] + shares[:, second, first]
        margins[:, first, second] = both + intercept
    return np.asarray(margins - margins.transpose(0, 2, 1))


def decide(margins: Array) -> Array:
    """Return the decision values: with several classes, votes plus a tie-break within ±1/3."""
    count = margins.shape[1]
    if count == 2:
        return margins[:, 1, 0]
    votes = np.where(_before(count), margins >= 0, margins > 0).sum(axis=2)
    confidence = margins.sum(axis=2)
    return np.asarray(votes + confidence / (3 * (np.abs(confidence) + 1)))


def coupled_logits(margins: Array, factor: float) -> Array:
    """Return a logit for each class, if `factor` times a margin is the log odds of its pair.

    Where the pairs' odds agree with some probabilities, these give those (Price et al., 1994).
    """
    return np.asarray(-logsumexp(-factor * margins, axis=2))


def _before(count: int) -> Array:
    """Return whether class a comes before class b, and so wins a tie with it."""
    return np.arange(count)[:, None] < np.arange(count)
