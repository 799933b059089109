"""Cholesky factors in float32, by SciPy's LAPACK.

Its Python wrappers hold the GIL, so that threads could not factorise at the same time. Its Cython
entry points, called through ctypes, release it.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

from ..._typing import Array
from ._jit import jit

# LAPACK is column-major, so its upper triangle is the lower one of a C-ordered matrix.
_LOWER = b"U"
_NOT_UNIT_DIAGONAL = b"N"


class LapackCholesky:
    """Implements `Cholesky`, in the memory of the matrix."""

    def __init__(self, factor: Array) -> None:
        self._factor = factor

    @classmethod
    def of(cls, K: Array) -> "LapackCholesky | None":
        """Return the factor, or None if K is not positive definite."""
        if K.dtype != np.float32 or not K.flags.c_contiguous or K.shape != (len(K), len(K)):
            raise TypeError("K must be a square C-ordered matrix of float32.")
        return None if _lapack("spotrf", _LOWER, len(K), K, len(K)) else cls(K)

    def solve(self, Y: Array) -> Array:
        n = len(self._factor)
        columns = np.array(Y.T, np.float32, order="C").reshape(-1, n)
        _lapack("spotrs", _LOWER, n, len(columns), self._factor, n, columns, n)
        return columns.T.reshape(Y.shape)

    def log_determinant(self) -> float:
        return 2 * float(np.log(self._factor.diagonal()).sum(dtype=np.float64))

    def inverse(self) -> Array:
        n = len(self._factor)
        _lapack("spotri", _LOWER, n, self._factor, n)
        return self._factor

    def inverse_diagonal(self) -> Array:
        n = len(self._factor)
        _lapack("strtri", _LOWER, _NOT_UNIT_DIAGONAL, n, self._factor, n)
        out = np.zeros(n)
        _add_column_squares(self._factor, out)
        return out


@jit
def _add_column_squares(lower: Array, out: Array) -> None:
    for i in range(len(lower)):
        for j in range(i + 1):
            out[j] += np.float64(lower[i, j]) ** 2


def _lapack(name: str, *arguments: bytes | int | Array) -> int:
    """Call a routine, whose arguments all go by reference, and return its last one, `info`."""
    info = ctypes.c_int()
    _routine(name, len(arguments) + 1)(*map(_reference, arguments), ctypes.byref(info))
    return info.value


def _reference(argument: bytes | int | Array) -> Any:
    if isinstance(argument, np.ndarray):
        return argument.ctypes.data
    return argument if isinstance(argument, bytes) else ctypes.byref(ctypes.c_int(argument))


@cache
def _routine(name: str, arguments: int) -> Callable[..., None]:
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)(address)
