"""Evaluating several kernels together: a tile of each pairwise quantity, and fused maps on top."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, product
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._blocks import blocks
from .._inputs import row_floats
from .._memory import FLOAT
from .._typing import Array, Matrix
from ..backends import Backend, KernelMap, RowTerms, on_gpu, to_device_of
from ._far_rows import most_quantities, without_cancellation
from ._fixed import FixedKernel
from ._links import Link, Power
from ._pairwise import TOO_LARGE, Evaluator, Pairwise, float64_bytes

_MOST_STRETCH = 4  # of a tile's width; a longer row would leave the first-level cache
# However small its tiles, a task holds this many rows: an origin, either side, and their copies.
_FEWEST_ROWS = 6
_SPARSE_ORIGIN_ROWS = 96  # three copies of those whose median it is, which are sorted by column


class FusedKernels(NamedTuple):
    """Kernels that differ in their link's parameter alone, and so share one pass over a tile."""

    evaluator: int  # its position in the set
    link: Link
    kernel_map: KernelMap
    members: Array  # the kernels' positions in the set, in the order of the map's parameters


@dataclass
class PreparedRows:
    """Rows as a `KernelSet` takes them: for each evaluator, and for each pass of fused kernels."""

    data: list[Any]
    terms: list[RowTerms]

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    def __len__(self) -> int:
        return len(self.terms[0].shift)

    def __getitem__(self, index: slice | Array) -> "PreparedRows":
        sent = index if isinstance(index, slice) else to_device_of(index, self.terms[0].shift)
        return PreparedRows(
            [data[sent if on_gpu(data) else index] for data in self.data],
            [RowTerms(shift[sent], scale[sent]) for shift, scale in self.terms],
        )


