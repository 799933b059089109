"""Kernels that decay with a distance, and their gradients. `Backend` documents each."""

import math

from ..._typing import Array
from .._scalars import FAR, separation
from ._jit import BLOCK, cuda, kernel


@kernel(BLOCK, "real[3] real[3] int real[1] float int real[3]")
def decay(
    A: Array, B: Array, squared: bool, mismatch: Array, amplitude: float, lower: bool, out: Array
) -> None:
    real = out.dtype.type
    count, height, width = out.shape
    numbers = A.shape[1] - len(mismatch)
    for row in range(cuda.blockIdx.x, count * height, cuda.gridDim.x):
        k = row // height
        i = row % height
        for j in range(cuda.threadIdx.x, i + 1 if lower else width, BLOCK):
            distance = real(0)
            for q in range(numbers):
                distance += separation(A[k, q, i], B[k, q, j], squared)
            for q in range(numbers, A.shape[1]):
                if A[k, q, i] != B[k, q, j]:
                    distance += mismatch[q - numbers]
            out[k, i, j] = real(amplitude) * math.exp(-min(distance, real(FAR)))


@kernel(BLOCK, "f4[3] f8[3] f8[3]")
def weigh_pairs(K: Array, inverse: Array, U: Array) -> None:
    """Multiply K by inverse − UᵀU, below the diagonal."""
    count, columns, n = U.shape
    for row in range(cuda.blockIdx.x, count * n, cuda.gridDim.x):
        k = row // n
        i = row % n
        for j in range(cuda.threadIdx.x, i, BLOCK):
            weight = inverse[k, i, j]
            for c in range(columns):
                weight -= U[k, c, i] * U[k, c, j]
            K[k, i, j] *= weight


@kernel(BLOCK, "f4[3] int f4[1] f4[3] f8[2]")
def separation_sums(A: Array, squared: bool, mismatch: Array, weights: Array, out: Array) -> None:
    """Set out[q, k·n + j] to the sum down column j of matrix k, below the diagonal.

    The last row is a plain sum.
    """
    count, coordinates, n = A.shape
    numbers = coordinates - len(mismatch)
    first = cuda.blockIdx.x * BLOCK + cuda.threadIdx.x
    for item in range(first, len(out) * count * n, cuda.gridDim.x * BLOCK):
        q = item // (count * n)
        k = item // n % count
        j = item % n
        total = 0.0
        for i in range(j + 1, n):
            part = 1.0
            if q < numbers:
                part = separation(A[k, q, i], A[k, q, j], squared)
            elif q < coordinates:
                part = mismatch[q - numbers] if A[k, q, i] != A[k, q, j] else 0.0
            total += weights[k, i, j] * part
        out[q, k * n + j] = total
