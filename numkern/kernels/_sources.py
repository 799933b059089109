"""The pairwise quantities from which kernels are made: the costly part, which kernels share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from .._blocks import blocks, spread_rows
from .._typing import Array, Matrix
from ..backends import Backend

TOO_LARGE = "X is too large: its squares overflow float64. Scale it down."


@dataclass(frozen=True)
class Measure:
    """Names a source. Kernels with equal measures share one computation."""

    kind: str  # "inner", "manhattan", "chi2" or "function"
    columns: tuple[int, ...] | None = None
    scales: tuple[float, ...] | None = None  # multiply the columns
    function: Callable[..., Any] | None = None

    def select(self, X: Matrix) -> Matrix:
        """Return the columns that the measure reads, in float64."""
        X = X if self.columns is None else X[:, list(self.columns)]
        return X.astype(np.float64, copy=False)

    def __hash__(self) -> int:  # a user's callable need not be hashable
        return hash((self.kind, self.columns, self.scales))


class Source(Protocol):
    """Computes one pairwise quantity, a tile at a time."""

    def prepare(self, X: Matrix) -> Matrix:
        """Return what `tile` needs of each row."""

    def tile(self, A: Matrix, B: Matrix, backend: Backend) -> Array:
        """Return the quantity between prepared rows, as a C-ordered float64 matrix."""

    def diag(self, A: Matrix) -> Array:
        """Return the quantity between each prepared row and itself."""


def dense(X: Matrix) -> Array:
    """Return X as an array."""
    return np.asarray(X.toarray() if sparse.issparse(X) else X)


def row_floats(X: Matrix) -> int:
    """Return about how many floats a row of X takes."""
    return int(2 * X.nnz // X.shape[0] + 1 if sparse.issparse(X) else np.prod(X.shape[1:]))


def make_source(measure: Measure, reference: Matrix) -> Source:
    """Return the source for `measure`, for use against the rows of `reference`."""
    if measure.kind == "inner":
        return InnerProducts(measure, reference)
    return _Function(measure) if measure.kind == "function" else _Distances(measure)


class InnerProducts:
    """Inner products about an origin inside the data, so that far-off data keeps its digits.

    The origin is a median: outliers do not move it, and integer data stays exact.
    """

    def __init__(self, measure: Measure, reference: Matrix) -> None:
        self._measure = measure
        self._scales = None if measure.scales is None else np.array(measure.scales)
        sample = measure.select(reference[spread_rows(reference.shape[0], 31)])
        self._sparse = sparse.issparse(sample)
        self._origin = _far_medians(sample) if self._sparse else _medians(sample)

    def prepare(self, X: Matrix) -> Matrix:
        X = self._measure.select(X)
        if sparse.issparse(X) and (self._sparse or not self._origin.any()):
            if self._origin.any():
                ones = sparse.csr_array(np.ones((X.shape[0], 1)))
                X = sparse.csr_array(X) - ones @ sparse.csr_array(self._origin[None])
            return X if self._scales is None else sparse.csr_array(X.multiply(self._scales))
        A = dense(X) - self._origin
        return A if self._scales is None else np.multiply(A, self._scales, out=A)

    def tile(self, A: Matrix, B: Matrix, backend: Backend) -> Array:
        if A.shape[1] == 1:  # far faster than a matrix product of depth one
            return dense(A) * dense(B).T
        return np.ascontiguousarray(dense(A @ B.T))

    def diag(self, A: Matrix) -> Array:
        if sparse.issparse(A):
            return np.asarray(A.multiply(A).sum(axis=1)).ravel()
        return np.asarray(np.einsum("ij,ij->i", A, A))

    def offset(self, center: tuple[float, ...] | None) -> Array:
        """Return what to add to prepared rows to place their origin at `center` (None is zero)."""
        offset = self._origin if center is None else self._origin - center
        return offset if self._scales is None else offset * self._scales


def _medians(sample: Array) -> Array:
    return np.asarray(np.sort(sample, axis=0)[(len(sample) - 1) // 2])


def _far_medians(sample: Matrix) -> Array:
    """Return the medians of the sparse columns that lie far from zero, and 0 for the others.

    Such a column is mostly stored already, so moving it adds few entries.
    """
    origin = np.zeros(sample.shape[1])
    full = np.flatnonzero(2 * np.bincount(sample.indices) > sample.shape[0])
    values = sample[:, full].toarray()
    medians = _medians(values)
    origin[full] = np.where(np.abs(medians) / 16 > _medians(np.abs(values - medians)), medians, 0)
    return origin


@dataclass
class _Distances:
    measure: Measure

    def prepare(self, X: Matrix) -> Matrix:
        X = self.measure.select(X)
        if self.measure.kind == "chi2" and X.min() < 0:
            raise ValueError(
                "Negative values in data passed to the Chi2 kernel, which needs X >= 0; "
                "shift the columns or use another kernel."
            )
        return X

    def tile(self, A: Matrix, B: Matrix, backend: Backend) -> Array:
        if sparse.issparse(A) and sparse.issparse(B):
            used = np.union1d(A.indices, B.indices)
            A, B = A[:, used], B[:, used]
        return backend.distances(self.measure.kind, dense(A), dense(B))

    def diag(self, A: Matrix) -> Array:
        return np.zeros(A.shape[0])


@dataclass
class _Function:
    measure: Measure

    def prepare(self, X: Matrix) -> Matrix:
        return self.measure.select(X)

    def tile(self, A: Matrix, B: Matrix, backend: Backend | None = None) -> Array:
        function, shape = self.measure.function, (A.shape[0], B.shape[0])
        assert function is not None
        K = np.array(dense(function(dense(A), dense(B))), dtype=np.float64, order="C")
        if K.shape != shape or not np.isfinite(K).all():
            fault = "NaN or infinity" if K.shape == shape else f"shape {K.shape}"
            raise ValueError(
                f"The kernel function {getattr(function, '__name__', function)} returned {fault}; "
                f"f(X, Y) must return a finite matrix of shape (len(X), len(Y)) = {shape}."
            )
        return K

    def diag(self, A: Matrix) -> Array:
        return np.concatenate([np.diag(self.tile(A[s], A[s])) for s in blocks(A.shape[0], 64)])


@dataclass
class Stored:
    """A matrix that is already in memory. Its prepared rows are positions in it."""

    matrix: Array

    def prepare(self, X: Matrix) -> Matrix:
        return np.arange(X.shape[0])

    def tile(self, A: Matrix, B: Matrix, backend: Backend) -> Array:
        if self.matrix.dtype == np.float16:  # compiled loops cannot read it
            return self.matrix[np.ix_(A, B)].astype(np.float64)
        return backend.take(self.matrix, A, B)

    def diag(self, A: Matrix) -> Array:
        return self.matrix[A, A].astype(np.float64)
