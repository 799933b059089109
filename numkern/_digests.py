"""Telling equal rows by 64 bits. Saved models hold these, so the function never changes."""

import numpy as np

from ._typing import Array

# The constants of SplitMix64 (Steele, Lea and Flood, 2014).
_STEP = np.uint64(0x9E3779B97F4A7C15)
_ROUNDS = ((30, np.uint64(0xBF58476D1CE4E5B9)), (27, np.uint64(0x94D049BB133111EB)))
_LAST_SHIFT = 31


def row_digests(values: Array) -> Array:
    """Return a digest of each row of floats. Among a billion rows, two collide 3% of the time."""
    # Bits are compared, so there must be one NaN and one zero.
    bits = np.where(np.isnan(values), np.nan, values + 0.0).view(np.uint64)
    bits += _STEP * np.arange(1, values.shape[1] + 1, dtype=np.uint64)
    for shift, factor in _ROUNDS:
        bits ^= bits >> shift
        bits *= factor
    bits ^= bits >> _LAST_SHIFT
    return np.asarray(bits.sum(axis=1, dtype=np.uint64))


def find_sorted(known: Array, values: Array) -> tuple[Array, Array]:
    """Return which values are among some sorted ones, and for those their places."""
    places = np.searchsorted(known, values).clip(max=len(known) - 1)
    return known[places] == values, places
