"""What the solvers ask of a Gram matrix, and a cache of rows that answers within a budget."""

from collections.abc import Callable
from functools import cached_property
from typing import Protocol

import numpy as np

from .._blocks import blocks, total
from .._memory import FLOAT
from .._typing import Array
from ..backends import MAX_WORKING_SET, Backend, to_host
from ._gram import GramStack

_FEWEST_CACHED_ROWS = 16
_EMPTY = -1
# A few rows' curvatures come cheaper from a fresh block than from their whole rows. Of the rows
# that are missing, about this share never moves, and would be evaluated in vain;
_UNUSED_ROWS = 0.4
# and reading a cached row takes this share of the time of evaluating it.
_GATHERING = 0.1
_LARGEST_BLOCK = 1024  # rows; in a larger working set most are free, and will move


class GramOperator(Protocol):
    """A symmetric positive semi-definite matrix K.

    Below, Q is scale·K + diag(ridge) among the rows `index`; `ridge` has an entry for each.
    """

    backend: Backend
    diag: Array
    #: The most rows that `curvatures` takes.
    capacity: int

    def product(self, index: Array, v: Array) -> Array:
        """Return ``K[:, index] @ v``."""

    def curvatures(self, index: Array, scale: float, ridge: Array, dtype: type) -> Array:
        """Return Q_ii + Q_jj − 2Q_ij, on the device."""

    def zero_sum_operator(
        self, index: Array, scale: float, ridge: Array
    ) -> Callable[[Array], Array]:
        """Return V ↦ VQ, up to a constant in each row, for zero-sum V."""


