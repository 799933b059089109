"""The dual of a support vector machine: minimise ½‖w‖² plus a `MarginLoss`."""

from dataclasses import dataclass

import numpy as np

from .._operators import GramOperator
from .._typing import TINY, Array
from ._losses import MarginLoss
from ._smo import DualProblem, maximize

# In the units of a vanishing kernel, the ridge would overflow float32.
_LARGEST_RIDGE = 1e20
_SMALL_SLACK = 0.5  # stretching by up to a factor of two is worth trying
_SAFE_STRETCH = 1 + 1e-12  # so that rounding leaves no slack behind


@dataclass(frozen=True)
class SVMSolution:
    """A dual point u = α∘signs on scale·K, and the primal point that goes with it."""

    u: Array
    intercept: float
    squared_norm: float  # ‖w‖² = scale·uᵀKu
    loss: float
    dual_term: float  # the dual value without its −½‖w‖²
    free: Array
    converged: bool

    @property
    def primal(self) -> float:
        return self.squared_norm / 2 + self.loss

    @property
    def gap(self) -> float:
        """The relative duality gap."""
        return (self.squared_norm + self.loss - self.dual_term) / max(self.primal, TINY)


def curvature_unit(squared_diameter: float, loss: MarginLoss) -> float:
    """Return `DualProblem.unit` for a kernel of that squared diameter."""
    return float(max(squared_diameter, loss.ridge.min() / _LARGEST_RIDGE))


class SVMDual(DualProblem):
    """The dual on scale·K, which has a row for each term of the loss."""

    def __init__(
        self, gram: GramOperator, squared_diameter: float, scale: float, loss: MarginLoss
    ) -> None:
        self.gram = gram
        self.scale = scale
        self.ridge = loss.ridge
        self.linear = loss.targets
        self.low = np.minimum(loss.signs * loss.caps, 0)
        self.high = np.maximum(loss.signs * loss.caps, 0)
        self.unit = curvature_unit(scale * squared_diameter, loss)
        self._loss = loss
        self._unit_margins = np.array_equal(loss.targets, loss.signs)

    def solve(self, tol: float, start: Array | None = None) -> SVMSolution:
        """Solve from a feasible point to a relative duality gap of `tol`."""
        return self._solution(*maximize(self, start, tol))

    def start(self) -> Array:
        return np.zeros(len(self.linear))

    def assess(self, u: Array, gradient: Array) -> tuple[float, float]:
        solution = self._solution(u, gradient, False)
        return solution.primal, solution.gap

    def _solution(self, u: Array, gradient: Array, converged: bool) -> SVMSolution:
        loss = self._loss
        residuals = gradient + self.ridge * u
        intercept = loss.intercept(residuals)
        slacks = np.maximum(loss.signs * (residuals - intercept), 0)
        squared_norm = float(u @ (loss.targets - residuals))
        stretch = self._stretch(u, squared_norm, slacks)
        if stretch != 1:
            u = stretch * u
            slacks = np.zeros(len(u))
        return SVMSolution(
            u,
            stretch * intercept,
            squared_norm=max(stretch**2 * squared_norm, 0.0),
            loss=loss.value(slacks),
            dual_term=loss.dual_term(u),
            free=self.free(u),
            converged=converged,
        )

    def _stretch(self, u: Array, squared_norm: float, slacks: Array) -> float:
        """Return a factor on a classifier that removes all slack, if that pays, or else 1.

        Near a hard margin, a huge C would magnify slacks that a slight stretch removes.
        """
        worst = float(slacks.max())
        if not (self._unit_margins and 0 < worst < _SMALL_SLACK):
            return 1.0
        stretch = _SAFE_STRETCH / (1 - worst)
        pays = (stretch**2 - 1) * squared_norm < self._loss.value(slacks)
        feasible = (stretch * np.abs(u) < self._loss.caps).all()
        return stretch if pays and feasible else 1.0
