"""From a table to its distinct points, and the plan for fitting them."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._holdout import Observations, observation_counts
from .._inputs import row_ranks
from .._memory import FLOAT
from .._table import (
    MOST_UNPOOLED,
    Encoding,
    LocalPoints,
    Points,
    Pool,
    RawTable,
    Source,
    completed,
    differing_rows,
    digests_of,
)
from .._typing import Array
from ..backends import Backend
from ._embedding import Allowance
from ._given_kernels import GivenKernel, choosers
from ._points import PointMap, numeric_columns
from ._sizes import READING_COPIES, MemoryPlan, Sizes
from ._sparse_features import count_sparse_blocks, learn_sparse_blocks

_BLOCK_ROWS = 2**16  # each block pays some Python for each column and each cell
_FEWEST_OF_A_CLASS = 8  # in the sample, or the trend would rule that class out

_FEWEST_FEATURES = 16  # of a text or the pool, however short memory is
_FULL_BLOCKS = 2  # that a small table's blocks may add up to; the trend has the time for only one


def block_rows(columns: int, backend: Backend) -> int:
    """Return how many rows of that many columns are read at a time."""
    return backend.host.tile_rows(READING_COPIES * max(columns, 1), _BLOCK_ROWS)


@dataclass(frozen=True)
class MergedTable:
    """A table whose columns have their encoders, and whose equal rows are merged."""

    source: Source
    encoding: Encoding
    kernels: list[GivenKernel]
    rows: Observations
    digests: Array  # of the points
    table_rows: Array  # for each point, a row of the table that has it
    sizes: Sizes
    plan: MemoryPlan

    @classmethod
    def read(
        cls,
        source: Source,
        Y: Array,
        weights: Array,
        categorical: Collection[int],
        kernels: list[GivenKernel],
        cell_size: int | None,
        rng: np.random.RandomState,
        backend: Backend,
    ) -> Self:
        """Read the rows of positive weight.

        A small table's points are sorted by value, so that the order of its rows does not matter.
        """
        kept = np.flatnonzero(weights)
        length, width = source.shape
        # Of a sparse matrix, only the columns that stay out of the pool are ever made dense.
        is_sparse = width > MOST_UNPOOLED and source.take(kept[:1]).is_sparse
        width = MOST_UNPOOLED if is_sparse else width
        sizes = Sizes(length, Y.shape[1], len(kept), width, len(kernels), backend)
        encoding = _learn_encoding(source, Y, weights, categorical, kernels, sizes.sample(), rng)
        width = max(len(encoding.encoders), 1) if is_sparse else width
        size = block_rows(width, backend)
        if sizes.sample() < len(kept):
            encoding = completed(encoding, source, kept, size)
        columns = sum(encoder.width for encoder in encoding.encoders.values())
        sizes = replace(sizes, columns=max(columns, width))
        if blocks := count_sparse_blocks(encoding):
            sizes = replace(sizes, kernels=len(kernels) + blocks, most_landmarks=_FEWEST_FEATURES)
        sizes.require_merging(cell_size)

        digests = digests_of(encoding, source, kept, size)
        digests, first, point = np.unique(digests, return_index=True, return_inverse=True)
        sizes = replace(sizes, points=len(first))
        if blocks:
            sizes = sizes.with_most_landmarks(cell_size)
        plan = sizes.plan(cell_size)
        order = np.argsort(first)
        if plan.cell_size == len(first) > 1:
            parsed = encoding.parse(source.take(kept[first[order]]))
            order = order[np.argsort(row_ranks(np.nan_to_num(parsed, nan=np.inf)))]
        rows = Observations.merge(np.argsort(order)[point], Y[kept], weights[kept])
        return cls(source, encoding, kernels, rows, digests[order], kept[first[order]], sizes, plan)

    @property
    def is_small(self) -> bool:
        return self.plan.cell_size == len(self.digests)

    def make_points(self, rng: np.random.RandomState) -> tuple[PointMap, Points, Array]:
        """Return the map to points, the points, and the positions of a sample of them."""
        backend = self.sizes.backend
        landmarks = self.sizes.landmarks
        size = block_rows(self.sizes.columns + self.sizes.kernels * landmarks, backend)
        sample = np.arange(len(self.digests)) if self.is_small else self._sample(rng, size)
        table = self.take(sample)
        mass = self.rows.mass()[sample]
        spare = self.plan.task_bytes * self.plan.at_once  # until the members are fitted
        memory = max(spare, READING_COPIES * FLOAT * landmarks**2)
        total = landmarks * (_FULL_BLOCKS if self.is_small else 1)
        blocks = learn_sparse_blocks(self.encoding, table, Allowance(landmarks, memory), total)
        point_map = PointMap.learn(
            self.encoding, table, mass, self.kernels, landmarks, backend, blocks
        )
        if self.is_small:
            return point_map, LocalPoints(point_map(table), size, backend), sample
        return point_map, self.source.points(point_map, self.table_rows, size), sample

    def _sample(self, rng: np.random.RandomState, size: int) -> Array:
        """Return random points, some of each class, and some for each number that is constant."""
        order = rng.permutation(len(self.digests))
        if self.plan.sample == len(order):
            return np.arange(len(order))
        sample = np.union1d(order[: self.plan.sample], self._some_of_each_class(order))
        encoding = self.encoding
        numeric = numeric_columns(encoding, {j for given in self.kernels for j in given.columns})
        X = encoding.expand(encoding.parse(self.take(sample)), numeric)
        rare = differing_rows(encoding, numeric, X, self.source, self.table_rows, size)
        return np.union1d(sample, np.flatnonzero(rare))

    def _some_of_each_class(self, order: Array) -> Array:
        rows = self.rows
        if rows.Y.dtype != bool:
            return order[:0]
        has_class = (rows.totals(flags * 1) > 0 for own in rows.Y.T for flags in (own, ~own))
        return np.concatenate([order[has[order]][:_FEWEST_OF_A_CLASS] for has in has_class])

    def take(self, points: Array) -> RawTable:
        """Return a row of the table for each of some points."""
        rows = self.table_rows[points]
        order = np.argsort(rows)
        return self.source.take(rows[order]).rows(np.argsort(order))


def _learn_encoding(
    source: Source,
    Y: Array,
    weights: Array,
    categorical: Collection[int],
    kernels: list[GivenKernel],
    most: int,
    rng: np.random.RandomState,
) -> Encoding:
    """Learn from the rows of positive weight, or from a sample of at `most` so many."""
    rows = np.flatnonzero(weights)
    is_sample = most < len(rows)
    if is_sample:
        rows = np.sort(rng.choice(rows, most, replace=False))
    counts = observation_counts(weights)[rows]
    required = choosers(kernels)
    table = source.take(rows)
    pool = Pool.learn(table, Y[rows], weights[rows], {*categorical, *required})
    return Encoding.learn(
        table, weights[rows], counts, categorical, required, is_sample, reads_text=True, pool=pool
    )
