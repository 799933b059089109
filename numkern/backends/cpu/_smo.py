"""SMO on a working set, with second-order selection (Fan, Chen and Lin, JMLR 2005).

At constant Σu the quadratic enters only through its curvatures Q_ii + Q_jj − 2Q_ij. Unlike Q,
these keep their digits in float32 when the kernel is nearly constant.
"""

import numpy as np

from ..._typing import Array
from .._scalars import FLAT, move_pair
from ._jit import jit, larger, tag, untag

_BARRED = 1e30  # takes a variable at its bound out of a scan, without a branch


@jit
def curvatures(
    matrix: Array, slots: Array, columns: Array, scale: float, diag: Array, out: Array, start: int
) -> None:
    """Fill the rows of `out` from `start` on, one for each slot."""
    for i in range(len(slots)):
        source, target, own = matrix[slots[i]], out[start + i], diag[start + i]
        for j in range(len(columns)):
            target[j] = own + diag[j] - 2 * scale * source[np.uint64(columns[j])]
        target[start + i] = 0


@jit
def smo(D: Array, g: Array, u: Array, low: Array, high: Array, tol: float, max_steps: int) -> int:
    real, n = D.dtype.type, len(u)
    zero, flat, barred = real(0), real(FLAT), real(_BARRED)
    no_rise, no_fall = np.empty(n, D.dtype), np.empty(n, D.dtype)
    for k in range(n):
        no_rise[k] = zero if u[k] < high[k] else barred
        no_fall[k] = zero if u[k] > low[k] else barred

    i, j, half_step, level = 0, 0, zero, zero
    for steps in range(max_steps):
        # Apply the last step. Removing the common `level` keeps the slopes near zero, where
        # floats are dense; it changes no difference between them.
        Di, Dj, best = D[i], D[j], -barred
        for k in range(n):
            g[k] += half_step * (Di[k] - Dj[k]) - level
            best = larger(best, tag(g[k] - no_rise[k], k))
        i = untag(best)
        if best < -barred / 2:
            return steps

        Di, top, best, steepest = D[i], g[i], zero, zero
        for k in range(n):
            slope = larger(top - g[k] - no_fall[k], zero)
            steepest = larger(steepest, slope)
            best = larger(best, tag(slope * slope / larger(Di[k], flat), k))
        j = untag(best)
        if steepest <= tol or not top - g[j] - no_fall[j] > 0:
            return steps

        step = move_pair(u, low, high, i, j, (top - g[j]) / np.float64(larger(Di[j], flat)))
        no_rise[i], no_fall[i] = (zero if u[i] < high[i] else barred), zero
        no_fall[j], no_rise[j] = (zero if u[j] > low[j] else barred), zero
        half_step, level = real(step / 2), real((top + g[j]) / 2)
    return max_steps
