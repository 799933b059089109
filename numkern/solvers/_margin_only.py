"""Margin-only multiple kernel learning: ‖θ‖_p takes the place of the squared radius."""

from collections.abc import Sequence

import numpy as np

from .._typing import Array
from ..kernels._gram import GramStack
from ._margin import MarginObjective, Point, Size, Task


class MarginOnly(MarginObjective):
    """The plain SVM value over ‖θ‖_p ≤ 1, on the kernels as given."""

    def __init__(
        self,
        stack: GramStack,
        tasks: Sequence[Task],
        costs: Array,
        squared: bool,
        p: float,
    ) -> None:
        super().__init__(stack, tasks, costs, squared)
        self._p = p
        self._conjugate = np.inf if p == 1 else 1 + 1 / (p - 1)
        self.settled |= p == np.inf

    def bound(self, point: Point) -> float:
        return point.gain - norm(point.q, self._conjugate) / 2

    def _size(self, theta: Array, start: Point | None, tol: float) -> Size:
        length = norm(theta, self._p)
        return Size(length, length, _slope(theta, self._p))

    def _size_hessian(self, point: Point) -> Array:
        """Return secants toward the θ that is best for the present q.

        The true curvature (p − 1)·θ^(p − 2) is infinite or zero at θ_j = 0. The secants are not,
        and they tend to it at the optimum.
        """
        theta = point.theta / point.r2
        count = len(point.q)
        if self._p in (1, np.inf) or not point.q.any():
            return np.zeros((count, count))
        move = _slope(point.q, self._conjugate) - theta
        rise = point.q / norm(point.q, self._conjugate) - point.v
        return np.diag(np.minimum((np.abs(rise) + 1e-12) / (np.abs(move) + 1e-12), 1e8))

    def _shares(self, point: Point) -> Array:
        shares: Array = point.theta * point.q
        return shares if shares.any() else point.theta


def norm(x: Array, p: float) -> float:
    """Return ‖x‖_p of a non-negative x, without overflow or underflow."""
    top = x.max()
    return float(top and top * np.linalg.norm(x / top, p))


def _slope(x: Array, p: float) -> Array:
    """Return a subgradient of ‖·‖_p at x ≥ 0."""
    powers = (x / x.max()) ** (p - 1)
    return np.asarray(powers / (powers @ x) * norm(x, p))
