"""Learning the kernel weights: two ways to step, and one loop that stops on the duality gap."""

from collections.abc import Iterator

import numpy as np

from .._blocks import spaced_rows
from .._history import History, warn_unconverged
from .._typing import Array
from ._objective import Iterate, MarginObjective
from ._search import STUCK, WeightSearch, descends, length

_MOST_FAILURES = 3

# The first steps only find the kernels that matter, which a sample shows at a fraction of the cost.
_SAMPLED_FROM = 2000  # rows; on fewer, a step's fixed costs outweigh the saving
_SAMPLE_STRIDE = 4
_BATCHED_ROWS = 1500  # in the sample of several SVMs, which are cheap only while they are small
# The boundary runs around a rare class, so a sample keeps this many of its rows if there is room.
_FEWEST_OF_A_CLASS = 48
_SAMPLE_GAP = 0.05
_SAMPLE_STEPS = 8
# The kernels that a sample keeps are likely to stay. A first step tends to drop the lesser ones,
# and they return only in many steps, as the curvature is steep where a weight is zero.
_KEPT_AFTER_SAMPLE = 0.3

# Newton's ridge, relative to the objective. It falls after a good step, and rises after a bad one.
_FIRST_DAMPING = 0.03
_DAMPING_STEP = 4
_LEAST_DAMPING = 1e-8
_MOST_DAMPING = 1e4
# A step has stalled, and calls for a probe, if it expects to close less than this of the gap.
_NEWTON_STALL = 0.1
_GRADIENT_STALL = 1e-3

_ARMIJO = 1e-4
# The range of a gradient step, relative to the one that moves a weight by the largest of them.
_SHORTEST_STEP = 1e-12
_LONGEST_STEP = 1e4
_FLAT_GRADIENT = 1e-100


def learn_weights(
    objective: MarginObjective,
    solver: str,
    norm: str | None,
    tol: float,
    max_iter: int,
    history: History,
    start: Iterate | None = None,
) -> WeightSearch:
    """Minimise until the relative duality gap is at most `tol`; an iteration is one evaluation.

    `start` is a point of a nearby problem on the same rows.
    """
    count = len(objective.scales)
    theta = np.full(count, 1 / count)
    kept = 0.0
    if start is not None and len(start.theta) == count:
        theta = start.theta
    elif solver == "newton" and (rough := _rough_theta(objective)) is not None:
        theta = rough
        kept = _KEPT_AFTER_SAMPLE
    search = WeightSearch(objective, theta / length(theta, norm), tol, start)
    steps = _newton(search, kept) if solver == "newton" else _projected_gradient(search, norm)
    while True:
        history.record(objective=search.upper, lower_bound=search.lower, gap=search.gap)
        if search.gap <= tol:
            return search
        if len(history) >= max_iter or search.failures >= _MOST_FAILURES or search.blurred:
            _warn(search, len(history), tol, rounding=search.blurred or search.failures > 0)
            return search
        next(steps)


