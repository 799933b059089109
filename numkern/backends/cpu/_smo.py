"""SMO on a working set, with second-order selection (Fan, Chen and Lin, JMLR 2005).

At constant Σu the quadratic enters only through its curvatures Q_ii + Q_jj − 2Q_ij. Unlike Q,
these keep their digits in float32 when the kernel is nearly constant.
"""

import numpy as np

from ..._typing import Array
from .._scalars import FLAT, move_pair
from ._jit import jit, larger, tag, untag

_BARRED = 1e30  # takes a variable at its bound out of a scan, without a branch
_SCATTERED_COST = 4  # of reading an entry here and there, over that of reading it along its row


@jit
def curvatures(
    matrix: Array, slots: Array, columns: Array, scale: float, diag: Array, out: Array, start: int
) -> None:
    """Fill the rows of `out` from `start` on, one for each slot.

    Four rows at a time keep several memory streams busy. The last row fills up the last four.
    """
    last = len(slots) - 1
    for i0 in range(0, len(slots), 4):
        i1 = i0 + (i0 < last)
        i2 = i1 + (i1 < last)
        i3 = i2 + (i2 < last)
        a, b, c, d = matrix[slots[i0]], matrix[slots[i1]], matrix[slots[i2]], matrix[slots[i3]]
        A, B, C, D = out[start + i0], out[start + i1], out[start + i2], out[start + i3]
        da, db, dc, dd = diag[start + i0], diag[start + i1], diag[start + i2], diag[start + i3]
        for j in range(len(columns)):
            column = np.uint64(columns[j])
            other = diag[j]
            A[j] = da + other - 2 * scale * a[column]
            B[j] = db + other - 2 * scale * b[column]
            C[j] = dc + other - 2 * scale * c[column]
            D[j] = dd + other - 2 * scale * d[column]
    for i in range(start, start + len(slots)):
        out[i, i] = 0


@jit
def smo(D: Array, g: Array, u: Array, low: Array, high: Array, tol: float, max_steps: int) -> int:
    real = D.dtype.type
    n = len(u)
    zero = real(0)
    flat = real(FLAT)
    barred = real(_BARRED)
    no_rise = np.empty(n, D.dtype)
    no_fall = np.empty(n, D.dtype)
    for k in range(n):
        no_rise[k] = zero if u[k] < high[k] else barred
        no_fall[k] = zero if u[k] > low[k] else barred

    i = 0
    j = 0
    half_step = zero
    level = zero
    for steps in range(max_steps):
        # Apply the last step. Removing the common `level` keeps the slopes near zero, where
        # floats are dense; it changes no difference between them.
        Di = D[i]
        Dj = D[j]
        best = -barred
        for k in range(n):
            g[k] += half_step * (Di[k] - Dj[k]) - level
            best = larger(best, tag(g[k] - no_rise[k], k))
        i = untag(best)
        if best < -barred / 2:
            return steps

        Di = D[i]
        top = g[i]
        best = zero
        steepest = zero
        for k in range(n):
            slope = larger(top - g[k] - no_fall[k], zero)
            steepest = larger(steepest, slope)
            best = larger(best, tag(slope * slope / larger(Di[k], flat), k))
        j = untag(best)
        if steepest <= tol or not top - g[j] - no_fall[j] > 0:
            return steps

        step = move_pair(u, low, high, i, j, (top - g[j]) / np.float64(larger(Di[j], flat)))
        no_rise[i] = zero if u[i] < high[i] else barred
        no_fall[i] = zero
        no_fall[j] = zero if u[j] > low[j] else barred
        no_rise[j] = zero
        half_step = real(step / 2)
        level = real((top + g[j]) / 2)
    return max_steps


@jit
def block_smo(
    K: Array,
    rows: Array,
    runs: Array,
    scale: float,
    terms: Array,
    gradient: Array,
    u: Array,
    tol: float,
    steps_per_variable: int,
) -> None:
    for start, stop in runs:
        own = rows[start:stop]
        n = len(own)
        diag = terms[0][start:stop].copy()
        for k in range(n):
            diag[k] += scale * K[own[k], own[k]]
        D = np.empty((n, n), gradient.dtype)
        curvatures(K, own, own, scale, diag, D, np.int64(0))  # a literal would compile it again
        slopes = gradient[start:stop].copy()
        low = terms[1][start:stop]
        high = terms[2][start:stop]
        smo(D, slopes, u[start:stop], low, high, tol, steps_per_variable * n)


@jit
def block_products(K: Array, rows: Array, runs: Array, u: Array, out: Array) -> None:
    """Add to `out`. K is symmetric, so only the rows of non-zero coefficients are read."""
    for start, stop in runs:
        own = rows[start:stop]
        target = out[start:stop]
        along_rows = _SCATTERED_COST * len(own) >= len(K)
        whole = np.zeros(len(K) if along_rows else 0)
        for i in range(len(own)):
            weight = u[start + i]
            if weight == 0:
                continue
            source = K[own[i]]
            if along_rows:
                for j in range(len(whole)):
                    whole[j] += weight * source[j]
            else:
                for j in range(len(own)):
                    target[j] += weight * source[np.uint64(own[j])]
        if along_rows:
            for j in range(len(own)):
                target[j] += whole[np.uint64(own[j])]
