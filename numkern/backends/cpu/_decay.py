"""Kernels that decay with a distance, and their gradients. `Backend` documents each.

Points are columns, so that every inner loop runs along a row and vectorises. Memory bounds such a
pass, so it takes four coordinates at a time.
"""

import math

import numpy as np

from ..._typing import Array
from .._scalars import FAR, separation
from ._jit import exp_minus, helper, jit

_LN2 = np.float32(math.log(2))
_TAYLOR = tuple(np.float32(1 / math.factorial(k)) for k in reversed(range(8)))
_EXPONENT_BIAS = 127
_MANTISSA_BITS = 23


@helper
def _rough_exp_minus(x: np.float32) -> np.float32:
    """Return exp(−x) for 0 ≤ x ≤ `FAR`, in float32, which has twice the lanes of `exp_minus`."""
    halvings = np.int32(x / _LN2 + np.float32(0.5))
    rest = np.float32(halvings) * _LN2 - x
    value = np.float32(0)
    for coefficient in _TAYLOR:
        value = value * rest + coefficient
    power = np.int32((_EXPONENT_BIAS - halvings) << _MANTISSA_BITS).view(np.float32)
    return np.float32(value * power)


@helper
def _distances_from(A: Array, i: int, B: Array, squared: bool, mismatch: Array, row: Array) -> None:
    """Fill `row`."""
    zero = row.dtype.type(0)
    for j in range(len(row)):
        row[j] = zero
    numbers = len(A) - len(mismatch)
    whole = numbers // 4 * 4
    for q in range(0, whole, 4):
        a0 = A[q, i]
        a1 = A[q + 1, i]
        a2 = A[q + 2, i]
        a3 = A[q + 3, i]
        for j in range(len(row)):
            row[j] += (
                separation(a0, B[q, j], squared)
                + separation(a1, B[q + 1, j], squared)
                + separation(a2, B[q + 2, j], squared)
                + separation(a3, B[q + 3, j], squared)
            )
    for q in range(whole, numbers):
        a = A[q, i]
        for j in range(len(row)):
            row[j] += separation(a, B[q, j], squared)
    for q in range(numbers, len(A)):
        a = A[q, i]
        step = mismatch[q - numbers]
        for j in range(len(row)):
            row[j] += step if B[q, j] != a else zero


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
    far = out.dtype.type(FAR)
    scale = out.dtype.type(amplitude)
    is_rough = out.itemsize == 4
    for i in range(start, stop):
        row = out[i, : i + 1 if lower else B.shape[1]]
        _distances_from(A, i, B, squared, mismatch, row)
        if is_rough:
            for j in range(len(row)):
                row[j] = scale * _rough_exp_minus(np.float32(row[j] if row[j] < far else far))
        else:
            for j in range(len(row)):
                row[j] = scale * exp_minus(np.float64(row[j] if row[j] < far else far))


@helper
def _add_separations(
    A: Array, i: int, squared: bool, mismatch: Array, weights: Array, out: Array
) -> None:
    """Add each coordinate's weighted sum over the points before i."""
    zero = weights.dtype.type(0)
    numbers = len(A) - len(mismatch)
    whole = numbers // 4 * 4
    for q in range(0, whole, 4):
        sum0 = sum1 = sum2 = sum3 = zero
        for j in range(i):
            sum0 += weights[j] * separation(A[q, i], A[q, j], squared)
            sum1 += weights[j] * separation(A[q + 1, i], A[q + 1, j], squared)
            sum2 += weights[j] * separation(A[q + 2, i], A[q + 2, j], squared)
            sum3 += weights[j] * separation(A[q + 3, i], A[q + 3, j], squared)
        out[q] += sum0
        out[q + 1] += sum1
        out[q + 2] += sum2
        out[q + 3] += sum3
    for q in range(whole, numbers):
        total = zero
        for j in range(i):
            total += weights[j] * separation(A[q, i], A[q, j], squared)
        out[q] += total
    for q in range(numbers, len(A)):
        total = zero
        for j in range(i):
            weight = weights[j]
            total += weight if A[q, j] != A[q, i] else zero
        out[q] += total * mismatch[q - numbers]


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
    for i in range(start, stop):
        for j in range(i):
            weights[j] = inverse[i, j]
        for t in range(len(U)):
            own = U[t, i]
            for j in range(i):
                weights[j] -= own * U[t, j]
        plain = K.dtype.type(0)
        for j in range(i):
            weights[j] *= K[i, j]
            plain += weights[j]
        out[-1] += plain
        _add_separations(A, i, squared, mismatch, weights, out)
