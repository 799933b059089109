"""Loops over pairs of embedded rows. `Backend` documents each."""

import numpy as np

from ..._typing import Array
from ._jit import exp_minus, helper, jit

# Their factors lie in (1, 2], so the product cannot overflow.
_PAIRS_PER_LOGARITHM = 512
_NEGLIGIBLE_SLOPE = 1e-20  # it would only add slow subnormal floats


@jit
def pair_distances(E: Array, pairs: Array, out: Array) -> None:
    for k in range(len(pairs)):
        a = np.uint64(pairs[k, 0])
        b = np.uint64(pairs[k, 1])
        total = E.dtype.type(0)
        for d in range(E.shape[1]):
            difference = E[a, d] - E[b, d]
            total += difference * difference
        out[k] = total


@helper
def _logistic(
    distances: Array, signs: Array, scale: float, threshold: float, slopes: Array
) -> tuple[float, float, float]:
    linear = 0.0
    product = 1.0
    slope = 0.0
    curvature = 0.0
    for k in range(len(signs)):
        sign = signs[k]
        z = sign * (scale * distances[k] - threshold)
        small = exp_minus(abs(z))
        share = 1 / (1 + small)
        own = sign * share * (1.0 if z > 0 else small)
        slopes[k] = own
        linear += (z + abs(z)) / 2
        product *= 1 + small
        slope += own
        curvature += small * share * share
    return linear + np.log(product), slope, curvature


@jit
def logistic(
    distances: Array,
    signs: Array,
    bounds: Array,
    scale: float,
    thresholds: Array,
    slopes: Array,
    out: Array,
) -> None:
    """Add to `out`."""
    for g in range(len(thresholds)):
        for start in range(bounds[g], bounds[g + 1], _PAIRS_PER_LOGARITHM):
            part = slice(start, min(start + _PAIRS_PER_LOGARITHM, bounds[g + 1]))
            sums = _logistic(distances[part], signs[part], scale, thresholds[g], slopes[part])
            for k in range(3):
                out[k, g] += sums[k]


@jit
def pair_gradient(E: Array, pairs: Array, slopes: Array, out: Array) -> None:
    """Add to `out`."""
    for k in range(len(pairs)):
        if abs(slopes[k]) < _NEGLIGIBLE_SLOPE:
            continue
        a = np.uint64(pairs[k, 0])
        b = np.uint64(pairs[k, 1])
        slope = E.dtype.type(slopes[k])
        first = E[a]
        second = E[b]
        to_first = out[a]
        to_second = out[b]
        for d in range(len(first)):
            pull = slope * (first[d] - second[d])
            to_first[d] += pull
            to_second[d] -= pull


@jit
def nearest(inner: Array, norms: Array, start: int, labels: Array, found: Array) -> None:
    """Fill `found`, which starts at −1."""
    k = found.shape[2]
    best = np.empty((2, k))
    for i in range(len(inner)):
        best[:] = np.inf
        own = labels[start + i]
        row = inner[i]
        for j in range(len(row)):
            distance = norms[j] - row[j] - row[j]
            side = np.uint64(labels[j] != own)
            if distance < best[side, k - 1] and j != start + i:
                place = k - 1
                while place > 0 and best[side, place - 1] > distance:
                    best[side, place] = best[side, place - 1]
                    found[i, side, place] = found[i, side, place - 1]
                    place -= 1
                best[side, place] = distance
                found[i, side, place] = j
