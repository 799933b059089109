"""Kernels that decay with a distance, and their gradients. `Backend` documents each.

Points are columns, so that every inner loop runs along a row and vectorises.
"""

import numpy as np

from ..._typing import Array
from .._scalars import FAR, separation
from ._jit import exp_minus, jit


@jit
def _distances_from(A: Array, i: int, B: Array, squared: bool, mismatch: Array, row: Array) -> None:
    """Fill `row`, taking four coordinates in each pass over it."""
    row[:] = 0
    numbers = len(A) - len(mismatch)
    whole = numbers // 4 * 4
    for q in range(0, whole, 4):
        a0 = A[q, i]
        a1 = A[q + 1, i]
        a2 = A[q + 2, i]
        a3 = A[q + 3, i]
        b0 = B[q]
        b1 = B[q + 1]
        b2 = B[q + 2]
        b3 = B[q + 3]
        if squared:
            for j in range(len(row)):
                row[j] += (
                    (b0[j] - a0) ** 2 + (b1[j] - a1) ** 2 + (b2[j] - a2) ** 2 + (b3[j] - a3) ** 2
                )
        else:
            for j in range(len(row)):
                row[j] += abs(b0[j] - a0) + abs(b1[j] - a1) + abs(b2[j] - a2) + abs(b3[j] - a3)
    for q in range(whole, numbers):
        a = A[q, i]
        b = B[q]
        for j in range(len(row)):
            row[j] += separation(a, b[j], squared)
    zero = row.dtype.type(0)
    for q in range(numbers, len(A)):
        a = A[q, i]
        b = B[q]
        step = mismatch[q - numbers]
        for j in range(len(row)):
            row[j] += step if b[j] != a else zero


@jit
def decay(
    A: Array,
    B: Array,
    squared: bool,
    mismatch: Array,
    amplitude: float,
    lower: bool,
    out: Array,
    start: int,
    stop: int,
) -> None:
    """Fill the rows of `out` from `start` to `stop`."""
    for i in range(start, stop):
        row = out[i, : i + 1 if lower else B.shape[1]]
        _distances_from(A, i, B, squared, mismatch, row)
        for j in range(len(row)):
            distance = np.float64(row[j])
            row[j] = amplitude * exp_minus(distance if distance < FAR else FAR)


@jit
def decay_sums(
    A: Array,
    squared: bool,
    mismatch: Array,
    K: Array,
    inverse: Array,
    U: Array,
    out: Array,
    start: int,
    stop: int,
) -> None:
    """Add the sums over the rows from `start` to `stop` to `out`."""
    weights = np.empty(len(K), K.dtype)
    zero = K.dtype.type(0)
    numbers = len(A) - len(mismatch)
    for i in range(start, stop):
        for j in range(i):
            weights[j] = inverse[i, j]
        for u in U:
            own = u[i]
            for j in range(i):
                weights[j] -= own * u[j]
        plain = zero
        for j in range(i):
            weights[j] *= K[i, j]
            plain += weights[j]
        out[-1] += plain
        for q in range(len(A)):
            a = A[q, i]
            b = A[q]
            total = zero
            if q >= numbers:
                for j in range(i):
                    total += weights[j] if b[j] != a else zero
                total *= mismatch[q - numbers]
            elif squared:
                for j in range(i):
                    total += weights[j] * (b[j] - a) ** 2
            else:
                for j in range(i):
                    total += weights[j] * abs(b[j] - a)
            out[q] += total
