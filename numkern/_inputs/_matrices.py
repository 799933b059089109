"""Rows that may be dense or CSR, on the host or on a GPU."""

import numpy as np
from scipy import sparse

from .._typing import Array, Matrix
from ..backends import on_gpu


def dense(X: Matrix) -> Array:
    """Return X as an array."""
    return X if on_gpu(X) else np.asarray(X.toarray() if sparse.issparse(X) else X)


def row_floats(X: Matrix) -> int:
    """Return about how many floats a row of X takes. A sparse entry takes an index too."""
    return int(2 * X.nnz // X.shape[0] + 1 if sparse.issparse(X) else np.prod(X.shape[1:]))


def squared_lengths(A: Matrix) -> Array:
    """Return the squared length of each row."""
    if sparse.issparse(A):
        return np.asarray(A.multiply(A).sum(axis=1)).ravel()
    # CuPy's einsum would start a matrix product for each row.
    return (A * A).sum(axis=1) if on_gpu(A) else np.einsum("ij,ij->i", A, A)
