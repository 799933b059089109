"""Putting weighted training rows into one canonical form.

A fit stops within a tolerance, so its result depends on the order of the rows. Dropping, merging
and sorting them first makes a weight of 2 exactly a repeated row, and 0 a missing one.
"""

import numpy as np
from scipy import sparse

from .._memory import FLOAT
from .._typing import Array, Matrix
from ..backends import on_gpu
from ._on_gpu import ranks_on_gpu


def distinct_rows(X: Matrix, labels: Array, weights: Array) -> tuple[Array, Array]:
    """Return the first of each set of equal rows of equal label, and the set's total weight.

    They are sorted by label and then by value. Rows of zero weight are left out.
    """
    kept = np.flatnonzero(weights)
    keys = labels[kept] * len(kept) + row_ranks(X[kept])
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    return kept[first], np.bincount(group, weights[kept])


def row_ranks(X: Matrix) -> Array:
    """Return each row's place in lexicographic order, the same for dense and sparse X."""
    if on_gpu(X):
        return ranks_on_gpu(X)
    if X.dtype == object:  # other objects than strings have no order, or no cheap equality
        comparable = all(isinstance(item, str) for item in X)
        return np.unique(X, return_inverse=True)[1] if comparable else np.arange(len(X))
    if not sparse.issparse(X):
        keys = _sortable(X).view(f"V{FLOAT * X.shape[1]}").ravel()
        return np.unique(keys, return_inverse=True)[1]
    X = X.astype(np.float64)
    X.sum_duplicates()
    X.eliminate_zeros()
    # The first difference decides: a positive entry outranks any later column, and the row's end.
    places = np.sign(X.data) * (X.shape[1] - X.indices)
    entries = _sortable(np.column_stack([places, X.data]))
    end = _sortable(np.zeros(1)).tobytes()
    rows = [part.tobytes() + end for part in np.split(entries, X.indptr[1:-1])]
    return np.unique(np.array(rows, dtype=object), return_inverse=True)[1]


def _sortable(values: Array) -> Array:
    """Return big-endian integers whose bytes sort like `values`; bytes compare fastest."""
    bits = np.add(values, 0.0, dtype=np.float64, order="C").view(np.int64)  # −0.0 becomes 0.0
    bits ^= (bits >> 63) | np.int64(-(2**63))
    return bits.astype(">i8")
