"""The trend's design matrix B: a column of ones, the ramps, and the features."""

from collections.abc import Callable, Iterator

from ...._blocks import blocks, total
from ...._gp import TrainingSet
from ...._typing import Array
from ....backends import Backend
from ._function import Ramps

#: However short memory is.
FEWEST_RAMPS = 128
_SAME_SHARE = 1e-5  # a relative change of the points' weights that calls for no new Gram matrix


class Design:
    """Products with B, of which `at_once` blocks exist at a time, on the device."""

    def __init__(self, ramps: Ramps, data: TrainingSet, at_once: int, backend: Backend) -> None:
        self.width = 1 + len(ramps) + sum(data.layout.block_widths)
        self._ramps = ramps.on(backend)
        self._layout = data.layout
        self._points = backend.put(data.points)
        self._at_once = min(at_once, 2 * backend.workers)
        self._backend = backend
        self._last_shares = backend.xp.zeros(len(data))
        planned = max(self.width, FEWEST_RAMPS)
        self._parts = blocks(len(data), max(planned, backend.tile_rows(self.width, planned)))

    def times(self, coefficients: Array) -> Array:
        """Return B·coefficients."""
        return self._stack(lambda B, _: B @ coefficients)

    def transposed_times(self, values: Array) -> Array:
        """Return Bᵀ·values."""
        return total(self._map(lambda B, part: B.T @ values[part]))

    def gram(self, weights: Array) -> Array:
        """Return Bᵀ·diag(weights)·B. Under the squared error, the weights change only in scale."""
        shares = weights / weights.sum()

        def task(B: Array, part: slice) -> Array:
            B *= self._backend.xp.sqrt(shares[part, None])
            product: Array = B.T @ B
            return product

        if not (abs(shares - self._last_shares) <= _SAME_SHARE * self._last_shares).all():
            self._last_shares = shares
            self._last_gram = total(self._map(task))
        gram: Array = weights.sum() * self._last_gram
        return gram

    def quadratic(self, matrix: Array) -> Array:
        """Return the diagonal of B·matrix·Bᵀ."""

        def task(B: Array, _: slice) -> Array:
            B *= B @ matrix
            sums: Array = B.sum(axis=1)
            return sums

        return self._stack(task)

    def _stack(self, task: Callable[[Array, slice], Array]) -> Array:
        stacked: Array = self._backend.xp.concatenate(list(self._map(task)))
        return stacked

    def _map(self, task: Callable[[Array, slice], Array]) -> Iterator[Array]:
        def run(part: slice) -> Array:
            return task(self._rows(self._points[part]), part)

        for batch in blocks(len(self._parts), self._at_once):
            yield from self._backend.map(run, self._parts[batch])

    def _rows(self, points: Array) -> Array:
        B: Array = self._backend.xp.ones((len(points), self.width))
        end = 1 + len(self._ramps)
        self._ramps.fill(points[:, self._layout.ranked], B[:, 1:end])
        B[:, end:] = points[:, self._layout.codes.stop :]
        return B
