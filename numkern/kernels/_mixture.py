"""Kernels as a fitted model holds them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from sklearn.utils import check_array

from .._blocks import blocks
from .._typing import Array, Matrix
from ..backends import Backend, get_backend
from ._evaluation import TILE_ROWS, KernelSet, Term
from ._families import check_rows

R = TypeVar("R")


class Mixture:
    """A weighted sum of kernels with fixed parameters. Call it as ``kernel(X, Y=None)``."""

    def __init__(self, terms: Sequence[Term], weights: Array, n_features: int) -> None:
        self._terms = [term for term, weight in zip(terms, weights, strict=True) if weight > 0]
        self._weights, self._n_features = weights[weights > 0], n_features

    def __repr__(self) -> str:
        return f"<weighted sum of {len(self._terms)} kernel(s)>"

    def __call__(self, X: Any, Y: Any = None) -> Array:
        """Return the kernel matrix between the rows of X and of Y (by default, X)."""
        X = check_rows(X, "X", self._n_features)
        Y = X if Y is None else check_rows(Y, "Y", self._n_features)
        with get_backend() as backend:
            return np.concatenate(list(self._against(Y, backend).map(lambda K: K, X)))

    def diag(self, X: Any) -> Array:
        """Return k(x, x) for each row of X."""
        X = check_rows(X, "X", self._n_features)
        with get_backend() as backend:
            return self._against(X, backend).diag(X)

    def _against(self, reference: Matrix, backend: Backend) -> "CrossKernel":
        return CrossKernel(KernelSet.of(self._terms, reference, backend), self._weights, reference)


class CrossKernel:
    """A mixture between any rows and fixed reference rows, such as support vectors."""

    def __init__(self, kernels: KernelSet, weights: Array, reference: Matrix) -> None:
        self._kernels, self._weights = kernels, weights
        self._reference = kernels.prepare(reference)

    def __call__(self, X: Matrix) -> Array:
        """Return K(X, reference)."""
        return self._kernels.matrix(self._weights, self._kernels.prepare(X), self._reference)

    def diag(self, X: Matrix) -> Array:
        """Return k(x, x) for each row of X."""
        return np.concatenate(
            [
                self._weights @ self._kernels.diag(self._kernels.prepare(X[part]))
                for part in blocks(X.shape[0], 16 * TILE_ROWS)
            ]
        )

    def map(self, task: Callable[[Array], R], X: Matrix) -> Iterator[R]:
        """Yield `task` of K(block, reference) for each block of the rows of X."""
        parts = blocks(X.shape[0], TILE_ROWS)
        return self._kernels.backend.map(lambda part: task(self(X[part])), parts)


@dataclass
class PrecomputedMixture:
    """A weighted sum of precomputed kernels. Call it on a (rows, columns, kernels) stack."""

    weights: Array

    def __call__(self, X: Any) -> Array:
        stack = np.atleast_3d(check_array(X, allow_nd=True, input_name="X"))
        if stack.shape[2:] != self.weights.shape:
            raise ValueError(
                f"X must have shape (rows, columns, {len(self.weights)}), got {stack.shape}."
            )
        return np.asarray(stack @ self.weights)
