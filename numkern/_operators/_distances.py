"""The distances that no matrix product gives."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from .._inputs import dense, on_columns
from .._typing import Array, Matrix
from ..backends import Backend, to_host
from ._pairwise import PAIRWISE, Evaluator, OnColumns, tile_from_host

# The loop over dense rows beats the sparse one once about one entry in this many is not zero.
_DENSE_FROM = 8


@PAIRWISE.tagged("manhattan")
class Manhattan(OnColumns):
    """Σ |x − x′|."""

    distance_factor = 1.0

    def evaluator(self, reference: Matrix, backend: Backend) -> Evaluator:
        return _Distances("manhattan", self, backend)

    def frequencies(self, link: Any, width: int, count: int, random: Any) -> Array:
        shape = (self.columns_read(width), count)
        return np.asarray(link.parameter * random.standard_cauchy(shape))


@PAIRWISE.tagged("chi2")
class ChiSquared(OnColumns):
    """Σ (x − x′)² / (x + x′)."""

    distance_factor = 1.0

    def evaluator(self, reference: Matrix, backend: Backend) -> Evaluator:
        return _ChiSquaredDistances("chi2", self, backend)


@dataclass
class _Distances(Evaluator):
    metric: str
    pairwise: OnColumns
    backend: Backend

    def prepare(self, X: Matrix) -> Matrix:
        return self.pairwise.select(X, self.backend)

    def tile(self, A: Matrix, B: Matrix) -> Array:
        return distances(self.metric, A, B, self.backend)

    def diag(self, A: Matrix) -> Array:
        return np.zeros(A.shape[0])


class _ChiSquaredDistances(_Distances):
    def prepare(self, X: Matrix) -> Matrix:
        return check_non_negative(super().prepare(X), "Chi2")


def distances(metric: str, A: Matrix, B: Matrix, backend: Backend) -> Array:
    """Return `Backend.distances` between dense or `canonical` CSR rows."""
    if not (sparse.issparse(A) or sparse.issparse(B)):
        return backend.distances(metric, A, B)
    A, B = (rows if sparse.issparse(rows) else sparse.csr_array(to_host(rows)) for rows in (A, B))
    used = np.union1d(A.indices, B.indices)
    A = on_columns(A, used)
    B = on_columns(B, used)
    if (A.shape[0] + B.shape[0]) * len(used) <= _DENSE_FROM * (A.nnz + B.nnz):
        return backend.distances(metric, dense(A), dense(B))
    return tile_from_host(partial(backend.host.sparse_distances, metric), A, B, backend)


def check_non_negative(X: Matrix, kernel: str) -> Matrix:
    """Return X, unless it has a negative entry."""
    if X.min() < 0:
        raise ValueError(
            f"Negative values in data passed to the {kernel} kernel, which needs X >= 0; "
            "shift the columns or use another kernel."
        )
    return X
