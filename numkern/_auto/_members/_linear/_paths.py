"""Least squares under a range of penalties.

The columns of X and Y are centred, and the rows are scaled so that a column's squares sum to its
variance. Each function returns coefficients of the shape (models, columns, targets).
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from ...._typing import Array

# Times the columns' total variance. Spectra need the smallest, and noise the largest.
_RIDGES = np.logspace(0, -9, 28)
_BOUNDS = np.logspace(0, -3.5, 29)  # on a column's covariance with a standardised residual
_MOST_STEPS = 100  # a model that needs more columns is the ridge's
_STEADYING_RIDGE = 1e-4  # lets equal columns share their coefficient

RIDGE_MODELS = len(_RIDGES)
LASSO_MODELS = 2 * len(_BOUNDS)


def ridge_path(X: Array, Y: Array) -> Array:
    """Penalise the squares of the coefficients."""
    is_tall = len(X) > X.shape[1]
    variances, V = eigh((X.T @ X if is_tall else X @ X.T).T, overwrite_a=True, driver="evd")
    directions = V if is_tall else X.T @ V
    covariances = V.T @ (X.T @ Y if is_tall else Y)
    penalised = variances + _RIDGES[:, None] * max(variances.sum(), 1)
    return np.asarray(directions @ (covariances / penalised[..., None]))


def lasso_path(X: Array, Y: Array) -> Array:
    """Penalise their sizes; then come the plain fits on the same columns (the relaxed lasso)."""
    gram = X.T @ X if len(X) >= X.shape[1] else None

    def gram_row(column: int) -> Array:
        return np.asarray(X[:, column] @ X if gram is None else gram[column])

    path = np.zeros((2, len(_BOUNDS), X.shape[1], Y.shape[1]))
    for target, covariances in enumerate(Y.T @ X):
        shrunk, relaxed = path[..., target]
        pieces = list(_pieces(gram_row, covariances))
        # For each bound, the last piece that starts above it.
        last = np.searchsorted([-piece.bound for piece in pieces], -_BOUNDS) - 1
        for model in np.flatnonzero(last >= 0):
            piece = pieces[last[model]]
            progress = 1 - max(_BOUNDS[model], piece.next_bound) / piece.bound
            shrunk[model, piece.columns] = piece.start + progress * piece.move
            relaxed[model, piece.columns] = piece.start + piece.move
    return path.reshape(-1, *path.shape[2:])


class _Piece(NamedTuple):
    """A straight piece of the lasso's path. The whole `move` would end at the plain fit."""

    bound: float
    next_bound: float
    columns: Array
    start: Array
    move: Array


def _pieces(gram_row: Callable[[int], Array], covariances: Array) -> Iterator[_Piece]:
    """Follow the path by least angles (Efron et al., 2004), given the rows of XᵀX, and Xᵀy.

    scikit-learn's `lars_path` gives up with a warning on columns as alike as a spectrum's, and a
    thread cannot silence that.
    """
    columns = np.array([np.abs(covariances).argmax()])
    bound = float(np.abs(covariances).max())
    coefficients = np.zeros(1)
    rows = np.empty((_MOST_STEPS + 1, len(covariances)))  # of those columns
    rows[0] = gram_row(columns[0])
    for _ in range(_MOST_STEPS):
        if bound <= _BOUNDS[-1]:
            return
        active = rows[: len(columns)]
        gram = active[:, columns] + _STEADYING_RIDGE * np.eye(len(columns))
        move = np.linalg.solve(gram, covariances[columns])
        rates = move @ active
        rates[columns] = covariances[columns]

        # The share of the move at which each other column joins, or each of these leaves.
        upward = _share(bound - covariances, bound - rates)
        downward = _share(bound + covariances, bound + rates)
        shares = np.minimum(upward, downward)
        shares[columns] = _share(np.abs(coefficients), -np.sign(coefficients) * move)
        first = int(shares.argmin())
        share = min(shares[first], 1)
        yield _Piece(bound, bound * (1 - share), columns, coefficients, move)

        bound *= 1 - share
        covariances -= share * rates
        coefficients = coefficients + share * move
        stays = columns != first
        if stays.all():
            rows[len(columns)] = gram_row(first)
            columns, coefficients = np.append(columns, first), np.append(coefficients, 0)
        else:
            rows[: len(columns) - 1] = active[stays]
            columns, coefficients = columns[stays], coefficients[stays]


def _share(gaps: Array, rates: Array) -> Array:
    """Return when each gap closes, which is never unless its rate is positive."""
    return np.asarray(np.divide(gaps.clip(0), rates, np.full(len(gaps), np.inf), where=rates > 0))
