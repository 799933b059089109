"""Small dense quadratic programs, by PIQP's interior-point method."""

from typing import NamedTuple

import numpy as np
import piqp

from .._typing import Array

# Callers scale their problems to order 1, and certify gaps of down to about 1e-10 with the result.
_ACCURACY = 1e-11


class QPSolution(NamedTuple):
    """A point and the non-negative multipliers of its constraints."""

    x: Array
    multipliers: Array
    #: If not, these are the solver's last iterates, which may be anything.
    converged: bool


def solve_qp(
    H: Array, c: Array, A: Array, b: Array, box: tuple[Array, Array] | None = None
) -> QPSolution:
    """Minimise ½xᵀHx + c·x subject to Ax ≤ b. H is positive semi-definite, and may be zero.

    The multipliers of the lower bounds of a `box` on x follow those of A.
    """
    solver = piqp.DenseSolver()
    solver.settings.eps_abs = _ACCURACY
    solver.settings.eps_rel = _ACCURACY / 10
    solver.settings.eps_duality_gap_abs = _ACCURACY
    solver.settings.eps_duality_gap_rel = _ACCURACY / 10
    low, high = box or (None, None)
    solver.setup(np.asfortranarray(H), c, G=np.asfortranarray(A), h_u=b, x_l=low, x_u=high)
    converged = solver.solve() == piqp.PIQP_SOLVED
    result = solver.result
    multipliers = result.z_u if box is None else np.append(result.z_u, result.z_bl)
    return QPSolution(result.x.copy(), multipliers.clip(0), converged)
