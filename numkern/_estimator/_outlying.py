"""Finding a training row that lies far from the rest, under a kernel that has no bound.

Each estimator knows how far is too far for it.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from .._blocks import spaced_rows
from .._operators import FittedKernel, GramStack, Power
from .._parallel import is_dask, map_rows, take_rows
from .._typing import Array, Matrix
from .._warnings import warn
from ..backends import Backend, get_backend, to_host

_OUTLYING = 10.0  # the least `FarRow.ratio` that counts; light tails stay far below it
_ANCHORS = 3  # rows from which distances are taken. One may be far itself, so the median counts
_USUAL_SHARE = 0.9  # of the rows
_FEWEST_ROWS = 10  # fewer do not show what is usual
_ROUNDING = 1e-13  # of k(x, x); a smaller squared distance may be that of equal rows


class FarRow(NamedTuple):
    """The farthest row under one kernel."""

    position: int
    ratio: float  # of its distance to the usual one
    usual: float  # the distance within which most rows lie

    def warn(self, kernel: str, harm: str) -> None:
        warn(
            f"Row {self.position} of X lies {self.ratio:.3g} times as far out as the usual row "
            f"under the kernel {kernel}, so {harm}. Correct or drop such rows, bound the columns "
            "with scikit-learn's QuantileTransformer, or use a bounded kernel: RBF('median')."
        )


def far_rows_of_stack(stack: GramStack, positions: Array) -> dict[int, FarRow]:
    """Return the outlying row of each kernel that has one. `positions` are the rows' in X."""
    unbounded = np.flatnonzero(_varies(stack.diag))
    if not len(unbounded):
        return {}
    anchors = spaced_rows(len(stack), _ANCHORS)
    ones = np.ones(len(stack))
    values = [
        to_host(stack.kernels.products(stack.rows[k : k + 1], stack.rows, ones[:1], ones)[1])
        for k in anchors
    ]
    found = {}
    for j in unbounded:
        with_anchors = np.column_stack([of_anchor[j] for of_anchor in values])
        diag = stack.diag[j] - stack.jitter[j]
        far = _far_row(diag, _anchor_terms(diag[anchors], with_anchors), positions)
        if far is not None:
            found[int(j)] = far
    return found


def far_row_of_kernel(
    kernel: FittedKernel, X: Matrix, positions: Array, diag: Array | None, backend: Backend
) -> FarRow | None:
    """Return the outlying row among some of X, if any. `diag` is k(x, x), if it is precomputed."""
    term = kernel._only_term()
    if term is not None and (not isinstance(term.link, Power) or term.link.normalize):
        return None
    if len(positions) < _FEWEST_ROWS:
        return None
    chosen = positions[spaced_rows(len(positions), _ANCHORS)]
    domain = kernel._domain
    if is_dask(X):
        task = partial(_terms_on_worker, domain.check(take_rows(X, chosen)))
        diag, terms = map_rows(task, kernel, X, np.empty((1, 2))).compute().T
    else:
        reference = domain.reference(chosen, domain.rows_at(X, chosen))
        if diag is None:
            diag = _diagonal(kernel, X, reference, backend)
        terms = kernel._map(partial(_anchor_terms, diag[chosen]), X, reference, backend)
    diag = diag[positions]
    terms = terms[positions]
    return _far_row(diag, terms, positions)


def _diagonal(kernel: FittedKernel, X: Matrix, reference: Matrix, backend: Backend) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):  # the fit reports an overflow
        return kernel._diagonal(X, None, reference, backend)


def _anchor_terms(of_anchors: Array, with_anchors: Array) -> Array:
    """Return each row's median squared distance to the anchors, less its own k(x, x)."""
    with np.errstate(over="ignore", invalid="ignore"):
        return np.asarray(np.median(of_anchors - 2 * to_host(with_anchors), axis=1))


def _terms_on_worker(reference: Matrix, kernel: FittedKernel, block: Array) -> Array:
    """Return k(x, x) and `_anchor_terms` of a block, in two columns."""
    block = kernel._domain.check(block)
    with get_backend(n_jobs=1) as backend:
        of_anchors = _diagonal(kernel, reference, reference, backend)
        terms = kernel._map(partial(_anchor_terms, of_anchors), block, reference, backend)
        return np.column_stack([_diagonal(kernel, block, reference, backend), terms])


def _varies(diag: Array) -> Array:
    """Return whether k(x, x) varies. A kernel whose diagonal is constant is bounded by that."""
    return np.asarray(np.ptp(diag, axis=-1) > _ROUNDING * diag.max(axis=-1))


def _far_row(diag: Array, anchor_terms: Array, positions: Array) -> FarRow | None:
    if not (np.isfinite(diag).all() and np.isfinite(anchor_terms).all() and _varies(diag)):
        return None
    squares = diag + anchor_terms
    # In a column that is mostly zeros, the other values say what is usual.
    apart = squares[squares > _ROUNDING * np.abs(diag)]
    if len(apart) < _FEWEST_ROWS:
        return None
    usual = float(np.quantile(apart, _USUAL_SHARE, method="lower")) ** 0.5
    ratio = float(squares.max()) ** 0.5 / usual
    return FarRow(int(positions[squares.argmax()]), ratio, usual) if ratio > _OUTLYING else None
