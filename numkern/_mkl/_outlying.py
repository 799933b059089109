"""When one far row keeps an SVM from using a kernel."""

import numpy as np

from .._estimator import FarRow, far_rows_of_stack
from .._operators import FixedKernel, Power
from ._objective import MarginObjective
from ._problem import SVMProblem

# A kernel can move the margins of usual rows by about the sum of the costs, times its weight, times
# their squared distance. Below this, that is too little to fit them.
_LEAST_REACH = 30.0
# Beside a row this far, the others' differences are lost in the rounding of its values.
_BEYOND_ROUNDING = 1e6
# A list of kernels is meant to hold some that are of no use, such as polynomials on heavy tails. So
# while another kernel works, a row must be this far in the input, which points to a faulty cell.
_FAULTY = 100.0


def warn_of_far_row(
    training: SVMProblem, objective: MarginObjective, by_radius: bool, automatic: bool
) -> None:
    """Warn if a row has set the radius, or the first C of an `automatic` path, for all others."""
    costs = float(np.mean([loss.costs.sum() for loss in objective.losses]))

    def spoils(far: FarRow) -> bool:
        # The radius is about half the row's distance. Otherwise a weight is at most 1.
        reach = costs * (2 / far.ratio if by_radius else far.usual) ** 2
        return far.ratio > _BEYOND_ROUNDING or ((by_radius or automatic) and reach < _LEAST_REACH)

    found = far_rows_of_stack(objective.stack, training.rows)
    spoiled = {j: far for j, far in found.items() if spoils(far)}
    none_works = spoiled.keys() >= set(objective.varying.tolist())
    for j, far in spoiled.items():
        degree = _degree(training.kernels[j]) if training.kernels else 1.0
        if none_works or far.ratio ** (1 / degree) > _FAULTY:
            harm = "the model can make little use of that kernel on the other rows"
            far.warn(training.data.names[j], harm)
            return


def _degree(kernel: FixedKernel) -> float:
    return kernel.link.parameter if isinstance(kernel.link, Power) else 1.0
