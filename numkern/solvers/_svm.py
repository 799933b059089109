"""The support vector machine, as a problem for the SMO."""

from dataclasses import dataclass

import numpy as np

from .._typing import Array
from ..kernels._gram import RowCache
from ._smo import Quadratic, free_rows, maximize


@dataclass(frozen=True)
class Machine:
    """A dual point u = α∘y of an SVM on scale·K, and the primal point that goes with it."""

    u: Array
    intercept: float
    norm: float  # ‖w‖² = scale·uᵀKu
    loss: float  # Σ C_i·loss_i at the intercept
    gain: float  # the dual value without its −½‖w‖² term
    free: Array
    ridge: Array
    converged: bool

    @property
    def primal(self) -> float:
        return self.norm / 2 + self.loss

    @property
    def gap(self) -> float:
        """The relative duality gap."""
        return (self.norm + self.loss - self.gain) / max(self.primal, 1e-300)


def fit_machine(
    gram: RowCache,
    spread: float,
    scale: float,
    signs: Array,
    costs: Array,
    squared: bool,
    u: Array,
    tol: float,
) -> Machine:
    """Solve from the feasible point `u` to a relative duality gap of `tol`.

    `spread` is roughly the largest squared distance under K.
    """
    ridge = 0.5 / costs if squared else np.zeros(len(costs))
    bounds = signs * (np.inf if squared else costs)
    low = np.minimum(bounds, 0)
    high = np.maximum(bounds, 0)
    # In the units of a vanishing kernel, the ridge would overflow float32.
    unit = max(scale * spread, 1e-20 * ridge.min())
    problem = Quadratic(gram, scale, ridge, signs, low, high, unit)

    def assess(u: Array, gradient: Array, converged: bool = False) -> Machine:
        residuals = gradient + ridge * u  # y − scale·Ku
        intercept = (_squared_intercept if squared else _hinge_intercept)(residuals, signs, costs)
        slacks = np.maximum(signs * (residuals - intercept), 0)
        if 0 < (worst := slacks.max()) < 0.5:
            # Near a hard margin, a huge C would magnify slacks that a slight stretch removes.
            stretch = (1 + 1e-12) / (1 - worst)
            growth = (stretch**2 - 1) * (u @ (signs - residuals)) / 2
            loss = costs @ slacks ** (1 + squared)
            if growth < loss / 2 and (stretch * np.abs(u) < np.abs(bounds)).all():
                u = stretch * u
                intercept = stretch * intercept
                slacks = 0 * slacks
                residuals = signs - stretch * (signs - residuals)
        return Machine(
            u,
            intercept,
            norm=max(float(u @ (signs - residuals)), 0.0),
            loss=float(costs @ slacks ** (1 + squared)),
            gain=float(u @ (signs - ridge * u / 2)),
            free=free_rows(problem, u),
            ridge=ridge,
            converged=converged,
        )

    return assess(*maximize(problem, u, lambda u, gradient: assess(u, gradient).gap / tol))


def _hinge_intercept(residuals: Array, signs: Array, costs: Array) -> float:
    """Minimise Σ C_i·(y_i·(r_i − b))₊ over b, taking the middle of a flat stretch like LIBSVM."""
    if costs.min() == costs.max():  # a plain quantile needs no sort
        positives = np.count_nonzero(signs > 0)
        parted = np.partition(residuals, positives)
        return float(parted[:positives].max() + parted[positives]) / 2
    order = np.argsort(residuals)
    # The slope starts at −Σ₊C and rises by C_i at each residual.
    risen = np.cumsum(costs[order])
    total = costs[signs > 0].sum()
    ends = np.searchsorted(risen, total * np.array([1 - 1e-12, 1 + 1e-12]))
    return float(residuals[order[np.minimum(ends, len(order) - 1)]].mean())


def _squared_intercept(residuals: Array, signs: Array, costs: Array) -> float:
    """Minimise Σ C_i·(y_i·(r_i − b))₊² over b, whose slope is linear between the residuals."""
    order = np.argsort(residuals)
    r = residuals[order]
    signed = (signs * costs)[order]
    positive = signed > 0
    # Passing a residual switches a positive row off, or a negative row on.
    mass = signed[positive].sum() - np.cumsum(signed)
    moment = signed[positive] @ r[positive] - np.cumsum(signed * r)
    return float(np.interp(0.0, np.maximum.accumulate(mass * r - moment), r))
