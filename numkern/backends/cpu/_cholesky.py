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
_NOT_UNIT_DIAGONAL = _NOT_TRANSPOSED = b"N"
_TRANSPOSED = b"T"


class LapackCholesky:
    """Implements `Cholesky`, in the memory of the matrices."""

    def __init__(self, K: Array, noise: Array) -> None:
        count, n = noise.shape
        if K.dtype != np.float32 or not K.flags.c_contiguous or K.shape != (count, n, n):
            raise TypeError("K must be a C-ordered batch of square matrices of float32.")
        K.reshape(count, -1)[:, :: n + 1] += noise.astype(np.float32)
        self.failed = np.array([_lapack("spotrf", _LOWER, n, L, n) != 0 for L in K])
        self._factors = K

    def solve(self, Y: Array) -> Array:
        solutions = np.array(Y.mT, np.float32, order="C")
        for L, columns in zip(self._factors, solutions, strict=True):
            # For one column, these two are many times faster than spotrs.
            sizes = len(L), len(columns), L, len(L), columns, len(L)
            _lapack("strtrs", _LOWER, _TRANSPOSED, _NOT_UNIT_DIAGONAL, *sizes)
            _lapack("strtrs", _LOWER, _NOT_TRANSPOSED, _NOT_UNIT_DIAGONAL, *sizes)
        return solutions.mT

    def log_determinant(self) -> Array:
        pivots = self._factors.diagonal(axis1=1, axis2=2)
        return np.asarray(2 * np.log(pivots).sum(axis=1, dtype=np.float64))

    def inverse(self) -> Array:
        for L in self._factors:
            _lapack("spotri", _LOWER, len(L), L, len(L))
        return self._factors

    def inverse_diagonal(self, first: int = 0) -> Array:
        trailing = np.ascontiguousarray(self._factors[:, first:, first:])
        diagonals = np.zeros(trailing.shape[:2])
        for L, diagonal in zip(trailing, diagonals, strict=True):
            _lapack("strtri", _LOWER, _NOT_UNIT_DIAGONAL, len(L), L, len(L))
            _add_column_squares(L, diagonal)
        return diagonals


@jit
def _add_column_squares(lower: Array, out: Array) -> None:
    for i in range(len(lower)):
        for j in range(i + 1):
            out[j] += np.float64(lower[i, j]) ** 2


def _lapack(name: str, *arguments: bytes | int | Array) -> int:
    """Call a routine, whose arguments all go by reference, and return its last one, `info`."""
    info = _integer()()
    _routine(name, len(arguments) + 1)(*map(_reference, arguments), ctypes.byref(info))
    return info.value


def _reference(argument: bytes | int | Array) -> Any:
    if isinstance(argument, np.ndarray):
        return argument.ctypes.data
    return argument if isinstance(argument, bytes) else ctypes.byref(_integer()(argument))


@cache
def _integer() -> Any:
    """Return the type of LAPACK's integers, which depends on how SciPy was built."""
    # Its signatures may hide the width behind a typedef, so see how much of a slot it overwrites.
    version = np.full((3, 2), -1, np.int32)
    _routine("ilaver", 3)(*(slot.ctypes.data for slot in version))
    return ctypes.c_int32 if version[0, 1] == -1 else ctypes.c_int64


@cache
def _routine(name: str, arguments: int) -> Callable[..., None]:
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)(address)
