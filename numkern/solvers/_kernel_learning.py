"""Learning the kernel weights: two ways to step, and one loop that stops on the duality gap."""

from collections.abc import Iterator

import numpy as np

from .._history import History, warn_unconverged
from .._typing import Array
from ._certificate import Cuts
from ._margin import MarginObjective, Point
from ._margin_only import norm as p_norm

_LOOSEST = 0.05  # the inner solves' relative gap while the weights are far off
_DAMPING = 0.03
_CROSSING = 1e-7  # the share by which ordinary rounding may lift the lower bound over the upper


def learn_weights(
    objective: MarginObjective,
    solver: str,
    norm: str | None,
    tol: float,
    max_iter: int,
    history: History,
    start: "Search | None" = None,
) -> "Search":
    """Minimise until the relative duality gap is at most `tol`; an iteration is one evaluation.

    `start` is the search of a nearby problem on the same rows.
    """
    count = len(objective.scales)
    near = None if start is None else start.best
    theta = near.theta if near and len(near.theta) == count else np.full(count, 1 / count)
    search = Search(objective, theta / length(theta, norm), tol, near)
    steps = _newton(search) if solver == "newton" else _projected_gradient(search, norm)
    while True:
        history.record(objective=search.best.upper, lower_bound=search.cuts.bound, gap=search.gap)
        if search.gap <= tol:
            return search
        crossed = search.cuts.bound > search.best.upper
        if len(history) >= max_iter or search.failures >= 3 or crossed:
            advice = "Raise max_iter or tol."
            if search.failures or crossed:
                advice = (
                    "Rounding limits the SVM here: lower C, raise tol or normalise the kernels."
                )
            detail = f"the duality gap is {search.gap:.2g} after {len(history)} iterations"
            detail += f", above tol={tol:g}"
            if search.cuts.unsolved:
                detail += f"; {search.cuts.unsolved} of its quadratic programs were not solved"
            warn_unconverged("Kernel learning", detail, advice)
            return search
        next(steps)


class Search:
    """Evaluates the objective for a stepping rule, and keeps the best bounds seen."""

    def __init__(
        self, objective: MarginObjective, theta: Array, tol: float, start: Point | None
    ) -> None:
        self.objective = objective
        self.cuts = Cuts(len(theta))
        self._tol = tol
        self.best = objective.evaluate(theta, start, tol / 100 if objective.settled else _LOOSEST)
        self.cuts.add(self.best, objective.bound(self.best))
        #: Evaluations in a row that neither converged nor narrowed the gap.
        self.failures = 0
        self._care = 1.0
        self._reach = 0.05
        self._far = theta

    @property
    def gap(self) -> float:
        gap = 1 - self.cuts.bound / self.best.upper
        # Bounds that cross are wrong by at least that much, which is no certificate.
        return -gap if gap < -_CROSSING else max(gap, 0.0)

    def evaluate(self, theta: Array, start: Point) -> Point:
        # Near the optimum a Newton step squares the gap, so the solves must be that accurate.
        gap = self.gap
        tol = max(min(0.1 * gap**2, _LOOSEST), min(0.2 * self._tol, 0.05 * gap))
        point = self.objective.evaluate(theta, start, max(self._care * tol, 1e-13))
        self.cuts.add(point, self.objective.bound(point))
        if point.upper < self.best.upper:
            self.best = point
        if self.gap > self._tol:
            self._far = self.cuts.minimize(self.best)[0]
        # The bound needs accurate slopes, which a small inner gap does not always bring.
        stuck = self.gap > 0.95 * gap
        self._care = max(0.7 * self._care, 1e-4) if stuck else min(4 * self._care, 1.0)
        self.failures = self.failures + 1 if stuck and not point.converged else 0
        return point

    def probe(self, center: Point, norm: str | None = None) -> Point:
        """Evaluate toward the minimiser of the cuts, and return the better of that and `center`.

        At a kink the slopes of one solve cannot close the gap; those from just across it can.
        """
        gap = self.gap
        theta = (1 - self._reach) * center.theta / center.r2 + self._reach * self._far
        trial = self.evaluate(theta / length(theta, norm), center)
        rise = max(trial.value / (center.value or center.upper) - 1, 1e-300)
        self._reach = float(np.clip(self._reach * np.clip(0.3 * gap / rise, 0.25, 2), 1e-6, 0.5))
        return trial if _descends(center, trial) else center


def length(theta: Array, norm: str | None) -> float:
    """Return the `norm` of θ, or 1 if there is none."""
    return 1.0 if norm is None else p_norm(theta, int(norm[1]))


def _newton(search: Search) -> Iterator[None]:
    """Take damped Newton steps on the cuts, so that a rejected step still teaches the next."""
    center = search.best
    damping = _DAMPING
    hessian = search.objective.hessian(center)
    while True:
        gap = search.gap
        ridge = damping * center.value * np.eye(len(hessian))
        theta, predicted = search.cuts.minimize(center, hessian + ridge)
        stalled = center.value - predicted < 0.1 * gap * center.value
        trial = search.evaluate(theta, center) if theta.any() else center
        yield
        if trial is not center and _descends(center, trial):
            center = trial
            damping = max(damping / 4, 1e-8)
            hessian = search.objective.hessian(center)
        else:
            damping = min(max(4 * damping, _DAMPING), 1e4)
        if stalled and search.gap > gap / 2:
            center = search.probe(center)
            yield


def _projected_gradient(search: Search, norm: str | None) -> Iterator[None]:
    """Take the paper's Armijo steps, each first tried at the Barzilai-Borwein length."""
    center = search.best
    step = 0.0
    while True:
        gap = search.gap
        gradient = center.gradient
        longest = center.theta.max() / max(np.abs(gradient).max(), 1e-100)
        step = min(step or longest, 1e4 * longest)
        theta = _project(center.theta - step * gradient, norm)
        move = theta - center.theta
        expected = float(gradient @ move)
        trial = search.evaluate(theta, center)
        yield
        if _descends(center, trial, 1e-4 * expected):
            bend = move @ (trial.gradient - gradient)
            center = trial
            step = move @ move / bend if bend > 0 else 2 * step
        else:
            step = max(step / 2, 1e-12 * longest)
        if -expected < 1e-3 * gap * center.value and search.gap > 0.95 * gap:
            center = search.probe(center, norm)
            yield


def _descends(center: Point, trial: Point, change: float = 0.0) -> bool:
    """Return whether the objective changed by at most `change`, as far as the solves can tell."""
    bar = (center.value + center.upper) / 2
    return trial.value <= bar + change or trial.upper <= center.upper + change


def _project(theta: Array, norm: str | None) -> Array:
    if norm == "l1":
        ordered = np.sort(theta)[::-1]
        shifts = (ordered.cumsum() - 1) / np.arange(1, len(theta) + 1)
        return np.asarray(np.maximum(theta - shifts[ordered > shifts][-1], 0))
    # The gradient is orthogonal to θ, so a step always leaves some weight positive.
    theta = np.maximum(theta, 0)
    return theta / length(theta, norm)
