"""Telling equal rows by 64 bits. Saved models hold these, so the function never changes."""

import numpy as np
from scipy import sparse

from ._typing import Array, Matrix

# The constants of SplitMix64 (Steele, Lea and Flood, 2014).
_STEP = np.uint64(0x9E3779B97F4A7C15)
_ROUNDS = ((30, np.uint64(0xBF58476D1CE4E5B9)), (27, np.uint64(0x94D049BB133111EB)))
_LAST_SHIFT = 31


def row_digests(values: Array) -> Array:
    """Return a digest of each row of floats. Among a billion rows, two collide 3% of the time."""
    return np.asarray(_mixed(values, np.arange(values.shape[1])).sum(axis=1, dtype=np.uint64))


def matrix_digests(X: Matrix) -> Array:
    """Return a digest of each row's entries that are not zero, the same if dense or sparse."""
    if not sparse.issparse(X):
        mixed = _mixed(X.astype(float), np.arange(X.shape[1]))
        return np.asarray(mixed.sum(axis=1, dtype=np.uint64, where=X != 0))
    X = sparse.csr_array(X, dtype=float, copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    sums = np.concatenate([np.zeros(1, np.uint64), _mixed(X.data, X.indices).cumsum()])
    return np.diff(sums[X.indptr])


def _mixed(values: Array, columns: Array) -> Array:
    # Bits are compared, so there must be one NaN and one zero.
    bits: Array = np.where(np.isnan(values), np.nan, values + 0.0).view(np.uint64)
    bits += _STEP * (columns + 1).astype(np.uint64)
    for shift, factor in _ROUNDS:
        bits ^= bits >> shift
        bits *= factor
    bits ^= bits >> _LAST_SHIFT
    return bits


def find_sorted(known: Array, values: Array) -> tuple[Array, Array]:
    """Return which values are among some sorted ones, and for those their places."""
    places = np.searchsorted(known, values).clip(max=len(known) - 1)
    return known[places] == values, places
