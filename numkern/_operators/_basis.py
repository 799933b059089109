"""Functions of an RKHS in the span of a basis."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from scipy.linalg import lapack

from .._blocks import blocks, total
from .._inputs import Columns, dense, row_floats
from .._state import Record
from .._typing import Array, Matrix
from ..backends import Backend, to_device_of, to_host
from ._inner_products import InnerProduct
from ._mixture import FittedKernel, map_blocks

# A landmark adds nothing if its part outside the others' span is below this share of k(x, x).
_RANK_TOLERANCE = 1e-12
_OUTSIDE = 1e-6  # a smaller share of a Gram matrix outside the basis is rounding
_BATCH = 2**18  # floats in a task, which repay the Python around a light one such as pursuit


def row_blocks(X: Matrix, index: Array, backend: Backend) -> Iterator[Matrix]:
    """Yield the rows `index` of X, as many at a time as a task may copy."""
    size = backend.tile_rows(row_floats(X), len(index))
    return (X[index[part]] for part in blocks(len(index), size))


def values_at(
    expand: Callable[[Matrix], Array], X: Matrix, index: Array, backend: Backend
) -> Array:
    """Return ``expand(X[index])`` on the device, without a copy of all those rows."""
    parts = [expand(rows) for rows in row_blocks(X, index, backend)]
    return parts[0] if len(parts) == 1 else backend.xp.vstack(parts)


class Expansion(Protocol):
    """Fixed functions that are cheap to evaluate."""

    def on(self, backend: Backend) -> Callable[[Matrix], Array]:
        """Return the map from rows to the functions' values on the device."""


@dataclass(frozen=True)
class InputColumns:
    """Some columns of a table, less an `origin`."""

    columns: Columns
    origin: Array | None = None

    def on(self, backend: Backend) -> Callable[[Matrix], Array]:
        origin = None if self.origin is None else backend.put(self.origin)

        def columns(X: Matrix) -> Array:
            values = backend.put(dense(InnerProduct(self.columns).select(X, backend)))
            return values if origin is None else values - origin

        return columns


@dataclass(frozen=True)
class Landmarks:
    """The functions k(·, row), for a `Domain.reference` to some training rows."""

    kernel: FittedKernel
    rows: Matrix

    def on(self, backend: Backend) -> Callable[[Matrix], Array]:
        return self.kernel._against(self.rows, backend)

    def state(self) -> Record:
        """Return the saved fields "landmarks" and "frequencies", of which one is None."""
        return {"landmarks": self.rows, "frequencies": None}

    @classmethod
    def restore(cls, state: Record, kernel: FittedKernel, size: int) -> "Landmarks":
        """Undo `state`, for an expansion of `size` functions."""
        kernel._domain.check_saved("landmarks", state["landmarks"], size)
        return cls(kernel, state["landmarks"])


@dataclass(frozen=True)
class Functions:
    """Linear combinations of an expansion, one for each column of the coefficients."""

    expansion: Expansion
    coefficients: Array

    def combine(self, W: Array) -> "Functions":
        """Return the linear combinations of these that the columns of W describe.

        The product runs on the device that holds W.
        """
        return replace(self, coefficients=to_host(to_device_of(self.coefficients, W) @ W))

    def on(self, backend: Backend) -> Callable[[Matrix], Array]:
        """Return the map from rows to the functions' values on the device."""
        expand = self.expansion.on(backend)
        coefficients = backend.keep(self.coefficients)
        return lambda X: expand(X) @ coefficients

    def map(
        self,
        task: Callable[[Array], Array],
        X: Matrix,
        backend: Backend,
        plus: "Functions | None" = None,
    ) -> Array:
        """Stack `task` of these functions' values, `plus` others', over blocks of the rows of X."""
        terms = [self] if plus is None else [self, plus]
        maps = [term.on(backend) for term in terms]
        width = sum(sum(term.coefficients.shape) for term in terms)
        return map_blocks(
            lambda rows: task(total(values(rows) for values in maps)), X, width, backend, _BATCH
        )

    def at(self, X: Matrix, backend: Backend) -> Array:
        """Return the functions' values on the host."""
        return self.map(lambda values: values, X, backend)

    def padded(self, count: int) -> "Functions":
        """Return these and `count` more, which are zero on every row."""
        return replace(self, coefficients=np.pad(self.coefficients, ((0, 0), (0, count))))


def orthonormal_basis(kernel: FittedKernel, landmarks: Matrix, K: Array) -> tuple[Functions, Array]:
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
    functions: Functions, gram: Array, jitter: float, X: Matrix, index: Array, backend: Backend
) -> tuple[Functions, Array, Array]:
    """Return an orthonormal basis, its values on a sample, and `functions` in it.

    A model does not keep its basis, which is large. The sample is the landmarks, or else X[index].
    """
    expansion = functions.expansion
    W = functions.coefficients
    if isinstance(expansion, Landmarks):
        K = to_host(expansion.on(backend)(expansion.rows))
        K[np.diag_indices_from(K)] += jitter
        basis, values = orthonormal_basis(expansion.kernel, expansion.rows, K)
        W = np.linalg.lstsq(values, K @ W)[0]
    else:
        basis = Functions(expansion, np.eye(len(W)))
        values = to_host(values_at(expansion.on(backend), X, index, backend))
    # With more functions than the basis has rank, some of their Gram matrix may lie outside it.
    squares, directions = np.linalg.eigh(gram - W.T @ W)
    extra = max(len(gram) - len(W), 0) if squares.max() > _OUTSIDE * gram.max() else 0
    outside = (directions * np.sqrt(squares.clip(0))).T[len(gram) - extra :]
    return basis.padded(extra), np.pad(values, ((0, 0), (0, extra))), np.vstack([W, outside])
