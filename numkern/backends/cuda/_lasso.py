"""The active-set lasso of `cpu/_lasso.py`, with one warp for each row.

The lanes share out the atoms. Every lane works out every scalar for itself from the same values,
so all take the same branches and meet at the same barriers.
"""

import math

import numpy as np

from ..._typing import Array
from .._scalars import ACCEPTABLE, OPTIMAL, attraction, entry_step, lasso_steps
from ._jit import WARP, cuda, helper, kernel, unsigned_range


@helper
def _largest(c: Array, positive: bool, values: Array, places: Array) -> tuple[np.int64, float]:
    """Return the position and the value of the most attractive c. Each lane reads its own."""
    lane = cuda.threadIdx.x
    place = np.int64(0)
    value = 0.0
    for k in unsigned_range(lane, len(c), WARP):
        if attraction(c[k], positive) > abs(value):
            place = np.int64(k)
            value = c[k]
    values[lane] = value
    places[lane] = place
    cuda.syncthreads()
    winner = 0
    value = values[0]
    for other in range(1, WARP):
        if abs(values[other]) > abs(value):
            winner = other
            value = values[other]
    place = places[winner]
    cuda.syncthreads()
    return place, value


@helper
def _remove(B: Array, active: Array, size: int, place: int) -> None:
    """Drop an active atom, and make the factor triangular again by Givens rotations."""
    cuda.syncthreads()
    for r in range(place, size - 1):
        j = active[r + 1]
        length = math.sqrt(B[r, j] * B[r, j] + B[r + 1, j] * B[r + 1, j])
        cos = B[r, j] / length
        sin = B[r + 1, j] / length
        cuda.syncthreads()
        if cuda.threadIdx.x == 0:
            active[r] = j
        for k in unsigned_range(cuda.threadIdx.x, B.shape[1], WARP):
            upper = B[r, k]
            lower = B[r + 1, k]
            B[r, k] = cos * upper + sin * lower
            B[r + 1, k] = cos * lower - sin * upper
        cuda.syncthreads()


@helper
def _first_to_leave(
    B: Array, active: Array, size: int, a: Array, z: Array, rates: Array, sign: float, step: float
) -> tuple[int, float]:
    """Back-substitute z into the active atoms' `rates`; return who reaches zero first, and when."""
    leaving = -1
    for r in range(size - 1, -1, -1):
        atom = active[r]
        rate = z[r] / B[r, atom]
        value = a[atom]
        for s in unsigned_range(cuda.threadIdx.x, r, WARP):
            z[s] -= B[s, atom] * rate
        if cuda.threadIdx.x == 0:
            rates[r] = rate
        if sign * rate * value > 0 and abs(value) < step * abs(rate):
            leaving = r
            step = abs(value / rate)
        cuda.syncthreads()
    return leaving, step


@kernel(WARP, "f8[2] f8[2] float int int f8[2] f8[3] i4[2] i1[1]")
def lasso(
    G: Array,
    H: Array,
    alpha: float,
    positive: bool,
    most: int,
    codes: Array,
    work: Array,
    actives: Array,
    failed: Array,
) -> None:
    """Fill `codes`, which start at zero. A warp has n + 4 rows of `work`, and one of `actives`."""
    values = cuda.shared.array(WARP, np.float64)
    places = cuda.shared.array(WARP, np.int32)
    n = len(G)
    lane = cuda.threadIdx.x
    keep_signs = positive or most == 0
    optimal = ACCEPTABLE if most else OPTIMAL
    for slot in range(cuda.blockIdx.x, len(work), cuda.gridDim.x):
        B = work[slot]
        active = actives[slot]
        c = B[n + 1]
        z = B[n + 2]
        rates = B[n + 3]
        for row in range(slot, len(H), len(work)):
            a = codes[row]
            for k in unsigned_range(lane, n, WARP):
                c[k] = H[row, k]
            j, correlation = _largest(c, False, values, places)
            size = 0
            unit = abs(correlation)
            if positive:
                j, correlation = _largest(c, True, values, places)
            sign = 1.0
            leaving = -1
            for _ in range(lasso_steps(n)):
                violation = abs(correlation) - alpha
                if leaving < 0:  # otherwise atom j is still on its way in
                    if violation <= optimal * unit:
                        break
                    sign = math.copysign(1.0, correlation)
                for k in unsigned_range(lane, n, WARP):
                    total = G[j, k]
                    for r in unsigned_range(0, size, 1):
                        total -= B[r, j] * B[r, k]
                    B[size, k] = total
                for r in unsigned_range(lane, size, WARP):
                    z[r] = B[r, j]
                cuda.syncthreads()

                new = B[size, j]
                step = entry_step(violation, new, G[j, j], size < n)
                watched = sign if keep_signs else 0.0
                leaving, step = _first_to_leave(B, active, size, a, z, rates, watched, step)
                if step == math.inf:
                    break
                step *= sign
                if lane == 0:
                    a[j] += step
                cuda.syncthreads()

                for r in unsigned_range(lane, size, WARP):
                    a[active[r]] = 0.0 if np.int64(r) == leaving else a[active[r]] - step * rates[r]
                factor = 1 / math.sqrt(new) if leaving < 0 else 1.0
                for k in unsigned_range(lane, n, WARP):
                    c[k] -= step * B[size, k]
                    B[size, k] *= factor
                if leaving >= 0:
                    _remove(B, active, size, leaving)
                    size = size - 1
                    correlation = correlation - step * new
                else:
                    if lane == 0:
                        active[size] = j
                    size += 1
                    j, correlation = _largest(c, positive, values, places)
                    if size == most:
                        correlation = 0.0
            if lane == 0:
                failed[row] = abs(correlation) - alpha > ACCEPTABLE * unit
