"""Passes over all rows of a table, for what a sample cannot tell.

`rows` are increasing positions in the table, which are read `size` at a time.
"""

from collections import defaultdict
from collections.abc import Collection
from functools import partial

import numpy as np

from .._digests import row_digests
from .._typing import Array
from ._encoding import Encoding
from ._raw import RawTable
from ._sources import Source

_EXAMPLES = 16  # of a rare value, from each block


def completed(encoding: Encoding, source: Source, rows: Array, size: int) -> Encoding:
    """Return an encoding of a sample, with a place for the levels and gaps of all the rows."""
    unknown = defaultdict[int, set[str]](set)
    for found in source.map(encoding.unknown, rows, size):
        for j, texts in found.items():
            unknown[j].update(texts)
    return encoding.including(unknown, source.names or list(range(source.shape[1])))


def digests_of(encoding: Encoding, source: Source, rows: Array, size: int) -> Array:
    """Return a digest for each of the rows, which is the same for those that are read alike."""
    return np.concatenate(list(source.map(partial(_digests, encoding), rows, size)))


def differing_rows(
    encoding: Encoding, columns: Collection[int], X: Array, source: Source, rows: Array, size: int
) -> Array:
    """Flag some rows for each column that is constant in X, a sample's expanded `columns`."""
    constant = np.flatnonzero(np.ptp(X, axis=0) == 0)
    if not len(constant):
        return np.zeros(len(rows), bool)
    task = partial(_differs, encoding, columns, constant, X[0, constant])
    return np.concatenate(list(source.map(task, rows, size)))


def _digests(encoding: Encoding, table: RawTable) -> Array:
    return row_digests(encoding.parse(table))


def _differs(
    encoding: Encoding, columns: Collection[int], constant: Array, values: Array, table: RawTable
) -> Array:
    differs = encoding.expand(encoding.parse(table), columns)[:, constant] != values
    return np.asarray((differs & (differs.cumsum(axis=0) <= _EXAMPLES)).any(axis=1))
