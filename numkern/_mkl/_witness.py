"""One feasible α and one feasible β that prove a search's lower bound by themselves.

The bound comes from a combination of cuts. The same combination of their solves is at least as
good, since q is convex in α and v is concave in β.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._blocks import total
from .._typing import Array
from ._objective import Iterate


class _Solve(NamedTuple):
    dual_term: float
    q: Array
    v: Array
    u: Array
    beta: Array


class WitnessSearch:
    """Keeps up to `capacity` solves, by their numbers, and their best combination so far."""

    def __init__(self, capacity: int, bound_of: Callable[[float, Array, Array], float]) -> None:
        self.u: Array = np.empty(0)  # of all SVMs, one after another
        self.beta: Array = np.empty(0)
        self._capacity = capacity
        self._bound_of = bound_of
        self._bound = -np.inf
        self._count = 0
        self._solves: dict[int, _Solve] = {}
        self._usefulness: dict[int, float] = {}

    def add(self, point: Iterate, bound: float) -> None:
        """Take a new solve, which alone gives that `bound`."""
        ball = point.radius.ball
        beta = np.zeros(0) if ball is None else ball.beta
        if bound > self._bound:
            self._bound = bound
            self.u = point.u
            self.beta = beta
        self._solves[self._count] = _Solve(point.dual_term, point.q, point.v, point.u, beta)
        self._count += 1
        if len(self._solves) > self._capacity:
            del self._solves[min(self._solves, key=lambda k: self._usefulness.get(k, np.inf))]

    def combine(self, margin: Array, radius: Array) -> None:
        """Try the weights that a program gave to the margin and radius cuts of the last solves."""
        first = self._count - len(margin)
        self._solves = {k: solve for k, solve in self._solves.items() if k >= first}
        kept = np.array(list(self._solves), int) - first
        a = margin[kept]
        b = radius[kept]
        self._usefulness = dict(zip(self._solves, a + b, strict=True))
        if not (a.sum() > 0 and b.sum() > 0):
            return
        a = a / a.sum()
        b = b / b.sum()
        dual_terms, q, v, u, beta = zip(*self._solves.values(), strict=True)
        bound = self._bound_of(a @ np.array(dual_terms), a @ np.array(q), b @ np.array(v))
        if bound > self._bound:
            self._bound = bound
            self.u = total(share * each for share, each in zip(a, u, strict=True))
            self.beta = total(share * each for share, each in zip(b, beta, strict=True))
