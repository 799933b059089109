"""Telling a kernel matrix with rounded entries from a matrix that is no kernel."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import eigvalsh

from ._typing import Array
from ._warnings import warn

# Errors of single entries, relative to the largest one.
_FLOAT64_ERROR = 1e-13  # of the arithmetic that made the matrix
_SIX_DIGITS = 1e-5
_FOUR_DIGITS = 1e-4

_DECIMALS = 4
_LARGEST_DEFECT = 0.1  # of the largest entry: to add more than this would be no small repair
# The repair leaves the least eigenvalue as far above zero as it was below. At zero, a basis would
# magnify the rounding of new rows without bound.
_OVERSHOOT = 2
# The identity separates any labels, so a kernel can win weight by its jitter alone. These are the
# largest shares that it may have of a kernel's squared diameter, and of a solution.
_SHARE_OF_DIAMETER = 0.05
_SHARE_OF_SOLUTION = 0.1


def is_semidefinite(K: Array, error: float) -> bool:
    """Return whether K is positive semi-definite but for independent errors of that size."""
    try:
        factor = np.linalg.cholesky(K + error * np.sqrt(len(K)) * np.eye(len(K)))
    except np.linalg.LinAlgError:
        return False
    return bool(np.isfinite(factor.diagonal()).all())  # OpenBLAS reports success on NaN pivots


def check_semidefinite(name: str, K: Array) -> None:
    """Require a symmetric positive semi-definite matrix, up to entries rounded to six digits."""
    size = np.abs(K).max()
    if size == 0:
        return
    _check_symmetric(name, K, 2 * _SIX_DIGITS * size)
    if not is_semidefinite(K / size, _SIX_DIGITS):
        raise _indefinite(name, np.linalg.eigvalsh(K)[0])


def solver_jitter(name: str, K: Array, diagonal: Array) -> float:
    """Like `repairing_jitter`, for a convex solver, which bears the defect of six digits as it is.

    A matrix is refused if its repair would drown what it says about the rows.
    """
    jitter = repairing_jitter(name, K, diagonal)
    if jitter == 0 or _holds_to_six_digits(K):
        return 0.0
    own = K.diagonal()
    squared_diameter = (own[:, None] + own - 2 * K).max()
    if jitter > _SHARE_OF_DIAMETER * squared_diameter:
        raise ValueError(
            f"{name} is not positive semi-definite, and varies too little to be repaired: that "
            f"would add {jitter:.2g} to its diagonal, and its largest squared distance is "
            f"{squared_diameter:.2g}. Compute it with more digits, or leave it out."
        )
    return jitter


def warn_of_jitter(names: Sequence[str], parts: Array, whole: float) -> None:
    """Warn if a solution rests on jitter, given each kernel's jitter's part of some `whole`."""
    if parts.sum() > _SHARE_OF_SOLUTION * whole:
        name = names[int(parts.argmax())]
        warn(
            f"Kernel {name} is rounded, and the jitter that repairs it makes up "
            f"{parts.sum() / whole:.0%} of the solution, so the weights and predictions may be far "
            "from the exact kernel's. Compute it with more digits, or lower C."
        )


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


def _holds_to_six_digits(K: Array) -> bool:
    size = np.abs(K).max()
    return bool(size == 0) or is_semidefinite((K + K.T) / (2 * size), _SIX_DIGITS)


def _check_symmetric(name: str, K: Array, error: float) -> None:
    if np.abs(K - K.T).max() > error:
        raise ValueError(f"{name} is not symmetric; use (K + K.T) / 2 if that is what you mean.")


def _indefinite(name: str, eigenvalue: float) -> ValueError:
    return ValueError(
        f"{name} is not positive semi-definite: it has an eigenvalue of {eigenvalue:.3g} or less. "
        "Clip its negative eigenvalues, or use another kernel."
    )
