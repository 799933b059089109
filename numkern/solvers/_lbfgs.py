"""Preconditioned L-BFGS on matrices.

SciPy's takes no preconditioner, cannot back away from an infinite value such as log-det's
barrier, and would keep the iterate off a GPU.
"""

from collections import deque
from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from .._typing import Array
from ..backends import namespace

#: Returns the value and the gradient.
Objective: TypeAlias = Callable[[Array], tuple[float, Array]]
#: Applies a rough inverse Hessian, up to scale.
Preconditioner: TypeAlias = Callable[[Array], Array]

_MEMORY = 8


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
    pairs: deque[tuple[Array, Array, float]] = deque(maxlen=_MEMORY)
    scale = None
    vdot = namespace(x).vdot  # whose results stay on the device
    while True:
        yield x, value
        direction = -gradient
        shares = []
        for s, y, inverse in reversed(pairs):
            shares.append(inverse * vdot(s, direction))
            direction -= shares[-1] * y
        direction = precondition(direction)
        if scale is None:  # the first step changes x by at most a third
            scale = min(1, 0.3 * (norm(x) or np.inf) / (norm(direction) or 1))
        direction = scale * direction
        for (s, y, inverse), share in zip(pairs, reversed(shares), strict=True):
            direction += (share - inverse * vdot(y, direction)) * s

        found = _line_search(objective, x, value, inner(gradient, direction), direction)
        if found is None:
            return
        s = found[0] - x
        y = found[2] - gradient
        x, value, gradient = found
        if (bend := inner(s, y)) > 1e-200:
            pairs.append((s, y, 1 / bend))
            scale = bend / vdot(y, precondition(y))


def _line_search(
    objective: Objective, x: Array, value: float, slope: float, direction: Array
) -> tuple[Array, float, Array] | None:
    """Look for a step that meets the weak Wolfe conditions, or at least descends."""
    low = 0.0
    high = np.inf
    step = 1.0
    found = None
    for _ in range(30):
        if not step * slope < -1e-15 * abs(value) - 1e-200:
            break
        trial = x + step * direction
        reached, gradient = objective(trial)
        if not reached <= value + 1e-4 * step * slope:
            high = step
        else:
            low = step
            found = (trial, reached, gradient)
            if high < np.inf or inner(gradient, direction) >= 0.9 * slope:
                break
        step = 4 * step if high == np.inf else low + (high - low) / 3
    return found