@dataclass
class KernelSet:
    """Some kernels, arranged so that they share all the work that they can."""

    evaluators: list[Evaluator]
    passes: list[FusedKernels]  # in the order of their evaluators
    backend: Backend
    #: The floats that an evaluator makes of each row on the way to a tile.
    working_floats: int = 0

    @classmethod
    def of(cls, kernels: Sequence[FixedKernel], reference: Matrix, backend: Backend) -> "KernelSet":
        """Arrange `kernels` for evaluation against the rows of `reference`."""
        accurate = without_cancellation(kernels, reference, backend)
        return cls.of_accurate(accurate, reference, backend)

    @classmethod
    def of_accurate(
        cls, kernels: Sequence[FixedKernel], reference: Matrix, backend: Backend
    ) -> "KernelSet":
        """Like `of`, for kernels that `without_cancellation` has returned for those rows."""
        quantities = list(dict.fromkeys(kernel.pairwise for kernel in kernels))
        fused: dict[tuple[Pairwise, Link], list[int]] = {}
        for j in sorted(range(len(kernels)), key=lambda j: kernels[j].link.parameter):
            family = kernels[j].pairwise, replace(kernels[j].link, parameter=1.0)
            fused.setdefault(family, []).append(j)
        passes = []
        for (pairwise, link), members in fused.items():
            parameters = np.array([kernels[j].link.parameter for j in members], np.float64)
            kernel_map = link.kernel_map(parameters, pairwise.distance_factor)
            evaluator = quantities.index(pairwise)
            passes.append(FusedKernels(evaluator, link, kernel_map, np.array(members)))
        passes.sort(key=lambda fused: fused.evaluator)
        evaluators = [pairwise.evaluator(reference, backend) for pairwise in quantities]
        working_floats = max(pairwise.working_floats(reference) for pairwise in quantities)
        return cls(evaluators, passes, backend, working_floats)

    @classmethod
    def of_values(cls, evaluators: list[Evaluator], backend: Backend) -> "KernelSet":
        """Return the set whose kernels are the evaluators' own values."""
        identity = Power()
        kernel_map = identity.kernel_map(np.ones(1), 0.0)
        passes = [
            FusedKernels(j, identity, kernel_map, np.array([j])) for j in range(len(evaluators))
        ]
        return cls(evaluators, passes, backend)

    def __len__(self) -> int:
        return sum(len(fused.members) for fused in self.passes)

    def row_blocks(self, stop: int, columns: int | None = None) -> list[slice]:
        """Cut rows into the heights of tiles, for a matrix of that many `columns` if known."""
        width = min(columns or self.backend.tile_columns, self.backend.tile_columns)
        return blocks(stop, self.backend.tile_rows(width + self.working_floats))

    def column_blocks(self, stop: int, start: int = 0, stretch: float = 1) -> list[slice]:
        """Cut columns into the widths of tiles, or `stretch` times those."""
        widest = int(stretch * self.backend.tile_columns)
        affordable = self.backend.tile_rows(self.working_floats + 1, widest)
        return blocks(stop, min(affordable, widest), start)

    def tiles(self, rows: int, columns: int) -> list[tuple[slice, slice]]:
        """Cut a matrix into tiles. Those of few rows are wider, to be worth a task."""
        height = self.backend.tile_rows(self.backend.tile_columns + self.working_floats)
        heights = self.row_blocks(rows, columns)
        tallest = max((part.stop - part.start for part in heights), default=1)
        stretch = min(max(height / tallest, 1), _MOST_STRETCH)
        return list(product(heights, self.column_blocks(columns, 0, stretch)))

    def prepare(self, X: Matrix) -> PreparedRows:
        """Return the rows of X in the form that the other methods take."""
        data = [evaluator.prepare(X) for evaluator in self.evaluators]
        terms = []
        for j, link, _, _ in self.passes:
            with np.errstate(over="ignore", invalid="ignore"):
                shift, scale = link.row_terms(self.evaluators[j], data[j])
            terms.append(RowTerms(self.backend.put(shift), self.backend.put(scale)))
        xp = self.backend.xp
        if not xp.isfinite(xp.concatenate([shift for shift, _ in terms])).all():
            raise ValueError(TOO_LARGE)
        return PreparedRows(data, terms)

    def diag(self, rows: PreparedRows) -> Array:
        """Return k(x, x) on the host, one row for each kernel."""
        out = np.empty((len(self), len(rows)))
        for (j, link, kernel_map, members), terms in zip(self.passes, rows.terms, strict=True):
            with np.errstate(over="ignore", invalid="ignore"):
                parameters = kernel_map.parameters
                out[members] = link.diag(parameters, self.evaluators[j], rows.data[j], terms)
        return out

    def error_factors(self, rows: PreparedRows) -> Array:
        """Return each kernel's `Link.error_factors`."""
        out = np.empty(len(self))
        for (_, link, kernel_map, members), terms in zip(self.passes, rows.terms, strict=True):
            out[members] = link.error_factors(kernel_map.parameters, terms)
        return out

    def fill(
        self, weights: Array, left: PreparedRows, right: PreparedRows, out: Array, slots: Array
    ) -> None:
        """Write row i of Σ_j weights[j]·K_j(left, right) to ``out[slots[i]]``."""
        shares = {k: weights[fused.members] for k, fused in enumerate(self.passes)}
        used = [k for k in shares if shares[k].any()]

        def task(parts: tuple[slice, slice]) -> None:
            rows, columns = parts
            A = left[rows]
            B = right[columns]
            for k, tile in self._tiles(used, A, B):
                mapped = tile, self.passes[k].kernel_map, A.terms[k], B.terms[k]
                add = k != used[0]
                self.backend.mix(*mapped, shares[k], out, slots[rows], columns.start, add)

        self.backend.run(task, self.tiles(len(left), len(right)))

    def matrix(self, weights: Array, left: PreparedRows, right: PreparedRows) -> Array:
        """Return Σ_j weights[j]·K_j(left, right), on the device."""
        out: Array = self.backend.xp.empty((len(left), len(right)))
        self.fill(weights, left, right, out, np.arange(len(left)))
        return out

    def products(
        self, left: PreparedRows, right: PreparedRows, u: Array, v: Array
    ) -> tuple[Array, Array]:
        """Return K_j v and K_jᵀ u for one tile, on the device, with one row for each kernel."""
        by_pass = []
        for k, tile in self._tiles(range(len(self.passes)), left, right):
            mapped = tile, self.passes[k].kernel_map, left.terms[k], right.terms[k]
            by_pass.append(self.backend.products(*mapped, u, v))
        by_row, by_column = map(self.backend.xp.concatenate, zip(*by_pass, strict=True))
        return by_row[self._places], by_column[self._places]

    @cached_property
    def _places(self) -> Array:
        """Where each kernel comes among the members of the passes, on the device."""
        members = np.concatenate([fused.members for fused in self.passes])
        return self.backend.put(np.argsort(members))

    def _tiles(
        self, used: Sequence[int], left: PreparedRows, right: PreparedRows
    ) -> Iterator[tuple[int, Array]]:
        """Yield each pass's number with its evaluator's tile, which is computed once."""
        for j, passes in groupby(used, lambda k: self.passes[k].evaluator):
            tile = self.evaluators[j].tile(left.data[j], right.data[j])
            for k in passes:
                yield k, tile


def prepared_bytes(kernels: Sequence[FixedKernel], X: Matrix) -> int:
    """Return the bytes of a copy of X, and of its rows prepared for `kernels`."""
    quantities = most_quantities(kernels)
    return int(float64_bytes(X) + sum(pairwise.prepared_bytes(X) for pairwise in quantities))


def evaluating_bytes(kernels: Sequence[FixedKernel], X: Matrix) -> int:
    """Return the least memory in which a task evaluates `kernels` on rows like those of X."""
    working = max((kernel.pairwise.working_floats(X) for kernel in kernels), default=0)
    row_bytes = prepared_bytes(kernels, X) // X.shape[0] + FLOAT * working
    origin = FLOAT * _SPARSE_ORIGIN_ROWS * row_floats(X) if sparse.issparse(X) else 0
    return int(max(_FEWEST_ROWS * row_bytes, origin))
