"""Learning the per-feature scales of anisotropic RBF kernels, by Theorem 1 of Gai et al.

The problem is not convex, and it has a useless trap: K ≈ I, which separates any labels. Three
things keep descent out of it. It works on log g and log scales, it runs at a small C first, and
the mean scaled squared distance between rows stays below about log n. At that distance a row
weighs as much in its own prediction as all the others together.
"""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from .._blocks import blocks, total
from .._history import History, warn_unconverged
from .._typing import Array, Matrix
from ..backends import Backend, beside, to_host
from ..kernels._evaluation import KernelSet, Term
from ..kernels._sources import dense
from ._kernel_learning import Search
from ._lbfgs import lbfgs

_FIRST_C = 0.5
_WINDOW = 3

#: Learns the weights of some terms at a C, from an earlier search, to a gap.
Solve = Callable[[Sequence[Term], float, Search | None, float], Search]


def learn_scales(
    terms: Sequence[Term],
    X: Matrix,
    solve: Solve,
    C: float,
    tol: float,
    max_iter: int,
    backend: Backend,
    history: History,
) -> list[Term]:
    """Return `terms` with the scales of the learnable ones at a local minimum."""
    family = _Family(terms, np.log(X.shape[0] + 10))
    logs = family.start()
    for stage in sorted({min(_FIRST_C, C), C}):
        search: Search | None = None

        def objective(logs: Array, stage: float = stage) -> tuple[float, Array]:
            nonlocal search
            current = family.terms(logs)
            search = solve(current, stage, search, tol / 10)
            slopes = [_log_slopes(current[j], j, search, X, backend) for j in family.learned]
            return np.log(search.best.value), family.chain(logs, slopes) / search.best.value

        recent: deque[float] = deque(maxlen=_WINDOW + 1)
        for logs, value in lbfgs(objective, logs, lambda g: g):  # noqa: B020
            recent.append(value)
            history.record(objective=float(np.exp(value)), C=stage)
            if len(recent) > _WINDOW and recent[0] - value <= tol:
                break
            if len(history) >= max_iter:
                warn_unconverged("Scale learning", f"it was still moving at max_iter={max_iter}")
                return family.terms(logs)
    return family.terms(logs)


def feature_shares(start: Term, learned: Term, width: int) -> Array:
    """Return each of `width` features' share of the learned mean squared distance."""
    before = np.array(start.measure.scales)
    after = np.array(learned.measure.scales)
    shares = np.divide(after, before, out=np.zeros(len(before)), where=before > 0) ** 2
    columns = np.arange(width) if start.measure.columns is None else start.measure.columns
    return np.bincount(columns, shares / (shares.sum() or 1), width)


class _Family:
    """Maps free parameters to the terms. A learnable term starts at a mean squared distance of 1.

    Feature d adds e_d / (1 + Σe / ceiling) to that distance, where e = exp(parameters).
    """

    def __init__(self, terms: Sequence[Term], ceiling: float) -> None:
        self._terms = terms
        self._ceiling = ceiling
        self.learned = [j for j, term in enumerate(terms) if term.learnable]
        self._scales = [np.array(terms[j].measure.scales) for j in self.learned]
        self._ends = np.cumsum([len(scales) for scales in self._scales])[:-1]

    def start(self) -> Array:
        return np.concatenate([np.full(len(s), -np.log(len(s) + 1)) for s in self._scales])

    def terms(self, logs: Array) -> list[Term]:
        terms = list(self._terms)
        for j, scales, shares in zip(self.learned, self._scales, self._shares(logs), strict=True):
            moved = scales * np.sqrt(np.count_nonzero(scales) * shares)
            measure = replace(terms[j].measure, scales=tuple(moved.tolist()))
            terms[j] = replace(terms[j], measure=measure)
        return terms

    def chain(self, logs: Array, slopes: list[Array]) -> Array:
        """Turn slopes in the logarithms of the squared scales into slopes in the parameters."""
        pairs = zip(slopes, self._shares(logs), strict=True)
        return np.concatenate(
            [slope - slope.sum() * shares / self._ceiling for slope, shares in pairs]
        )

    def _shares(self, logs: Array) -> list[Array]:
        # The floor keeps a kernel from becoming constant to rounding on a long trial step.
        parts = np.split(np.exp(logs.clip(-20, 300)), self._ends)
        sums = [part[scales > 0].sum() for part, scales in zip(parts, self._scales, strict=True)]
        return [
            part * (scales > 0) / (1 + size / self._ceiling)
            for part, scales, size in zip(parts, self._scales, sums, strict=True)
        ]


def _log_slopes(term: Term, j: int, search: Search, X: Matrix, backend: Backend) -> Array:
    """Return the slope of g in the logarithm of each squared scale of kernel j."""
    point = search.best
    objective = search.objective
    weight = objective.weights(point.theta / point.r2)[j]
    assert point.size.ball is not None
    kernels = KernelSet.of([term], X, backend)
    rows = kernels.prepare(X)

    def spread(index: Array, c: Array) -> Array:
        """Return ½ Σ_ab c_a c_b K_ab (z_a − z_b)² for the scaled rows z."""
        chosen = rows[index[c != 0]]
        Z = chosen.data[0]
        c = beside(c[c != 0], Z)

        def task(part: slice) -> Array:
            M = c[part, None] * beside(kernels.matrix(np.ones(1), chosen[part], chosen), Z) * c
            own = dense(Z[part])
            return to_host(M.sum(axis=1) @ own**2 - (own * (M @ Z)).sum(axis=0))

        nothing = np.zeros(Z.shape[1])
        return total(
            [nothing, *backend.map(task, blocks(len(c), backend.tile_rows(len(c) + X.shape[1])))]
        )

    margin = total(
        spread(t.rows, m.u) for t, m in zip(objective.tasks, point.machines, strict=True)
    )
    radius = spread(np.arange(len(rows)), point.size.ball.beta)
    return np.asarray(weight * (margin + point.theta @ point.q / point.r2 * radius))
