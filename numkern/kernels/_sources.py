"""The pairwise quantities from which kernels are made: the costly part, which kernels share."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from .._blocks import blocks, spread_rows
from .._typing import Array, Matrix
from ..backends import Backend, namespace, on_gpu, to_host

TOO_LARGE = "X is too large: its squares overflow float64. Scale it down."


@dataclass(frozen=True)
class Measure:
    """Names a source. Kernels with equal measures share one computation."""

    kind: str  # "inner", "manhattan", "chi2" or "function"
    columns: tuple[int, ...] | None = None
    scales: tuple[float, ...] | None = None  # multiply the columns
    function: Callable[..., Any] | None = None

    def select(self, X: Matrix, backend: Backend | None = None) -> Matrix:
        """Return the columns that the measure reads, in float64; if dense, on the device."""
        X = X if self.columns is None else X[:, list(self.columns)]
        X = X if backend is None or sparse.issparse(X) else backend.put(X)
        return X.astype(np.float64, copy=False)

    def __hash__(self) -> int:  # a user's callable need not be hashable
        return hash((self.kind, self.columns, self.scales))


class Source(Protocol):
    """Computes one pairwise quantity, a tile at a time.

    Prepared rows are on the device, unless only the host can use them: sparse ones, for example.
    """

    def prepare(self, X: Matrix) -> Matrix:
        """Return what `tile` needs of each row."""

    def tile(self, A: Matrix, B: Matrix) -> Array:
        """Return the quantity between prepared rows, in C-ordered float64 on the device."""

    def diag(self, A: Matrix) -> Array:
        """Return the quantity between each prepared row and itself, on either side."""


def dense(X: Matrix) -> Array:
    """Return X as an array."""
    return X if on_gpu(X) else np.asarray(X.toarray() if sparse.issparse(X) else X)


def row_floats(X: Matrix) -> int:
    """Return about how many floats a row of X takes."""
    return int(2 * X.nnz // X.shape[0] + 1 if sparse.issparse(X) else np.prod(X.shape[1:]))


def make_source(measure: Measure, reference: Matrix, backend: Backend) -> Source:
    """Return the source for `measure`, for use against the rows of `reference`."""
    if measure.kind == "inner":
        return InnerProducts(measure, reference, backend)
    return (_Function if measure.kind == "function" else _Distances)(measure, backend)


def _from_host(
    tile: Callable[[Matrix, Matrix], Array], A: Matrix, B: Matrix, backend: Backend
) -> Array:
    """Return a `tile` that only the host can compute, in pieces of the size that suits the host."""
    host = backend.host
    if host is backend:
        return tile(A, B)
    A, B, out = to_host(A), to_host(B), np.empty((A.shape[0], B.shape[0]))

    def task(parts: tuple[slice, slice]) -> None:
        out[parts] = tile(A[parts[0]], B[parts[1]])

    rows = blocks(len(out), host.tile_rows(host.tile_columns))
    host.run(task, product(rows, blocks(out.shape[1], host.tile_columns)))
    return backend.put(out)


class InnerProducts:
    """Inner products about an origin inside the data, so that far-off data keeps its digits.

    The origin is a median: outliers do not move it, and integer data stays exact.
    """

    def __init__(self, measure: Measure, reference: Matrix, backend: Backend) -> None:
        self._measure = measure
        self._backend = backend
        self._scales = None if measure.scales is None else np.array(measure.scales)
        sample = measure.select(to_host(reference[spread_rows(reference.shape[0], 31)]))
        self._sparse = sparse.issparse(sample)
        self._origin = _far_medians(sample) if self._sparse else _medians(sample)

    def prepare(self, X: Matrix) -> Matrix:
        X = self._measure.select(X, self._backend)
        put = self._backend.put
        if sparse.issparse(X) and (self._sparse or not self._origin.any()):
            if self._origin.any():
                ones = sparse.csr_array(np.ones((X.shape[0], 1)))
                X = sparse.csr_array(X) - ones @ sparse.csr_array(self._origin[None])
            return X if self._scales is None else sparse.csr_array(X.multiply(self._scales))
        A = put(dense(X)) - put(self._origin)
        if self._scales is not None:
            A *= put(self._scales)
        return A

    def tile(self, A: Matrix, B: Matrix) -> Array:
        if sparse.issparse(A) or sparse.issparse(B):
            return _from_host(_inner_products, A, B, self._backend)
        return _inner_products(A, B)

    def diag(self, A: Matrix) -> Array:
        if sparse.issparse(A):
            return np.asarray(A.multiply(A).sum(axis=1)).ravel()
        return squared_lengths(A)

    def offset(self, center: tuple[float, ...] | None) -> Array:
        """Return what to add to prepared rows to place their origin at `center` (None is zero)."""
        offset = self._origin if center is None else self._origin - center
        return offset if self._scales is None else offset * self._scales


def squared_lengths(A: Array) -> Array:
    """Return the squared length of each row."""
    # CuPy's einsum would start a matrix product for each row.
    return (A * A).sum(axis=1) if on_gpu(A) else np.einsum("ij,ij->i", A, A)


def _inner_products(A: Matrix, B: Matrix) -> Array:
    # Broadcasting is far faster than a matrix product of depth one.
    inner = dense(A) * dense(B).T if A.shape[1] == 1 else dense(A @ B.T)
    return namespace(inner).ascontiguousarray(inner)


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
    backend: Backend

    def prepare(self, X: Matrix) -> Matrix:
        X = self.measure.select(X, self.backend)
        if self.measure.kind == "chi2" and X.min() < 0:
            raise ValueError(
                "Negative values in data passed to the Chi2 kernel, which needs X >= 0; "
                "shift the columns or use another kernel."
            )
        return X

    def tile(self, A: Matrix, B: Matrix) -> Array:
        if sparse.issparse(A) and sparse.issparse(B):
            used = np.union1d(A.indices, B.indices)
            A = A[:, used]
            B = B[:, used]
        return self.backend.distances(self.measure.kind, dense(A), dense(B))

    def diag(self, A: Matrix) -> Array:
        return np.zeros(A.shape[0])


@dataclass
class _Function:
    measure: Measure
    backend: Backend

    def prepare(self, X: Matrix) -> Matrix:
        return self.measure.select(to_host(X))

    def tile(self, A: Matrix, B: Matrix) -> Array:
        return _from_host(self._call, A, B, self.backend)

    def diag(self, A: Matrix) -> Array:
        return np.concatenate([np.diag(self._call(A[s], A[s])) for s in blocks(A.shape[0], 64)])

    def _call(self, A: Matrix, B: Matrix) -> Array:
        function = self.measure.function
        shape = (A.shape[0], B.shape[0])
        assert function is not None
        K = np.array(dense(function(dense(A), dense(B))), dtype=np.float64, order="C")
        if K.shape != shape or not np.isfinite(K).all():
            fault = "NaN or infinity" if K.shape == shape else f"shape {K.shape}"
            raise ValueError(
                f"The kernel function {getattr(function, '__name__', function)} returned {fault}; "
                f"f(X, Y) must return a finite matrix of shape (len(X), len(Y)) = {shape}."
            )
        return K


@dataclass
class Stored:
    """A matrix that is already in memory. Its prepared rows are positions in it."""

    matrix: Array
    backend: Backend
    #: Whether the matrix is on the device, or the caller's own.
    resident: bool = True

    def prepare(self, X: Matrix) -> Matrix:
        return np.arange(X.shape[0])

    def tile(self, A: Matrix, B: Matrix) -> Array:
        if self.resident:
            return self.backend.take(self.matrix, A, B)
        return _from_host(self._take, A, B, self.backend)

    def diag(self, A: Matrix) -> Array:
        return to_host(self.matrix.diagonal())[A].astype(np.float64)

    def _take(self, A: Array, B: Array) -> Array:
        if self.matrix.dtype == np.float16:  # compiled loops cannot read it
            return self.matrix[np.ix_(A, B)].astype(np.float64)
        return self.backend.host.take(self.matrix, A, B)
