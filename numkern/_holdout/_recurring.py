"""Recognising a table whose rows will all come again, such as a few flags in every combination.

To hold out equal rows together would there judge a model on a kind of row that it never meets.
"""

import numpy as np

from .._inputs import dense
from .._typing import Array, Matrix
from ..backends import to_host
from ._splits import Split, split_units

_FEWEST_OBSERVATIONS = 8  # of a point, on average; with so many, a fit hardly flatters any one
_MOST_UNSEEN = 0.02  # of the new rows
# Whole weights may also be a survey's. So the points must be few, and made of few values.
_MOST_POINTS = 256
_MOST_COLUMNS = 1024
_FEW_LEVELS = 16
_SINGLE_ROWS = 1.5  # a mean weight below which most rows are one observation


def split_recurring(weights: Array, count: int, strata: Array) -> list[Split]:
    """Return folds in which a held-out row's copies stay, given the distinct rows' weights.

    A row of the same point and the same target cannot stay and leave. If those are common, the
    only fold holds all rows on both sides.
    """
    rows = np.arange(len(weights))
    if weights.mean() < _SINGLE_ROWS:
        return split_units(rows, count, strata)
    return [Split(rows, rows)]


def will_recur(X: Matrix, rows: Array, ranks: Array, weights: Array) -> bool:
    """Return whether nearly every new row will repeat one of those `rows` of X.

    Their `ranks` are equal where they are, and whole `weights` count their copies.
    """
    _, first, point = np.unique(ranks, return_index=True, return_inverse=True)
    counts = np.bincount(point, weights)
    if (weights % 1).any() or counts.mean() < _FEWEST_OBSERVATIONS:
        return False
    # A new row is unseen about as often as an old one is alone (Good and Turing).
    if np.count_nonzero(counts == 1) > _MOST_UNSEEN * counts.sum():
        return False
    if len(first) > _MOST_POINTS or np.prod(X.shape[1:]) > _MOST_COLUMNS:
        return False
    if len(first) <= _FEW_LEVELS:
        return True
    if X.dtype == object:
        return False
    columns = dense(to_host(X[rows[first]])).T
    return all(2 * len(np.unique(column)) <= len(first) for column in columns)