class RowCache:
    """Implements `GramOperator` for a weighted sum of a stack's matrices.

    Rows are computed on demand. Those used longest ago make way when the budget is spent.
    """

    def __init__(self, stack: GramStack, weights: Array, budget: int) -> None:
        n = len(stack)
        self.backend = stack.backend
        # A cached row, and its line of a working set's curvatures and of a fresh block.
        row_bytes = FLOAT * (n + min(n, MAX_WORKING_SET) + min(n // 2, _LARGEST_BLOCK))
        self.capacity = min(n, max(budget // row_bytes, _FEWEST_CACHED_ROWS))
        self._stack = stack
        self.reweight(weights)

    @cached_property
    def _matrix(self) -> Array:
        """The cached rows. Until the first is needed, a sample's cache may use their memory."""
        out: Array = self.backend.xp.empty((self.capacity, len(self._stack)))
        return out

    def reweight(self, weights: Array) -> None:
        """Change the sum, keeping the memory."""
        self.diag: Array = weights @ self._stack.diag
        self._weights = weights
        self._jitter = float(weights @ self._stack.jitter)
        self._clock = 0
        self._slot_of = np.full(len(self.diag), _EMPTY)
        self._row_in = np.full(self.capacity, _EMPTY)
        self._used_at = np.zeros(self.capacity, dtype=np.int64)

    def product(self, index: Array, v: Array) -> Array:
        # Rows that are at hand go first, before the others evict them.
        order = np.argsort(self._slot_of[index] == _EMPTY, kind="stable")
        out = np.zeros(len(self.diag))
        out[index] = self._jitter * v
        for part in blocks(len(index), self.capacity):
            chosen = order[part]
            out += self.backend.combine_rows(self._matrix, self._load(index[chosen]), v[chosen])
        return out

    def curvatures(self, index: Array, scale: float, ridge: Array, dtype: type) -> Array:
        out: Array = self.backend.xp.empty((len(index), len(index)), dtype)
        diag = scale * self.diag[index] + ridge
        n = len(self.diag)
        missing = np.count_nonzero(self._slot_of[index] == _EMPTY)
        through_rows = (_UNUSED_ROWS * missing + _GATHERING * len(index)) * n
        if len(index) > _LARGEST_BLOCK or len(index) ** 2 > through_rows:
            self.backend.curvatures(self._matrix, self._load(index), index, scale, diag, out)
            return out
        rows = self._stack.rows[index]
        block = self._stack.kernels.matrix(self._weights, rows, rows)
        places = np.arange(len(index))
        self.backend.curvatures(block, places, places, scale, diag, out)
        return out

    def zero_sum_operator(
        self, index: Array, scale: float, ridge: Array
    ) -> Callable[[Array], Array]:
        # In float32, the curvatures of twice a working set take what one is allowed in float64.
        if len(index) <= min(self.capacity, 2 * MAX_WORKING_SET):
            return self._stored_operator(index, scale, ridge)
        return self._streamed_operator(index, scale, ridge)

    def _stored_operator(
        self, index: Array, scale: float, ridge: Array
    ) -> Callable[[Array], Array]:
        curvatures = self.curvatures(index, scale, ridge, np.float32)
        parts = self._stack.kernels.row_blocks(len(index))

        def times(V: Array) -> Array:
            columns = self.backend.put(np.ascontiguousarray(V.T / -2, dtype=np.float32))
            images = self.backend.map(lambda part: to_host(curvatures[part] @ columns), parts)
            return np.vstack(list(images), dtype=float).T

        return times

    def _streamed_operator(
        self, index: Array, scale: float, ridge: Array
    ) -> Callable[[Array], Array]:
        kernels = self._stack.kernels
        rows = self._stack.rows[index]

        def times(V: Array) -> Array:
            on_device = self.backend.put(V)

            def task(part: slice) -> Array:
                image = total(
                    on_device[:, block] @ kernels.matrix(self._weights, rows[block], rows[part])
                    for block in kernels.column_blocks(len(index))
                )
                return to_host(image)

            images = list(self.backend.map(task, kernels.row_blocks(len(index))))
            return scale * np.hstack(images) + (ridge + scale * self._jitter) * V

        return times

    def _load(self, index: Array) -> Array:
        """Return the slots of the rows `index`, computing any that are missing, without jitter."""
        self._clock += 1
        slots = self._slot_of[index]
        self._used_at[slots[slots != _EMPTY]] = self._clock
        missing = index[slots == _EMPTY]
        if len(missing):
            missing = np.flatnonzero(np.bincount(missing))  # as np.unique, which is slower
            free = self._evict(len(missing))
            self._slot_of[missing] = free
            self._row_in[free] = missing
            self._used_at[free] = self._clock
            rows = self._stack.rows
            self._stack.kernels.fill(self._weights, rows[missing], rows, self._matrix, free)
        return self._slot_of[index]

    def _evict(self, count: int) -> Array:
        """Empty the `count` slots that were used longest ago, and return them."""
        # Of slots used equally long ago the first go first, so that few pages are touched.
        ages = self._used_at * self.capacity + np.arange(self.capacity)
        slots = np.sort(np.argpartition(ages, count - 1)[:count])
        evicted = self._row_in[slots]
        self._slot_of[evicted[evicted != _EMPTY]] = _EMPTY
        return slots


class RepeatedRows:
    """Implements `GramOperator` for ``K[rows][:, rows]``, where `rows` names some more than once.

    It holds no values of its own, so a row is evaluated and cached once.
    """

    def __init__(self, gram: GramOperator, rows: Array) -> None:
        self.backend = gram.backend
        self.diag = gram.diag[rows]
        self.capacity = gram.capacity
        self._gram = gram
        self._rows = rows

    def product(self, index: Array, v: Array) -> Array:
        distinct, positions = np.unique(self._rows[index], return_inverse=True)
        merged = np.bincount(positions, v).astype(np.float64)  # an empty count is of integers
        return self._gram.product(distinct, merged)[self._rows]

    def curvatures(self, index: Array, scale: float, ridge: Array, dtype: type) -> Array:
        # Between a row's copies this counts the jitter as curvature, which only shortens a step.
        return self._gram.curvatures(self._rows[index], scale, ridge, dtype)

    def zero_sum_operator(
        self, index: Array, scale: float, ridge: Array
    ) -> Callable[[Array], Array]:
        return self._gram.zero_sum_operator(self._rows[index], scale, ridge)
