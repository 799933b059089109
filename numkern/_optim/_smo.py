"""One solver for every dual problem: SMO on working sets, with shrinking.

Each round shrinks the problem to the variables that can still move, lets the backend's SMO improve
those, and then updates every gradient entry in float64. So variables that were shrunk away wrongly
return, and the last check covers them all.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from .._blocks import spaced_rows
from .._history import History
from .._operators import GramOperator
from .._typing import Array
from ..backends import MAX_WORKING_SET

_NEWCOMERS = 256  # variables that may leave their bounds in one round, at the least
_MOSTLY_FREE = 0.9  # of a working set; beyond this, free variables compete for their places too
# A round reduces the steepest slope by a factor between these.
_DEEPEST_CUT = 0.01
_SHALLOWEST_CUT = 0.5
_PROGRESS = 0.7  # on the slope at which the round before ended
# At curvatures of order 1, a move of this length in float32 misjudges slopes by about 1e-3 of
# the margin, which the next round corrects.
_SINGLE_PRECISION = 1e4
_GRADIENT_ROUNDING = 4e-16  # two roundings in float64, relative to the terms of a gradient entry

# A solve may take this many steps for each variable, or this many in all.
_STEPS_PER_VARIABLE = 200
_FEWEST_STEPS = 2_000_000
_STEPS_PER_ROUND = 100  # charged for the round itself, so that tiny rounds end too
_CRAWL = 10_000  # steps for each variable in one round, beyond which the SMO is zigzagging
_CRAWL_DISCOUNT = 20  # on the steps of a crawl, if following its direction made progress


class DualProblem(ABC):
    """Maximise linear·u − ½uᵀQu over low ≤ u ≤ high at constant Σu, for Q = scale·K + diag(ridge).

    A subclass sets these attributes, whose arrays have an entry for each row of K.
    """

    gram: GramOperator
    scale: float
    ridge: Array
    linear: Array
    low: Array
    high: Array
    #: Roughly the largest curvature of Q along any e_i − e_j.
    unit: float = 1.0

    @abstractmethod
    def start(self) -> Array:
        """Return a feasible point."""

    @abstractmethod
    def assess(self, u: Array, gradient: Array) -> tuple[float, float]:
        """Return the value to report at u, and a bound on the relative duality gap."""

    def free(self, u: Array) -> Array:
        """Return which variables lie strictly between their bounds."""
        return (self.low < u) & (u < self.high)


class DualPoint(NamedTuple):
    """Where the SMO stopped."""

    u: Array
    gradient: Array
    converged: bool


def maximize(
    problem: DualProblem,
    start: Array | None,
    tol: float,
    max_rounds: float = np.inf,
    history: History | None = None,
    gradient: Array | None = None,
) -> DualPoint:
    """Improve a feasible point, whose `gradient` may be known, until its gap is at most `tol`.

    Rounding, a budget of steps or `max_rounds` working sets may end it sooner.
    """
    u = problem.start() if start is None else start.copy()
    if gradient is None:
        support = np.flatnonzero(u)
        gradient = problem.linear - problem.ridge * u
        gradient -= problem.scale * problem.gram.product(support, u[support])
    steps_left = max(_FEWEST_STEPS, _STEPS_PER_VARIABLE * len(u))
    rounds = 0
    slope_tol = np.inf
    stays = np.zeros(len(u), int)  # for how many rounds in a row each variable has been chosen
    while True:
        objective, gap = problem.assess(u, gradient)
        if history is not None:
            history.record(objective=objective, gap=gap)
        if not gap > tol:
            return DualPoint(u, gradient, True)
        if steps_left <= 0 or rounds >= max_rounds:
            return DualPoint(u, gradient, False)
        top = np.where(u < problem.high, gradient, -np.inf).max()
        bottom = np.where(u > problem.low, gradient, np.inf).min()
        slope_tol = _slope_tolerance(top - bottom, gap / tol, slope_tol)
        rounding = _GRADIENT_ROUNDING * (1 + problem.scale * float(np.abs(u) @ problem.gram.diag))
        if not top - bottom > rounding:
            return DualPoint(u, gradient, False)
        index = _working_set(problem, u, gradient, top, bottom, np.flatnonzero(stays == 1))
        longer = stays[index] + 1
        stays[:] = 0
        stays[index] = longer
        steps = _round(problem, u, gradient, index, (top + bottom) / 2, slope_tol)
        if not steps:
            return DualPoint(u, gradient, False)
        steps_left -= steps
        rounds += 1


def _slope_tolerance(steepest: float, excess: float, previous: float) -> float:
    """Return the slope at which a round should end, for a gap that is `excess` times smaller.

    Variables outside the last working set may have become steep. Stopping above the `previous`
    tolerance would mend just those, and cost another round.
    """
    wanted = min(_SHALLOWEST_CUT * steepest / excess, _PROGRESS * previous)
    return max(wanted, _DEEPEST_CUT * steepest)


def _round(
    problem: DualProblem, u: Array, gradient: Array, index: Array, level: float, slope_tol: float
) -> int:
    """Improve the working set `index` in place. Its gradient lies around `level`.

    Return the steps to charge for it, or 0 if rounding allows no move.
    """
    gram = problem.gram
    unit = 2.0 ** round(np.log2(problem.unit))  # a power of two keeps bounds exact
    dtype = np.float32 if unit * np.linalg.norm(u) < _SINGLE_PRECISION else np.float64
    moved = unit * u[index]
    steps = gram.backend.smo(
        gram.curvatures(index, problem.scale / unit, problem.ridge[index] / unit, dtype),
        gradient[index] - level,
        moved,
        unit * problem.low[index],
        unit * problem.high[index],
        slope_tol,
    )
    moved /= unit

    changed = np.flatnonzero(moved != u[index])
    if not len(changed):
        return 0
    index = index[changed]
    change = moved[changed] - u[index]
    u[index] = moved[changed]
    gradient -= problem.scale * gram.product(index, change)
    gradient[index] -= problem.ridge[index] * change
    if steps > _CRAWL * len(moved) and _extend(problem, u, gradient, index, change):
        steps //= _CRAWL_DISCOUNT
    return steps + _STEPS_PER_ROUND


def _extend(problem: DualProblem, u: Array, gradient: Array, index: Array, change: Array) -> bool:
    """Carry on along a round's net `change`, in place, and say whether that made progress.

    Where Q is nearly singular, pairs zigzag along a flat valley, which their sum follows.
    """
    free = problem.free(u)[index]
    if free.sum() < 2:
        return False
    index = index[free]
    change = change[free] - change[free].mean()
    image = problem.scale * problem.gram.product(index, change)
    image[index] += problem.ridge[index] * change
    slope = gradient[index] @ change
    curvature = image[index] @ change
    if not slope > 0:
        return False
    ends = np.where(change > 0, problem.high[index], problem.low[index])
    room = np.divide(ends - u[index], change, out=np.full(len(index), np.inf), where=change != 0)
    length = min(room.min(), slope / curvature if curvature > 0 else np.inf)
    if length == np.inf:
        return False
    u[index] = np.where(room <= length, ends, u[index] + length * change)
    gradient -= length * image
    return True


def _working_set(
    problem: DualProblem, u: Array, gradient: Array, top: float, bottom: float, recent: Array
) -> Array:
    """Return the free variables, and those that most want to leave their bounds.

    If the free ones do not fit, half of the places go to those that came in most `recent`ly.
    Otherwise two sets would take turns, each undoing the other's work and evicting its rows.
    """
    free = problem.free(u)
    count = int(np.count_nonzero(free))
    size = min(count + max(count, _NEWCOMERS), problem.gram.capacity, MAX_WORKING_SET)
    may_rise = gradient > bottom
    may_fall = gradient < top
    if count:
        # The free variables end near their mean slope. Others that are content with that would
        # seldom move, and their rows would be evaluated in vain.
        level = np.clip(gradient[free].mean(), bottom, top)
        may_rise &= free | (gradient >= level)
        may_fall &= free | (gradient <= level)
    rising = _least(np.flatnonzero((u < problem.high) & may_rise), -gradient, size)
    falling = _least(np.flatnonzero((u > problem.low) & may_fall), gradient, size)
    # Ranking the two directions apart keeps the steepest pair, and both ways to move, in the set.
    rank = np.full(len(u), size)
    rank[rising[np.argsort(-gradient[rising])]] = np.arange(len(rising))
    order = falling[np.argsort(gradient[falling])]
    rank[order] = np.minimum(rank[order], np.arange(len(falling)))
    if count < _MOSTLY_FREE * size:
        rank[free] = -1
    elif len(recent := recent[free[recent]]):
        rank[recent[spaced_rows(len(recent), size // 2 - 1)]] = -1
    return np.sort(_least(np.flatnonzero(rank < size), rank, size))


def _least(index: Array, values: Array, most: int) -> Array:
    """Return those of `index` with the `most` least values, in any order."""
    return index if len(index) <= most else index[np.argpartition(values[index], most - 1)[:most]]
