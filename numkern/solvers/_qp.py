"""Small dense quadratic programs, for which SciPy has no solver."""

import numpy as np

from .._typing import Array


def solve_qp(H: Array, c: Array, A: Array, b: Array, x: Array) -> tuple[Array, Array]:
    """Minimise ½xᵀHx + c·x subject to Ax ≤ b, from any x, by Mehrotra's interior-point method.

    H is positive semi-definite, and may be zero. Returns x and the positive multipliers. Callers
    check what they get, so where rounding ends the method early it returns its last iterate.
    """
    lengths = np.abs(A).max(axis=1).clip(1e-300)
    A, b = A / lengths[:, None], b / lengths
    slack, dual = np.maximum(b - A @ x, 0.1), np.ones(len(b))
    for _ in range(60):
        stationarity, violation = H @ x + c + A.T @ dual, A @ x + slack - b
        gap = slack @ dual
        if max(gap, np.abs(violation).max()) < 1e-11:
            break
        matrix = H + (A.T * (dual / slack)) @ A
        target = np.zeros(len(b))
        for corrector in (False, True):
            shift = (target + dual * violation) / slack - dual
            try:
                dx = -np.linalg.solve(matrix, stationarity + A.T @ shift)
            except np.linalg.LinAlgError:
                return x, dual / lengths
            moved = A @ dx
            dslack, ddual = -violation - moved, shift + dual / slack * moved
            fastest = max((-dslack / slack).max(), (-ddual / dual).max())
            step = 1 / max(fastest / 0.99, 1)
            if not corrector:
                reached = (slack + step * dslack) @ (dual + step * ddual)
                target = (reached / gap) ** 3 * gap / len(b) - step * dslack * ddual
        x, slack, dual = x + step * dx, slack + step * dslack, dual + step * ddual
    return x, dual / lengths
