"""SVMs on one stored matrix, solved in a few calls for all of them.

One at a time, a small one costs a hundred times more in Python than in arithmetic, and a GPU would
wait for the host after every round.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from .._blocks import total
from .._operators import RepeatedRows, WholeMatrix
from .._typing import TINY, Array
from ..backends import BlockProblems
from ._curvature import inverse_form, largest_factored, semidefinite, stacked_inverse_form
from ._losses import MarginLoss
from ._svm import SVMSolution, curvature_unit

# Each pass's precision, and the slope at which it stops as a share of the relative gap that is
# wanted. The first usually suffices. It is coarse enough that rounding in K breaks no ties.
_PASSES = ((np.float32, 3e-2), (np.float64, 1e-3), (np.float64, 1e-5))
_CACHED_ENTRIES = 2**16  # of the matrices that a CPU factorises in one call
_FACTOR_TILES = 2  # that a stack takes while it is factorised
_LARGEST_STACKED = 1024  # rows that are factorised, on a device that would stop sooner for one


class SVMBatch:
    """The SVMs of some losses of one kind. Vectors hold the terms of one after another."""

    def __init__(self, losses: Sequence[MarginLoss], gram: WholeMatrix) -> None:
        self.loss = type(losses[0]).joined(losses)
        self._gram = gram
        self._backend = gram.backend
        self._sizes = np.array([len(loss.rows) for loss in losses])
        stops = np.cumsum(self._sizes)
        self._runs = np.column_stack([stops - self._sizes, stops])
        self._low = np.minimum(self.loss.signs * self.loss.caps, 0)
        self._high = np.maximum(self.loss.signs * self.loss.caps, 0)

    def products(self, u: Array) -> Array:
        """Return each SVM's block of each of the matrix's layers, times its part of u."""
        return self._backend.block_products(self._gram.layers, self.loss.rows, self._runs, u)

    def solve(
        self, squared_diameter: float, scale: float, tol: float, start: Array | None
    ) -> list[SVMSolution]:
        """Solve the duals on scale·K. Any that miss the relative gap `tol` are left feasible."""
        loss = self.loss
        unit = 2.0 ** round(np.log2(curvature_unit(scale * squared_diameter, loss)))
        u = np.zeros(len(loss.rows)) if start is None else start
        terms = loss.targets, loss.ridge / unit, unit * self._low, unit * self._high
        gradient = np.zeros(len(u))
        unsolved = np.ones(len(self._sizes), bool)
        for dtype, share in _PASSES:
            runs = self._runs[unsolved]
            problems = BlockProblems(self._gram.matrix, scale / unit, loss.rows, runs, *terms)
            u = unit * u
            improved = self._backend.block_smo(problems, u, share * tol, dtype)
            u /= unit
            np.copyto(gradient, improved, where=np.repeat(unsolved, self._sizes))
            intercepts, norms, losses, dual_terms = self._values(u, gradient)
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

    def inverse_form(self, squared_diameter: float, free: Array, scale: float, Z: Array) -> Array:
        """Return the sum of the SVMs' `inverse_form` on their `free` terms, Z's columns."""
        backend = self._backend
        rows = self.loss.rows[free]
        ridge = self.loss.ridge[free]
        unit = scale * squared_diameter
        ends = np.cumsum(self._sums(free.astype(int)))
        sets = sorted(np.split(np.arange(len(rows)), ends[:-1]), key=len, reverse=True)
        # An estimate reads the whole matrix, so it pays only for a set that covers much of that.
        cheaper = min(self._gram.capacity // 2, _LARGEST_STACKED)
        largest = min(max(backend.factored_rows, cheaper), largest_factored(backend))

        def alone(terms: Array) -> Array:
            gram = RepeatedRows(self._gram, rows)
            return inverse_form(gram, squared_diameter, terms, scale, ridge, Z[:, terms])

        def stacked(group: Array) -> Array:
            terms = backend.put(group)
            own = backend.put(rows[group])
            same = terms[:, :, None] == terms[:, None]
            Q = self._gram.matrix[own[:, :, None], own[:, None]] / squared_diameter
            Q += backend.put(ridge[group] / unit)[:, None] * same
            slopes = backend.put(np.moveaxis(Z[:, group], 0, 1) / np.sqrt(unit))
            return stacked_inverse_form(Q, slopes, backend)

        forms = [alone(terms) for terms in sets if len(terms) > largest]
        groups = list(self._stacks([terms for terms in sets if 1 < len(terms) <= largest]))
        if groups:
            forms.append(semidefinite(total(backend.map(stacked, groups))))
        return total([np.zeros((len(Z), len(Z))), *forms])

    def _stacks(self, sets: list[Array]) -> Iterator[Array]:
        """Stack sets of terms of falling sizes. A set's first term fills it up to the others'."""
        start = 0
        while start < len(sets):
            size = len(sets[start])
            most = _CACHED_ENTRIES // size**2 + 1
            members = sets[start : start + self._backend.tile_rows(_FACTOR_TILES * size**2, most)]
            group = np.empty((len(members), size), np.int64)
            for row, terms in zip(group, members, strict=True):
                row[:] = terms[0]
                row[: len(terms)] = terms
            yield group
            start += len(members)

    def _values(self, u: Array, gradient: Array) -> tuple[Array, Array, Array, Array]:
        """Return each SVM's intercept, squared norm, loss and dual term."""
        loss = self.loss
        residuals = gradient + loss.ridge * u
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
