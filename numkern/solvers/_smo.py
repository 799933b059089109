"""One solver for the SVM and the ball: SMO on working sets, with shrinking.

It maximises ``linear·u − ½uᵀQu`` over ``low ≤ u ≤ high`` at constant Σu, where
Q = scale·K + diag(ridge). Each round shrinks the problem to the variables that can still move,
lets the backend's SMO improve those, and then updates every gradient entry in float64. So
variables that were shrunk away wrongly return, and the last check covers them all.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._typing import Array
from ..backends import MAX_WORKING_SET
from ..kernels._gram import RowCache

_NEWCOMERS = 512  # variables that may leave their bounds in one round, at the least
_DEEPEST_CUT = 0.01  # a round reduces the steepest slope by at most this factor
# At curvatures of order 1, a move of this length in float32 misjudges slopes by about 1e-3 of
# the margin, which the next round corrects.
_SINGLE_PRECISION = 1e4
_CRAWL = 10_000  # steps for each variable in one round, beyond which the SMO is zigzagging


@dataclass(frozen=True)
class Quadratic:
    """The problem. All arrays have one entry a row."""

    gram: RowCache
    scale: float
    ridge: Array
    linear: Array
    low: Array
    high: Array
    unit: float = 1.0  # roughly the largest curvature


def maximize(
    problem: Quadratic,
    u: Array,
    shortfall: Callable[[Array, Array], float],
    max_iter: float = np.inf,
) -> tuple[Array, Array, bool]:
    """Improve the feasible point `u` until ``shortfall(u, gradient)`` is at most 1.

    The shortfall is the caller's error over the error that it accepts. Returns the point, its
    gradient, and whether it converged: rounding, a budget of steps or `max_iter` working sets may
    end it sooner.
    """
    gram = problem.gram
    low = problem.low
    high = problem.high
    u, support = u.copy(), np.flatnonzero(u)
    gradient = (
        problem.linear - problem.ridge * u - problem.scale * gram.product(support, u[support])
    )
    unit = 2.0 ** round(np.log2(problem.unit))  # a power of two keeps bounds exact
    steps_left = max(2_000_000, 200 * len(u))
    while (excess := shortfall(u, gradient)) > 1:
        top = np.where(u < high, gradient, -np.inf).max()
        bottom = np.where(u > low, gradient, np.inf).min()
        noise = 4e-16 * (1 + problem.scale * float(np.abs(u) @ gram.diag))
        if not top - bottom > noise or steps_left <= 0 or (max_iter := max_iter - 1) < 0:
            return u, gradient, False
        index = _working_set(problem, u, gradient, top, bottom)
        dtype = np.float32 if unit * np.linalg.norm(u) < _SINGLE_PRECISION else np.float64
        moved = unit * u[index]
        steps = gram.backend.smo(
            gram.curvatures(index, problem.scale / unit, problem.ridge / unit, dtype),
            gradient[index] - (top + bottom) / 2,
            moved,
            unit * low[index],
            unit * high[index],
            (top - bottom) * min(max(0.5 / excess, _DEEPEST_CUT), 0.5),
        )
        moved /= unit
        changed = np.flatnonzero(moved != u[index])
        if not len(changed):
            return u, gradient, False
        index, change = index[changed], (moved - u[index])[changed]
        u[index] = moved[changed]
        gradient -= problem.scale * gram.product(index, change)
        gradient[index] -= problem.ridge[index] * change
        if steps > _CRAWL * len(moved) and _extend(problem, u, gradient, index, change):
            steps //= 20
        steps_left -= steps + 100
    return u, gradient, True


def _extend(problem: Quadratic, u: Array, gradient: Array, index: Array, change: Array) -> bool:
    """Carry on along a round's net `change`, in place, and say whether that gained anything.

    Where Q is nearly singular, pairs zigzag along a flat valley, which their sum follows.
    """
    free = free_rows(problem, u)[index]
    if free.sum() < 2:
        return False
    index = index[free]
    change = change[free] - change[free].mean()
    bend = problem.scale * problem.gram.product(index, change)
    bend[index] += problem.ridge[index] * change
    slope = gradient[index] @ change
    curvature = bend[index] @ change
    if not slope > 0:
        return False
    ends = np.where(change > 0, problem.high[index], problem.low[index])
    room = np.divide(ends - u[index], change, out=np.full(len(index), np.inf), where=change != 0)
    length = min(room.min(), slope / curvature if curvature > 0 else np.inf)
    if length == np.inf:
        return False
    u[index] = np.where(room <= length, ends, u[index] + length * change)
    gradient -= length * bend
    return True


def free_rows(problem: Quadratic, u: Array) -> Array:
    """Return which variables lie strictly between their bounds."""
    return (problem.low < u) & (u < problem.high)


def _working_set(problem: Quadratic, u: Array, gradient: Array, top: float, bottom: float) -> Array:
    """Return the free variables, and those that most want to leave their bounds."""
    free = free_rows(problem, u)
    count = int(np.count_nonzero(free))
    size = min(count + max(count // 2, _NEWCOMERS), problem.gram.capacity, MAX_WORKING_SET)
    rising = _least(np.flatnonzero((u < problem.high) & (gradient > bottom)), -gradient, size)
    falling = _least(np.flatnonzero((u > problem.low) & (gradient < top)), gradient, size)
    # Ranking the two directions apart keeps the steepest pair, and both ways to move, in the set.
    rank = np.full(len(u), size)
    rank[rising[np.argsort(-gradient[rising])]] = np.arange(len(rising))
    order = falling[np.argsort(gradient[falling])]
    rank[order] = np.minimum(rank[order], np.arange(len(falling)))
    if count < 0.9 * size:
        rank[free] = -1
    return np.sort(_least(np.flatnonzero(rank < size), rank, size))


def _least(index: Array, values: Array, most: int) -> Array:
    """Return those of `index` with the `most` least values, in any order."""
    return index if len(index) <= most else index[np.argpartition(values[index], most - 1)[:most]]
