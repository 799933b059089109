"""The SMO of `cpu/_smo.py` with a block for each problem, and its slopes in shared memory.

A step costs three barriers and no launch. Each of its two searches is one atomic maximum of keys.
"""

import math

import numpy as np

from ..._typing import Array
from .._interface import MAX_WORKING_SET
from .._scalars import FLAT, move_pair, portable
from ._jit import BLOCK, WIDE, cuda, helper, kernel

_MOST_STEPS = 2**16  # in one launch, which Ctrl-C has to wait for
_NOBODY = -(2**31)  # the key of a search that found nothing
_RISE = 1
_FALL = 2
# A thread takes this many variables in a row without a branch, so that their loads overlap. Those
# past the end read the last one's curvatures, and are free to go nowhere.
_EACH = 4


@portable
def _key(value: float, position: int) -> int:
    """Return an int32 that sorts like `value`, to 11 bits, and ends in `position`."""
    if position < 0:
        return _NOBODY
    bits = np.int64(np.float32(value).view(np.int32))
    ordered = bits if bits >= 0 else bits ^ (2**31 - 1)
    return int((ordered & -MAX_WORKING_SET) | position)


@portable
def _freedom(u: Array, low: Array, high: Array, k: int) -> int:
    return (_RISE if u[k] < high[k] else 0) | (_FALL if u[k] > low[k] else 0)


@kernel(BLOCK, "f8[2] i8[1] i8[1] float f8[1] real[2]")
def curvatures(
    matrix: Array, slots: Array, columns: Array, scale: float, diag: Array, out: Array
) -> None:
    for i in range(cuda.blockIdx.x, len(slots), cuda.gridDim.x):
        slot = slots[i]
        own = diag[i]
        for j in range(cuda.threadIdx.x, len(columns), BLOCK):
            out[i, j] = 0.0 if i == j else own + diag[j] - 2 * scale * matrix[slot, columns[j]]


@kernel(WIDE, "real[3] i8[1] i8[2] f8[2] f8[1] f8[1] f8[1] f8[1] f8[1] i8[1]")
def smo(
    D: Array,
    sizes: Array,
    chosen: Array,
    aims: Array,
    low: Array,
    high: Array,
    u: Array,
    gradient: Array,
    change: Array,
    steps_left: Array,
) -> None:
    """Improve u on the first sizes[p] terms of each chosen[p], and record their `change`.

    Their gradient lies around aims[p, 0], and no slope should be left above aims[p, 1].
    """
    # Slopes are in units of that tolerance, which keeps their squares within float32.
    g = cuda.shared.array(MAX_WORKING_SET, D.dtype)
    freedom = cuda.shared.array(MAX_WORKING_SET, np.int8)
    keys = cuda.shared.array(2, np.int32)
    move = cuda.shared.array(2, D.dtype)
    own = cuda.threadIdx.x
    for p in range(cuda.blockIdx.x, len(sizes), cuda.gridDim.x):
        n = sizes[p]
        if n == 0:
            continue
        terms = chosen[p]
        tol = aims[p, 1]
        for k in range(own, min(n + _EACH * WIDE, MAX_WORKING_SET), WIDE):
            g[k] = 0.0
            freedom[k] = 0
            if k < n:
                g[k] = (gradient[terms[k]] - aims[p, 0]) / tol
                freedom[k] = _freedom(u, low, high, terms[k])
                change[terms[k]] = u[terms[k]]
        if own == 0:
            keys[0] = _NOBODY
        cuda.syncthreads()
        steps = _take_steps(D[p], n, terms, tol, low, high, u, g, freedom, keys, move)
        cuda.syncthreads()
        for k in range(own, n, WIDE):
            change[terms[k]] = u[terms[k]] - change[terms[k]]
        if own == 0:
            steps_left[p] -= steps


@helper
def _take_steps(
    D: Array,
    n: int,
    terms: Array,
    tol: float,
    low: Array,
    high: Array,
    u: Array,
    g: Array,
    freedom: Array,
    keys: Array,
    move: Array,
) -> int:
    real = D.dtype.type
    own = cuda.threadIdx.x
    zero = real(0)
    one = real(1)
    flat = real(FLAT)
    lowest = real(-math.inf)
    i = 0
    j = 0
    half_step = zero
    level = zero
    steps = 0
    while steps < _MOST_STEPS:
        Di = D[i]
        Dj = D[j]
        best = lowest
        place = -1
        for first in range(0, MAX_WORKING_SET, _EACH * WIDE):
            if first + own >= n:
                break
            for s in range(_EACH):
                k = first + s * WIDE + own
                c = np.uint32(min(k, n - 1))
                slope = g[k] + (half_step * (Di[c] - Dj[c]) - level)
                g[k] = slope
                if ((freedom[k] & _RISE) != 0) & (slope > best):
                    best = slope
                    place = k
        cuda.atomic.max(keys, 0, _key(best, place))
        if own == 0:
            keys[1] = _NOBODY
        cuda.syncthreads()
        if keys[0] == _NOBODY:
            break

        i = keys[0] & (MAX_WORKING_SET - 1)
        # The gain is slope² / curvature. Dividing in the loop would hold up the next load.
        Di = D[i]
        top = g[i]
        best = zero
        bend = one
        place = -1
        steep = False
        for first in range(0, MAX_WORKING_SET, _EACH * WIDE):
            if first + own >= n:
                break
            for s in range(_EACH):
                k = first + s * WIDE + own
                c = np.uint32(min(k, n - 1))
                slope = top - g[k]
                curvature = Di[c] if Di[c] > flat else flat
                falls = ((freedom[k] & _FALL) != 0) & (slope > zero)
                steep |= falls & (slope > one)
                if falls & (slope * slope * bend > best * curvature):
                    best = slope * slope
                    bend = curvature
                    place = k
        cuda.atomic.max(keys, 1, _key(best / bend, place))
        if not cuda.syncthreads_or(1 if steep else 0) or keys[1] == _NOBODY:
            break

        j = keys[1] & (MAX_WORKING_SET - 1)
        if own == 0:
            wanted = tol * np.float64(top - g[j]) / max(Di[j], flat)
            step = move_pair(u, low, high, terms[i], terms[j], wanted)
            freedom[i] = _freedom(u, low, high, terms[i])
            freedom[j] = _freedom(u, low, high, terms[j])
            move[0] = step / (2 * tol)
            move[1] = (top + g[j]) * real(0.5)
            keys[0] = _NOBODY
        cuda.syncthreads()
        half_step = move[0]
        level = move[1]
        steps = steps + 1
    return steps
