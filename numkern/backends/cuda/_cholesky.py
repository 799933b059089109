"""Cholesky factors in float64 on a CUDA device, from its factorisation and its triangular solve."""

from contextlib import suppress

import numpy as np

from ..._typing import Array
from .._arrays import to_host
from ._devices import Device


class DeviceCholesky:
    """Implements `Cholesky`.

    The libraries' batched routines are meant for many small matrices. A batch of one, which may be
    large, goes to the plain ones.
    """

    def __init__(self, K: Array, noise: Array, device: Device) -> None:
        self._device = device
        count, n = noise.shape
        K = K.astype(np.float64, order="C")
        K.reshape(count, -1)[:, :: n + 1] += device.put(noise, np.float64)
        self._factors = self._factorize(K)
        # This also catches a NaN that the library let through.
        self.failed: Array = ~to_host(device.xp.isfinite(self._pivots()).all(axis=1))

    def solve(self, Y: Array) -> Array:
        return self._solve_lower(self._solve_lower(Y.astype(np.float64), False), True)

    def log_determinant(self) -> Array:
        logarithms: Array = 2 * self._device.xp.log(self._pivots()).sum(axis=1)
        return logarithms

    def inverse(self) -> Array:
        inverse_factors = self._invert()
        return self._device.put(inverse_factors.mT @ inverse_factors)

    def inverse_diagonal(self, first: int = 0) -> Array:
        self._factors = self._device.xp.ascontiguousarray(self._factors[:, first:, first:])
        squares = self._invert()
        squares *= squares
        diagonals: Array = squares.sum(axis=1)
        return diagonals

    def _factorize(self, K: Array) -> Array:
        """Return the factors, with NaN for those that fail. K may be overwritten."""
        if len(K) > 1:
            with suppress(np.linalg.LinAlgError):  # which does not say whose it is
                return self._device.cholesky(K)
        for matrix in K:
            try:
                matrix[...] = self._device.cholesky(matrix)
            except np.linalg.LinAlgError:
                matrix[...] = np.nan
        return K

    def _pivots(self) -> Array:
        return self._factors.diagonal(axis1=1, axis2=2)

    def _solve_lower(self, B: Array, transposed: bool) -> Array:
        if len(B) > 1:
            return self._device.solve_lower(self._factors, B, transposed)
        return self._device.solve_lower(self._factors[0], B[0], transposed)[None]

    def _invert(self) -> Array:
        """Return the factors' inverses, and let go of the factors."""
        xp = self._device.xp
        shape = self._factors.shape
        inverses = self._solve_lower(xp.broadcast_to(xp.eye(shape[1]), shape), False)
        del self._factors
        return inverses
