"""Keeping the digits of rows that lie far from the others, such as those with a code for a gap.

Inner products are taken about an origin inside the data, and ‖a‖² + ‖b‖² − 2a·b cancels where two
rows are near each other but far from that origin. Kernels on such rows get another quantity.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from scipy import sparse

from .._blocks import blocks
from .._inputs import row_floats, squared_lengths
from .._typing import Array, Matrix
from ..backends import Backend, on_gpu, to_host
from ._column_values import ColumnValues
from ._distances import distances
from ._fixed import FixedKernel
from ._inner_products import InnerProduct, InnerProducts, scaled
from ._links import Link, MaternLink, Power
from ._pairwise import TOO_LARGE, Evaluator, OnColumns, Pairwise

#: Inner products serve while they lose at most this factor of a kernel's accuracy.
_TOLERABLE = 2.0**14
#: Once they do not, all rows beyond this many squared widths get their distances from differences.
_NEAR = 2.0**6
# A squared distance is noise below this share of the squared lengths.
_CANCELLATION = 16 * np.finfo(np.float64).eps
# And it has lost half of its digits below this share.
_HALF_CANCELLED = 1e-8
_SCANNED_ROWS = 4096  # at a time
# Up to this many dense columns, all differences take less time than mending inner products.
_NARROW = 32


@dataclass(frozen=True)
class SquaredDistance(OnColumns):
    """‖x − x′‖², from differences if both rows' squared lengths about the origin exceed `near`."""

    scales: ColumnValues | None = None
    near: float = 0.0
    distance_factor = 1.0

    def evaluator(self, reference: Matrix, backend: Backend) -> Evaluator:
        inner = InnerProduct(self.columns, self.scales)
        return _SquaredDistances(self, inner.evaluator(reference, backend), backend)

    def working_floats(self, X: Matrix) -> int:
        return 2 * super().working_floats(X)  # the rows are moved, and the far ones copied

    def by_differences(self, A: Matrix, B: Matrix, backend: Backend) -> Array:
        """Return the distances between rows of the selected columns."""
        A, B = (scaled(rows, self.scales, backend) for rows in (A, B))
        return distances("sqeuclidean", A, B, backend)


@dataclass
class _SquaredDistances(Evaluator):
    """Prepared rows are not moved, since that would round them."""

    pairwise: SquaredDistance
    inner: InnerProducts
    backend: Backend

    def prepare(self, X: Matrix) -> Matrix:
        return self.pairwise.select(X, self.backend)

    def tile(self, A: Matrix, B: Matrix) -> Array:
        narrow = A.shape[1] <= _NARROW and not (sparse.issparse(A) or sparse.issparse(B))
        # Scaling would round rows that have not been moved.
        if not narrow or self.pairwise.scales is not None:
            return self._by_inner_products(A, B)
        out = self.backend.distances("sqeuclidean", A, B)
        if not np.isfinite(float(out.max())):
            raise ValueError(TOO_LARGE)
        return out

    def _by_inner_products(self, A: Matrix, B: Matrix) -> Array:
        put = self.backend.put
        moved = [self.inner.moved(rows) for rows in (A, B)]
        with np.errstate(over="ignore", invalid="ignore"):
            left, right = (to_host(squared_lengths(rows)) for rows in moved)
            if not np.isfinite(2 * (left.max() + right.max())):
                raise ValueError(TOO_LARGE)
        out: Array = self.inner.tile(-2 * moved[0], moved[1])
        out += put(left)[:, None]
        out += put(right)
        # Rows that nearly coincide have nearly the same length.
        out[out <= put(2 * _CANCELLATION * left)[:, None]] = 0
        rows, columns = (np.flatnonzero(each > self.pairwise.near) for each in (left, right))
        if len(rows) and len(columns):
            exact = self.pairwise.by_differences(A[rows], B[columns], self.backend)
            out[put(rows)[:, None], put(columns)] = exact
        return out

    def diag(self, A: Matrix) -> Array:
        return np.zeros(A.shape[0])


