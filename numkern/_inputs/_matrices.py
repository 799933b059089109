"""Rows that may be dense or CSR, on the host or on a GPU."""

import numpy as np
from scipy import sparse

from .._typing import Array, Matrix
from ..backends import on_gpu

# To pick sparse columns, SciPy takes an index for every column: a megabyte at this width.
_WIDEST_INDEXED = 2**17


def dense(X: Matrix) -> Array:
    """Return X as an array."""
    return X if on_gpu(X) else np.asarray(X.toarray() if sparse.issparse(X) else X)


def as_stack(values: Array) -> Array:
    """Return precomputed values with an axis for the kernels, even if there is one kernel."""
    return values if values.ndim == 3 else values[:, :, None]


def row_floats(X: Matrix) -> int:
    """Return about how many floats a row of X takes. A sparse entry takes an index too."""
    return int(2 * X.nnz // X.shape[0] + 1 if sparse.issparse(X) else np.prod(X.shape[1:]))


def on_columns(X: Matrix, used: Array) -> Matrix:
    """Return the ascending columns `used` of CSR rows that have entries in no others.

    Unlike indexing, this takes no memory for each of the other columns.
    """
    places = np.searchsorted(used, X.indices)
    return sparse.csr_array((X.data, places, X.indptr), (X.shape[0], len(used)))


def take_columns(X: Matrix, columns: list[int]) -> Matrix:
    """Return ``X[:, columns]``, without memory for each of very many sparse columns."""
    if not sparse.issparse(X) or X.shape[1] <= max(_WIDEST_INDEXED, X.nnz):
        return X[:, columns]
    used = np.union1d(X.indices, columns)
    return on_columns(X, used)[:, np.searchsorted(used, columns)]


def with_values(X: Matrix, values: Array) -> Matrix:
    """Return CSR rows that have other `values` in the places of X's entries."""
    return sparse.csr_array((values, X.indices, X.indptr), X.shape)


def canonical(X: Matrix) -> Matrix:
    """Return rows that, if sparse, have one entry at most in each place, in order."""
    if not sparse.issparse(X) or X.has_canonical_format:
        return X
    X = X.copy()
    X.sum_duplicates()
    return X


def squared_lengths(A: Matrix) -> Array:
    """Return the squared length of each row."""
    if sparse.issparse(A):
        A = canonical(A)
        return np.asarray(with_values(A, A.data**2).sum(axis=1))
    # CuPy's einsum would start a matrix product for each row.
    return (A * A).sum(axis=1) if on_gpu(A) else np.einsum("ij,ij->i", A, A)
