"""One-vs-one problems, and their coefficients in the layout of scikit-learn's SVC."""

from collections.abc import Sequence
from itertools import combinations, pairwise

import numpy as np

from .._optim import MarginLoss, SVMSolution
from .._typing import Array
from ..backends import to_device_of, to_host


def pair_losses(loss: type[MarginLoss], labels: Array, costs: Array) -> list[MarginLoss]:
    """Return a loss for each pair of the classes 0, 1, ...

    As in SVC, the first class is the positive one, unless there are only two.
    """
    count = labels.max() + 1
    losses = []
    for first, second in combinations(range(count), 2):
        rows = np.flatnonzero((labels == first) | (labels == second))
        positive = first if count > 2 else second
        signs = np.where(labels[rows] == positive, 1.0, -1.0)
        losses.append(loss.classifying(rows, signs, costs[rows]))
    return losses


def pack(labels: Array, losses: Sequence[MarginLoss], svms: Sequence[SVMSolution]) -> Array:
    """Return each row's coefficients against each of the other classes, shape (count − 1, rows)."""
    count = labels.max() + 1
    coefficients = np.zeros((count - 1, len(labels)))
    pairs = combinations(range(count), 2)
    for (first, second), loss, svm in zip(pairs, losses, svms, strict=True):
        opponents = np.where(labels[loss.rows] == first, second - 1, first)
        coefficients[opponents, loss.rows] = svm.u
    return coefficients


def decide(K: Array, dual_coef: Array, intercept: Array, n_support: Array) -> Array:
    """Return the decision values, given the kernel against support rows that are sorted by class.

    With several classes, each gets its votes plus a tie-break within ±1/3 from the margins.
    """
    count = len(n_support)
    ends = np.cumsum(n_support).tolist()
    dual_coef = to_device_of(dual_coef, K)
    if count == 2:
        return np.asarray(to_host(K @ dual_coef[0]) + intercept[0])
    shares = np.stack(
        [to_host(K[:, a:b] @ dual_coef[:, a:b].T) for a, b in pairwise([0, *ends])], axis=1
    )
    first, second = np.triu_indices(count, 1)
    margins = np.zeros((len(K), count, count))
    margins[:, first, second] = shares[:, first, second - 1] + shares[:, second, first] + intercept
    wins = np.triu(margins >= 0, 1)
    votes = wins.sum(axis=2) + np.arange(count) - wins.sum(axis=1)
    confidence = margins.sum(axis=2) - margins.sum(axis=1)
    return np.asarray(votes + confidence / (3 * (np.abs(confidence) + 1)))
