"""Loops over tiles of kernel matrices. `Backend` documents each."""

import numpy as np

from ..._typing import Array
from .._interface import EXP, POWER, KernelMap, RowTerms
from .._scalars import (
    chi2_term,
    clean_distance,
    halve_width,
    matern_argument,
    matern_polynomial,
    separation,
    tanimoto_ratio,
)
from ._jit import count_bits, exp_minus, helper, jit


@helper
def _start_row(
    row: Array, kernels: KernelMap, shift: float, scale: float, right: RowTerms, base: Array
) -> None:
    factor = kernels.factor
    shifts = right.shift
    scales = right.scale
    if kernels.link != POWER:
        for j in range(len(row)):
            base[j] = clean_distance(factor * row[j], shift + shifts[j])
    else:
        for j in range(len(row)):
            base[j] = (factor * row[j] + shift + shifts[j]) * (scale * scales[j])


@helper
def _next_kernel(link: int, previous: float, parameter: float, base: Array, values: Array) -> None:
    """Turn the `values` of the kernel with the `previous` parameter (0 if none) into the next."""
    if link == POWER:
        if previous == 0:
            for j in range(len(base)):
                values[j] = base[j]
            previous = 1.0
        for _ in range(int(parameter - previous)):
            for j in range(len(base)):
                values[j] *= base[j]
    elif link != EXP:
        for j in range(len(base)):
            t = matern_argument(parameter * base[j])
            values[j] = matern_polynomial(link, t) * exp_minus(t)
    elif previous > 0 and parameter == 4 * previous:
        for j in range(len(base)):
            values[j] = halve_width(values[j])
    else:
        for j in range(len(base)):
            values[j] = exp_minus(parameter * base[j])


@helper
def _coefficient(degree: float, kernels: KernelMap, weights: Array) -> float:
    total = 0.0
    for t in range(len(weights)):
        if kernels.parameters[t] == degree:
            total += weights[t]
    return total


@jit
def mix(
    tile: Array,
    kernels: KernelMap,
    left: RowTerms,
    right: RowTerms,
    weights: Array,
    out: Array,
    slots: Array,
    start: int,
    add: bool,
) -> None:
    width = tile.shape[1]
    base = np.empty(width)
    values = np.empty(width)
    is_cubic = kernels.link == POWER and kernels.parameters[-1] <= 3
    c1 = _coefficient(1.0, kernels, weights)
    c2 = _coefficient(2.0, kernels, weights)
    c3 = _coefficient(3.0, kernels, weights)
    for i in range(len(tile)):
        row = tile[i]
        shift = left.shift[i]
        scale = left.scale[i]
        target = out[slots[i]][start : start + width]
        if is_cubic:  # Horner's rule takes all degrees in one pass
            for j in range(width):
                b = (kernels.factor * row[j] + shift + right.shift[j]) * (scale * right.scale[j])
                target[j] = (target[j] if add else 0.0) + b * (c1 + b * (c2 + b * c3))
            continue
        _start_row(row, kernels, shift, scale, right, base)
        previous = 0.0
        started = add
        for t in range(len(weights)):
            weight = weights[t]
            if weight == 0:
                continue
            _next_kernel(kernels.link, previous, kernels.parameters[t], base, values)
            if started:
                for j in range(width):
                    target[j] += weight * values[j]
            else:
                for j in range(width):
                    target[j] = weight * values[j]
            previous = kernels.parameters[t]
            started = True


@jit
def products(
    tile: Array,
    kernels: KernelMap,
    left: RowTerms,
    right: RowTerms,
    u: Array,
    v: Array,
    by_row: Array,
    by_column: Array,
) -> None:
    """Fill `by_row`, and add to `by_column`."""
    height, width = tile.shape
    count = len(kernels.parameters)
    base = np.empty(width)
    values = np.empty(width)
    for i in range(height):
        _start_row(tile[i], kernels, left.shift[i], left.scale[i], right, base)
        previous = 0.0
        weight = u[i]
        for t in range(count):
            _next_kernel(kernels.link, previous, kernels.parameters[t], base, values)
            previous = kernels.parameters[t]
            total = 0.0
            column = by_column[t]
            for j in range(width):
                total += values[j] * v[j]
                column[j] += values[j] * weight
            by_row[t, i] = total


