"""Telling a kernel matrix with rounded entries from a matrix that is no kernel."""

import numpy as np
from scipy.linalg import eigvalsh

from ._typing import Array

# Errors of single entries, relative to the largest one.
_FLOAT64_ERROR = 1e-13  # of the arithmetic that made the matrix
_SIX_DIGITS = 1e-5
_FOUR_DIGITS = 1e-4

_DECIMALS = 4
_LARGEST_DEFECT = 0.1  # of the largest entry: to add more than this would be no small repair
# The repair leaves the least eigenvalue as far above zero as it was below. At zero, a basis would
# magnify the rounding of new rows without bound.
_OVERSHOOT = 2


def is_semidefinite(K: Array, error: float) -> bool:
    """Return whether K is positive semi-definite but for independent errors of that size."""
    try:
        np.linalg.cholesky(K + error * np.sqrt(len(K)) * np.eye(len(K)))
    except np.linalg.LinAlgError:
        return False
    return True


def check_semidefinite(name: str, K: Array) -> None:
    """Require a symmetric positive semi-definite matrix, up to entries rounded to six digits."""
    size = np.abs(K).max()
    if size == 0:
        return
    _check_symmetric(name, K, 2 * _SIX_DIGITS * size)
    if not is_semidefinite(K / size, _SIX_DIGITS):
        raise _indefinite(name, np.linalg.eigvalsh(K)[0])


def repairing_jitter(name: str, K: Array, diagonal: Array) -> float:
    """Return the multiple of the identity that undoes the harm of rounding, or refuse the matrix.

    K is a kernel matrix, or its block on a sample of the rows; `diagonal` covers all rows.
    """
    size = max(np.abs(K).max(), np.abs(diagonal).max())
    if size == 0:
        return 0.0
    rounded = np.allclose(K, K.round(_DECIMALS), rtol=np.finfo(np.float32).eps, atol=0)
    step = 10.0**-_DECIMALS if rounded else 0.0

    def tolerance(n: int) -> float:
        # Independent errors add up like √n. Those of repeated rows, which round alike, like n.
        defect = max(_FOUR_DIGITS * size * np.sqrt(n), n * step / 2)
        return float(min(defect, _LARGEST_DEFECT * size))

    _check_symmetric(name, K, min(2 * max(_SIX_DIGITS * size, step), _LARGEST_DEFECT * size))
    symmetric = (K + K.T) / (2 * size)
    least = float(diagonal.min())
    if not is_semidefinite(symmetric, _FLOAT64_ERROR):
        least = min(least, size * float(eigvalsh(symmetric, subset_by_index=(0, 0))[0]))
    if least < -tolerance(len(K)):
        raise _indefinite(name, least)
    if least > -_FLOAT64_ERROR * size:
        return 0.0
    return _OVERSHOOT * min(-least * len(diagonal) / len(K), tolerance(len(diagonal)))


def _check_symmetric(name: str, K: Array, error: float) -> None:
    if np.abs(K - K.T).max() > error:
        raise ValueError(f"{name} is not symmetric; use (K + K.T) / 2 if that is what you mean.")


def _indefinite(name: str, eigenvalue: float) -> ValueError:
    return ValueError(
        f"{name} is not positive semi-definite: it has an eigenvalue of {eigenvalue:.3g} or less. "
        "Clip its negative eigenvalues, or use another kernel."
    )
