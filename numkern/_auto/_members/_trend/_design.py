"""The trend's design matrix B: a column of ones, the ramps, and the features."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.sparse import csr_array

from ...._blocks import blocks, total
from ...._gp import TrainingSet
from ...._typing import Array
from ....backends import Backend, to_host
from ._function import Ramps

#: However short memory is.
FEWEST_RAMPS = 128


class Design:
    """Products with B, whose arguments and results are on the host.

    A product with a few vectors visits one ramp of each number. The others need B itself, of which
    `at_once` blocks exist at a time, on the device.
    """

    def __init__(self, ramps: Ramps, data: TrainingSet, at_once: int, backend: Backend) -> None:
        layout = data.layout
        self.width = 1 + len(ramps) + sum(layout.block_widths)
        self._features = data.points[:, layout.codes.stop :]
        # The ramps' values are `_is_on @ _follows + _rises`.
        ramp, rise = ramps.locate(data.points[:, layout.ranked])
        places = ramp.ravel(), ramp.shape[1] * np.arange(len(data) + 1)
        self._rises = csr_array((rise.ravel(), *places), (len(data), len(ramps)))
        self._is_on = csr_array((np.ones(ramp.size), *places), (len(data), len(ramps)))
        self._follows = csr_array(np.tril(ramps.columns[:, None] == ramps.columns, -1), dtype=float)

        self._ramps = ramps.on(backend)
        self._layout = layout
        self._points = backend.put(data.points)
        self._at_once = min(at_once, 2 * backend.workers)
        self._backend = backend
        planned = max(self.width, FEWEST_RAMPS)
        self._parts = blocks(len(data), max(planned, backend.tile_rows(self.width, planned)))

    def times(self, coefficients: Array) -> Array:
        """Return B·coefficients."""
        intercept, of_ramps, of_features = np.split(coefficients, [1, 1 + len(self._ramps)])
        ramps = self._is_on @ (self._follows @ of_ramps) + self._rises @ of_ramps
        return np.asarray(intercept + ramps + self._features @ of_features.astype(np.float32))

    def transposed_times(self, values: Array) -> Array:
        """Return Bᵀ·values."""
        of_ramps = self._follows.T @ (self._is_on.T @ values) + self._rises.T @ values
        of_features = self._features.T @ values.astype(np.float32)
        return np.vstack([values.sum(axis=0), of_ramps, of_features])

    def gram(self, weights: Array) -> Array:
        """Return Bᵀ·diag(weights)·B."""
        roots = self._backend.put(np.sqrt(weights))

        def task(B: Array, part: slice) -> Array:
            B *= roots[part, None]
            product: Array = B.T @ B
            return product

        return to_host(total(self._map(task)))

    def quadratic(self, matrix: Array) -> Array:
        """Return the diagonal of B·matrix·Bᵀ."""
        matrix = self._backend.put(matrix)

        def task(B: Array, _: slice) -> Array:
            B *= B @ matrix
            sums: Array = B.sum(axis=1)
            return sums

        return to_host(self._backend.xp.concatenate(list(self._map(task))))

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
