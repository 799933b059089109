"""The quantities under the built-in kernels, on blocks of rows, with bounds on their errors."""

from abc import ABC, abstractmethod
from collections import defaultdict
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from .._blocks import blocks, spaced_rows
from .._typing import Array, Matrix
from ._intervals import UNDERFLOW, roundings

_ORIGIN_ROWS = 63  # whose median is the origin of inner products
_NEAR = 64  # times the median squared length about it; rows beyond get distances from differences
_DENSE_FROM = 32  # BLAS beats a sparse product once one entry in this many is not zero
_EXACT_IN_SINGLE = 2**24  # float32 counts to here


class Columns:
    """Some columns of the training rows, which are read a block at a time in float64."""

    def __init__(self, X: Matrix, rows: Array, columns: tuple[int, ...] | None, block: int) -> None:
        self._X = X
        self._rows = rows
        self._columns = slice(None) if columns is None else list(columns)
        self.width = X.shape[1] if columns is None else len(columns)
        self.parts = [np.arange(part.start, part.stop) for part in blocks(len(rows), block)]
        self.is_sparse = sparse.issparse(X)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Array) -> Matrix:
        block = self._X[self._rows[index]][:, self._columns].astype(np.float64, copy=False)
        return sparse.csr_array(block) if self.is_sparse else block

    def dense_pair(self, left: Array, right: Array) -> tuple[Array, Array, Array | slice]:
        """Return two dense blocks, without the sparse columns that neither has, and those left."""
        A = self[left]
        B = self[right]
        if not self.is_sparse:
            return A, B, slice(None)
        used = np.union1d(np.append(A.indices, 0), B.indices)
        return A[:, used].toarray(), B[:, used].toarray(), used

    @cached_property
    def are_constant(self) -> bool:
        """Whether all rows are the same."""
        pairs = (self.dense_pair(part, self.parts[0][:1]) for part in self.parts)
        return all((first == A).all() for A, first, _ in pairs)


class Measure(ABC):
    """A quantity between the training rows."""

    @abstractmethod
    def tile(self, left: Array, right: Array) -> Array:
        """Return it between two sets of rows."""


class Distance(Measure):
    """Its error is at most relative·distance + absolute."""

    relative: float
    absolute: float = UNDERFLOW


class InnerProducts(Measure):
    """Of z = (x − center)·scales. The error is at most relative·‖z‖·‖z′‖, but for underflow."""

    def __init__(self, columns: Columns, center: Any, scales: Any) -> None:
        self._columns = columns
        self._center = center
        self._scales = scales
        self.relative = roundings(columns.width + 4)
        blocks = (self._moved(part) for part in columns.parts)
        sums = [((Z * Z).sum(axis=1), abs(Z).sum(axis=1)) for Z in blocks]
        self.squared_lengths = np.concatenate([squares for squares, _ in sums])
        self.is_zero = np.concatenate([sizes == 0 for _, sizes in sums])

    def tile(self, left: Array, right: Array) -> Array:
        products = self._moved(left) @ self._moved(right).T
        return np.asarray(products.toarray() if sparse.issparse(products) else products)

    def _moved(self, index: Array) -> Matrix:
        Z = self._columns[index]
        if self._center is not None:
            Z = (Z.toarray() if sparse.issparse(Z) else Z) - np.asarray(self._center)
        if self._scales is not None:
            Z = Z * np.asarray(self._scales)
        return sparse.csr_array(Z) if sparse.issparse(Z) else Z


class Differences(Distance):
    """The squared Euclidean distance, as a sum of positive terms."""

    def __init__(self, columns: Columns, scales: Any) -> None:
        self._columns = columns
        self._squares = None if scales is None else np.square(scales)
        self.relative = roundings(columns.width + 5)
        self.absolute = UNDERFLOW * (1 + (0.0 if self._squares is None else self._squares.max()))

    def tile(self, left: Array, right: Array) -> Array:
        A, B, used = self._columns.dense_pair(left, right)
        weights = {} if self._squares is None else {"w": self._squares[used]}
        return np.asarray(cdist(A, B, "sqeuclidean", **weights))


