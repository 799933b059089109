"""Lower bounds on the global optimum of a `MarginObjective`, from all solves so far.

The optimum is min J(θ) subject to r²(θ) ≤ 1, and both functions are convex. Any feasible α and β
cut below them: J(θ) ≥ dual_term − ½q·θ and r²(θ) ≥ v·θ. Minimising over the cuts gives a bound. One
solve's cuts suffice where α and β are unique; low-rank kernels need several.
"""

import numpy as np

from .._optim import solve_qp
from .._typing import Array
from ._objective import Iterate
from ._witness import WitnessSearch

#: No feasible θ_j is larger: each scaled kernel alone has an r² of at least 1/4.
LARGEST_WEIGHT = 4.0

_VANISHING = 1e-100  # a smaller v_j could make q_j / v_j overflow
# An interior point leaves weights slightly above zero. They are zero if below this share of both
# their multiplier and the largest weight.
_INACTIVE = 1e-3


def lower_bound(dual_term: float, q: Array, v: Array) -> float:
    """Return the minimum of dual_term − ½q·θ over v·θ ≤ 1 and 0 ≤ θ ≤ `LARGEST_WEIGHT`.

    Without the box this is dual_term − ½·max(q / v), which rounding ruins where q and v vanish.
    """
    usable = v > _VANISHING
    multipliers = np.append(q[usable] / v[usable], 0.0)
    uncovered = np.maximum(q - multipliers[:, None] * v, 0).sum(axis=1)
    return float(dual_term - (multipliers + LARGEST_WEIGHT * uncovered).min() / 2)


class Cuts:
    """The cuts of recent solves, and the best `bound` that they have given."""

    def __init__(self, count: int, kept_cuts: int, kept_solves: int) -> None:
        self.bound = 0.0
        self.witness = WitnessSearch(kept_solves, lower_bound)
        #: The programs that `minimize` did not solve to full accuracy.
        self.unsolved = 0
        self._kept_cuts = kept_cuts
        self._dual_terms = np.empty(0)
        self._q = np.empty((0, count))
        self._v = np.empty((0, count))

    def add(self, point: Iterate, bound: float = 0.0) -> None:
        """Add a point's cuts, and a `bound` known in another way."""
        recent = slice(-self._kept_cuts, None)
        self._dual_terms = np.append(self._dual_terms, point.dual_term)[recent]
        self._q = np.vstack([self._q, point.q])[recent]
        self._v = np.vstack([self._v, point.v])[recent]
        bound = max(bound, lower_bound(point.dual_term, point.q, point.v))
        self.bound = max(self.bound, bound)
        self.witness.add(point, bound)

    def minimize(self, center: Iterate, hessian: Array | None = None) -> tuple[Array, float]:
        """Minimise the cuts plus a quadratic about `center`; return θ and the value there.

        With no quadratic this is the linear program that gives the best bound.
        """
        cuts, count = self._q.shape
        unit = center.upper
        origin = center.theta / center.r2
        # The variables are θ − origin and the margin cuts' maximum, in units of the objective.
        H = np.zeros((count + 1, count + 1))
        if hessian is not None:
            H[:count, :count] = hessian / unit
        # The constraints are the margin cuts and the radius cuts, beside the box.
        slopes = np.vstack([self._q / (-2 * unit), self._v])
        limits = np.append(-self._dual_terms / unit, np.ones(cuts))
        A = np.column_stack([slopes, np.repeat([-1.0, 0.0], cuts)])
        low = np.append(-origin, -np.inf)
        high = np.append(LARGEST_WEIGHT - origin, np.inf)
        x, multipliers, converged = solve_qp(
            H, np.append(np.zeros(count), 1.0), A, limits - slopes @ origin, (low, high)
        )
        self.unsolved += not converged
        margin, radius, signs, _ = np.split(multipliers, np.cumsum([cuts, cuts, count]))
        if not (np.isfinite(x).all() and margin.sum() > 0 and radius.sum() > 0):
            return origin, center.value

        # Any convex combination of cuts is a cut, so the bound does not rest on the QP's accuracy.
        a = margin / margin.sum()
        b = radius / radius.sum()
        self.bound = max(self.bound, lower_bound(a @ self._dual_terms, a @ self._q, b @ self._v))
        self.witness.combine(a, b)
        theta = origin + x[:count]
        theta[theta < _INACTIVE * np.minimum(signs, theta.max()).clip(0)] = 0
        return theta, unit * float(x[count] + x @ H @ x / 2)
