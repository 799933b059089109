"""Functions of an RKHS in the span of a basis."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from scipy.linalg import lapack

from .._typing import Array, Matrix
from ..backends import Backend, beside, to_host
from ._mixture import Mixture, map_blocks

_RANK_TOLERANCE = 1e-12


class Expansion(Protocol):
    """Fixed functions that are cheap to evaluate."""

    def on(self, backend: Backend) -> Callable[[Matrix], Array]:
        """Return the map from rows to the functions' values on the device."""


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
        """Return the linear combinations of these that the columns of W describe.

        The product runs on the device that holds W.
        """
        return replace(self, coefficients=to_host(beside(self.coefficients, W) @ W))

    def map(self, task: Callable[[Array], Array], X: Matrix, backend: Backend) -> Array:
        """Stack `task` of the functions' values over blocks of the rows of X."""
        expand = self.expansion.on(backend)
        width = sum(self.coefficients.shape)
        coefficients = backend.put(self.coefficients)
        return map_blocks(lambda block: task(expand(block) @ coefficients), X, width, backend)

    def padded(self, count: int) -> "Functions":
        """Return these and `count` more, which are zero on every row."""
        return replace(self, coefficients=np.pad(self.coefficients, ((0, 0), (0, count))))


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


def recover_basis(
    functions: Functions, gram: Array, rows: Matrix, backend: Backend
) -> tuple[Functions, Array, Array]:
    """Return an orthonormal basis, its values on a sample, and `functions` in it.

    A model does not keep its basis, which is large. The sample is the landmarks, or else `rows`.
    """
    expansion = functions.expansion
    W = functions.coefficients
    if isinstance(expansion, Landmarks):
        K = to_host(expansion.on(backend)(expansion.rows))
        basis, values = orthonormal_basis(expansion.kernel, expansion.rows, K)
        W = np.linalg.lstsq(values, K @ W)[0]
    else:
        basis = Functions(expansion, np.eye(len(W)))
        values = to_host(expansion.on(backend)(rows))
    # With more functions than the basis has rank, the rest of their Gram matrix lies outside it.
    squares, directions = np.linalg.eigh(gram - W.T @ W)
    extra = max(len(gram) - len(W), 0)
    outside = (directions * np.sqrt(squares.clip(0))).T[len(gram) - extra :]
    return basis.padded(extra), np.pad(values, ((0, 0), (0, extra))), np.vstack([W, outside])
