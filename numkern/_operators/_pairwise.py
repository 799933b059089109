"""The pairwise quantities from which kernels are made: the costly part, which kernels share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from .._blocks import blocks
from .._inputs import Columns, Domain, Table, canonical, row_floats, take_columns
from .._memory import FLOAT
from .._state import Record, Registry, as_array, as_tuple, check_fields, require
from .._typing import Array, Matrix
from ..backends import Backend, to_host
from ._column_values import ColumnValues

PAIRWISE = Registry()

# A tile copies its sparse rows, and sorts their entries by column or makes a few columns dense.
_SPARSE_TILE_COPIES = 3

TOO_LARGE = "X is too large: its squares overflow float64. Scale it down."
NOT_SHIFT_INVARIANT = (
    "basis='fourier' needs a shift-invariant kernel in its plain form: RBF, AnisotropicRBF, Matern "
    "or Laplacian, and no sum, product or multiple. Use basis='nystroem' for the others."
)


class Evaluator(ABC):
    """Computes one pairwise quantity on one backend, a tile at a time.

    Prepared rows have a `shape` and can be indexed. They are on the device, unless only the host
    can use them: sparse ones, for example.
    """

    @abstractmethod
    def prepare(self, X: Matrix) -> Any:
        """Return what `tile` needs of each row."""

    @abstractmethod
    def tile(self, A: Any, B: Any) -> Array:
        """Return the quantity between prepared rows, in fresh C-ordered float64 on the device."""

    @abstractmethod
    def diag(self, A: Any) -> Array:
        """Return the quantity between each prepared row and itself, on the host or the device."""

    def origin_shift(self, A: Any, center: ColumnValues | None) -> Array:
        """Return each row's part of what a tile lacks to be an inner product about `center`."""
        return np.zeros(A.shape[0])

    def worth_storing(self, A: Any) -> bool:
        """Return whether fetching a tile of these rows is faster than computing it again."""
        return True


class Pairwise(ABC):
    """Describes a pairwise quantity. Kernels on equal ones share a computation, so it hashes."""

    #: A distance is this times the quantity, plus the two rows' quantities with themselves.
    distance_factor: ClassVar[float] = -2.0

    @abstractmethod
    def evaluator(self, reference: Matrix, backend: Backend) -> Evaluator:
        """Return an evaluator for tiles of which one side is rows of `reference`."""

    def prepared_bytes(self, X: Matrix) -> float:
        """Return about how much memory the rows of X take once they are prepared."""
        return float64_bytes(X)

    @property
    def proven(self) -> bool:
        """Whether its kernels are positive semi-definite by construction, and need no check."""
        return True

    def tells_apart(self, X: Matrix) -> bool | None:
        """Return whether the rows differ in what it reads, or None if only its values can tell."""
        return None

    def working_floats(self, X: Matrix) -> int:
        """Return the floats that a tile makes of each of its rows on the way."""
        return 0

    def frequencies(self, link: Any, width: int, count: int, random: Any) -> Array:
        """Draw `count` columns from the Fourier transform of the kernel under `link`."""
        raise ValueError(NOT_SHIFT_INVARIANT)

    def state(self) -> Record:
        """Return the fields to save. Only the classes in `PAIRWISE` are asked."""
        raise NotImplementedError


@dataclass(frozen=True)
class OnColumns(Pairwise):
    """A quantity of some columns of a numeric table."""

    columns: Columns = None

    def select(self, X: Matrix, backend: Backend | None = None) -> Matrix:
        """Return the columns that are read, in float64; if dense, on the device."""
        X = self.columns_of(X)
        if backend is not None and not sparse.issparse(X):
            X = backend.put(X)
        return canonical(X.astype(np.float64, copy=False))

    def columns_of(self, X: Matrix) -> Matrix:
        """Return the columns that are read, as they are."""
        return X if self.columns is None else take_columns(X, list(self.columns))

    def tells_apart(self, X: Matrix) -> bool:
        X = self.columns_of(X)
        return bool((X[1:] != X[:-1]).sum())

    def columns_read(self, width: int) -> int:
        """Return how many columns are read of a table that has `width`."""
        return width if self.columns is None else len(self.columns)

    def prepared_bytes(self, X: Matrix) -> float:
        return float64_bytes(X) * self.columns_read(X.shape[1]) / int(X.shape[1])

    def working_floats(self, X: Matrix) -> int:
        if sparse.issparse(X):
            return _SPARSE_TILE_COPIES * row_floats(X)
        return self.columns_read(X.shape[1])  # most loops take one side transposed

    def state(self) -> Record:
        return {"columns": as_array(self.columns)}

    @classmethod
    def restore(cls, saved: Record, domain: Domain) -> Self:
        """Undo `state`, for rows of that domain."""
        require(isinstance(domain, Table), "input")
        assert isinstance(domain, Table)
        check_fields(saved, {"columns": "index? read"}, {})
        columns = as_tuple(saved["columns"])
        require(columns is None or max(columns) < domain.width, "columns")
        return cls(columns)


def float64_bytes(X: Matrix) -> int:
    """Return the size of a copy of X in float64. A sparse entry takes an index too."""
    return int(FLOAT * (2 * X.nnz if sparse.issparse(X) else np.prod(X.shape)))


def tile_from_host(
    tile: Callable[[Matrix, Matrix], Array], A: Matrix, B: Matrix, backend: Backend
) -> Array:
    """Return a `tile` that only the host can compute, in pieces of the size that suits the host."""
    host = backend.host
    if host is backend:
        return tile(A, B)
    A = to_host(A)
    B = to_host(B)
    out = np.empty((A.shape[0], B.shape[0]))

    def task(parts: tuple[slice, slice]) -> None:
        out[parts] = tile(A[parts[0]], B[parts[1]])

    rows = blocks(len(out), host.tile_rows(host.tile_columns))
    host.run(task, product(rows, blocks(out.shape[1], host.tile_columns)))
    return backend.put(out)
