"""Functions of an RKHS in the span of a basis, and their values on the training rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

import numpy as np
from scipy.linalg import lapack

from .._blocks import blocks, total
from .._typing import Array, Matrix
from ..backends import Backend
from ._evaluation import TILE_ROWS
from ._mixture import Mixture

R = TypeVar("R")

_RANK_TOLERANCE = 1e-12
# Below this many features in all, float32 saves no time worth its rounding.
_SINGLE_PRECISION_FROM = 2**20


class Expansion(Protocol):
    """Fixed functions that are cheap to evaluate."""

    def on(self, backend: Backend) -> Callable[[Matrix], Array]:
        """Return the map from rows to the functions' values."""


@dataclass(frozen=True)
class Landmarks:
    """The functions k(·, row)."""

    kernel: Mixture
    rows: Matrix

    def on(self, backend: Backend) -> Callable[[Matrix], Array]:
        return self.kernel._against(self.rows, backend)


@dataclass(frozen=True)
class Functions:
    """Linear combinations of an expansion, one for each column of the coefficients."""

    expansion: Expansion
    coefficients: Array

    def combine(self, W: Array) -> "Functions":
        """Return the linear combinations of these that the columns of W describe."""
        return replace(self, coefficients=self.coefficients @ W)

    def map(self, task: Callable[[Array], R], X: Matrix, backend: Backend) -> Iterator[R]:
        """Yield `task` of the functions' values on each block of the rows of X."""
        expand = self.expansion.on(backend)
        parts = blocks(X.shape[0], TILE_ROWS)
        return backend.map(lambda part: task(expand(X[part]) @ self.coefficients), parts)


def orthonormal_basis(kernel: Mixture, landmarks: Matrix, K: Array) -> tuple[Functions, Array]:
    """Return an orthonormal basis of the landmarks' span, and its values on them.

    K is their kernel matrix. A pivoted Cholesky factorisation drops the landmarks that add nothing.
    """
    size = K.diagonal().max()
    if not size > 0:
        raise ValueError("The kernel is zero on the training rows; check X and the kernel.")
    factor, pivots, rank, _ = lapack.dpstrf(K, tol=_RANK_TOLERANCE * size, lower=True)
    values = np.tril(factor[:, :rank])
    coefficients = lapack.dtrtri(values[:rank], lower=True)[0].T
    basis = Functions(Landmarks(kernel, landmarks[pivots[:rank] - 1]), coefficients)
    return basis, values[np.argsort(pivots)]


class Features:
    """Φ, the values of a basis on the training rows, in blocks.

    Blocks stay in memory as far as the budget allows; the rest are computed again on each pass.
    """

    def __init__(
        self,
        basis: Functions,
        X: Matrix,
        order: Array,
        backend: Backend,
        budget: int,
        *,
        precise: bool,
        centered: bool = False,
    ) -> None:
        """Row i of Φ belongs to ``X[order[i]]``. If `centered`, all rows share some offset."""
        self.backend, self.parts = backend, blocks(len(order), TILE_ROWS)
        self.shape = (len(order), basis.coefficients.shape[1])
        self._X, self._order = X, order
        self._expand = basis.expansion.on(backend)
        sample = self._expand(X[order[:32]])
        self._offset = sample.mean(axis=0) if centered else 0.0
        size = max(np.abs(sample).max(), 1e-300)
        single = not precise and np.prod(self.shape) >= _SINGLE_PRECISION_FROM
        self.dtype: type = np.float32 if single and 1e-15 < size < 1e15 else np.float64
        # The coefficients amplify the rounding of the kernel values by about this much.
        stable = np.sqrt(size) * np.abs(basis.coefficients).max() < 1e3
        self._coefficients = basis.coefficients.astype(self.dtype if stable else np.float64)
        self._room = budget // (TILE_ROWS * self.shape[1] * np.dtype(self.dtype).itemsize)
        self._stored: dict[int, Array] = {}

    def block(self, k: int) -> Array:
        """Return the rows ``parts[k]``."""
        if k in self._stored:
            return self._stored[k]
        K = self._expand(self._X[self._order[self.parts[k]]])
        if not np.isfinite(K).all():
            raise ValueError("The kernel overflows on X. Scale X down, or lower the degree.")
        K -= self._offset
        values: Array = K.astype(self._coefficients.dtype, copy=False) @ self._coefficients
        values = values.astype(self.dtype, copy=False)
        if k < self._room:
            self._stored[k] = values
        return values

    def count(self, chosen: range) -> int:
        """Return the number of rows in the `chosen` blocks."""
        return int(self.parts[chosen[-1]].stop - self.parts[chosen[0]].start)

    def map(self, task: Callable[[range], R], chosen: range | None = None) -> Iterator[R]:
        """Yield `task` of runs of block numbers that make up `chosen` (by default, all)."""
        chosen = range(len(self.parts)) if chosen is None else chosen
        runs = blocks(len(chosen), min(max(len(chosen) // 4, 1), 8))
        return self.backend.map(task, [chosen[run] for run in runs])

    def times(self, W: Array) -> Array:
        """Return ΦW."""
        W = W.astype(self.dtype)
        out: Array = np.empty((self.shape[0], W.shape[1]), self.dtype)

        def task(run: range) -> None:
            for k in run:
                np.matmul(self.block(k), W, out=out[self.parts[k]])

        for _ in self.map(task):
            pass
        return out

    def transposed_times(self, E: Array) -> Array:
        """Return ΦᵀE in float64."""
        sums = self.map(lambda run: total(self.block(k).T @ E[self.parts[k]] for k in run))
        return total(sums).astype(np.float64)
