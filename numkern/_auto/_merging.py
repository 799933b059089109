"""From a table to its encoding and its distinct rows."""

from collections.abc import Collection

import numpy as np

from .._memory import FLOAT, reserve
from .._typing import Array
from ..backends import Backend
from ._table import (
    ENCODING_COPIES,
    Encoding,
    Source,
    first_equal_rows,
    sample_size,
    unusual_rows,
)
from ._training import Rows

_BLOCK_ROWS = 2**14  # each block pays some Python for each column
_ROW_FLOATS = 14  # that are held for a row of the table while the rows are merged,
_TARGET_COPIES = 8  # and for each of its targets
# A table of at most this many points, and of this many values a column, is a designed experiment.
_FEW_POINTS = 32
_FEW_VALUES = 10


def held_bytes(Y: Array) -> int:
    """Return the memory that a fit needs for each row's weight, targets and place."""
    return FLOAT * (_ROW_FLOATS * len(Y) + _TARGET_COPIES * Y.size)


def learn_encoding(
    source: Source,
    Y: Array,
    weights: Array,
    categorical: Collection[int],
    rng: np.random.RandomState,
    backend: Backend,
) -> Encoding:
    """Learn from the rows of positive weight, or from a sample if they are many."""
    host = backend.host
    rows = np.flatnonzero(weights)
    width = source.shape[1] + Y.shape[1]
    row_bytes = FLOAT * ENCODING_COPIES * width
    size = min(sample_size(width, row_bytes, host.budget), len(rows))
    reserve(host.budget, held_bytes(Y) + size * row_bytes, f"Reading {len(Y)} rows")
    if size < len(rows):
        unusual = unusual_rows(source, rows, host.tile_rows(width, _BLOCK_ROWS))
        rows = np.union1d(rng.choice(rows, size, replace=False), unusual)
    return Encoding.learn(source.take(rows), Y[rows], weights[rows], categorical)


def merge_rows(
    source: Source, encoding: Encoding, Y: Array, weights: Array, backend: Backend
) -> tuple[Array, Rows]:
    """Return the first row of the table that has each point, and the distinct weighted rows."""
    rows = np.flatnonzero(weights)
    size = backend.host.tile_rows(max(len(encoding.sources), source.shape[1]), _BLOCK_ROWS)
    table_rows, point = np.unique(
        first_equal_rows(source, encoding, rows, size), return_inverse=True
    )
    is_design = len(table_rows) <= _FEW_POINTS and _is_design(
        encoding.encode(source.take(table_rows))
    )
    return table_rows, Rows.merge(point, Y[rows], weights[rows], is_design)


def _is_design(X: Array) -> bool:
    return X.shape[1] <= len(X) and all(len(set(column)) <= _FEW_VALUES for column in X.T)