def _sample_of(objective: MarginObjective) -> MarginObjective | None:
    """Return the objective on a sample of the rows, if there are enough for that to pay."""
    n = len(objective.stack)
    largest = max(len(loss.rows) for loss in objective.losses)
    if objective.settled or n < _SAMPLED_FROM or largest < _SAMPLED_FROM / 2:
        return None
    several = len(objective.losses) > 1
    stride = max(_SAMPLE_STRIDE, n // _BATCHED_ROWS) if several else _SAMPLE_STRIDE
    kept = np.arange(n) % stride == 0
    fewest = max(min(_FEWEST_OF_A_CLASS, _BATCHED_ROWS // len(objective.losses)), 1)
    for loss in objective.losses:
        for rows in loss.rows[loss.signs > 0], loss.rows[loss.signs < 0]:
            if np.count_nonzero(kept[rows]) < fewest:
                kept[rows[spaced_rows(len(rows), fewest)]] = True
    stack = objective.stack.subset(np.flatnonzero(kept))
    if not np.array_equal(np.flatnonzero(stack.squared_diameters()), objective.varying):
        return None
    return objective.on(stack, [loss.subset(kept) for loss in objective.losses])


def _rough_theta(objective: MarginObjective) -> Array | None:
    """Return the rough θ that a sample gives, or None if there are too few rows for one.

    A sample's cache takes the whole budget, so it must be gone before the next one is filled.
    """
    sample = _sample_of(objective)
    if sample is None:
        return None
    rougher = _rough_theta(sample)
    count = len(sample.scales)
    theta = np.full(count, 1 / count) if rougher is None else rougher
    search = WeightSearch(sample, theta, _SAMPLE_GAP, None)
    steps = _newton(search, 0.0 if rougher is None else _KEPT_AFTER_SAMPLE)
    for _ in range(_SAMPLE_STEPS):
        if search.gap <= _SAMPLE_GAP:
            break
        next(steps)
    theta = search.weights[objective.varying] / objective.scales
    return np.asarray(theta / theta.sum())


def _warn(search: WeightSearch, iterations: int, tol: float, rounding: bool) -> None:
    detail = f"the duality gap is {search.gap:.2g} after {iterations} iterations, above tol={tol:g}"
    if search.cuts.unsolved:
        detail += f"; {search.cuts.unsolved} of its quadratic programs were not solved"
    advice = "Raise max_iter or tol."
    if rounding:
        advice = (
            "Rounding limits the SVM here: centre X, lower C, raise tol or normalise the kernels."
        )
    warn_unconverged("Kernel learning", detail, advice)


def _newton(search: WeightSearch, kept: float = 0.0) -> Iterator[None]:
    """Take damped Newton steps on the cuts, so that a rejected step still teaches the next.

    The first step keeps at least the share `kept` of each weight.
    """
    center = search.best
    damping = _FIRST_DAMPING
    hessian = search.objective.hessian(center)
    while True:
        gap = search.gap
        ridge = damping * center.value * np.eye(len(hessian))
        theta, predicted = search.cuts.minimize(center, hessian + ridge)
        stalled = center.value - predicted < _NEWTON_STALL * gap * center.value
        theta = np.maximum(theta, kept * center.theta / center.r2)
        kept = 0.0
        trial = search.evaluate(theta, center) if theta.any() else center
        yield
        if trial is not center and descends(center, trial):
            center = trial
            damping = max(damping / _DAMPING_STEP, _LEAST_DAMPING)
            hessian = search.objective.hessian(center)
        else:
            damping = min(max(_DAMPING_STEP * damping, _FIRST_DAMPING), _MOST_DAMPING)
        if stalled and search.gap > gap / 2:
            center = search.probe(center)
            yield


def _projected_gradient(search: WeightSearch, norm: str | None) -> Iterator[None]:
    """Take the paper's Armijo steps, each first tried at the Barzilai-Borwein length."""
    center = search.best
    step = 0.0
    while True:
        gap = search.gap
        gradient = center.gradient
        natural = center.theta.max() / max(np.abs(gradient).max(), _FLAT_GRADIENT)
        step = min(step or natural, _LONGEST_STEP * natural)
        theta = _project(center.theta - step * gradient, norm)
        move = theta - center.theta
        expected = float(gradient @ move)
        trial = search.evaluate(theta, center)
        yield
        if descends(center, trial, _ARMIJO * expected):
            curvature = move @ (trial.gradient - gradient)
            center = trial
            step = move @ move / curvature if curvature > 0 else 2 * step
        else:
            step = max(step / 2, _SHORTEST_STEP * natural)
        if -expected < _GRADIENT_STALL * gap * center.value and search.gap > STUCK * gap:
            center = search.probe(center, norm)
            yield


def _project(theta: Array, norm: str | None) -> Array:
    if norm == "l1":
        ordered = np.sort(theta)[::-1]
        shifts = (ordered.cumsum() - 1) / np.arange(1, len(theta) + 1)
        return np.asarray(np.maximum(theta - shifts[ordered > shifts][-1], 0))
    # The gradient is orthogonal to θ, so a step always leaves some weight positive.
    theta = np.maximum(theta, 0)
    return theta / length(theta, norm)
