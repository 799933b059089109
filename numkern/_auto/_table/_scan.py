"""Passes over all rows of a table, for what a sample cannot tell."""

from collections.abc import Callable
from functools import partial
from hashlib import blake2b

import numpy as np

from ..._typing import Array
from ._encoders import unreadable_rows
from ._encoding import Encoding
from ._raw import RawTable
from ._sources import Source

_EXAMPLES = 16  # of a rare value, from each block


def unusual_rows(source: Source, rows: Array, size: int) -> Array:
    """Return some of the rows, which a sample must hold for its encoding to read all the others."""
    return rows[np.concatenate(list(source.map(_has_unusual_word, rows, size)))]


def first_equal_rows(
    source: Source, key: Callable[[RawTable], Array], rows: Array, size: int
) -> Array:
    """Return, for each of the rows, the first of them whose `key` is the same."""
    digests = np.concatenate(list(source.map(partial(_digests, key), rows, size)))
    _, first, group = np.unique(digests, return_index=True, return_inverse=True)
    return np.asarray(rows[first][group])


def differing_rows(source: Source, encoding: Encoding, X: Array, rows: Array, size: int) -> Array:
    """Return flags on some of the rows, for each column that is constant in the encoded rows X."""
    constant = np.flatnonzero(np.ptp(X, axis=0) == 0)
    if not len(constant):
        return np.zeros(len(rows), bool)
    task = partial(_differs, encoding, constant, X[0, constant])
    return np.concatenate(list(source.map(task, rows, size)))


def _differs(encoding: Encoding, columns: Array, values: Array, table: RawTable) -> Array:
    differs = encoding.encode(table)[:, columns] != values
    return np.asarray((differs & (differs.cumsum(axis=0) <= _EXAMPLES)).any(axis=1))


def _has_unusual_word(table: RawTable) -> Array:
    flags = np.zeros(len(table), bool)
    for j in range(table.shape[1]):
        flags[unreadable_rows(table.column(j))] = True
    return flags


def _digests(key: Callable[[RawTable], Array], table: RawTable) -> Array:
    """Return 64 bits for each row. Among a billion rows, the chance that two collide is 3%."""
    X = np.add(key(table), 0.0, order="C")  # −0.0 becomes 0.0
    return np.frombuffer(b"".join(blake2b(x.tobytes(), digest_size=8).digest() for x in X), "u8")
