"""The radius-margin objective of Gai et al.: r² is the squared radius of the enclosing ball."""

from collections.abc import Sequence

import numpy as np

from .._typing import Array
from ..kernels._gram import GramStack
from ._ball import fit_ball
from ._curvature import inverse_form
from ._margin import MarginObjective, Point, Size, Task


class RadiusMargin(MarginObjective):
    """Each kernel is scaled to a squared radius in [1/4, 1], which Proposition 3 allows."""

    def __init__(
        self, stack: GramStack, tasks: Sequence[Task], costs: Array, squared: bool
    ) -> None:
        super().__init__(stack, tasks, costs, squared)
        self.scales = 1 / self._spreads[self.varying]

    def _size(self, theta: Array, start: Point | None, tol: float) -> Size:
        beta = None if start is None or start.size.ball is None else start.size.ball.beta
        ball = fit_ball(self._gram, theta.sum(), np.full(len(self._stack), np.inf), beta, tol)
        support = np.flatnonzero(ball.beta)
        diag = self.scales[:, None] * self._stack.diag[np.ix_(self.varying, support)]
        centred = self._products(support, ball.beta[support])
        v = np.maximum((diag - centred) @ ball.beta[support], 0)
        return Size(ball.dual, ball.distances.max(), v, ball, diag - 2 * centred)

    def _size_hessian(self, point: Point) -> Array:
        ball = point.size.ball
        slopes = point.size.ball_slopes
        assert ball is not None
        assert slopes is not None
        rows = np.flatnonzero(ball.beta)
        ridge = np.zeros(len(ball.beta))
        return inverse_form(self._gram, point.theta.sum(), rows, 1 / point.r2, ridge, slopes) / 2

    def _shares(self, point: Point) -> Array:
        return np.asarray(point.theta * point.v)
