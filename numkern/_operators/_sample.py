"""The statistics of the training rows from which kernels fix their automatic parameters."""

from typing import Any

import numpy as np
from scipy import sparse

from .._blocks import blocks, spaced_rows, total
from .._inputs import ColumnIndex, Columns, Domain, row_floats
from .._typing import Array, Matrix
from ..backends import Backend
from ._far_rows import SquaredDistance
from ._inner_products import InnerProduct
from ._pairwise import TOO_LARGE, OnColumns

_MEDIAN_ROWS = 512
_BLOCK_ROWS = 4096
# A deviation below this share of a column's mean is the rounding of that mean.
_CONSTANT_COLUMN = 1e-13
# A squared distance below this share of the two squared lengths has lost half of its digits.
_CANCELLED = 1e-8
_HALF_WEIGHT = np.array([1 - 1e-11, 1 + 1e-11]) / 2  # either side of a half, beyond rounding


class Sample:
    """Weighted training rows. It remembers what a bank of kernels asks again.

    `index` is None for a sequence of objects, which has no columns and so no statistics.
    """

    def __init__(
        self,
        X: Matrix,
        domain: Domain,
        index: ColumnIndex | None,
        backend: Backend,
        weights: Array | None = None,
    ) -> None:
        self.domain = domain
        self._X = X
        self._index = index
        self._backend = backend.host
        self._weights = np.ones(X.shape[0]) if weights is None else weights / weights.max()
        self._medians: dict[OnColumns, float] = {}
        self._moments: dict[Columns, tuple[Array, Array]] = {}

    def positions(self, columns: Any) -> Columns:
        """Return the positions that a kernel's `columns` stand for."""
        return None if columns is None else self._table().positions(columns)

    def moments(self, pairwise: OnColumns) -> tuple[Array, Array]:
        """Return the mean and the variance of each column read; a constant one's variance is 0."""
        if pairwise.columns not in self._moments:
            self._table()
            shares = self._weights / self._weights.sum()
            parts = self._parts()
            mean = total(shares[s] @ pairwise.select(self._X[s]) for s in parts)
            with np.errstate(over="ignore", invalid="ignore"):
                variance = total(
                    _squares(pairwise.select(self._X[s]), shares[s], mean) for s in parts
                )
                if not np.isfinite(2 * len(mean) * (variance + mean**2).sum()):
                    raise ValueError(TOO_LARGE)
            varying = variance > (_CONSTANT_COLUMN * mean) ** 2
            self._moments[pairwise.columns] = mean, np.where(varying, variance, 0.0)
        return self._moments[pairwise.columns]

    def total_variance(self, pairwise: OnColumns) -> float:
        """Return ``n_columns * X.var()``, the inverse of scikit-learn's gamma="scale"."""
        mean, variance = self.moments(pairwise)
        return float(len(mean) * (variance.mean() + mean.var()))

    def median_distance(self, pairwise: OnColumns) -> float:
        """Return the median non-zero distance (squared, if Euclidean), or 0 if there is none."""
        if pairwise not in self._medians:
            self._table()
            rows = spaced_rows(len(self._weights), _MEDIAN_ROWS)
            distances = np.triu(self._distances(pairwise, rows, rows), 1)
            weights = np.outer(self._weights[rows], self._weights[rows])
            if not distances.any():  # the sample may have missed the few rows that differ
                parts = (np.arange(s.start, s.stop) for s in self._parts())
                distances = np.vstack([self._distances(pairwise, part, rows[:1]) for part in parts])
                weights = self._weights[:, None]
            self._medians[pairwise] = _median(distances[distances > 0], weights[distances > 0])
        return self._medians[pairwise]

    def neighbour_distances(self, pairwise: OnColumns, rank: int) -> tuple[Array, Array]:
        """Return the distance from some rows to the `rank`-th nearest of them, and their weights.

        Euclidean distances are squared. Rows with fewer neighbours give their farthest.
        """
        self._table()
        rows = spaced_rows(len(self._weights), _MEDIAN_ROWS)
        distances = np.sort(self._distances(pairwise, rows, rows), axis=1)
        return distances[:, min(rank, len(rows) - 1)], self._weights[rows]

    def _table(self) -> ColumnIndex:
        """Require numeric rows, and return their columns."""
        if self._index is None:
            raise ValueError(
                "An automatic gamma and columns= need a numeric table, but X is a sequence of "
                "objects. Give gamma as a number."
            )
        return self._index

    def _parts(self) -> list[slice]:
        return blocks(len(self._weights), self._backend.tile_rows(row_floats(self._X), _BLOCK_ROWS))

    def _distances(self, pairwise: OnColumns, rows: Array, columns: Array) -> Array:
        evaluator = pairwise.evaluator(self._X, self._backend)
        A = evaluator.prepare(self._X[rows])
        B = evaluator.prepare(self._X[columns])
        with np.errstate(over="ignore", invalid="ignore"):  # evaluation reports an overflow
            lengths = evaluator.diag(A)[:, None] + evaluator.diag(B)
            distances = lengths + pairwise.distance_factor * evaluator.tile(A, B)
            doubtful = distances < _CANCELLED * lengths
        distances[doubtful] = 0
        doubtful &= rows[:, None] != columns
        if isinstance(pairwise, InnerProduct) and doubtful.any():
            left = doubtful.any(axis=1)
            right = doubtful.any(axis=0)
            A, B = (pairwise.select(self._X[index]) for index in (rows[left], columns[right]))
            exact = SquaredDistance(pairwise.columns, pairwise.scales)
            distances[np.ix_(left, right)] = exact.by_differences(A, B, self._backend)
        return np.asarray(distances)


def _squares(X: Matrix, shares: Array, mean: Array) -> Any:
    """Return Σ_i shares[i]·(X[i] − mean)²."""
    if not sparse.issparse(X):
        return shares @ (X - mean) ** 2
    X = X.tocoo()
    X.sum_duplicates()
    stored = np.bincount(X.col, shares[X.row] * (X.data - mean[X.col]) ** 2, len(mean))
    full = np.bincount(X.col, minlength=len(mean)) == len(shares)
    zeros = shares.sum() - np.bincount(X.col, shares[X.row], len(mean))
    return stored + np.where(full, 0.0, zeros) * mean**2


def _median(values: Array, weights: Array) -> float:
    """Return the weighted median; with integer weights it is that of the repeated values."""
    if not len(values):
        return 0.0
    if weights.min() == weights.max():
        return float(np.median(values))
    order = np.argsort(values)
    below = np.cumsum(weights[order])
    middle = np.searchsorted(below, below[-1] * _HALF_WEIGHT)
    return float(values[order[middle]].mean())
