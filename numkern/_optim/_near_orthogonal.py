"""Minimising loss(W) + strength·D(WᵀW), directly or by the ADMM of Xie et al.

W may be on any device. The regularisers see only K × K matrices, on the host.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._history import History
from .._typing import TINY, Array
from ..backends import to_device_of, to_host
from ..regularizers import _Bregman, _Regularizer
from ._admm import admm_steps
from ._lbfgs import Objective, Preconditioner, lbfgs

_WINDOW = 5  # iterations over which progress is judged
_LOGDET_CURVATURE = 4  # in W, at orthonormal functions


@dataclass(frozen=True)
class Penalty:
    """strength·D(WᵀW), and how to minimise a loss together with it."""

    regularizer: _Regularizer | None
    strength: float
    solver: str = "lbfgs"

    @property
    def least(self) -> float:
        """A lower bound on the penalty, from which relative changes are measured."""
        return 0.0 if self.regularizer is None else self.strength * self.regularizer._least

    def curvature(self, count: int) -> float:
        """Return its rough curvature at `count` orthonormal functions, for preconditioners."""
        usual = self.regularizer._usual_strength(count) if self.regularizer else 1
        return _LOGDET_CURVATURE * self.strength / usual

    def add_to(self, loss: Objective) -> Objective:
        """Return the whole objective."""
        regularizer = self.regularizer
        if regularizer is None:
            return loss

        def objective(W: Array) -> tuple[float, Array]:
            penalty, slope = regularizer._evaluate(to_host(W.T @ W))
            if penalty == np.inf:
                return penalty, W
            value, gradient = loss(W)
            slope = to_device_of(slope, W)
            return value + self.strength * penalty, gradient + W @ (2 * self.strength * slope)

        return objective

    def minimize(
        self,
        loss: Objective,
        W: Array,
        precondition: Preconditioner,
        tol: float,
        max_iter: int,
        history: History,
        floor: float = 0.0,
    ) -> tuple[Array, bool]:
        """Iterate from W until the residual is at most `tol`; say whether that was reached.

        The residual is the objective's recent change, relative to the objective or to `floor` if
        that is larger. For ADMM it also covers the squared violation of the constraints.
        """
        recent: deque[float] = deque(maxlen=_WINDOW + 1)
        for count, (reached, value, violation) in enumerate(self._steps(loss, W, precondition)):
            recent.append(value)
            change = (max(recent) - min(recent)) / max(abs(value - self.least), floor, TINY)
            residual = max(change, violation**2)
            if count:
                history.record(objective=value, residual=residual)
            converged = count >= _WINDOW and residual <= tol
            if converged or count >= max_iter:
                return reached, converged
        history.record(objective=value, residual=0.0)  # stationary, as far as rounding can tell
        return reached, True

    def _steps(
        self, loss: Objective, W: Array, precondition: Preconditioner
    ) -> Iterator[tuple[Array, float, float]]:
        """Yield the start and each iterate, with its objective and its constraints' violation."""
        if self.solver == "admm":
            assert isinstance(self.regularizer, _Bregman)
            objective = self.add_to(loss)
            for x, violation in admm_steps(loss, W, precondition, self.regularizer, self.strength):
                yield x, objective(x)[0], violation
        else:
            smooth = Penalty(self.regularizer and self.regularizer._smooth(), self.strength)
            for x, value in lbfgs(smooth.add_to(loss), W, precondition):
                yield x, value, 0.0
