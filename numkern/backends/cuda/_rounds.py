"""Kernels for the rounds of `Backend.block_smo`, which need nothing from the host in between.

Problem p has the terms from runs[p, 0] to runs[p, 1]. Its working set is the first sizes[p] of
chosen[p], and it is solved once that size is 0.
"""

import math

import numpy as np

from ..._typing import Array
from ._jit import BLOCK, WARP, WIDE, cuda, helper, kernel

# A round ends at a share of the slope that is wanted, which leaves room for rounding in float32;
_MARGIN = 0.7
# but at no less than a share of the steepest one, by whether the working set holds every term.
_DEEPEST_CUT_OF_ALL = 1e-6
_DEEPEST_CUT_OF_SOME = 0.1
_ROUND_CHARGE = 4  # a round counts as one more step for each of this many places, so that all end

_LEVELS = 2**16  # into which slopes are sorted
_SCRAMBLER = 2**31 - 1  # a prime, whose multiples order equal slopes without regard to position
_CHOSEN = -1
_NEWCOMERS = 10  # one place in this many must be left beside the free variables


@kernel(WIDE, "f8[3] i8[1] i8[2] int f8[1] float f8[2]")
def block_products(
    matrices: Array, rows: Array, runs: Array, longest: int, u: Array, factor: float, out: Array
) -> None:
    """Add `factor` times the products to `out`. A warp takes neighbouring columns of some rows."""
    sums = cuda.shared.array(WIDE, np.float64)
    own = cuda.threadIdx.x
    strips = (longest + WARP - 1) // WARP
    for item in range(cuda.blockIdx.x, len(matrices) * len(runs) * strips, cuda.gridDim.x):
        m = item // (len(runs) * strips)
        p = item // strips % len(runs)
        stop = runs[p, 1]
        j = runs[p, 0] + item % strips * WARP + own % WARP
        total = 0.0
        if j < stop:
            column = rows[j]
            for i in range(runs[p, 0] + own // WARP, stop, WIDE // WARP):
                if u[i] != 0:
                    total += u[i] * matrices[m, rows[i], column]
        sums[own] = total
        cuda.syncthreads()
        if own < WARP and j < stop:
            for other in range(own + WARP, WIDE, WARP):
                total += sums[other]
            out[m, j] += factor * total
        cuda.syncthreads()


@kernel(WIDE, "i8[2] f8[1] f8[1] f8[1] f8[1] f8[1] f8[1] f8[1] int int i8[1] i8[1] f8[2]")
def review(
    runs: Array,
    tolerances: Array,
    ridge: Array,
    low: Array,
    high: Array,
    u: Array,
    change: Array,
    gradient: Array,
    places: int,
    first: bool,
    steps_left: Array,
    sizes: Array,
    aims: Array,
) -> None:
    """Add the ridge's part of the last `change` to the gradient, and decide on the next round.

    aims[p] becomes the level between the steepest slopes, the slope at which the round should
    end, and the steepest pair's slope.
    """
    extremes = cuda.shared.array(2, np.float64)
    own = cuda.threadIdx.x
    for p in range(cuda.blockIdx.x, len(runs), cuda.gridDim.x):
        if own == 0:
            extremes[0] = -math.inf
            extremes[1] = -math.inf
        cuda.syncthreads()
        top = -math.inf
        bottom = math.inf
        moved = False
        for k in range(runs[p, 0] + own, runs[p, 1], WIDE):
            moved |= change[k] != 0
            gradient[k] -= ridge[k] * change[k]
            change[k] = 0.0
            if u[k] < high[k]:
                top = max(top, gradient[k])
            if u[k] > low[k]:
                bottom = min(bottom, gradient[k])
        cuda.atomic.max(extremes, 0, top)
        cuda.atomic.max(extremes, 1, -bottom)
        progress = cuda.syncthreads_or(1 if moved or first else 0)
        if own == 0:
            length = runs[p, 1] - runs[p, 0]
            steepest = extremes[0] + extremes[1]
            unsolved = progress and steepest > tolerances[p] and steps_left[p] > 0
            cut = _DEEPEST_CUT_OF_ALL if length <= places else _DEEPEST_CUT_OF_SOME
            sizes[p] = min(length, places) if unsolved else 0
            steps_left[p] -= sizes[p] // _ROUND_CHARGE + 1
            aims[p, 0] = (extremes[0] - extremes[1]) / 2
            aims[p, 1] = max(_MARGIN * tolerances[p], cut * steepest)
            aims[p, 2] = steepest


@helper
def _block_sum(value: int, counts: Array) -> int:
    if cuda.threadIdx.x == 0:
        counts[0] = 0
    cuda.syncthreads()
    cuda.atomic.add(counts, 0, value)
    cuda.syncthreads()
    total: int = counts[0]
    cuda.syncthreads()
    return total


@helper
def _take_largest(keys: Array, most: int, counts: Array) -> int:
    """Mark up to `most` of the largest positive keys, which differ, and return how many."""
    too_low = 0
    enough = (_LEVELS + 2) * len(keys)
    while enough - too_low > 1:
        middle = (too_low + enough) // 2
        above = 0
        for k in range(cuda.threadIdx.x, len(keys), BLOCK):
            above += keys[k] >= middle
        if _block_sum(above, counts) <= most:
            enough = middle
        else:
            too_low = middle
    taken = 0
    for k in range(cuda.threadIdx.x, len(keys), BLOCK):
        if keys[k] >= enough:
            keys[k] = _CHOSEN
            taken += 1
    return _block_sum(taken, counts)


@helper
def _key(nearness: float, position: int, length: int) -> int:
    """Return a positive integer that rises with a `nearness` in [0, 1], and is the term's own."""
    level = np.int64(min(nearness, 1.0) * _LEVELS)
    return (level + 1) * length + position * _SCRAMBLER % length  # type: ignore[return-value]


@helper
def _gather(keys: Array, start: int, stays: Array, counts: Array, chosen: Array) -> None:
    """Write the marked terms to `chosen` in order, so that neighbours read nearby columns."""
    own = cuda.threadIdx.x
    first = own * len(keys) // BLOCK
    stop = (own + 1) * len(keys) // BLOCK
    count = 0
    for k in range(first, stop):
        count += keys[k] == _CHOSEN
    counts[own] = count
    cuda.syncthreads()
    place = 0
    for other in range(own):
        place += counts[other]
    for k in range(first, stop):
        if keys[k] == _CHOSEN:
            chosen[place] = start + k
            place += 1
            stays[start + k] += 1
        else:
            stays[start + k] = 0
    cuda.syncthreads()


@kernel(BLOCK, "i8[2] f8[1] f8[1] f8[1] f8[1] f8[2] i8[1] i8[1] i8[1] i8[2]")
def choose(
    runs: Array,
    low: Array,
    high: Array,
    u: Array,
    gradient: Array,
    aims: Array,
    stays: Array,
    all_keys: Array,
    sizes: Array,
    chosen: Array,
) -> None:
    """Choose the working sets of the problems that are too long for one, as the host's SMO does.

    The free variables go first. If they do not fit, half of the places go to those that came in
    last. Of the other places, the steepest rising variables get half and the falling ones the rest.
    """
    counts = cuda.shared.array(BLOCK, np.int32)
    own = cuda.threadIdx.x
    places = chosen.shape[1]
    for p in range(cuda.blockIdx.x, len(runs), cuda.gridDim.x):
        start = runs[p, 0]
        length = runs[p, 1] - start
        if length <= places or sizes[p] == 0:
            continue
        keys = all_keys[start : start + length]
        free = 0
        for k in range(start + own, start + length, BLOCK):
            free += low[k] < u[k] < high[k]
        all_fit = _block_sum(free, counts) <= places - max(places // _NEWCOMERS, 2)
        for k in range(start + own, start + length, BLOCK):
            kept = low[k] < u[k] < high[k] and (all_fit or stays[k] == 1)
            all_keys[k] = _key(0.0, k - start, length) if kept else 0
        size = _take_largest(keys, places if all_fit else places // 2, counts)

        steepest = aims[p, 2]
        for direction in range(1, -2, -2):
            for k in range(start + own, start + length, BLOCK):
                can_move = u[k] < high[k] if direction > 0 else u[k] > low[k]
                behind = steepest / 2 - direction * (gradient[k] - aims[p, 0])
                if all_keys[k] != _CHOSEN:
                    nearness = steepest / (steepest + abs(behind))
                    all_keys[k] = _key(nearness, k - start, length) if can_move else 0
            room = places - size
            size += _take_largest(keys, room // 2 if direction > 0 else room, counts)
        _gather(keys, start, stays, counts, chosen[p])
        if own == 0:
            sizes[p] = size


@kernel(BLOCK, "f8[2] float i8[1] f8[1] i8[1] i8[2] real[3]")
def block_curvatures(
    matrix: Array, scale: float, rows: Array, diag: Array, sizes: Array, chosen: Array, out: Array
) -> None:
    """Set out[p] to the curvatures among the working set of problem p."""
    places = chosen.shape[1]
    for item in range(cuda.blockIdx.x, len(sizes) * places, cuda.gridDim.x):
        p = item // places
        i = item % places
        if i >= sizes[p]:
            continue
        row = rows[chosen[p, i]]
        own = diag[chosen[p, i]]
        for j in range(cuda.threadIdx.x, sizes[p], BLOCK):
            term = chosen[p, j]
            out[p, i, j] = 0.0 if i == j else own + diag[term] - 2 * scale * matrix[row, rows[term]]
