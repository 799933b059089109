"""A Gram matrix that is stored whole, so that many problems on it can be solved in one call."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from .._memory import FLOAT
from .._typing import Array
from ..backends import MAX_WORKING_SET, to_host
from ._gram import GramStack


class WholeMatrix:
    """Implements `GramOperator` for a weighted sum of a stack's matrices, jitter included.

    If it is `layered`, it also stores each kernel's own matrix, and evaluates nothing twice. It
    takes no memory until it is first given weights.
    """

    diag: Array

    def __init__(self, stack: GramStack, layered: bool) -> None:
        self.backend = stack.backend
        self.capacity = len(stack)
        self.layered = layered
        self._stack = stack

    @staticmethod
    def bytes(n: int, layers: int = 0) -> int:
        """Return the memory for n rows, and for the curvatures of one working set."""
        return FLOAT * ((layers + 1) * n**2 + min(n, MAX_WORKING_SET) ** 2)

    @cached_property
    def matrix(self) -> Array:
        """The sum, on the device."""
        out: Array = self.backend.xp.empty((self.capacity, self.capacity))
        return out

    @cached_property
    def layers(self) -> Array:
        """Each kernel's matrix, on the device."""
        layers = self._stack.stored().layers
        assert layers is not None
        return layers

    def reweight(self, weights: Array) -> None:
        """Change the sum, keeping the memory."""
        self.diag = weights @ self._stack.diag
        if self.layered:
            layers = self.layers.reshape(len(weights), -1)
            self.backend.xp.dot(self.backend.put(weights), layers, out=self.matrix.reshape(-1))
        else:
            self._stack.fill(weights, self.matrix)

    def product(self, index: Array, v: Array) -> Array:
        return self.backend.combine_rows(self.matrix, index, v)

    def curvatures(self, index: Array, scale: float, ridge: Array, dtype: type) -> Array:
        out: Array = self.backend.xp.empty((len(index), len(index)), dtype)
        diag = scale * self.diag[index] + ridge
        self.backend.curvatures(self.matrix, index, index, scale, diag, out)
        return out

    def zero_sum_operator(
        self, index: Array, scale: float, ridge: Array
    ) -> Callable[[Array], Array]:
        def times(V: Array) -> Array:
            by_row = np.array([np.bincount(index, v, self.capacity) for v in V])
            images = to_host(self.backend.put(by_row) @ self.matrix)
            return np.asarray(scale * images[:, index] + ridge * V)

        return times
