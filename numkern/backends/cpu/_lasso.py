"""An exact active-set lasso in Gram form, in the manner of Goldfarb and Idnani's QP method.

The atom that most violates optimality enters, while the active atoms move so as to stay
optimal; one whose coefficient reaches zero on the way leaves. `B` holds L⁻¹G[active] for the
Cholesky factor L of the active block. An atom that depends on the active ones pushes one of them
out before it enters, so a singular G needs no special care.

At alpha = 0, and if no atom has to leave, these are the steps of orthogonal matching pursuit.
"""

import numpy as np

from ..._typing import Array
from .._scalars import ACCEPTABLE, OPTIMAL, attraction, entry_step, lasso_steps
from ._jit import TAGS, helper, jit, larger, tag, untag


@helper
def _largest(c: Array, positive: bool) -> int:
    found = 0
    for start in range(0, len(c), TAGS):
        part = c[start : start + TAGS]
        best = 0.0
        for k in range(len(part)):
            best = larger(best, tag(attraction(part[k], positive), k))
        if attraction(part[untag(best)], positive) > attraction(c[found], positive):
            found = start + untag(best)
    return found


@helper
def _orthogonalise(G: Array, B: Array, size: int, j: int) -> None:
    """Set B[size] to the inner products of all atoms with the part of atom j that is new."""
    n = len(G)
    whole = size // 4 * 4
    row = B[size]
    own = G[j]
    for k in range(n):
        row[k] = own[k]
    for r in range(0, whole, 4):
        a = B[r]
        b = B[r + 1]
        c = B[r + 2]
        d = B[r + 3]
        wa = a[j]
        wb = b[j]
        wc = c[j]
        wd = d[j]
        for k in range(n):
            row[k] -= wa * a[k] + wb * b[k] + wc * c[k] + wd * d[k]
    for r in range(whole, size):
        a = B[r]
        wa = B[r, j]
        for k in range(n):
            row[k] -= wa * a[k]


@helper
def _express(B: Array, active: Array, size: int, j: int, z: Array) -> None:
    """Set z to the coefficients of atom j's projection on the active atoms.

    This back substitution goes by columns, as their updates do not wait for each other.
    """
    for r in range(np.uint64(size)):
        z[r] = B[r, np.uint64(j)]
    for step in range(size):
        s = np.uint64(size - 1 - step)
        column = active[s]
        share = z[s] / B[s, column]
        z[s] = share
        for r in range(s):
            z[r] -= share * B[r, column]


@helper
def _remove(B: Array, active: Array, size: int, place: int) -> None:
    """Drop an active atom, and make the factor triangular again by Givens rotations."""
    for r in range(place, size - 1):
        j = active[r + 1]
        active[r] = j
        upper = B[r]
        lower = B[r + 1]
        length = np.sqrt(upper[j] ** 2 + lower[j] ** 2)
        cos = upper[j] / length
        sin = lower[j] / length
        for k in range(len(upper)):
            upper[k], lower[k] = cos * upper[k] + sin * lower[k], cos * lower[k] - sin * upper[k]


@jit
def lasso(G: Array, H: Array, alpha: float, positive: bool, most: int, codes: Array) -> int:
    """Fill `codes`, which start at zero; return the number of rows that did not converge."""
    n = len(G)
    failed = 0
    keep_signs = positive or most == 0
    # Nothing bounds a pursuit's coefficients, so it must not chase the rounding of float32.
    optimal = ACCEPTABLE if most else OPTIMAL
    B = np.empty((n + 1, n))
    c = np.empty(n)
    z = np.empty(n)
    active = np.empty(n, np.uint64)
    for row in range(len(H)):
        a = codes[row]
        unit = 0.0
        for k in range(n):
            c[k] = H[row, k]
            unit = larger(unit, abs(c[k]))
        j = _largest(c, positive)
        sign = 1.0
        size = 0
        leaving = -1
        for _ in range(lasso_steps(n)):
            violation = attraction(c[j], positive) - alpha
            if leaving < 0:  # otherwise atom j is still on its way in
                if violation <= optimal * unit:
                    break
                sign = np.copysign(1.0, c[j])
            _orthogonalise(G, B, size, j)
            new = B[size]
            step = entry_step(violation, new[j], G[j, j], size < n)
            leaving = -1
            _express(B, active, size, j, z)
            for r in range(size - 1, -1, -1):
                speed = sign * z[r]
                value = a[active[r]]
                if keep_signs and speed * value > 0 and abs(value) < step * abs(speed):
                    step = value / speed
                    leaving = r
            if step == np.inf:
                break
            step *= sign
            a[j] += step
            for r in range(size):
                a[active[r]] -= step * z[r]
            for k in range(n):
                c[k] -= step * new[k]
            if leaving >= 0:
                a[active[leaving]] = 0.0
                _remove(B, active, size, leaving)
                size -= 1
            else:
                factor = 1 / np.sqrt(new[j])
                for k in range(n):
                    new[k] *= factor
                active[size] = j
                size += 1
                if size == most:
                    break
                j = _largest(c, positive)
        failed += attraction(c[j], positive) - alpha > ACCEPTABLE * unit
    return failed


@jit
def code_sums(codes: Array, features: Array, squares: Array, products: Array) -> float:
    n = codes.shape[1]
    total = 0.0
    used = np.empty(n + 1, np.uint64)
    for row in range(len(codes)):
        a = codes[row]
        source = features[row]
        size = 0
        for k in range(n):
            used[size] = k
            size += a[k] != 0
        for r in range(size):
            k = used[r]
            total += abs(a[k])
            for s in range(size):
                squares[k, used[s]] += a[k] * a[used[s]]
            target = products[k]
            weight = products.dtype.type(a[k])
            for d in range(len(source)):
                target[d] += weight * source[d]
    return total
