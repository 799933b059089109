"""Φ, the values of a basis on a shard of the training rows."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import TypeVar

import numpy as np

from .._blocks import blocks, total
from .._inputs import row_floats
from .._parallel import Selection, Shards
from .._typing import Array
from ..backends import Backend, to_device_of, to_host
from ._basis import Expansion, Functions, values_at

R = TypeVar("R")

#: Rows in a block. It is fixed, as the dictionary's batches are made of blocks.
BLOCK_ROWS = 256
# Below this many features in all, float32 saves no time worth its rounding.
_SINGLE_PRECISION_FROM = 2**20
# Kernel values within this factor of 1 can be squared and added up in float32.
_SINGLE_PRECISION_RANGE = 1e15
# The most by which the coefficients may amplify the kernel values' rounding, in float32.
_TOLERABLE_AMPLIFICATION = 1e3
# A task adds up the results of a run of spans. There are at least this many runs, for the threads,
_FEWEST_RUNS = 4
# and none is longer than this.
_LONGEST_RUN = 8


@dataclass(frozen=True)
class Layout:
    """How Φ is computed and stored, on the device. The rows of a shard may share an offset."""

    expansion: Expansion
    offset: Array  # taken from the expansion's values, so that float32 keeps their spread
    dtype: type
    exact: Array  # the basis's coefficients
    coefficients: Array  # the same, in float32 where that is accurate enough

    @classmethod
    def choose(
        cls, basis: Functions, sample: Array, rows: int, precise: bool, centered: bool
    ) -> "Layout":
        """Choose from a `sample` of the expansion's values on the device."""
        size = float(abs(sample).max())
        exact = to_device_of(basis.coefficients, sample)
        large = rows * exact.shape[1] >= _SINGLE_PRECISION_FROM
        in_range = 1 / _SINGLE_PRECISION_RANGE < size < _SINGLE_PRECISION_RANGE
        dtype = np.float32 if large and in_range and not precise else np.float64
        stable = np.sqrt(size) * float(abs(exact).max()) < _TOLERABLE_AMPLIFICATION
        coefficients = exact.astype(dtype if stable else np.float64, copy=False)
        offset = sample.mean(axis=0) if centered else to_device_of(np.zeros(len(exact)), sample)
        return cls(basis.expansion, offset, dtype, exact, coefficients)

    def features(self, rows: Shards, budget: int) -> Shards:
        """Return the `Features` of each shard, stored for as many as the budget holds."""
        row_bytes = self.coefficients.shape[1] * np.dtype(self.dtype).itemsize
        fits = (np.cumsum(rows.sizes) * row_bytes <= budget).tolist()
        return rows.derive(Features, list(zip(rows.sizes, fits, strict=True)), self)


class Features:
    """Φ on a shard's groups of rows, either stored or computed again on each pass.

    Stored rows hold Φ itself. The others hold the expansion's values, which costs far less than
    multiplying those by the coefficients: `lift` and `lower` apply the coefficients to W instead.
    """

    def __init__(
        self, rows: Selection, backend: Backend, own: Mapping[int, tuple[int, bool]], layout: Layout
    ) -> None:
        sizes, fits = zip(*own.values(), strict=True)
        self.groups = [slice(a, b) for a, b in pairwise([0, *accumulate(sizes)])]
        self.size = sum(sizes)
        self.rows = rows
        self._layout = layout
        self._blocks = [blocks(group.stop, BLOCK_ROWS, group.start) for group in self.groups]
        self._stored: Array | None = None
        if all(fits):
            read = self.reader(backend)
            P = layout.coefficients
            stored = backend.xp.empty((self.size, P.shape[1]), layout.dtype)

            def project(span: slice) -> None:
                stored[span] = (read(span) - layout.offset).astype(P.dtype, copy=False) @ P

            backend.run(project, self.spans(backend))
            self._stored = stored

    def spans(self, backend: Backend, chosen: Mapping[int, range] | None = None) -> list[slice]:
        """Join consecutive blocks, `chosen` by group or all, into as much as a task takes."""
        parts = [
            self._blocks[group][k]
            for group, some in (chosen or self._whole(len(self.groups))).items()
            for k in some
        ]
        width = sum(self._layout.exact.shape) + row_floats(self.rows.X)
        joined = blocks(len(parts), max(backend.tile_rows(width, BLOCK_ROWS) // BLOCK_ROWS, 1))
        return [slice(parts[run.start].start, parts[run.stop - 1].stop) for run in joined]

    def reader(self, backend: Backend) -> Callable[[slice], Array]:
        """Return the map from a span of rows to their values."""
        if self._stored is not None:
            return self._stored.__getitem__
        expand = self._layout.expansion.on(backend)

        def read(span: slice) -> Array:
            values = values_at(expand, self.rows.X, self.rows.index[span], backend)
            if not np.isfinite(float(values.sum())):
                raise ValueError("The kernel overflows on X. Scale X down, or lower the degree.")
            return values

        return read

    def lift(self, W: Array) -> Array:
        """Return the matrix by which to multiply a span's values to get its rows of ΦW."""
        W = to_device_of(W, self._layout.exact)
        return self._layout.exact @ W if self._stored is None else W.astype(self._layout.dtype)

    def lower(self, product: Array) -> Array:
        """Turn a sum of valuesᵀ·E into ΦᵀE, in float64."""
        if self._stored is None:
            return self._layout.exact.T @ product
        return product.astype(np.float64, order="C")

    def times(
        self, W: Array, backend: Backend, groups: int
    ) -> tuple[Array, Callable[[Array], Array]]:
        """Return ΦW on the first `groups`, and the map from such an E to ΦᵀE on the host.

        The map reuses the expansion's values if a task may hold them.
        """
        read = self.reader(backend)
        W = self.lift(W)
        spans = self.spans(backend, self._whole(groups))
        held = None
        layout = self._layout
        xp = backend.xp
        size = spans[-1].stop
        if self._stored is None:
            dtype = layout.coefficients.dtype
            if dtype.itemsize * size * len(W) <= backend.scratch:
                # One allocation, as many small ones would each pay for fresh pages.
                held = xp.empty((size, len(W)), dtype)
                W = W.astype(dtype)
        out = xp.empty((size, W.shape[1]), W.dtype)

        def forward(run: Sequence[slice]) -> None:
            for span in run:
                values = read(span)
                if held is not None:
                    values = xp.subtract(values, layout.offset, out=held[span])
                out[span] = values @ W

        def backward(E: Array) -> Array:
            again = read if held is None else held.__getitem__
            sums = map_runs(lambda run: total(again(s).T @ E[s] for s in run), spans, backend)
            return to_host(self.lower(total(sums)))

        deque(map_runs(forward, spans, backend), maxlen=0)
        return out, backward

    def _whole(self, groups: int) -> dict[int, range]:
        return {group: range(len(self._blocks[group])) for group in range(groups)}


def map_runs(
    task: Callable[[Sequence[slice]], R], spans: Sequence[slice], backend: Backend
) -> Iterator[R]:
    """Yield `task` of short runs of the spans, so that a task can add up its own results."""
    runs = blocks(len(spans), min(max(len(spans) // _FEWEST_RUNS, 1), _LONGEST_RUN))
    return backend.map(task, [spans[run] for run in runs])
