"""Many small SVMs on one stored matrix, solved on the host in a few calls for all of them.

One at a time, each would cost a hundred times more in Python than in arithmetic.
"""

from collections.abc import Sequence

import numpy as np

from .._blocks import blocks, total
from .._typing import TINY, Array
from ..backends import HostBackend
from ._curvature import stacked_inverse_form
from ._losses import MarginLoss
from ._svm import SVMSolution, curvature_unit

# Each pass's precision, and the slope at which it stops as a share of the relative gap that is
# wanted. The first usually suffices. It is coarse enough that rounding in K breaks no ties.
_PASSES = ((np.float32, 3e-2), (np.float64, 1e-3), (np.float64, 1e-5))
_STACKED_ENTRIES = 2**16  # of the matrices that are factorised in one call


class SVMBatch:
    """The SVMs of some losses of one kind. Vectors hold the terms of one after another."""

    def __init__(self, losses: Sequence[MarginLoss], host: HostBackend) -> None:
        self.loss = type(losses[0]).joined(losses)
        self._host = host
        self._sizes = np.array([len(loss.rows) for loss in losses])
        stops = np.cumsum(self._sizes)
        self._runs = np.column_stack([stops - self._sizes, stops])
        self._low = np.minimum(self.loss.signs * self.loss.caps, 0)
        self._high = np.maximum(self.loss.signs * self.loss.caps, 0)

    def products(self, K: Array, u: Array) -> Array:
        """Return each SVM's block of K times its part of u."""
        return self._host.block_products(K, self.loss.rows, self._runs, u)

    def solve(
        self, K: Array, squared_diameter: float, scale: float, tol: float, start: Array | None
    ) -> list[SVMSolution]:
        """Solve the duals on scale·K. Any that miss the relative gap `tol` are left feasible."""
        loss = self.loss
        unit = 2.0 ** round(np.log2(curvature_unit(scale * squared_diameter, loss)))
        u = np.zeros(len(loss.rows)) if start is None else start
        residuals = loss.targets - scale * self.products(K, u)
        terms = np.array([loss.ridge / unit, unit * self._low, unit * self._high])
        unsolved = np.ones(len(self._sizes), bool)
        for dtype, share in _PASSES:
            gradient = (residuals - loss.ridge * u).astype(dtype)
            u = unit * u
            runs = self._runs[unsolved]
            self._host.block_smo(K, loss.rows, runs, scale / unit, terms, gradient, u, share * tol)
            u /= unit
            residuals = loss.targets - scale * self.products(K, u)
            intercepts, norms, losses, dual_terms = self._values(u, residuals)
            gaps = (norms + losses - dual_terms) / np.maximum(norms / 2 + losses, TINY)
            unsolved = ~(gaps <= tol)
            if not unsolved.any():
                break
        free = (self._low < u) & (u < self._high)
        parts = list(map(slice, *self._runs.T.tolist()))
        return list(
            map(
                SVMSolution,
                [u[part] for part in parts],
                intercepts.tolist(),
                norms.tolist(),
                losses.tolist(),
                dual_terms.tolist(),
                [free[part] for part in parts],
                (~unsolved).tolist(),
            )
        )

    def inverse_form(
        self, K: Array, squared_diameter: float, free: Array, scale: float, Z: Array
    ) -> Array:
        """Return the sum of the SVMs' `inverse_form` on their `free` terms, of which Z has all."""
        unit = scale * squared_diameter
        terms = np.flatnonzero(free)
        counts = self._sums(free.astype(int))
        firsts = np.cumsum(counts) - counts
        groups = []
        for count in np.unique(counts[counts > 1]):
            alike = terms[firsts[counts == count, None] + np.arange(count)]
            groups += [alike[part] for part in blocks(len(alike), _STACKED_ENTRIES // count**2 + 1)]

        def task(group: Array) -> Array:
            rows = self.loss.rows[group]
            Q = K[rows[:, :, None], rows[:, None]] / squared_diameter
            places = np.arange(group.shape[1])
            Q[:, places, places] += self.loss.ridge[group] / unit
            return stacked_inverse_form(Q, np.moveaxis(Z[:, group], 0, 1) / np.sqrt(unit))

        return total([np.zeros((len(Z), len(Z))), *self._host.map(task, groups)])

    def _values(self, u: Array, residuals: Array) -> tuple[Array, Array, Array, Array]:
        """Return each SVM's intercept, squared norm, loss and dual term."""
        loss = self.loss
        gradient = residuals - loss.ridge * u
        firsts = self._runs[:, 0]
        top = np.maximum.reduceat(np.where(u < self._high, gradient, -np.inf), firsts)
        bottom = np.minimum.reduceat(np.where(u > self._low, gradient, np.inf), firsts)
        intercepts = (top + bottom) / 2
        slacks = np.maximum(loss.signs * (residuals - np.repeat(intercepts, self._sizes)), 0)
        return (
            intercepts,
            np.maximum(self._sums(u * (loss.targets - residuals)), 0),
            self._sums(loss.costs * loss.penalties(slacks)),
            self._sums(u * (loss.targets - loss.ridge * u / 2)),
        )

    def _sums(self, terms: Array) -> Array:
        return np.add.reduceat(terms, self._runs[:, 0])
