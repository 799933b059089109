"""Proving a matrix positive semi-definite, up to a small multiple of the identity."""

from collections.abc import Callable

import numpy as np
from scipy.linalg.lapack import dpotrf

from .._blocks import blocks
from .._typing import Array
from ._intervals import UNDERFLOW, roundings

_GROWTH = 30  # of a shift that was too small
_LARGEST_SHIFT = 1e-4  # times √n times the diagonal: the defect of entries rounded to four digits


def proven_shift(
    values: Callable[[Array, Array], Array], n: int, jitter: float, name: str, block: int
) -> float:
    """Return a δ such that K + (jitter + δ)·I is positive semi-definite, or refuse K.

    If Cholesky's method runs through on A in floating point, its factor is exact for a matrix
    within γ_(n+1)·trace(A) of A in the spectral norm (Demmel; Rump, 2006). The count is doubled
    here, for blocked codes and for the rounding of the entries of A.
    """
    rows = np.arange(n)
    A = np.empty((n, n))
    shift = 0.0
    while True:
        for part in blocks(n, block):
            A[part] = values(rows[part], rows)
        size = float(np.abs(A.diagonal()).max())
        shift = _GROWTH * shift or roundings(n) * size + UNDERFLOW
        A.flat[:: n + 1] += jitter + shift
        trace = np.abs(A.diagonal()).sum()
        factor, failed = dpotrf(A.T, overwrite_a=True, clean=False)
        # OpenBLAS reports success on NaN pivots, and any NaN or infinity reaches a pivot.
        if not failed and np.isfinite(factor.diagonal()).all():
            return float(shift + roundings(2 * n + 8) * trace + n * UNDERFLOW)
        if not shift <= _LARGEST_SHIFT * np.sqrt(n) * size < np.inf:
            raise ValueError(f"Kernel {name} is not positive semi-definite, so no bound holds.")
