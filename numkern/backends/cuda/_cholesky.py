"""Cholesky factors on a CUDA device, from its factorisation and its triangular solve."""

from dataclasses import dataclass

import numpy as np

from ..._typing import Array
from .._arrays import to_host
from ._devices import Device


@dataclass(frozen=True)
class DeviceCholesky:
    """Implements `Cholesky`."""

    factor: Array
    device: Device

    def solve(self, Y: Array) -> Array:
        solve = self.device.solve_lower
        halfway = solve(self.factor, self.device.put(Y, np.float32), False)
        return to_host(solve(self.factor, halfway, True))

    def log_determinant(self) -> float:
        return 2 * float(np.log(to_host(self.factor.diagonal())).sum(dtype=np.float64))

    def inverse(self) -> Array:
        inverse_factor = self._inverse_factor()
        return self.device.put(inverse_factor.T @ inverse_factor)

    def inverse_diagonal(self) -> Array:
        squares = self._inverse_factor()
        squares *= squares
        return to_host(squares.sum(axis=0, dtype=np.float64))

    def _inverse_factor(self) -> Array:
        identity = self.device.xp.eye(len(self.factor), dtype=np.float32)
        return self.device.solve_lower(self.factor, identity, False)
