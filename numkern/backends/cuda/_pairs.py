"""Kernels over pairs of embedded rows. `Backend` documents what each computes."""

import math

import numpy as np

from ..._typing import Array
from ._jit import BLOCK, WARP, cuda, helper, kernel

MOST_NEIGHBOURS = 8


@kernel(BLOCK, "real[2] i4[2] f8[1]")
def pair_distances(E: Array, pairs: Array, out: Array) -> None:
    for k in range(cuda.blockIdx.x * BLOCK + cuda.threadIdx.x, len(out), cuda.gridDim.x * BLOCK):
        a = pairs[k, 0]
        b = pairs[k, 1]
        total = E.dtype.type(0)
        for d in range(E.shape[1]):
            difference = E[a, d] - E[b, d]
            total += difference * difference
        out[k] = total


@kernel(BLOCK, "f8[1] i1[1] i8[1] float f8[1] f8[1] f8[3]")
def logistic(
    distances: Array,
    signs: Array,
    bounds: Array,
    scale: float,
    thresholds: Array,
    slopes: Array,
    out: Array,
) -> None:
    """Set out[:, g, p] to the three sums over every ``out.shape[2]``-th pair of group g, from p."""
    _, groups, parts = out.shape
    first = cuda.blockIdx.x * BLOCK + cuda.threadIdx.x
    for item in range(first, groups * parts, cuda.gridDim.x * BLOCK):
        group = item // parts
        part = item % parts
        threshold = thresholds[group]
        loss = 0.0
        slope = 0.0
        curvature = 0.0
        for k in range(bounds[group] + part, bounds[group + 1], parts):
            sign = signs[k]
            z = sign * (scale * distances[k] - threshold)
            small = math.exp(-abs(z))
            share = 1 / (1 + small)
            own = sign * share * (1.0 if z > 0 else small)
            slopes[k] = own
            loss += (z + abs(z)) / 2 + math.log1p(small)
            slope += own
            curvature += small * share * share
        out[0, group, part] = loss
        out[1, group, part] = slope
        out[2, group, part] = curvature


@kernel(BLOCK, "real[2] i4[1] i8[1] i4[1] f8[1] real[2]")
def pair_gradient(
    E: Array, ends: Array, starts: Array, places: Array, slopes: Array, out: Array
) -> None:
    """Each entry gathers from its row's pairs, so that no run rounds differently from another.

    `ends` is the pairs, flattened. Row i stands at ``places[starts[i]:starts[i + 1]]`` in it.
    """
    real = E.dtype.type
    width = E.shape[1]
    first = cuda.blockIdx.x * BLOCK + cuda.threadIdx.x
    for item in range(first, len(E) * width, cuda.gridDim.x * BLOCK):
        i = item // width
        d = item % width
        own = E[i, d]
        total = real(0)
        for k in range(starts[i], starts[i + 1]):
            place = places[k]
            total += real(slopes[place >> 1]) * (own - E[ends[place ^ 1], d])
        out[i, d] = total


@helper
def _pop_nearest(best: Array, who: Array, side: int, k: int) -> int:
    """Remove the nearest row of all lanes' lists and return it; of equals, the first row."""
    winner = 0
    for lane in range(1, WARP):
        distance = best[side, 0, lane]
        least = best[side, 0, winner]
        if distance < least or (distance == least and who[side, 0, lane] < who[side, 0, winner]):
            winner = lane
    nearest: int = who[side, 0, winner]
    for place in range(k - 1):
        best[side, place, winner] = best[side, place + 1, winner]
        who[side, place, winner] = who[side, place + 1, winner]
    best[side, k - 1, winner] = math.inf
    who[side, k - 1, winner] = -1
    return nearest


@kernel(WARP, "real[2] real[1] int i4[1] i4[3]")
def nearest(inner: Array, norms: Array, start: int, labels: Array, found: Array) -> None:
    """A warp takes a row. Each lane keeps sorted lists of its own columns, which are merged."""
    best = cuda.shared.array((2, MOST_NEIGHBOURS, WARP), inner.dtype)
    who = cuda.shared.array((2, MOST_NEIGHBOURS, WARP), np.int32)
    k = found.shape[2]
    lane = cuda.threadIdx.x
    for i in range(cuda.blockIdx.x, len(inner), cuda.gridDim.x):
        for side in range(2):
            for place in range(k):
                best[side, place, lane] = math.inf
                who[side, place, lane] = -1
        own = labels[start + i]
        for j in range(lane, len(norms), WARP):
            distance = norms[j] - inner[i, j] - inner[i, j]
            side = 1 if labels[j] != own else 0
            if distance < best[side, k - 1, lane] and j != start + i:
                place = k - 1
                while place > 0 and best[side, place - 1, lane] > distance:
                    best[side, place, lane] = best[side, place - 1, lane]
                    who[side, place, lane] = who[side, place - 1, lane]
                    place -= 1
                best[side, place, lane] = distance
                who[side, place, lane] = j
        cuda.syncthreads()
        for side in range(lane, 2, WARP):
            for place in range(k):
                found[i, side, place] = _pop_nearest(best, who, side, k)
        cuda.syncthreads()
