"""Preconditioned L-BFGS on matrices.

SciPy's takes no preconditioner, cannot back away from an infinite value such as log-det's
barrier, and would keep the iterate off a GPU.
"""

from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from .._typing import Array
from ..backends import namespace

#: Returns the value and the gradient.
Objective: TypeAlias = Callable[[Array], tuple[float, Array]]
#: Applies a rough inverse Hessian, up to scale.
Preconditioner: TypeAlias = Callable[[Array], Array]

_MEMORY = 8  # past steps
_FIRST_STEP = 0.3  # the most that it changes x by, as a share of its norm
# The weak Wolfe conditions: the share of the predicted decrease that a step must reach, and of the
# slope that it may leave.
_SUFFICIENT_DECREASE = 1e-4
_REMAINING_SLOPE = 0.9
_TRIALS = 30  # in one line search
_EXPANSION = 4
_CONTRACTION = 3
_VALUE_ROUNDING = 1e-15  # relative
_NEGLIGIBLE = 1e-200  # as an absolute change of the value, or as a curvature


class _Step(NamedTuple):
    """A past move, and the change of the gradient along it."""

    move: Array
    change: Array
    inverse_curvature: float


def inner(A: Array, B: Array) -> float:
    """Return the sum of the entries' products."""
    return float(namespace(A).vdot(A, B))


def norm(A: Array) -> float:
    """Return the Frobenius norm."""
    return float(namespace(A).linalg.norm(A))


def lbfgs(
    objective: Objective, x: Array, precondition: Preconditioner
) -> Iterator[tuple[Array, float]]:
    """Yield the start and then each iterate with its value, until no step descends any more."""
    value, gradient = objective(x)
    steps: deque[_Step] = deque(maxlen=_MEMORY)
    scale = None
    vdot = namespace(x).vdot  # whose results stay on the device
    while True:
        yield x, value
        # The two-loop recursion.
        direction = -gradient
        shares = []
        for step in reversed(steps):
            shares.append(step.inverse_curvature * vdot(step.move, direction))
            direction -= shares[-1] * step.change
        direction = precondition(direction)
        if scale is None:
            scale = min(1, _FIRST_STEP * (norm(x) or np.inf) / (norm(direction) or 1))
        direction = scale * direction
        for step, share in zip(steps, reversed(shares), strict=True):
            direction += (share - step.inverse_curvature * vdot(step.change, direction)) * step.move

        found = _line_search(objective, x, value, inner(gradient, direction), direction)
        if found is None:
            return
        new_x, value, new_gradient = found
        move = new_x - x
        change = new_gradient - gradient
        x = new_x
        gradient = new_gradient
        curvature = inner(move, change)
        if curvature > _NEGLIGIBLE:
            steps.append(_Step(move, change, 1 / curvature))
            scale = curvature / vdot(change, precondition(change))


def _line_search(
    objective: Objective, x: Array, value: float, slope: float, direction: Array
) -> tuple[Array, float, Array] | None:
    """Look for a step that meets the weak Wolfe conditions, or at least descends."""
    low = 0.0
    high = np.inf
    step = 1.0
    found = None
    for _ in range(_TRIALS):
        if not step * slope < -_VALUE_ROUNDING * abs(value) - _NEGLIGIBLE:
            break
        trial = x + step * direction
        reached, gradient = objective(trial)
        if reached <= value + _SUFFICIENT_DECREASE * step * slope:
            low = step
            found = trial, reached, gradient
            if high < np.inf or inner(gradient, direction) >= _REMAINING_SLOPE * slope:
                break
        else:
            high = step
        step = _EXPANSION * step if high == np.inf else low + (high - low) / _CONTRACTION
    return found
