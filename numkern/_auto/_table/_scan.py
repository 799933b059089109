"""Passes over all rows of a table, for what a sample cannot tell."""

from collections.abc import Callable, Collection
from functools import partial
from hashlib import blake2b

import numpy as np

from ..._typing import Array
from ._encoders import unreadable_rows, widening_values, widest_encoding
from ._encoding import Encoding
from ._raw import RawTable
from ._sources import Source

_EXAMPLES = 16  # of a rare value, from each block
_COUNTED_CELLS = 2**16  # in a block, whatever the memory limit: it is about to be refused
_FEWEST_COUNTED_ROWS = 16


def unusual_rows(source: Source, rows: Array, size: int) -> Array:
    """Return some of the rows, which a sample must hold for its encoding to read all the others."""
    return rows[np.concatenate(list(source.map(_has_unusual_word, rows, size)))]


def most_columns(source: Source, rows: Array, categorical: Collection[int]) -> int:
    """Return a bound on the width of any encoding that is learned from some of the rows."""
    width = source.shape[1]
    size = max(_COUNTED_CELLS // width, _FEWEST_COUNTED_ROWS)
    values: dict[int, set[str] | None] = {}
    for found in source.map(partial(_widening_values, categorical), rows, size):
        for j, new in found.items():
            known = values.setdefault(j, new)
            if known is not None and new is not None and len(known) <= widest_encoding(known):
                known |= new
    return width - len(values) + sum(map(widest_encoding, values.values()))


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


def _widening_values(categorical: Collection[int], table: RawTable) -> dict[int, set[str] | None]:
    columns = {*table.irregular_columns(), *categorical}
    return {j: widening_values(table.column(j), j in categorical) for j in columns}


def _has_unusual_word(table: RawTable) -> Array:
    flags = np.zeros(len(table), bool)
    for j in range(table.shape[1]):
        flags[unreadable_rows(table.column(j))] = True
    return flags


def _digests(key: Callable[[RawTable], Array], table: RawTable) -> Array:
    """Return 64 bits for each row. Among a billion rows, the chance that two collide is 3%."""
    X = np.add(key(table), 0.0, order="C")  # −0.0 becomes 0.0
    return np.frombuffer(b"".join(blake2b(x.tobytes(), digest_size=8).digest() for x in X), "u8")
