"""The statistics of the training rows from which kernels fix their automatic parameters."""

from collections.abc import Callable
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from scipy import sparse

from .._blocks import blocks, spaced_rows, total
from .._inputs import ColumnIndex, Columns, Domain, on_columns, row_floats
from .._typing import Array, Matrix
from ..backends import Backend, on_gpu, to_device_of, to_host
from ._column_values import ColumnValues
from ._far_rows import accurate_distances
from ._inner_products import InnerProduct
from ._pairwise import TOO_LARGE, OnColumns

_MEDIAN_ROWS = 512
_BLOCK_ROWS = 4096
# A deviation below this share of a column's mean is the rounding of that mean.
_CONSTANT_COLUMN = 1e-13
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
        self._holder = backend if on_gpu(X) else backend.host
        self._weights = np.ones(X.shape[0]) if weights is None else weights / weights.max()
        self._medians: dict[OnColumns, float] = {}
        self._moments: dict[Columns, tuple[Array, Array]] = {}
        self._standardised: dict[tuple[Columns, float], tuple[InnerProduct, ColumnValues]] = {}
        self._positions: dict[int, tuple[Any, Columns]] = {}

    def positions(self, columns: Any) -> Columns:
        """Return the positions that a kernel's `columns` stand for."""
        if columns is None:
            return None
        # The kernels of a view share one object, which is kept so that its id stays its own.
        if id(columns) not in self._positions:
            self._positions[id(columns)] = columns, self._table().positions(columns)
        return self._positions[id(columns)][1]

    def moments(self, pairwise: OnColumns) -> tuple[Array, Array]:
        """Return the mean and the variance of each column read; a constant one's variance is 0."""
        if pairwise.columns not in self._moments:
            self._table()
            self._moments[pairwise.columns] = self._find_moments(pairwise)
        return self._moments[pairwise.columns]

    def standardised(
        self, columns: Any, total_variance: float
    ) -> tuple[InnerProduct, ColumnValues]:
        """Return the inner product in which columns share that variance evenly, and their mean."""
        positions = self.positions(columns)
        key = positions, total_variance
        if key not in self._standardised:
            mean, variance = self.moments(InnerProduct(positions))
            scales = ColumnValues(self._scales(variance, total_variance))
            self._standardised[key] = InnerProduct(positions, scales), ColumnValues(mean)
        return self._standardised[key]

    def total_variance(self, pairwise: OnColumns) -> float:
        """Return ``n_columns * X.var()``, the inverse of scikit-learn's gamma="scale"."""
        mean, variance = self.moments(pairwise)
        return float(len(mean) * (variance.mean() + mean.var()))

    def median_distance(self, pairwise: OnColumns) -> float:
        """Return the median non-zero distance (squared, if Euclidean), or 0 if there is none."""
        if pairwise not in self._medians:
            self._table()
            rows = spaced_rows(len(self._weights), _MEDIAN_ROWS)
            distances = np.triu(self._distances_among(pairwise, rows), 1)
            weights = np.outer(self._weights[rows], self._weights[rows])
            if not distances.any():  # the sample may have missed the few rows that differ
                between = self._distances(pairwise)
                parts = (np.arange(s.start, s.stop) for s in self._parts(self._backend))
                distances = np.vstack([between(part, rows[:1]) for part in parts])
                weights = self._weights[:, None]
            self._medians[pairwise] = _median(distances[distances > 0], weights[distances > 0])
        return self._medians[pairwise]

    def neighbour_distances(
        self, pairwise: OnColumns, rank: int, units: Array | None
    ) -> tuple[Array, Array]:
        """Return the distance from some rows to the `rank`-th nearest of them, and their weights.

        Euclidean distances are squared. Rows with fewer neighbours give their farthest. Rows of one
        of the `units` are no neighbours.
        """
        self._table()
        rows = spaced_rows(len(self._weights), _MEDIAN_ROWS)
        own = rows if units is None else units[rows]
        together = own[:, None] == own
        distances = np.sort(np.where(together, 0, self._distances_among(pairwise, rows)), axis=1)
        places = np.minimum(together.sum(axis=1) - 1 + rank, len(rows) - 1)
        return distances[np.arange(len(rows)), places], self._weights[rows]

    def _table(self) -> ColumnIndex:
        """Require numeric rows, and return their columns."""
        if self._index is None:
            raise ValueError(
                "An automatic gamma and columns= need a numeric table, but X is a sequence of "
                "objects. Give gamma as a number."
            )
        return self._index

    def _find_moments(self, pairwise: OnColumns) -> tuple[Array, Array]:
        """Sparse rows are read in the columns that they use, which may be few of millions."""
        width = pairwise.columns_read(self._X.shape[1])
        parts = self._parts(self._holder)
        used = None
        if sparse.issparse(self._X):
            is_used = np.zeros(width, bool)
            for part in parts:
                is_used[pairwise.columns_of(self._X[part]).indices] = True
            used = np.flatnonzero(is_used)

        def read(part: slice) -> Matrix:
            block = pairwise.select(self._X[part])
            return block if used is None else on_columns(block, used)

        shares = to_device_of(self._weights / self._weights.sum(), self._X)
        mean = total(shares[part] @ read(part) for part in parts)
        with np.errstate(over="ignore", invalid="ignore"):
            variance = to_host(total(_squares(read(part), shares[part], mean) for part in parts))
            mean = to_host(mean)
            if not np.isfinite(2 * width * (variance + mean**2).sum()):
                raise ValueError(TOO_LARGE)
        variance[variance <= (_CONSTANT_COLUMN * mean) ** 2] = 0
        if used is None:
            return mean, variance
        moments = np.zeros(width), np.zeros(width)
        moments[0][used] = mean
        moments[1][used] = variance
        return moments

    @staticmethod
    def _scales(variance: Array, total_variance: float) -> Array:
        varying = np.flatnonzero(variance)
        scales = np.zeros(len(variance))
        scales[varying] = (len(varying) / total_variance * variance[varying]) ** -0.5
        return scales

    def _parts(self, backend: Backend) -> list[slice]:
        return blocks(len(self._weights), backend.tile_rows(row_floats(self._X), _BLOCK_ROWS))

    def _distances(self, pairwise: OnColumns) -> Callable[[Array, Array], Array]:
        """Return the map from two blocks of positions to their rows' distances."""
        X = self._X
        evaluator = pairwise.evaluator(X, self._backend)

        def between(rows: Array, columns: Array) -> Array:
            sides = to_host(X[rows]), to_host(X[columns])
            equal = rows[:, None] == columns
            return accurate_distances(pairwise, evaluator, *sides, equal, self._backend)

        return between

    def _distances_among(self, pairwise: OnColumns, rows: Array) -> Array:
        between = self._distances(pairwise)
        floats = 2 * row_floats(self._X) + pairwise.working_floats(self._X)
        parts = blocks(len(rows), self._backend.tile_rows(floats, len(rows)))
        out = np.empty((len(rows), len(rows)))
        for left, right in combinations_with_replacement(parts, 2):
            tile = between(rows[left], rows[right])
            out[right, left] = tile.T
            out[left, right] = tile
        return out


def _squares(X: Matrix, shares: Array, mean: Array) -> Any:
    """Return Σ_i shares[i]·(X[i] − mean)²."""
    if not sparse.issparse(X):
        return shares @ (X - mean) ** 2
    X = X.tocoo()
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
