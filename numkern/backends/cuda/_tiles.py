"""Kernels over tiles of kernel matrices. `Backend` documents what each computes.

They work in float64, on which the certificate rests. Long sums are cut into chunks, whose results
the backend adds up: atomic additions would round differently from run to run.
"""

import math

import numpy as np

from ..._typing import Array
from .._interface import EXP, POWER
from .._scalars import (
    chi2_term,
    clean_distance,
    halve_width,
    matern_argument,
    matern_polynomial,
    portable,
    separation,
    tanimoto_ratio,
)
from ._jit import BLOCK, cuda, kernel

#: The columns of one row that a block takes at a time.
STRIP = 4 * BLOCK
_KERNELS_AT_ONCE = 16  # whose sums fit in shared memory
_MAP = "f8[2] int float f8[1] f8[1] f8[1] f8[1] f8[1]"  # a tile, a KernelMap and two RowTerms


@portable
def strips(width: int) -> int:
    """Return the number of strips in a row."""
    return (width + STRIP - 1) // STRIP


@portable
def _strip(item: int, width: int) -> tuple[int, int, int]:
    """Return the row of a strip, and where its columns start and stop."""
    row = item // strips(width)
    first = (item - row * strips(width)) * STRIP
    return row, first, min(first + STRIP, width)


@portable
def _base(link: int, product: float, shifts: float, scales: float) -> float:
    return clean_distance(product, shifts) if link != POWER else (product + shifts) * scales


@portable
def _next_value(link: int, previous: float, parameter: float, base: float, value: float) -> float:
    """Turn the `value` at the `previous` parameter, at first 1 at 0, into that at the next."""
    if link == POWER:
        while previous < parameter:
            value = value * base
            previous = previous + 1
        return value
    if link != EXP:
        t = matern_argument(parameter * base)
        return matern_polynomial(link, t) * math.exp(-t)
    if previous > 0 and parameter == 4 * previous:
        return halve_width(value)
    return math.exp(-parameter * base)


@kernel(BLOCK, f"{_MAP} f8[1] f8[2] i8[1] int int")
def mix(
    tile: Array,
    link: int,
    factor: float,
    parameters: Array,
    left_shift: Array,
    left_scale: Array,
    right_shift: Array,
    right_scale: Array,
    weights: Array,
    out: Array,
    slots: Array,
    start: int,
    add: bool,
) -> None:
    height, width = tile.shape
    for item in range(cuda.blockIdx.x, height * strips(width), cuda.gridDim.x):
        i, first, stop = _strip(item, width)
        slot = slots[i]
        shift = left_shift[i]
        scale = left_scale[i]
        for j in range(first + cuda.threadIdx.x, stop, BLOCK):
            base = _base(link, factor * tile[i, j], shift + right_shift[j], scale * right_scale[j])
            previous = 0.0
            value = 1.0
            total = out[slot, start + j] if add else 0.0
            for t in range(len(weights)):
                value = _next_value(link, previous, parameters[t], base, value)
                previous = parameters[t]
                total = total + weights[t] * value
            out[slot, start + j] = total


@kernel(BLOCK, f"{_MAP} f8[1] int f8[3]")
def products(
    tile: Array,
    link: int,
    factor: float,
    parameters: Array,
    summed_shift: Array,
    summed_scale: Array,
    kept_shift: Array,
    kept_scale: Array,
    v: Array,
    transposed: bool,
    out: Array,
) -> None:
    """Set out[c, t] to vᵀK_t over the rows of chunk c, for the tile or for its transpose."""
    sums = cuda.shared.array((_KERNELS_AT_ONCE, BLOCK), tile.dtype)
    chunks, count, width = out.shape
    own = cuda.threadIdx.x
    for item in range(cuda.blockIdx.x, chunks * ((width + BLOCK - 1) // BLOCK), cuda.gridDim.x):
        chunk = item % chunks
        j = item // chunks * BLOCK + own
        if j >= width:
            continue
        shift = kept_shift[j]
        scale = kept_scale[j]
        for first in range(0, count, _KERNELS_AT_ONCE):
            some = min(count - first, _KERNELS_AT_ONCE)
            for t in range(some):
                sums[t, own] = 0.0
            for i in range(chunk * len(v) // chunks, (chunk + 1) * len(v) // chunks):
                product = factor * (tile[j, i] if transposed else tile[i, j])
                base = _base(link, product, summed_shift[i] + shift, summed_scale[i] * scale)
                previous = 0.0
                value = 1.0
                weight = v[i]
                for t in range(some):
                    value = _next_value(link, previous, parameters[first + t], base, value)
                    previous = parameters[first + t]
                    sums[t, own] += weight * value
            for t in range(some):
                out[chunk, first + t, j] = sums[t, own]


@kernel(BLOCK, "int int f8[2] f8[2] f8[2]")
def distances(chi2: bool, squared: bool, A: Array, columns: Array, out: Array) -> None:
    """`columns` is Bᵀ, so that neighbouring threads read neighbouring values."""
    height, width = out.shape
    for item in range(cuda.blockIdx.x, height * strips(width), cuda.gridDim.x):
        i, first, stop = _strip(item, width)
        for j in range(first + cuda.threadIdx.x, stop, BLOCK):
            total = 0.0
            for d in range(len(columns)):
                a = A[i, d]
                b = columns[d, j]
                total += chi2_term(a, b) if chi2 else separation(a, b, squared)
            out[i, j] = total


@kernel(BLOCK, "u8[2] u8[2] f8[2]")
def tanimoto(A: Array, words: Array, out: Array) -> None:
    """`words` is Bᵀ, so that neighbouring threads read neighbouring values."""
    height, width = out.shape
    for item in range(cuda.blockIdx.x, height * strips(width), cuda.gridDim.x):
        i, first, stop = _strip(item, width)
        for j in range(first + cuda.threadIdx.x, stop, BLOCK):
            both = np.int64(0)
            either = np.int64(0)
            for d in range(len(words)):
                both += np.int64(cuda.popc(A[i, d] & words[d, j]))
                either += np.int64(cuda.popc(A[i, d] | words[d, j]))
            out[i, j] = tanimoto_ratio(both, either)


@kernel(BLOCK, "f8[2] i8[1] i8[1] f8[2]")
def take(matrix: Array, rows: Array, columns: Array, out: Array) -> None:
    for item in range(cuda.blockIdx.x, len(rows) * strips(len(columns)), cuda.gridDim.x):
        i, first, stop = _strip(item, len(columns))
        for j in range(first + cuda.threadIdx.x, stop, BLOCK):
            out[i, j] = matrix[rows[i], columns[j]]


@kernel(BLOCK, "f8[2] i8[1] f8[1] f8[2]")
def combine_rows(matrix: Array, slots: Array, v: Array, out: Array) -> None:
    """Set out[c] to the sum over chunk c of the slots."""
    chunks, width = out.shape
    for item in range(cuda.blockIdx.x, chunks * strips(width), cuda.gridDim.x):
        chunk, first, stop = _strip(item, width)
        for j in range(first + cuda.threadIdx.x, stop, BLOCK):
            total = 0.0
            for k in range(chunk * len(v) // chunks, (chunk + 1) * len(v) // chunks):
                total += v[k] * matrix[slots[k], j]
            out[chunk, j] = total
