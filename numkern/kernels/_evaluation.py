"""Evaluating several kernels together: one tile from each source, and fused maps on top."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, product
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._blocks import blocks
from .._typing import Array, Matrix
from ..backends import EXP, POWER, Backend, KernelMap, Side, beside, namespace, to_host
from ._sources import TOO_LARGE, InnerProducts, Measure, Source, make_source


@dataclass(frozen=True)
class Term:
    """A kernel with all its parameters fixed, in the form in which it is evaluated.

    `EXP` is exp(−parameter·distance). `POWER` is (gamma·s + coef0)**parameter for the measure s,
    an inner product being taken about `center`.
    """

    measure: Measure
    link: int = POWER
    parameter: float = 1.0
    gamma: float = 1.0
    coef0: float = 0.0
    normalize: bool = False
    center: tuple[float, ...] | None = None
    learnable: bool = False  # whether a fit may change the measure's scales


class Group(NamedTuple):
    """Kernels that differ in their parameter alone, and so share a map."""

    source: int
    term: Term
    kernels: KernelMap
    members: Array


@dataclass
class Rows:
    """Rows prepared for a `KernelSet`: data for each source, and a side for each group."""

    data: list[Matrix]
    sides: list[Side]

    def __len__(self) -> int:
        return len(self.sides[0].shift)

    def __getitem__(self, index: slice | Array) -> "Rows":
        return Rows(
            [data[index] for data in self.data],
            [Side(side.shift[index], side.scale[index]) for side in self.sides],
        )


@dataclass
class KernelSet:
    """Some kernels, arranged so that they share all the work that they can."""

    sources: list[Source]
    groups: list[Group]
    backend: Backend
    #: The floats that a source makes of each row on the way to a tile.
    densified: int = 0
    count: int = field(init=False)

    def __post_init__(self) -> None:
        self.count = sum(len(group.members) for group in self.groups)

    @classmethod
    def of(cls, terms: Sequence[Term], reference: Matrix, backend: Backend) -> "KernelSet":
        """Arrange `terms` for evaluation against the rows of `reference`."""
        measures = list(dict.fromkeys(term.measure for term in terms))
        families: dict[Term, list[int]] = {}
        for j in sorted(range(len(terms)), key=lambda j: terms[j].parameter):
            families.setdefault(replace(terms[j], parameter=1.0), []).append(j)
        groups = [
            make_group(measures.index(term.measure), term, [terms[j].parameter for j in js], js)
            for term, js in families.items()
        ]
        groups.sort(key=lambda group: group.source)
        sources = [make_source(measure, reference, backend) for measure in measures]
        densifies = sparse.issparse(reference) and any(m.kind != "inner" for m in measures)
        return cls(sources, groups, backend, reference.shape[1] if densifies else 0)

    def row_blocks(self, stop: int, columns: int | None = None) -> list[slice]:
        """Cut rows into the heights of tiles, for a matrix of that many `columns` if known."""
        width = min(columns or self.backend.tile_columns, self.backend.tile_columns)
        return blocks(stop, self.backend.tile_rows(width + self.densified))

    def column_blocks(self, stop: int, start: int = 0) -> list[slice]:
        """Cut columns into the widths of tiles."""
        widest = self.backend.tile_columns
        return blocks(stop, min(self.backend.tile_rows(self.densified + 1, widest), widest), start)

    def tiles(self, rows: int, columns: int) -> list[tuple[slice, slice]]:
        """Cut a matrix into tiles."""
        return list(product(self.row_blocks(rows, columns), self.column_blocks(columns)))

    def prepare(self, X: Matrix) -> Rows:
        """Return the rows of X in the form that the other methods take."""
        data = [source.prepare(X) for source in self.sources]
        with np.errstate(over="ignore", invalid="ignore"):
            sides = [_side(g.term, self.sources[g.source], data[g.source]) for g in self.groups]
        if not all(namespace(side.shift).isfinite(side.shift).all() for side in sides):
            raise ValueError(TOO_LARGE)
        return Rows(data, [Side(*map(self.backend.put, side)) for side in sides])

    def diag(self, rows: Rows) -> Array:
        """Return k(x, x) on the host, one row for each kernel."""
        out = np.ones((self.count, len(rows)))
        for (source, _, kernels, members), side in zip(self.groups, rows.sides, strict=True):
            if kernels.link == POWER:
                with np.errstate(over="ignore", invalid="ignore"):
                    own = kernels.factor * to_host(self.sources[source].diag(rows.data[source]))
                    base = (own + 2 * to_host(side.shift)) * to_host(side.scale) ** 2
                    out[members] = base ** kernels.parameters[:, None]
        return out

    def fill(self, weights: Array, left: Rows, right: Rows, out: Array, slots: Array) -> None:
        """Write row i of Σ_j weights[j]·K_j(left, right) to ``out[slots[i]]``."""
        used = [k for k, group in enumerate(self.groups) if weights[group.members].any()]
        shares = {k: weights[self.groups[k].members] for k in used}

        def task(parts: tuple[slice, slice]) -> None:
            A = left[parts[0]]
            B = right[parts[1]]
            start = parts[1].start
            for place, (k, tile) in enumerate(self._tiles(used, A, B)):
                kernels = self.groups[k].kernels
                a = A.sides[k]
                b = B.sides[k]
                self.backend.mix(
                    tile, kernels, a, b, shares[k], out, slots[parts[0]], start, place > 0
                )

        self.backend.run(task, self.tiles(len(left), len(right)))

    def matrix(self, weights: Array, left: Rows, right: Rows) -> Array:
        """Return Σ_j weights[j]·K_j(left, right), on the device."""
        out = self.backend.xp.empty((len(left), len(right)))
        self.fill(weights, left, right, out, np.arange(len(left)))
        return out

    def products(self, left: Rows, right: Rows, u: Array, v: Array) -> tuple[Array, Array]:
        """Return K_j v and K_jᵀ u for one tile, one row for each kernel."""
        by_row = np.empty((self.count, len(u)))
        by_column = np.empty((self.count, len(v)))
        for k, tile in self._tiles(range(len(self.groups)), left, right):
            _, _, kernels, members = self.groups[k]
            by_row[members], by_column[members] = self.backend.products(
                tile, kernels, left.sides[k], right.sides[k], u, v
            )
        return by_row, by_column

    def _tiles(self, used: Sequence[int], left: Rows, right: Rows) -> Iterator[tuple[int, Array]]:
        """Yield each group's number with its source's tile, which is computed once."""
        for source, groups in groupby(used, lambda k: self.groups[k].source):
            tile = self.sources[source].tile(left.data[source], right.data[source])
            for k in groups:
                yield k, tile


def prepared_bytes(terms: Sequence[Term], X: Matrix, n: int) -> int:
    """Return the bytes of n rows of X in float64, and again in each source of `terms`."""
    widths = [len(m.columns or range(X.shape[1])) for m in {term.measure for term in terms}]
    # Sparse entries take an index too.
    per_value = 16 * X.nnz / X.shape[0] / X.shape[1] if sparse.issparse(X) else 8
    return int(n * per_value * (X.shape[1] + sum(widths)))


def make_group(source: int, term: Term, parameters: list[float], members: list[int]) -> Group:
    """Return the group of the kernels that equal `term` but for their ascending `parameters`."""
    squared_distance = term.link == EXP and term.measure.kind == "inner"
    factor = -2.0 if squared_distance else term.gamma
    kernels = KernelMap(term.link, factor, np.array(parameters, dtype=np.float64))
    return Group(source, term, kernels, np.array(members))


def _side(term: Term, source: Source, A: Matrix) -> Side:
    xp = namespace(A)
    ones = xp.ones(A.shape[0])
    if not isinstance(source, InnerProducts):
        return Side(0 * ones, ones)
    if term.link == EXP:
        return Side(source.diag(A), ones)
    offset = source.offset(term.center)
    shift = term.gamma * (A @ beside(offset, A) + offset @ offset / 2) + term.coef0 / 2
    if not term.normalize:
        return Side(shift, ones)
    lengths = term.gamma * source.diag(A)
    own = lengths + 2 * shift
    # A row at the origin has no direction; its own product is zero but for rounding.
    return Side(shift, xp.where(own > 1e-14 * lengths, own, np.inf) ** -0.5)
