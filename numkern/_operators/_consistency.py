"""Checking that a user's kernel gives an entry the same value in every call."""

import numpy as np

from .._blocks import spaced_rows
from .._typing import Matrix
from ..backends import Backend, to_host
from ._evaluation import KernelSet
from ._fixed import FixedKernel

_ROWS = 32
_SIDE = 3  # of the block that is computed again; so few rows have statistics of their own
_AGREEMENT = 1e-3  # of the largest entry; calls of other shapes may round otherwise, in float32


def check_consistent(name: str, kernel: FixedKernel, X: Matrix, backend: Backend) -> None:
    """Refuse a kernel whose entries on some rows of X change with the other rows of a call."""
    if kernel.pairwise.proven:
        return
    X = to_host(X[spaced_rows(X.shape[0], _ROWS)])
    kernels = KernelSet.of([kernel], X, backend.host)
    prepared = kernels.prepare(X)
    K = kernels.matrix(np.ones(1), prepared, prepared)
    side = min(_SIDE, (len(K) + 1) // 2)
    left = slice(side)
    right = slice(-side - 1, None)
    block = kernels.matrix(np.ones(1), prepared[left], prepared[right])
    error = _AGREEMENT * np.abs(K).max()
    if not np.isfinite(error):  # callers report an overflow
        return
    if np.abs(block - K[left, right]).max() > error:
        raise ValueError(
            f"Kernel {name} gives the same two rows different values in different calls. No value "
            "may depend on the other rows of a call, as it does under a width or a scaling that "
            "is taken from them. Give gamma as a number, or scale X beforehand."
        )
    if np.abs(kernels.diag(prepared)[0] - K.diagonal()).max() > error:
        raise ValueError(
            f"Kernel {name} gives different values of k(x, x) in different calls. Its diag must "
            "match its matrix."
        )
