"""Kernels that are a user's own code. They run on the host, and their results are checked."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from .._blocks import blocks
from .._inputs import dense
from .._typing import Array, Matrix
from ..backends import Backend, to_host
from ._pairwise import Evaluator, Pairwise, tile_from_host

# A diagonal is read from square blocks of this side, which trades calls against wasted entries.
_DIAGONAL_BLOCK = 64


@dataclass(frozen=True, eq=False)
class UserFunction(Pairwise):
    """``function(X, Y)`` on blocks of dense float64 rows or of objects; `diag` is optional."""

    name: str
    function: Callable[[Any, Any], Any]
    diag: Callable[[Any], Any] | None = None

    def evaluator(self, reference: Matrix, backend: Backend) -> Evaluator:
        return _Calls(self, backend)

    @property
    def proven(self) -> bool:
        return False

    def working_floats(self, X: Matrix) -> int:
        return X.shape[1] if sparse.issparse(X) else 0


def diagonal_of(function: Callable[[Any, Any], Any], X: Any, side: int = _DIAGONAL_BLOCK) -> Array:
    """Return the diagonal of ``function(X, X)``, without all of that matrix."""
    rows = X.shape[0] if hasattr(X, "shape") else len(X)
    parts = (X[part] for part in blocks(rows, side))
    return np.concatenate([dense(function(part, part)).diagonal() for part in parts])


@dataclass
class _Calls(Evaluator):
    user: UserFunction
    backend: Backend

    def prepare(self, X: Matrix) -> Matrix:
        X = to_host(X)
        return X if X.dtype == object else X.astype(np.float64, copy=False)

    def tile(self, A: Matrix, B: Matrix) -> Array:
        return tile_from_host(self._matrix, A, B, self.backend)

    def diag(self, A: Matrix) -> Array:
        size = self.backend.host.tile_rows(self.user.working_floats(A) + 1)
        if self.user.diag is None:
            return diagonal_of(self._matrix, A, min(size, _DIAGONAL_BLOCK))
        diagonals = []
        for part in blocks(A.shape[0], size):
            rows = dense(A[part])
            diagonals.append(self._checked(self.user.diag(rows), "diag(X)", (len(rows),)))
        return np.concatenate(diagonals)

    def _matrix(self, A: Matrix, B: Matrix) -> Array:
        values = self.user.function(dense(A), dense(B))
        return self._checked(values, "k(X, Y)", (A.shape[0], B.shape[0]))

    def _checked(self, values: Any, call: str, shape: tuple[int, ...]) -> Array:
        result = np.array(dense(values), dtype=np.float64, order="C")
        if result.shape != shape or not np.isfinite(result).all():
            fault = "NaN or infinity" if result.shape == shape else f"shape {result.shape}"
            raise ValueError(
                f"The kernel function {self.user.name} returned {fault}; {call} must return "
                f"finite values of shape {shape}, with an axis for each argument's rows."
            )
        return result
