"""Kernels as a fitted model holds them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_array

from .._blocks import blocks, stack_rows
from .._memory import reserve
from .._typing import Array, Matrix
from ..backends import Backend, get_backend, to_host
from ._evaluation import KernelSet, Term, prepared_bytes
from ._families import check_rows
from ._sources import row_floats


class Mixture:
    """A weighted sum of kernels with fixed parameters. Call it as ``kernel(X, Y=None)``."""

    def __init__(self, terms: Sequence[Term], weights: Array, n_features: int) -> None:
        self._terms = [term for term, weight in zip(terms, weights, strict=True) if weight > 0]
        self._weights = weights[weights > 0]
        self._n_features = n_features

    def __repr__(self) -> str:
        return f"<weighted sum of {len(self._terms)} kernel(s)>"

    def __call__(self, X: Any, Y: Any = None) -> Array:
        """Return the kernel matrix between the rows of X and of Y (by default, X)."""
        X = check_rows(X, "X", self._n_features)
        Y = X if Y is None else check_rows(Y, "Y", self._n_features)
        with get_backend() as backend:
            return self._against(Y, backend).map(lambda K: K, X)

    def diag(self, X: Any) -> Array:
        """Return k(x, x) for each row of X."""
        X = check_rows(X, "X", self._n_features)
        with get_backend() as backend:
            return self._against(X, backend).diag(X)

    def _against(self, reference: Matrix, backend: Backend) -> "CrossKernel":
        if backend.host is not backend:  # the model's own rows are not there yet
            n = reference.shape[0]
            needed = 1.5 * prepared_bytes(self._terms, reference, n)
            reserve(backend.budget, needed, f"A kernel against {n} rows on the GPU")
        return CrossKernel(KernelSet.of(self._terms, reference, backend), self._weights, reference)


class CrossKernel:
    """A mixture between any rows and fixed reference rows, such as support vectors."""

    def __init__(self, kernels: KernelSet, weights: Array, reference: Matrix) -> None:
        self._kernels = kernels
        self._weights = weights
        self._reference = kernels.prepare(reference)

    def __call__(self, X: Matrix) -> Array:
        """Return K(X, reference), on the device."""
        return self._kernels.matrix(self._weights, self._kernels.prepare(X), self._reference)

    def diag(self, X: Matrix) -> Array:
        """Return k(x, x) for each row of X."""
        return np.concatenate(
            [
                self._weights @ self._kernels.diag(self._kernels.prepare(X[part]))
                for part in blocks(X.shape[0], self._kernels.backend.tile_rows(row_floats(X), 4096))
            ]
        )

    def map(self, task: Callable[[Array], Array], X: Matrix, work: int = 0) -> Array:
        """Stack `task` of K(block, reference) over blocks of X; it takes `work` floats a row."""
        width = len(self._reference) + work
        return map_blocks(lambda block: task(self(block)), X, width, self._kernels.backend)


def map_blocks(task: Callable[[Matrix], Array], X: Matrix, width: int, backend: Backend) -> Array:
    """Stack `task` over blocks of the rows of X, on the host. It takes `width` floats a row."""
    parts = blocks(X.shape[0], backend.tile_rows(width + row_floats(X)))
    return stack_rows(backend.map(lambda part: to_host(task(X[part])), parts), X.shape[0])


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
