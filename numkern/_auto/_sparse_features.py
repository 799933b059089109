"""The blocks of features for what is read as sparse rows: a column's wording, and the pool."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._digests import matrix_digests
from .._state import Record, check_fields, require
from .._table import Encoding, Ngrams, RawTable, Texts, Worded, text_digests
from .._typing import Array
from ._embedding import Allowance, Embedding


@dataclass(frozen=True)
class TextFeatures:
    """Texts are alike if they share character n-grams."""

    column: int
    ngrams: Ngrams
    embedding: Embedding

    @classmethod
    def learn(cls, column: int, encoding: Encoding, table: RawTable, allowance: Allowance) -> Self:
        """Learn from distinct rows."""
        texts, rows = _wording(column, encoding, table)
        chosen, counts = allowance.landmarks(text_digests(texts)[rows], Ngrams.counts(texts)[rows])
        landmarks = [texts[k] for k in rows[chosen]]
        ngrams = Ngrams.learn(landmarks)
        return cls(column, ngrams, Embedding.learn(ngrams(landmarks), counts, allowance.features))

    @property
    def columns(self) -> tuple[int, ...]:
        return (self.column,)

    @property
    def width(self) -> int:
        return self.embedding.width

    def __call__(self, encoding: Encoding, table: RawTable) -> Array:
        """Return the features of a block of rows."""
        texts, rows = _wording(self.column, encoding, table)
        return np.asarray(self.embedding(lambda part: self.ngrams(texts[part]), len(texts))[rows])

    def state(self) -> Record:
        """Return the fields to save."""
        return {"column": self.column} | self.ngrams.state() | self.embedding.state()

    @classmethod
    def restore(cls, saved: Record, encoding: Encoding) -> Self:
        """Undo `state`."""
        check_fields(saved, {"column": "index"}, {})
        require(saved["column"] in encoding.worded, "column")
        ngrams = Ngrams.restore(saved)
        return cls(saved["column"], ngrams, Embedding.restore(saved, len(ngrams)))


@dataclass(frozen=True)
class PoolFeatures:
    """Rows are alike if they fill the same columns of the pool."""

    columns: tuple[int, ...]  # those that count
    embedding: Embedding

    @classmethod
    def learn(cls, encoding: Encoding, table: RawTable, allowance: Allowance) -> Self:
        """Learn from distinct rows."""
        assert encoding.pool is not None
        X = encoding.pool(table)
        chosen, counts = allowance.landmarks(matrix_digests(X), np.diff(X.indptr))
        return cls(encoding.pool.used, Embedding.learn(X[chosen], counts, allowance.features))

    @property
    def width(self) -> int:
        return self.embedding.width

    def __call__(self, encoding: Encoding, table: RawTable) -> Array:
        """Return the features of a block of rows."""
        assert encoding.pool is not None
        return self.embedding(encoding.pool(table).__getitem__, len(table))

    def state(self) -> Record:
        """Return the fields to save."""
        return self.embedding.state()

    @classmethod
    def restore(cls, saved: Record, encoding: Encoding) -> Self:
        """Undo `state`."""
        pool = encoding.pool
        require(pool is not None and pool.used, "features")
        assert pool is not None
        return cls(pool.used, Embedding.restore(saved, len(pool.columns)))


def count_sparse_blocks(encoding: Encoding) -> int:
    """Return how many blocks `learn_sparse_blocks` gives."""
    return len(encoding.worded) + _has_pool(encoding)


def learn_sparse_blocks(
    encoding: Encoding, table: RawTable, allowance: Allowance, total: int
) -> list[TextFeatures | PoolFeatures]:
    """Learn blocks that have at most `total` features. What one does not need, the others get."""
    distinct = {j: len(set(_wording(j, encoding, table).distinct)) for j in encoding.worded}
    count = count_sparse_blocks(encoding)
    found: list[TextFeatures | PoolFeatures] = []

    def next_allowance() -> Allowance:
        share = (total - sum(block.width for block in found)) // (count - len(found))
        return allowance._replace(features=min(share, allowance.features))

    for j in sorted(distinct, key=distinct.__getitem__):
        found.append(TextFeatures.learn(j, encoding, table, next_allowance()))
    if _has_pool(encoding):
        found.append(PoolFeatures.learn(encoding, table, next_allowance()))
    return found


def log_lengths(encoding: Encoding, table: RawTable) -> list[Array]:
    """Return a column for each that is worded. As a number, it can interact with the others."""
    wordings = (_wording(j, encoding, table) for j in encoding.worded)
    return [np.log1p(list(map(len, texts)))[rows, None] for texts, rows in wordings]


def _has_pool(encoding: Encoding) -> bool:
    return encoding.pool is not None and bool(encoding.pool.factors.any())


def _wording(column: int, encoding: Encoding, table: RawTable) -> Texts:
    encoder = encoding.encoders[column]
    assert isinstance(encoder, Worded)
    return encoder.wording(table.column(column))
