"""SciPy's L-BFGS, for objectives that hold large arrays."""

import weakref
from collections.abc import Callable
from typing import Any

from scipy.optimize import OptimizeResult, minimize

from ._typing import Array


def lbfgs(
    objective: Callable[[Array], tuple[float, Array]], start: Array, **settings: Any
) -> OptimizeResult:
    """Minimise a function that returns its value and its gradient."""
    # SciPy 1.13 leaves its function in a reference cycle. The arrays would then outlive the call,
    # until the next garbage collection, and count against `memory_limit`.
    return minimize(weakref.proxy(objective), start, jac=True, method="L-BFGS-B", **settings)
