"""Margin-only multiple kernel learning: ‖θ‖_p takes the place of the squared radius."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from .._operators import GramStack
from .._optim import MarginLoss
from .._typing import Array
from ._objective import Iterate, MarginObjective, RadiusSolution

_SECANT_FLOOR = 1e-12  # on both sides of a secant, which is then 1 where nothing moves
_STEEPEST_SECANT = 1e8


class NormObjective(MarginObjective):
    """The plain SVM value over ‖θ‖_p ≤ 1, on the kernels as given."""

    def __init__(self, stack: GramStack, losses: Sequence[MarginLoss], p: float) -> None:
        super().__init__(stack, losses)
        self._p = p
        self._conjugate = np.inf if p == 1 else 1 + 1 / (p - 1)
        self.settled |= p == np.inf

    def on(self, stack: GramStack, losses: Sequence[MarginLoss]) -> Self:
        return type(self)(stack, losses, self._p)

    def bound(self, point: Iterate) -> float:
        return point.dual_term - p_norm(point.q, self._conjugate) / 2

    def _radius(self, theta: Array, start: Iterate | None, tol: float) -> RadiusSolution:
        length = p_norm(theta, self._p)
        return RadiusSolution(length, length, _slope(theta, self._p))

    def _radius_hessian(self, point: Iterate) -> Array:
        """Return secants toward the θ that is best for the present q.

        The true curvature (p − 1)·θ^(p − 2) is infinite or zero at θ_j = 0. The secants are not,
        and they tend to it at the optimum.
        """
        theta = point.theta / point.r2
        count = len(point.q)
        if self._p in (1, np.inf) or not point.q.any():
            return np.zeros((count, count))
        move = _slope(point.q, self._conjugate) - theta
        rise = point.q / p_norm(point.q, self._conjugate) - point.v
        secants = (np.abs(rise) + _SECANT_FLOOR) / (np.abs(move) + _SECANT_FLOOR)
        return np.diag(np.minimum(secants, _STEEPEST_SECANT))

    def _shares(self, point: Iterate) -> Array:
        shares: Array = point.theta * point.q
        return shares if shares.any() else point.theta


def p_norm(x: Array, p: float) -> float:
    """Return ‖x‖_p of a non-negative x, without overflow or underflow."""
    top = x.max()
    return float(top and top * np.linalg.norm(x / top, p))


def _slope(x: Array, p: float) -> Array:
    """Return a subgradient of ‖·‖_p at x ≥ 0."""
    powers = (x / x.max()) ** (p - 1)
    return np.asarray(powers / (powers @ x) * p_norm(x, p))