@jit
def distances(chi2: bool, squared: bool, A: Array, columns: Array, out: Array) -> None:
    """Add the distances to `out`. `columns` is Bᵀ, so that narrow data vectorises too."""
    # But for χ², the terms are so cheap that passes over `out` set the pace, so each takes four.
    whole = 0 if chi2 else len(columns) // 4 * 4
    for i in range(len(A)):
        target = out[i]
        for d in range(0, whole, 4):
            a0, a1, a2, a3 = A[i, d], A[i, d + 1], A[i, d + 2], A[i, d + 3]
            b0, b1, b2, b3 = columns[d], columns[d + 1], columns[d + 2], columns[d + 3]
            for j in range(len(target)):
                first = separation(a0, b0[j], squared) + separation(a1, b1[j], squared)
                second = separation(a2, b2[j], squared) + separation(a3, b3[j], squared)
                target[j] += first + second
        for d in range(whole, len(columns)):
            a = A[i, d]
            b = columns[d]
            for j in range(len(b)):
                target[j] += _term(chi2, squared, a, b[j])


@helper
def _term(chi2: bool, squared: bool, a: float, b: float) -> float:
    if chi2:
        return chi2_term(a, b)
    return separation(a, b, squared)


@jit
def sparse_distances(
    chi2: bool,
    squared: bool,
    left_values: Array,
    left_columns: Array,
    left_starts: Array,
    right_values: Array,
    right_columns: Array,
    right_starts: Array,
    width: int,
    out: Array,
) -> None:
    """Add the distances to `out`: over the right row's entries, then over the left one's others.

    Taking the shared columns' terms from the two rows' totals would be faster, but would cancel.
    """
    row = np.zeros(width)
    for i in range(len(out)):
        for k in range(left_starts[i], left_starts[i + 1]):
            row[left_columns[k]] = left_values[k]
        for j in range(out.shape[1]):
            total = 0.0
            for k in range(np.uint64(right_starts[j]), np.uint64(right_starts[j + 1])):
                total += _term(chi2, squared, row[np.uint64(right_columns[k])], right_values[k])
            out[i, j] += total
        for k in range(left_starts[i], left_starts[i + 1]):
            row[left_columns[k]] = 0
    for j in range(out.shape[1]):
        for k in range(right_starts[j], right_starts[j + 1]):
            row[right_columns[k]] = 1
        for i in range(len(out)):
            total = 0.0
            for k in range(np.uint64(left_starts[i]), np.uint64(left_starts[i + 1])):
                alone = left_values[k] * (1 - row[np.uint64(left_columns[k])])
                total += _term(chi2, squared, alone, 0.0)
            out[i, j] += total
        for k in range(right_starts[j], right_starts[j + 1]):
            row[right_columns[k]] = 0


@jit
def tanimoto(A: Array, words: Array, out: Array) -> None:
    """`words` is Bᵀ, so that the loops run along a row of the result."""
    width = words.shape[1]
    right_bits = np.zeros(width, np.int64)
    for word in words:
        for j in range(width):
            right_bits[j] += count_bits(word[j])
    both = np.empty(width, np.int64)
    for i in range(len(A)):
        both[:] = 0
        left_bits = 0
        for d in range(len(words)):
            own = A[i, d]
            if own == 0:
                continue
            word = words[d]
            left_bits += count_bits(own)
            for j in range(width):
                both[j] += count_bits(own & word[j])
        for j in range(width):
            out[i, j] = tanimoto_ratio(both[j], left_bits + right_bits[j] - both[j])


@jit
def take(matrix: Array, rows: Array, columns: Array, out: Array) -> None:
    consecutive = len(columns) > 0
    for j in range(len(columns)):
        consecutive &= columns[j] == columns[0] + j
    for i in range(len(rows)):
        source = matrix[rows[i]]
        target = out[i]
        if consecutive:  # which vectorises
            part = source[columns[0] :]
            for j in range(len(columns)):
                target[j] = part[j]
        else:
            for j in range(len(columns)):
                target[j] = source[np.uint64(columns[j])]


@jit
def combine_rows(matrix: Array, slots: Array, v: Array, out: Array) -> None:
    """Add to `out`, four rows at a time to keep several memory streams busy."""
    whole = len(slots) // 4 * 4
    for k in range(0, whole, 4):
        a = matrix[slots[k]]
        b = matrix[slots[k + 1]]
        c = matrix[slots[k + 2]]
        d = matrix[slots[k + 3]]
        va = v[k]
        vb = v[k + 1]
        vc = v[k + 2]
        vd = v[k + 3]
        for j in range(len(out)):
            out[j] += va * a[j] + vb * b[j] + vc * c[j] + vd * d[j]
    for k in range(whole, len(slots)):
        a = matrix[slots[k]]
        va = v[k]
        for j in range(len(out)):
            out[j] += va * a[j]