def without_cancellation(
    kernels: Sequence[FixedKernel], reference: Matrix, backend: Backend
) -> list[FixedKernel]:
    """Return equal kernels, which are accurate between any rows and those of `reference`."""
    result = list(kernels)
    members = defaultdict[InnerProduct, list[int]](list)
    for j, kernel in enumerate(kernels):
        if isinstance(kernel.pairwise, InnerProduct):
            members[kernel.pairwise].append(j)
    for inner, positions in members.items():
        links = [kernels[j].link for j in positions]
        holder = backend if on_gpu(reference) else backend.host
        quantities = _accurate_quantities(inner, links, reference, holder)
        for j, quantity in zip(positions, quantities, strict=True):
            result[j] = replace(kernels[j], pairwise=quantity)
    return result


def most_quantities(kernels: Sequence[FixedKernel]) -> list[Pairwise]:
    """Return each quantity as many times as `without_cancellation` may make versions of it."""
    versions: set[tuple[Pairwise, str]] = set()
    for kernel in kernels:
        link = kernel.link
        if not isinstance(kernel.pairwise, InnerProduct):
            version = "plain"
        elif not isinstance(link, Power):
            version = "differences" if _magnifies_errors(link) else "distance"
        elif link.center is None and (kernel.pairwise, "about zero") not in versions:
            version = "about zero"
        else:
            version = "plain"
        versions.add((kernel.pairwise, version))
    return [pairwise for pairwise, _ in versions]


def accurate_distances(
    pairwise: OnColumns, evaluator: Evaluator, A: Matrix, B: Matrix, equal: Array, host: Backend
) -> Array:
    """Return the distances between some rows, for a kernel whose width is not known yet.

    So no row counts as far: each pair that cancels is repaired, unless it is flagged as `equal`.
    """
    left = evaluator.prepare(A)
    right = evaluator.prepare(B)
    with np.errstate(over="ignore", invalid="ignore"):  # evaluation reports an overflow
        lengths = evaluator.diag(left)[:, None] + evaluator.diag(right)
        out: Array = lengths + pairwise.distance_factor * evaluator.tile(left, right)
        cancelled = out < _HALF_CANCELLED * lengths
    out[cancelled] = 0
    cancelled &= ~equal
    if isinstance(pairwise, InnerProduct) and cancelled.any():
        rows = np.flatnonzero(cancelled.any(axis=1))
        columns = np.flatnonzero(cancelled.any(axis=0))
        exact = SquaredDistance(pairwise.columns, pairwise.scales)
        selected = exact.select(A[rows]), exact.select(B[columns])
        out[np.ix_(rows, columns)] = exact.by_differences(*selected, host)
    return out


def _magnifies_errors(link: Link) -> bool:
    """Return whether the link takes the root of a squared distance, and has a slope at zero."""
    return isinstance(link, MaternLink) and link.nu < 1


def _accurate_quantities(
    inner: InnerProduct, links: list[Link], reference: Matrix, backend: Backend
) -> list[Pairwise]:
    """Return the quantity that each of some links on one inner product should have."""
    about_zero = replace(inner, about_zero=True)
    lengths = _lengths(inner, reference, backend)
    lengths_about_zero = cache(partial(_lengths, about_zero, reference, backend))
    sharpest = max(link.parameter * (not isinstance(link, Power)) for link in links)

    def quantity(link: Link) -> Pairwise:
        if isinstance(link, Power):
            if link.center is not None:
                return inner
            # It cancels if some row is much nearer to zero than to the origin.
            own = lengths_about_zero() + link.coef0 / link.gamma
            return about_zero if (lengths / _TOLERABLE > own).any() else inner
        if _magnifies_errors(link):
            return SquaredDistance(inner.columns, inner.scales)
        if sharpest * float(lengths.max()) > _TOLERABLE:
            return SquaredDistance(inner.columns, inner.scales, _NEAR / sharpest)
        return inner

    return [quantity(link) for link in links]


def _lengths(inner: InnerProduct, X: Matrix, backend: Backend) -> Array:
    evaluator = inner.evaluator(X, backend)
    parts = blocks(X.shape[0], backend.tile_rows(row_floats(X), _SCANNED_ROWS))
    with np.errstate(over="ignore", invalid="ignore"):  # evaluation reports an overflow
        return np.concatenate([to_host(evaluator.diag(evaluator.prepare(X[s]))) for s in parts])
