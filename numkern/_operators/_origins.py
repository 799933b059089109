"""The point inside the data about which inner products are taken.

It is a median: outliers do not move it, and integer data stays exact.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import sparse

from .._blocks import blocks, spaced_rows
from .._inputs import on_columns
from .._typing import Array, Matrix
from ..backends import Backend, to_host
from ._pairwise import OnColumns

_ORIGIN_ROWS = 31  # whose median is the origin
# A sparse column is far from zero if its median is this many times its median deviation.
_FAR = 16
_MOST_COLUMNS = 2**14  # whose medians are found at a time


class Origin(Protocol):
    """A row of the columns that a quantity reads."""

    def at(self, columns: Array | slice) -> Array:
        """Return its values in some columns. A slice must have both ends."""

    def subtract_from(self, X: Matrix) -> Matrix | None:
        """Return sparse rows less the origin, or None if that would fill them."""


@dataclass(frozen=True)
class DenseOrigin:
    """Implements `Origin` with a value for each column."""

    values: Array

    def at(self, columns: Array | slice) -> Array:
        return self.values[columns]

    def subtract_from(self, X: Matrix) -> Matrix | None:
        return None if self.values.any() else X


@dataclass(frozen=True)
class SparseOrigin:
    """Implements `Origin` for a point that is zero but in some ascending `columns`."""

    columns: Array
    values: Array

    def at(self, columns: Array | slice) -> Array:
        if isinstance(columns, slice):
            columns = np.arange(columns.start, columns.stop)
        if not len(self.columns):
            return np.zeros(len(columns))
        places = np.searchsorted(self.columns, columns).clip(max=len(self.columns) - 1)
        return np.where(self.columns[places] == columns, self.values[places], 0.0)

    def subtract_from(self, X: Matrix) -> Matrix:
        if not len(self.columns):
            return X
        row = sparse.csr_array((self.values, self.columns, [0, len(self.columns)]), (1, X.shape[1]))
        return sparse.csr_array(X) - row[np.zeros(X.shape[0], int)]


ZERO = SparseOrigin(np.empty(0, int), np.empty(0))


def median_origin(pairwise: OnColumns, X: Matrix, backend: Backend) -> Origin:
    """Return the median of some rows of X, in the columns that are read."""
    some = spaced_rows(X.shape[0], _ORIGIN_ROWS)
    if sparse.issparse(X):
        return _far_medians(pairwise.select(X[some]))
    read = np.arange(X.shape[1]) if pairwise.columns is None else np.array(pairwise.columns)
    parts = blocks(len(read), backend.host.tile_rows(len(some), _MOST_COLUMNS))
    medians = [_medians(to_host(X[some[:, None], read[part]])) for part in parts]
    return DenseOrigin(np.concatenate(medians))


def _medians(sample: Array) -> Array:
    return np.sort(sample, axis=0)[(len(sample) - 1) // 2].astype(np.float64)


def _far_medians(sample: Matrix) -> SparseOrigin:
    """Return the medians of the sparse columns that lie far from zero.

    Such a column is mostly stored already, so moving it adds few entries.
    """
    used, counts = np.unique(sample.indices, return_counts=True)
    is_full = 2 * counts > sample.shape[0]
    values = on_columns(sample, used)[:, is_full].toarray()
    medians = _medians(values)
    far = np.abs(medians) / _FAR > _medians(np.abs(values - medians))
    return SparseOrigin(used[is_full][far], medians[far])
