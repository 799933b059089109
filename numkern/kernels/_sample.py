"""The statistics of the training rows from which kernels fix their automatic parameters."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from .._blocks import blocks, spread_rows, total
from .._typing import Array, Matrix
from ..backends import Backend
from ._sources import TOO_LARGE, Measure, make_source, row_floats

_MEDIAN_ROWS = 512


class Sample:
    """Weighted rows and their column names. It remembers what a bank of kernels asks again."""

    def __init__(
        self,
        X: Matrix,
        backend: Backend,
        weights: Array | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        self._X = X
        self._backend = backend.host
        self._weights = np.ones(X.shape[0]) if weights is None else weights / weights.max()
        self._names = None if names is None else list(names)
        self._medians: dict[Measure, float] = {}
        self._moments: dict[Measure, tuple[Array, Array]] = {}

    def positions(self, columns: Any) -> tuple[int, ...] | None:
        """Return the positions that a kernel's `columns` stand for."""
        if columns is None:
            return None
        width = self._X.shape[1]
        if isinstance(columns, slice):
            chosen = self._slice(columns)
        else:
            chosen = np.asarray(columns, dtype=object).ravel().tolist()
            if chosen and all(isinstance(c, bool | np.bool_) for c in chosen):
                if len(chosen) != width:
                    raise ValueError(f"columns has {len(chosen)} flags, but X has {width} columns.")
                chosen = np.flatnonzero(chosen).tolist()
        if not chosen:
            raise ValueError(f"columns={columns!r} selects none of the {width} columns of X.")
        return tuple(self._position(column) for column in chosen)

    def moments(self, measure: Measure) -> tuple[Array, Array]:
        """Return the mean and the variance of each column; a constant column's variance is 0."""
        if measure not in self._moments:
            shares = self._weights / self._weights.sum()
            parts = self._parts()
            mean = total(shares[s] @ measure.select(self._X[s]) for s in parts)
            with np.errstate(over="ignore", invalid="ignore"):
                variance = total(
                    _squares(measure.select(self._X[s]), shares[s], mean) for s in parts
                )
                if not np.isfinite(2 * len(mean) * (variance + mean**2).sum()):
                    raise ValueError(TOO_LARGE)
            self._moments[measure] = mean, np.where(variance > (1e-13 * mean) ** 2, variance, 0.0)
        return self._moments[measure]

    def total_variance(self, measure: Measure) -> float:
        """Return ``n_columns * X.var()``, the inverse of scikit-learn's gamma="scale"."""
        mean, variance = self.moments(measure)
        return float(len(mean) * (variance.mean() + mean.var()))

    def median_distance(self, measure: Measure) -> float:
        """Return the median non-zero distance (squared, if Euclidean), or 0 if there is none."""
        if measure not in self._medians:
            n = len(self._weights)
            rows = spread_rows(n, _MEDIAN_ROWS)
            distances = np.triu(self._distances(measure, rows, rows), 1)
            weights = np.outer(self._weights[rows], self._weights[rows])
            if not distances.any():  # the sample may have missed the few rows that differ
                parts = (np.arange(s.start, s.stop) for s in self._parts())
                distances = np.vstack([self._distances(measure, part, rows[:1]) for part in parts])
                weights = self._weights[:, None]
            self._medians[measure] = _median(distances[distances > 0], weights[distances > 0])
        return self._medians[measure]

    def _parts(self) -> list[slice]:
        return blocks(len(self._weights), self._backend.tile_rows(row_floats(self._X), 4096))

    def _distances(self, measure: Measure, rows: Array, columns: Array) -> Array:
        source = make_source(measure, self._X, self._backend)
        A = source.prepare(self._X[rows])
        B = source.prepare(self._X[columns])
        with np.errstate(over="ignore", invalid="ignore"):  # evaluation reports an overflow
            tile = source.tile(A, B)
            if measure.kind != "inner":
                return tile
            lengths = source.diag(A)[:, None] + source.diag(B)
            distances = lengths - 2 * tile
            return np.where(distances > 1e-14 * lengths, distances, 0.0)

    def _slice(self, columns: slice) -> list[int]:
        start = columns.start
        stop = columns.stop
        width = self._X.shape[1]
        if isinstance(start, str):
            start = self._position(start)
        if isinstance(stop, str):  # includes its end, as in pandas
            stop = self._position(stop) + 1
        if not all(end is None or isinstance(end, Integral) for end in (start, stop)):
            raise TypeError(f"columns={columns!r} must be a slice of positions or of names.")
        if stop is not None and stop > width:
            raise ValueError(f"columns={columns!r} reaches past the {width} columns of X.")
        return list(range(width)[start : stop : columns.step])

    def _position(self, column: Any) -> int:
        width = self._X.shape[1]
        if isinstance(column, str):
            if self._names is None:
                raise ValueError(
                    f"columns names {column!r}, but X has no column names; pass a DataFrame, "
                    "or give positions."
                )
            if column not in self._names:
                raise ValueError(f"columns names {column!r}, which is not a column of X.")
            return self._names.index(column)
        if not isinstance(column, Integral):
            raise TypeError(f"columns must be a slice, positions or names; it holds {column!r}.")
        if not -width <= int(column) < width:
            raise ValueError(f"columns holds position {column}, but X has {width} columns.")
        return int(column) % width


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
    middle = np.searchsorted(below, below[-1] / 2 * np.array([1 - 1e-11, 1 + 1e-11]))
    return float(values[order[middle]].mean())
