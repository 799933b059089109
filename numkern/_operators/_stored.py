"""A pairwise quantity that is already in memory."""

from dataclasses import dataclass

import numpy as np

from .._typing import Array, Matrix
from ..backends import Backend, on_gpu, to_host
from ._pairwise import Evaluator, tile_from_host


@dataclass
class StoredOnDevice(Evaluator):
    """A matrix of float64 on the device. Its prepared rows are positions in it."""

    matrix: Array
    backend: Backend

    def prepare(self, X: Matrix) -> Matrix:
        return np.arange(X.shape[0])

    def tile(self, A: Matrix, B: Matrix) -> Array:
        return self.backend.take(self.matrix, A, B)

    def diag(self, A: Matrix) -> Array:
        return to_host(self.matrix.diagonal())[A].astype(np.float64)


class CallersMatrix(StoredOnDevice):
    """The caller's own matrix, of any type and strides, which is read in place."""

    def tile(self, A: Matrix, B: Matrix) -> Array:
        if on_gpu(self.matrix):
            put = self.backend.put
            return put(self.matrix[put(A)[:, None], put(B)], np.float64)
        return tile_from_host(self._take, A, B, self.backend)

    def _take(self, A: Array, B: Array) -> Array:
        if self.matrix.dtype == np.float16:  # compiled loops cannot read it
            return self.matrix[np.ix_(A, B)].astype(np.float64)
        return self.backend.host.take(self.matrix, A, B)
