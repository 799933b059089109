"""A weighted sum of kernels between any rows and a model's own, within the memory limit."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._blocks import blocks
from .._memory import FLOAT, reserve, usable_memory
from .._typing import Array, Matrix
from ..backends import Backend, RowTerms
from ._evaluation import KernelSet, PreparedRows, evaluating_bytes, prepared_bytes
from ._far_rows import without_cancellation
from ._fixed import FixedKernel
from ._pairwise import OnColumns

_STREAMING_PARTS = 2  # a block of rows that are not kept takes one part in these of the memory


def reference_bytes(kernels: Sequence[FixedKernel], X: Matrix) -> int:
    """Return the memory in which a `Reference` keeps all rows of X prepared."""
    terms = FLOAT * len(RowTerms._fields) * len(kernels) * X.shape[0]
    # One kernel at a time copies the rows, to convert them or to take some of their columns.
    copying = [kernel.pairwise for kernel in kernels]
    if X.dtype == np.float64 and not sparse.issparse(X):
        copying = [q for q in copying if not (isinstance(q, OnColumns) and q.columns is None)]
    copy = max((pairwise.prepared_bytes(X) for pairwise in copying), default=0)
    return int(prepared_bytes(kernels, X) + copy + terms)


class RowsOnGPU(NamedTuple):
    """What a later job on the same GPU can take over from a `Reference`."""

    gpu: int
    rows: Matrix
    kernels: list[FixedKernel]  # in the forms for which the rows were prepared
    prepared: PreparedRows


class Reference:
    """Some `rows` against which others are compared.

    They are prepared once if there is room, and otherwise a block at a time in each call. A GPU
    skips that if an `earlier` job has left them there.
    """

    def __init__(
        self,
        kernels: Sequence[FixedKernel],
        weights: Array,
        rows: Matrix,
        backend: Backend,
        earlier: RowsOnGPU | None = None,
    ) -> None:
        self.rows = rows
        self._fixed = kernels
        self._weights = weights
        self._backend = backend
        n = rows.shape[0]
        whole = reference_bytes(kernels, rows)
        self._row_bytes = whole // n + 1
        self.kernels: KernelSet | None = None
        self._prepared: PreparedRows | None = None
        self.on_gpu: RowsOnGPU | None = None
        job = f"A kernel against {n} rows"
        if backend.host is not backend:  # sending them again for each block would be slow
            reserve(backend.budget, whole, f"{job} on the GPU")
        elif whole > usable_memory(backend.budget):
            reserve(backend.budget, min(evaluating_bytes(kernels, rows), whole), job)
            if rows.dtype != object:  # an evaluator of strings holds its reference prepared
                self.kernels = KernelSet.of(kernels, rows, backend)
            return
        if backend.gpu is None or rows.dtype == object:
            self.kernels = KernelSet.of(kernels, rows, backend)
            self._prepared = self.kernels.prepare(rows)
            return
        if earlier is None or earlier.gpu != backend.gpu or earlier.rows is not rows:
            accurate = without_cancellation(kernels, rows, backend)
            with backend.lasting():
                prepared = KernelSet.of_accurate(accurate, rows, backend).prepare(rows)
            earlier = RowsOnGPU(backend.gpu, rows, accurate, prepared)
        self.on_gpu = earlier
        self.kernels = KernelSet.of_accurate(earlier.kernels, rows, backend)
        self._prepared = earlier.prepared

    def serves(self, rows: Matrix, backend: Backend) -> bool:
        """Return whether a later call may use this one's work."""
        return backend.stateless and backend.budget == self._backend.budget and rows is self.rows

    def __call__(self, X: Matrix) -> Array:
        """Return K(X, rows), on the device."""
        parts = self._row_blocks(X)
        if len(parts) == 1 and self.kernels is not None and self._prepared is not None:
            return self.kernels.matrix(self._weights, self.kernels.prepare(X), self._prepared)
        out: Array = self._backend.xp.empty((X.shape[0], self.rows.shape[0]))
        for columns, kernels, right in self._pieces():
            for part in parts:
                out[part, columns] = kernels.matrix(self._weights, kernels.prepare(X[part]), right)
        return out

    def _row_blocks(self, X: Matrix) -> list[slice]:
        """Cut new rows into as many as a task can prepare. Sparse ones may become like ours."""
        n = X.shape[0]
        if n == 1:
            return [slice(0, 1)]
        row_bytes = max(prepared_bytes(self._fixed, X) // n, self._row_bytes)
        return blocks(n, self._backend.tile_rows(row_bytes // FLOAT + 1, n))

    def _pieces(self) -> Iterator[tuple[slice, KernelSet, PreparedRows]]:
        """Yield blocks of our rows, prepared."""
        n = self.rows.shape[0]
        if self.kernels is not None and self._prepared is not None:
            yield slice(0, n), self.kernels, self._prepared
            return
        room = usable_memory(self._backend.budget) // (_STREAMING_PARTS * self._backend.workers)
        for part in blocks(n, max(room // self._row_bytes, 1)):
            block = self.rows[part]
            kernels = self.kernels or KernelSet.of(self._fixed, block, self._backend)
            yield part, kernels, kernels.prepare(block)
