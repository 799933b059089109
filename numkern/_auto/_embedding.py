"""Sparse rows as a block of features, whose inner products say how alike the rows are.

They are the principal components of a kernel on some rows, the landmarks, on which they are exact
if none is dropped. One last feature is the size of what they miss of a row. It is 0 on the
landmarks, so it changes no prediction, and keeps a posterior from being sure of an unfamiliar row.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import isqrt
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.linalg import eigh

from .._blocks import blocks, stack_rows
from .._memory import FLOAT
from .._state import Record, check_fields, require
from .._typing import Array

_MOST_LANDMARKS = 3000  # the time is cubic in them
_MOST_ENTRIES = 20_000_000  # of all landmarks, each of which every new row may visit
_MATRICES = 4  # of landmarks × landmarks, while the components are found
_ENTRY_BYTES = 40  # while the landmarks are made

_COSINE_SHARE = 0.3
_LEAST_VARIANCE = 1e-6  # of a feature; a smaller one may be float32's rounding
_MARGIN = 1e-3  # of what is missed of a row, which rounding cannot reach
_TINY = 1e-30  # an empty row is like no other
_BLOCK_ROWS = 64
_BLOCK_FEATURES = 128  # whose coefficients are in float64 at a time


class Allowance(NamedTuple):
    """The most features of a block, and the bytes in which to find them."""

    features: int
    memory: int

    def landmarks(self, digests: Array, entries: Array) -> tuple[Array, Array]:
        """Return the positions of the commonest rows, and how often each occurs.

        Equal rows have equal `digests`, whose order settles ties whatever the rows' own.
        """
        _, first, counts = np.unique(digests, return_index=True, return_counts=True)
        order = np.argsort(-counts, kind="stable")
        most_entries = min(self.memory // _ENTRY_BYTES, _MOST_ENTRIES)
        with_room = np.searchsorted(entries[first[order]].cumsum(), most_entries)
        most = min(isqrt(self.memory // (_MATRICES * FLOAT)), with_room, _MOST_LANDMARKS)
        chosen = order[: max(most, 2)]
        return first[chosen], counts[chosen]


@dataclass(frozen=True)
class _Similarity:
    """Mostly Tanimoto's coefficient, which sees size and combinations, as molecules need.

    The rest is the cosine, which suits long texts.
    """

    landmarks: sparse.csr_array  # a column for each

    @cached_property
    def _squares(self) -> Array:
        return _summed_squares(self.landmarks, axis=0)

    def __call__(self, rows: sparse.csr_array) -> Array:
        products = (rows @ self.landmarks).toarray()
        squares = _summed_squares(rows, axis=1)[:, None]
        tanimoto = products / (squares + self._squares - products)
        cosine = products / np.sqrt(squares * self._squares)
        return np.asarray((1 - _COSINE_SHARE) * tanimoto + _COSINE_SHARE * cosine)


@dataclass(frozen=True)
class Embedding:
    """Over the landmarks, the features have a mean of 0 and a total variance of 1."""

    similarity: _Similarity
    coefficients: Array  # (landmarks, features), in float32
    mean: Array
    #: A row with the similarities k lies at the squared distance (k(x, x) − 2·k·shares) / variance
    #: from the centre, up to a constant.
    shares: Array
    variance: float
    most_missed: float  # of a landmark, up to that constant

    @classmethod
    def learn(cls, landmarks: sparse.csr_array, counts: Array, most: int) -> Self:
        """Make at `most` so many features, from landmarks that occur so many times."""
        similarity = _Similarity(landmarks.T.tocsr())
        parts = (similarity(landmarks[part]) for part in blocks(len(counts), _BLOCK_ROWS))
        K = stack_rows(parts, len(counts))
        shares = counts / counts.sum()
        roots = np.sqrt(shares)
        means = shares @ K
        K -= means
        K -= (K @ shares)[:, None]
        K *= roots
        K *= roots[:, None]
        variances, directions = eigh(K.T, overwrite_a=True, driver="evd")
        count = min(np.count_nonzero(variances > _LEAST_VARIANCE), max(most - 1, 1))
        variances = variances[::-1][:count]
        directions = directions[:, ::-1][:, :count]
        variance = float(variances.sum()) or 1.0
        kept = np.einsum("ij,ij,j->i", directions, directions, variances) / shares
        missed = (_with_itself(landmarks) - 2 * means - kept) / variance
        directions *= roots[:, None] / np.sqrt(variances * variance)
        coefficients = np.ascontiguousarray(directions, np.float32)
        mean = means @ coefficients
        return cls(similarity, coefficients, mean, shares, variance, float(missed.max()) + _MARGIN)

    @property
    def width(self) -> int:
        return len(self.mean) + 1

    def __call__(self, rows_at: Callable[[slice], sparse.csr_array], count: int) -> Array:
        """Return the features of `count` rows, which are made a few at a time."""
        features = np.empty((count, self.width), np.float32)
        for part in blocks(count, _BLOCK_ROWS):
            features[part] = self._features(rows_at(part))
        return features

    def _features(self, rows: sparse.csr_array) -> Array:
        """In float64, so that a row's result does not depend on the others."""
        K = self.similarity(rows)
        components = np.empty((len(K), len(self.mean)))
        for own in blocks(len(self.mean), _BLOCK_FEATURES):
            components[:, own] = K @ self.coefficients[:, own].astype(float) - self.mean[own]
        squares = (_with_itself(rows) - 2 * K @ self.shares) / self.variance
        missed = squares - (components**2).sum(axis=1) - self.most_missed
        return np.column_stack([components, np.sqrt(missed.clip(0))])

    def state(self) -> Record:
        """Return the fields to save."""
        own = {name: getattr(self, name) for name in _FIELDS}
        return {"landmarks": self.similarity.landmarks} | own

    @classmethod
    def restore(cls, saved: Record, columns: int) -> Self:
        """Undo `state`, for rows of that many columns."""
        check_fields(saved, {"landmarks": "rows columns landmarks"} | _FIELDS, {"columns": columns})
        require(saved["variance"] > 0, "variance")
        require(sparse.issparse(saved["landmarks"]), "landmarks")
        similarity = _Similarity(sparse.csr_array(saved["landmarks"]))
        return cls(similarity, **{name: saved[name] for name in _FIELDS})


_FIELDS = {
    "coefficients": "real landmarks components*",
    "mean": "real components*",
    "shares": "real landmarks",
    "variance": "real",
    "most_missed": "real",
}


def _with_itself(rows: sparse.csr_array) -> Array:
    """Return each row's similarity to itself, which is 1 unless it is empty."""
    return np.asarray(np.diff(rows.indptr) > 0, float)


def _summed_squares(X: sparse.csr_array, axis: int) -> Array:
    return np.asarray(X.power(2, float).sum(axis=axis) + _TINY)
