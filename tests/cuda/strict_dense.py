"""The stand-in's products and factors, on NumPy arrays, with the copies that CuPy 14 makes.

A copy is charged to the pool together with the result, and both are then let go.
"""

import numpy as np
import scipy.linalg

from tests.cuda import strict_memory


def _charge(*sizes):
    return [strict_memory.alloc(size) for size in sizes]


def matmul(A, B):
    """CuPy casts the operands. Those of a batched product it also makes contiguous."""
    product = A @ B
    is_batch = max(A.ndim, B.ndim) > 2
    copied = [
        X for X in (A, B) if X.dtype != product.dtype or (is_batch and not X.flags.c_contiguous)
    ]
    _charge(*(X.size * product.itemsize for X in copied), product.nbytes)
    return product


def cholesky(K):
    """A batch fails as a whole. Its factors are the lower triangles of a copy, through a mask."""
    if K.ndim == 2:
        return np.ascontiguousarray(scipy.linalg.cholesky(K, lower=True, check_finite=False))
    _charge(K.nbytes, K[0].size, K.nbytes)
    return np.array([cholesky(matrix) for matrix in K])


def solve_triangular(A, B, trans, lower):
    """CuPy copies one matrix into Fortran's order, and a batch into C's. Results are Fortran's."""
    _charge(0 if A.flags["F" if A.ndim == 2 else "C"] else A.nbytes, B.size * A.itemsize)

    def solve(matrix, columns):
        columns = columns.astype(matrix.dtype)
        return scipy.linalg.solve_triangular(matrix, columns, trans, lower, check_finite=False)

    if A.ndim == 2:
        return np.asfortranarray(solve(A, B))
    return np.array([solve(*pair).T for pair in zip(A, B, strict=True)], order="C").mT
