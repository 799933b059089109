"""The many columns that are mostly zeros, as counts of words are, read together as sparse rows.

The cells decide which those are, so a sparse matrix gives what its dense form does.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.stats import rankdata

from .._digests import matrix_digests
from .._state import Record, check_fields, require
from .._typing import Array, Matrix
from ._ngrams import rarity_weights
from ._numbers import Numbers
from ._quantities import LARGEST
from ._raw import RawTable

#: With no more columns that are mostly zeros, each is read as any other.
MOST_UNPOOLED = 512

_DENSITY = 0.1
# Some stay columns of their own: the fullest, and those that beyond doubt go with a target.
_FULLEST = 128
_MOST_TELLING = 128
# That any useless one does so. It is small, as the choice is not made again for held-out rows.
_CHANCE = 0.01
_FARTHEST = 1e6  # times a column's usual size, so that float32 holds the squares


@dataclass(frozen=True)
class Pool:
    """Each column's cells are divided by their usual size, and weighted by their rarity."""

    columns: Array
    factors: Array  # 0 if no two training rows share the column

    @classmethod
    def learn(
        cls, table: RawTable, Y: Array, weights: Array, spared: Collection[int]
    ) -> Self | None:
        """Return the pool of a table of numbers if it needs one, without the `spared` columns."""
        if table.shape[1] <= MOST_UNPOOLED:
            return None
        cells = table.as_matrix() if table.is_sparse else table.numbers()
        if cells is None:
            return None
        has_zeros = (cells != 0).sum(axis=0) < len(table)
        if np.count_nonzero(has_zeros) <= MOST_UNPOOLED:
            return None
        X = _canonical(cells)
        _, first, row = np.unique(matrix_digests(X), return_index=True, return_inverse=True)
        sizes = abs(X[first])
        holders = np.bincount(sizes.indices, minlength=X.shape[1])
        totals = sizes.sum(axis=0)
        # A column with a gap or an infinity needs an encoder of its own.
        columns = np.flatnonzero((holders <= _DENSITY * len(first)) & (totals < LARGEST))
        columns = np.setdiff1d(columns, list(spared))
        if len(columns) <= MOST_UNPOOLED:
            return None
        sums = np.column_stack([np.bincount(row, weights * y) for y in Y.T])
        means = sums / np.bincount(row, weights)[:, None]
        telling = _telling(sizes[:, columns].sign(), means)
        fullest = np.argsort(-holders[columns], kind="stable")[:_FULLEST]
        columns = np.delete(columns, np.union1d(telling, fullest))
        holders, totals = holders[columns], totals[columns]
        shared = holders > 1
        factors = np.zeros(len(columns))
        factors[shared] = rarity_weights(holders[shared], len(first))
        factors[shared] *= holders[shared] / totals[shared]
        return cls(columns, factors)

    @property
    def used(self) -> tuple[int, ...]:
        """The columns whose cells count."""
        return tuple(self.columns[self.factors != 0].tolist())

    def __call__(self, table: RawTable) -> sparse.csr_array:
        """Return the rows in float32, in which units leave no trace. A gap counts as zero."""
        X = self._cells(table)
        scaled = np.nan_to_num(X.data) * self.factors[X.indices]
        X.data = scaled.clip(-_FARTHEST, _FARTHEST).astype(np.float32)
        X.eliminate_zeros()
        return X

    def parse(self, table: RawTable) -> Array:
        """Return a float for each row, which is equal only for rows that are read alike."""
        return matrix_digests(self(table)).astype(float)

    def _cells(self, table: RawTable) -> sparse.csr_array:
        cells = table.numbers_at(self.columns)
        if cells is not None:
            X = _canonical(cells)
            if not (np.abs(X.data) > LARGEST).any():  # or else the encoder will name the column
                return X
        columns = (Numbers().parse(table.column(j)) for j in self.columns.tolist())
        return _canonical(sparse.vstack([sparse.csr_array(x[None]) for x in columns]).T)

    def state(self) -> Record:
        """Return the fields to save."""
        return {"columns": self.columns, "factors": self.factors}

    @classmethod
    def restore(cls, saved: Record, width: int) -> Self:
        """Undo `state`, for a table of `width` columns."""
        check_fields(saved, {"columns": "index columns", "factors": "real columns"}, {})
        require((np.diff(saved["columns"], append=width) > 0).all(), "columns")
        return cls(saved["columns"], saved["factors"])


def _canonical(cells: Matrix) -> sparse.csr_array:
    """Return a copy with one entry for each cell that is not zero, in order."""
    X = sparse.csr_array(cells, dtype=float, copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    return X


def _telling(flags: sparse.csr_array, Y: Array) -> Array:
    """Return the columns whose rows rank too high or low for chance, by Bernstein's bound."""
    ranks = rankdata(Y.astype(np.float32), axis=0) - (len(Y) + 1) / 2
    sums = np.abs(flags.T @ ranks)
    variances = np.outer(flags.sum(axis=0), ranks.var(axis=0))
    spreads = 2 * (variances + sums * np.abs(ranks).max(axis=0) / 3)
    surprise = (sums**2 / spreads.clip(np.finfo(float).tiny)).max(axis=1)
    best = np.argsort(-surprise, kind="stable")[:_MOST_TELLING]
    return best[surprise[best] > np.log(2 * sums.size / _CHANCE)]