class Expansion(Distance):
    """The same by ‖a‖² + ‖b‖² − 2a·b, which is faster, unless both rows are far from the origin.

    That errs by at most γ·(‖a‖ + ‖b‖)². If b is near, ‖a‖ ≤ ‖b‖ + ‖a − b‖ bounds it as required.
    """

    def __init__(self, columns: Columns, scales: Any) -> None:
        sample = columns[spaced_rows(len(columns), _ORIGIN_ROWS)]
        origin = None if columns.is_sparse else np.median(sample, axis=0)
        self._inner = InnerProducts(columns, origin, scales)
        self._exact = Differences(columns, scales)
        lengths = self._inner.squared_lengths
        self._is_far = lengths > _NEAR * np.median(lengths)
        error = roundings(columns.width + 8)
        self.relative = 2 * error
        self.absolute = 8 * error * lengths[~self._is_far].max() + self._exact.absolute

    def tile(self, left: Array, right: Array) -> Array:
        lengths = self._inner.squared_lengths
        out = self._inner.tile(left, right)
        out *= -2
        out += lengths[left, None]
        out += lengths[right]
        rows = self._is_far[left]
        columns = self._is_far[right]
        if rows.any() and columns.any():
            out[np.ix_(rows, columns)] = self._exact.tile(left[rows], right[columns])
        return out


class Manhattan(Distance):
    """Σ |x − x′|."""

    def __init__(self, columns: Columns) -> None:
        self._columns = columns
        self.relative = roundings(columns.width)

    def tile(self, left: Array, right: Array) -> Array:
        A, B, _ = self._columns.dense_pair(left, right)
        return np.asarray(cdist(A, B, "cityblock"))


class ChiSquared(Distance):
    """Σ (x − x′)² / (x + x′), as a sum of (x − x′)·((x − x′) / (x + x′))."""

    def __init__(self, columns: Columns) -> None:
        _require_non_negative(columns)
        self._columns = columns
        self.relative = roundings(columns.width + 5)

    def tile(self, left: Array, right: Array) -> Array:
        A, B, _ = self._columns.dense_pair(left, right)
        out = np.zeros((len(A), len(B)))
        for a, b in zip(A.T, B.T, strict=True):
            difference = a[:, None] - b
            total = a[:, None] + b
            total[total == 0] = 1
            out += difference * (difference / total)
        return out


class MinMaxRatios(Measure):
    """Σ min / Σ max, and 1 between zero rows, to an `absolute` error."""

    def __init__(self, columns: Columns) -> None:
        _require_non_negative(columns)
        self._columns = columns
        self.absolute = roundings(2 * columns.width + 8)

    def tile(self, left: Array, right: Array) -> Array:
        A, B, _ = self._columns.dense_pair(left, right)
        together = A.sum(axis=1)[:, None] + B.sum(axis=1)
        if A.shape[1] < _EXACT_IN_SINGLE and all(((M == 0) | (M == 1)).all() for M in (A, B)):
            apart = together - 2 * (A.astype(np.float32) @ B.T.astype(np.float32))
        else:
            apart = cdist(A, B, "cityblock")
        together[together == 0] = 1
        return np.asarray((together - apart) / (together + apart))


def kmer_counts(strings: Array, k: int) -> Matrix:
    """Return how often each string has each run of k letters, with one more column of zeros."""
    numbers = defaultdict[str, int](count().__next__)
    runs = np.array([max(len(text) - k + 1, 0) for text in strings])
    kmers = [numbers[text[i : i + k]] for text in strings for i in range(len(text) - k + 1)]
    places = np.arange(len(strings)).repeat(runs), np.array(kmers, int)
    matrix = sparse.csr_array((np.ones(len(kmers)), places), (len(strings), len(numbers) + 1))
    if np.prod(matrix.shape) < _DENSE_FROM * matrix.nnz:
        return matrix.astype(np.int32).toarray()
    return matrix


def _require_non_negative(columns: Columns) -> None:
    if any(columns[part].min() < 0 for part in columns.parts):
        raise ValueError("X has negative values, on which Chi2 and Tanimoto are not kernels.")
