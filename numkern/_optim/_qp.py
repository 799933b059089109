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


def solve_qp(H: Array, c: Array, A: Array, b: Array) -> QPSolution:
    """Minimise ½xᵀHx + c·x subject to Ax ≤ b. H is positive semi-definite, and may be zero."""
    solver = piqp.DenseSolver()
    solver.settings.eps_abs = _ACCURACY
    solver.settings.eps_rel = _ACCURACY / 10
    solver.settings.eps_duality_gap_abs = _ACCURACY
    solver.settings.eps_duality_gap_rel = _ACCURACY / 10
    solver.setup(np.asfortranarray(H), c, G=np.asfortranarray(A), h_u=b)
    converged = solver.solve() == piqp.PIQP_SOLVED
    return QPSolution(solver.result.x.copy(), solver.result.z_u.clip(0), converged)
