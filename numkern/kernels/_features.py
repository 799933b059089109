"""Φ, the values of a basis on a shard of the training rows."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from .._blocks import blocks, total
from .._typing import Array
from ..backends import Backend, Selection, Shards
from ._basis import Functions

R = TypeVar("R")

#: Rows in a block. It is fixed, as the dictionary's batches are made of blocks.
BLOCK_ROWS = 256
# Below this many features in all, float32 saves no time worth its rounding.
_SINGLE_PRECISION_FROM = 2**20


@dataclass(frozen=True)
class Layout:
    """How Φ is computed and stored. The rows of a shard may share an offset."""

    basis: Functions
    offset: Array | float  # taken from the expansion's values, so that float32 keeps their spread
    dtype: type
    coefficients: Array  # the basis's, in float32 where that is accurate enough

    @classmethod
    def choose(
        cls, basis: Functions, sample: Array, rows: int, precise: bool, centered: bool
    ) -> "Layout":
        """Choose from a `sample` of the expansion's values."""
        size = max(np.abs(sample).max(), 1e-300)
        single = not precise and rows * basis.coefficients.shape[1] >= _SINGLE_PRECISION_FROM
        dtype = np.float32 if single and 1e-15 < size < 1e15 else np.float64
        # The coefficients amplify the rounding of the kernel values by about this much.
        stable = np.sqrt(size) * np.abs(basis.coefficients).max() < 1e3
        coefficients = basis.coefficients.astype(dtype if stable else np.float64, copy=False)
        return cls(basis, sample.mean(axis=0) if centered else 0.0, dtype, coefficients)

    def features(self, rows: Shards, budget: int) -> Shards:
        """Return the `Features` of each shard, stored for as many as the budget holds."""
        row_bytes = self.coefficients.shape[1] * np.dtype(self.dtype).itemsize
        return rows.derive(Features, (np.cumsum(rows.sizes) * row_bytes <= budget).tolist(), self)


class Features:
    """Φ in blocks, which are either stored or computed again on each pass.

    A stored block holds Φ itself. The others hold the expansion's values, which costs far less than
    multiplying those by the coefficients: `lift` and `lower` apply the coefficients to W instead.
    """

    def __init__(self, rows: Selection, backend: Backend, store: bool, layout: Layout) -> None:
        self.parts, self.size = blocks(len(rows.index), BLOCK_ROWS), len(rows.index)
        self.rows, self._layout = rows, layout
        self._stored: list[Array] | None = None
        if store:
            read, P = self.reader(backend), layout.coefficients

            def project(k: int) -> Array:
                values = (read(k) - layout.offset).astype(P.dtype, copy=False)
                return np.asarray(values @ P, layout.dtype)

            self._stored = list(backend.map(project, range(len(self.parts))))

    def reader(self, backend: Backend) -> Callable[[int], Array]:
        """Return the map from a block's number to its values."""
        if self._stored is not None:
            return self._stored.__getitem__
        expand = self._layout.basis.expansion.on(backend)

        def read(k: int) -> Array:
            values = expand(self.rows[self.parts[k]])
            if not np.isfinite(values.sum()):
                raise ValueError("The kernel overflows on X. Scale X down, or lower the degree.")
            return values

        return read

    def lift(self, W: Array) -> Array:
        """Return the matrix by which to multiply a block to get its rows of ΦW."""
        if self._stored is None:
            return np.asarray(self._layout.basis.coefficients @ W)
        return W.astype(self._layout.dtype)

    def lower(self, product: Array) -> Array:
        """Turn a sum of blockᵀ·E into ΦᵀE, in float64."""
        if self._stored is None:
            return np.asarray(self._layout.basis.coefficients.T @ product)
        return product.astype(np.float64, order="C")

    def map(
        self, task: Callable[[range], R], backend: Backend, chosen: range | None = None
    ) -> Iterator[R]:
        """Yield `task` of runs of block numbers that make up `chosen` (by default, all)."""
        chosen = range(len(self.parts)) if chosen is None else chosen
        runs = blocks(len(chosen), min(max(len(chosen) // 4, 1), 8))
        return backend.map(task, [chosen[run] for run in runs])

    def times(self, W: Array, backend: Backend) -> tuple[Array, Callable[[Array], Array]]:
        """Return ΦW, and the map E ↦ ΦᵀE, which reuses the blocks if a thread may hold them."""
        read, W = self.reader(backend), self.lift(W)
        held, layout = None, self._layout
        if self._stored is None:
            dtype = layout.coefficients.dtype
            if dtype.itemsize * self.size * len(W) <= backend.scratch:
                # One allocation, as many small ones would each pay for fresh pages.
                held, W = np.empty((self.size, len(W)), dtype), W.astype(dtype)
        out: Array = np.empty((self.size, W.shape[1]), W.dtype)

        def forward(run: range) -> None:
            for k in run:
                block, part = read(k), self.parts[k]
                if held is not None:
                    block = np.subtract(block, layout.offset, out=held[part])
                np.matmul(block, W, out=out[part])

        def reread(k: int) -> Array:
            return read(k) if held is None else held[self.parts[k]]

        def backward(E: Array) -> Array:
            sums = self.map(lambda run: total(reread(k).T @ E[self.parts[k]] for k in run), backend)
            return self.lower(total(sums))

        deque(self.map(forward, backend), maxlen=0)
        return out, backward
