"""The radius-margin objective of Gai et al.: r² is the squared radius of the enclosing ball."""

from collections.abc import Sequence

import numpy as np

from .._operators import GramStack
from .._optim import BallDual, MarginLoss, inverse_form
from .._typing import Array
from ._objective import Iterate, MarginObjective, RadiusSolution


class RadiusObjective(MarginObjective):
    """Each kernel is scaled to a squared radius in [1/4, 1], which Proposition 3 allows."""

    def __init__(self, stack: GramStack, losses: Sequence[MarginLoss]) -> None:
        super().__init__(stack, losses)
        self.scales = 1 / self._squared_diameters[self.varying]

    def _radius(self, theta: Array, start: Iterate | None, tol: float) -> RadiusSolution:
        previous = None if start is None else start.radius.ball
        hard = BallDual(self._gram, theta.sum(), np.full(len(self.stack), np.inf))
        ball = hard.solve(tol, None if previous is None else previous.beta)
        support = np.flatnonzero(ball.beta)
        diag = self._scaled(self.stack.diag[:, support])
        with_center = self._scaled(self.stack.products(support, ball.beta[support]))
        v = np.maximum((diag - with_center) @ ball.beta[support], 0)
        return RadiusSolution(ball.dual, ball.squared_radius, v, ball, diag - 2 * with_center)

    def _radius_hessian(self, point: Iterate) -> Array:
        ball = point.radius.ball
        slopes = point.radius.ball_slopes
        assert ball is not None
        assert slopes is not None
        rows = np.flatnonzero(ball.beta)
        ridge = np.zeros(len(ball.beta))
        return inverse_form(self._gram, point.theta.sum(), rows, 1 / point.r2, ridge, slopes) / 2

    def _shares(self, point: Iterate) -> Array:
        return np.asarray(point.theta * point.v)
