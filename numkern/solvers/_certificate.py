"""Lower bounds on the global optimum of a `MarginObjective`, from all solves so far.

The optimum is min J(θ) subject to r²(θ) ≤ 1, and both functions are convex. Any feasible α and β
cut below them: J(θ) ≥ gain − ½q·θ and r²(θ) ≥ v·θ. Minimising over the cuts gives a bound. One
solve's cuts suffice where α and β are unique; low-rank kernels need several.
"""

import numpy as np

from .._typing import Array
from ._margin import Point
from ._qp import solve_qp

#: No feasible θ_j is larger: each scaled kernel alone has an r² of at least 1/4.
LARGEST_WEIGHT = 4.0


def lower_bound(gain: float, q: Array, v: Array) -> float:
    """Return the minimum of gain − ½q·θ over v·θ ≤ 1 and 0 ≤ θ ≤ `LARGEST_WEIGHT`.

    Without the box this is gain − ½·max(q / v), which rounding ruins where q and v vanish.
    """
    multipliers = np.append(q[v > 1e-100] / v[v > 1e-100], 0.0)
    uncovered = np.maximum(q - multipliers[:, None] * v, 0).sum(axis=1)
    return float(gain - (multipliers + LARGEST_WEIGHT * uncovered).min() / 2)


class Cuts:
    """The cuts of recent solves, and the best `bound` that they have given."""

    def __init__(self, count: int) -> None:
        self.bound = 0.0
        self.unsolved = 0
        self._gains = np.empty(0)
        self._q = np.empty((0, count))
        self._v = np.empty((0, count))

    def add(self, point: Point, bound: float = 0.0) -> None:
        """Add a point's cuts, and a `bound` known in another way."""
        keep = -(4 * len(point.q) + 100)  # an optimal combination needs at most p + 2
        self._gains = np.append(self._gains, point.gain)[keep:]
        self._q = np.vstack([self._q, point.q])[keep:]
        self._v = np.vstack([self._v, point.v])[keep:]
        self.bound = max(self.bound, bound, lower_bound(point.gain, point.q, point.v))

    def minimize(self, center: Point, hessian: Array | None = None) -> tuple[Array, float]:
        """Minimise the cuts plus a quadratic about `center`; return θ and the value there.

        With no quadratic this is the linear program that gives the best bound.
        """
        k, p = self._q.shape
        unit = center.upper
        origin = center.theta / center.r2
        # The variables are θ − origin and the cuts' maximum, in units of the objective.
        H = np.zeros((p + 1, p + 1))
        eye = np.eye(p)
        if hessian is not None:
            H[:p, :p] = hessian / unit
        slopes = np.vstack([self._q / (-2 * unit), self._v, -eye, eye])
        limits = np.concatenate(
            [-self._gains / unit, np.ones(k), np.zeros(p), np.full(p, LARGEST_WEIGHT)]
        )
        x, dual, converged = solve_qp(
            H,
            np.eye(p + 1)[p],
            np.column_stack([slopes, np.where(np.arange(len(slopes)) < k, -1.0, 0.0)]),
            limits - slopes @ origin,
        )
        self.unsolved += not converged
        if not (np.isfinite(x).all() and dual[:k].sum() > 0 and dual[k : 2 * k].sum() > 0):
            return origin, center.value
        # Any convex combination of cuts is a cut, so the bound does not rest on the QP's accuracy.
        a = dual[:k] / dual[:k].sum()
        b = dual[k : 2 * k] / dual[k : 2 * k].sum()
        self.bound = max(self.bound, lower_bound(a @ self._gains, a @ self._q, b @ self._v))
        theta = origin + x[:p]
        theta[theta < 1e-3 * np.minimum(dual[2 * k : 2 * k + p], theta.max())] = 0
        return theta, unit * float(x[p] + x @ H @ x / 2)
