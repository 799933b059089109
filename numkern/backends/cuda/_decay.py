"""Kernels that decay with a distance, and their gradients. `Backend` documents each."""

import math

from ..._typing import Array
from .._scalars import FAR, separation
from ._jit import BLOCK, cuda, kernel


@kernel(BLOCK, "real[2] real[2] int float int real[2]")
def decay(A: Array, B: Array, squared: bool, amplitude: float, lower: bool, out: Array) -> None:
    real = out.dtype.type
    for i in range(cuda.blockIdx.x, len(out), cuda.gridDim.x):
        for j in range(cuda.threadIdx.x, i + 1 if lower else out.shape[1], BLOCK):
            distance = real(0)
            for q in range(len(A)):
                distance += separation(A[q, i], B[q, j], squared)
            out[i, j] = real(amplitude) * math.exp(-min(distance, real(FAR)))


@kernel(BLOCK, "f4[2] f4[2] f4[2]")
def weigh_pairs(K: Array, inverse: Array, U: Array) -> None:
    """Multiply K by inverse − UᵀU, below the diagonal."""
    for i in range(cuda.blockIdx.x, len(K), cuda.gridDim.x):
        for j in range(cuda.threadIdx.x, i, BLOCK):
            weight = inverse[i, j]
            for c in range(len(U)):
                weight -= U[c, i] * U[c, j]
            K[i, j] *= weight


@kernel(BLOCK, "f4[2] int f4[2] f8[2]")
def separation_sums(A: Array, squared: bool, weights: Array, out: Array) -> None:
    """Set out[q, j] to the sum down column j, below the diagonal. The last row is a plain sum."""
    n = len(weights)
    first = cuda.blockIdx.x * BLOCK + cuda.threadIdx.x
    for item in range(first, len(out) * n, cuda.gridDim.x * BLOCK):
        q = item // n
        j = item % n
        total = 0.0
        for i in range(j + 1, n):
            total += weights[i, j] * (separation(A[q, i], A[q, j], squared) if q < len(A) else 1.0)
        out[q, j] = total
