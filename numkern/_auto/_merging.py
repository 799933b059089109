"""From a table to its encoding and its distinct rows."""

from collections.abc import Collection
from functools import partial

import numpy as np

from .._typing import Array
from ..backends import Backend
from ._table import Encoding, RawTable, Source, first_equal_rows, unusual_rows
from ._training import Rows
from ._twins import TwinKey

_BLOCK_ROWS = 2**14  # each block pays some Python for each column
# A table of at most this many points, and of this many values a column, is a designed experiment.
_FEW_POINTS = 32
_FEW_VALUES = 10


def learn_encoding(
    source: Source,
    Y: Array,
    weights: Array,
    categorical: Collection[int],
    sample: int,
    rng: np.random.RandomState,
    backend: Backend,
) -> tuple[Encoding, TwinKey | None]:
    """Learn from the rows of positive weight, or from a `sample` of them."""
    rows = np.flatnonzero(weights)
    is_sample = sample < len(rows)
    if is_sample:
        unusual = unusual_rows(source, rows, backend.host.tile_rows(source.shape[1], _BLOCK_ROWS))
        rows = np.union1d(rng.choice(rows, sample, replace=False), unusual)
    table = source.take(rows)
    encoding = Encoding.learn(table, Y[rows], weights[rows], categorical, is_sample)
    # Categories widen a table, and the sample's size allows only for its own columns.
    count = max(sample * source.shape[1] // max(len(encoding.sources), 1), 1)
    affordable = backend.host.tile_rows(len(encoding.sources) + 1, len(rows))
    some = slice(max(count, affordable))
    return encoding, TwinKey.find(encoding.encode(table.rows(some)), Y[rows[some]])


def merge_rows(
    source: Source,
    encoding: Encoding,
    twins: TwinKey | None,
    Y: Array,
    weights: Array,
    backend: Backend,
) -> tuple[Array, Rows]:
    """Return the first row of the table that has each point, and the distinct weighted rows."""
    rows = np.flatnonzero(weights)
    size = backend.host.tile_rows(max(len(encoding.sources), source.shape[1]), _BLOCK_ROWS)
    firsts = first_equal_rows(source, partial(_key, encoding, twins), rows, size)
    table_rows, point = np.unique(firsts, return_inverse=True)
    is_few = len(table_rows) <= _FEW_POINTS
    is_design = is_few and _is_design(encoding.encode(source.take(table_rows)))
    return table_rows, Rows.merge(point, Y[rows], weights[rows], is_design)


def _key(encoding: Encoding, twins: TwinKey | None, table: RawTable) -> Array:
    X = encoding.encode(table)
    return X if twins is None else twins(X)


def _is_design(X: Array) -> bool:
    return X.shape[1] <= len(X) and all(len(set(column)) <= _FEW_VALUES for column in X.T)
