"""The kinds of X that kernels read: a numeric table, any objects, or the kernels' own values.

A fitted kernel holds its domain, which checks new rows and says what a model keeps of old ones.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from .._checks import shape_of, warn_of_mask
from .._state import Record, Registry, as_array, as_tuple, check_fields, require
from .._typing import Array, Matrix
from ..backends import on_gpu, to_host
from ._columns import ColumnIndex, Columns
from ._faults import blank_unread, column_index, lists_matrices, locate_fault, stack_fault
from ._labels import is_missing
from ._on_gpu import is_sound

DOMAINS = Registry()

# Converting X would copy it whole, so these types stay as they are. Any other becomes the first.
_NUMERIC: dict[str, Any] = {
    "accept_sparse": "csr",
    "dtype": [np.dtype(code) for code in "dfe?bBhHiIqQ"],
}
_CONSTANT_DIAGONAL = 1e-6  # the relative variation that is put down to rounding in float32


class Domain(ABC):
    """One kind of X."""

    @abstractmethod
    def check(self, X: Any, name: str = "X") -> Matrix:
        """Return new rows in a form that can be indexed by row, or refuse them."""

    def check_for(self, model: BaseEstimator, X: Any) -> Matrix:
        """Like `check`, and hold X to the column names on which `model` was fitted.

        Unlike there, an array on a GPU stays where it is.
        """
        return self.check(X)

    def is_like(self, other: "Domain | None") -> bool:
        """Return whether rows of the other domain have the form of this one's."""
        return type(other) is type(self)

    def rows_at(self, X: Matrix, positions: Array) -> Matrix:
        """Return what a model keeps of some training rows, beside their positions."""
        return to_host(X[positions])

    def reference(self, positions: Array, rows: Matrix) -> Matrix:
        """Return what stands for some training rows, when new ones are compared with them."""
        return rows

    def suits_gpu(self, X: Matrix) -> bool:
        """Return whether kernels read X faster from a copy on the GPU."""
        return False

    @abstractmethod
    def check_saved(self, name: str, reference: Any, count: int) -> None:
        """Require the field `name` of a file to be a `reference` for that many rows."""

    @abstractmethod
    def state(self) -> Record:
        """Return the fields to save."""

    @classmethod
    @abstractmethod
    def restore(cls, state: Record) -> Self:
        """Undo `state`, given the whole model's fields."""


@DOMAINS.tagged("table")
@dataclass(frozen=True)
class Table(Domain):
    """Dense or CSR rows, which must be finite numbers in the columns that are `read`."""

    width: int
    read: Columns = None

    @staticmethod
    def check_training(
        X: Any, read: Callable[[ColumnIndex], Columns], model: BaseEstimator | None = None
    ) -> Matrix:
        """Return the rows from which kernels are fixed, and record their columns in `model`."""
        if model is None:
            return _convert(to_host(X), partial(check_array, input_name="X", **_NUMERIC), read)
        return _convert(X, partial(validate_data, model, **_NUMERIC), read)

    def check(self, X: Any, name: str = "X") -> Matrix:
        validate = partial(check_array, input_name=name, **_NUMERIC)
        X = _convert(to_host(X), validate, lambda _: self.read)
        if X.shape[1] != self.width:
            raise ValueError(
                f"{name} has {X.shape[1]} columns, but the kernel expects {self.width}."
            )
        return X

    def check_for(self, model: BaseEstimator, X: Any) -> Matrix:
        validate = partial(validate_data, model, reset=False, **_NUMERIC)
        return _convert(X, validate, lambda _: self.read)

    def is_like(self, other: Domain | None) -> bool:
        return isinstance(other, Table) and other.width == self.width

    def suits_gpu(self, X: Matrix) -> bool:
        return not sparse.issparse(X)

    def check_saved(self, name: str, reference: Any, count: int) -> None:
        check_fields({name: reference}, {name: "rows n d"}, {"n": count, "d": self.width})

    def state(self) -> Record:
        return {"columns_read": as_array(self.read)}

    @classmethod
    def restore(cls, state: Record) -> Self:
        check_fields(state, {"n_features_in_": "index", "columns_read": "index? read"}, {})
        width = state["n_features_in_"]
        read = as_tuple(state["columns_read"])
        require(width > max(read or [0]), "n_features_in_")
        return cls(width, read)


@DOMAINS.tagged("objects")
@dataclass(frozen=True)
class Objects(Domain):
    """A sequence of anything, held as a one-dimensional array of objects."""

    def check(self, X: Any, name: str = "X") -> Matrix:
        if isinstance(X, str | bytes | Mapping | Set) or not hasattr(X, "__len__"):
            raise TypeError(
                f"{name} must be a sequence with one object for each row, such as a list; got a "
                f"{type(X).__name__}."
            )
        if sparse.issparse(X) or len(getattr(X, "shape", (1,))) != 1:
            X = _only_column(X, name)
        elif nw.dependencies.is_into_series(X):
            X = nw.from_native(X, series_only=True).to_list()
        if not len(X):
            raise ValueError(f"{name} has no rows (0 samples); it needs at least one.")
        objects = np.fromiter(X.tolist() if hasattr(X, "tolist") else X, object, len(X))
        for row, item in enumerate(objects):
            if is_missing(item):
                raise ValueError(f"{name} contains NaN or None at row {row}; drop such rows.")
        return objects

    def check_saved(self, name: str, reference: Any, count: int) -> None:
        # Of all objects, only strings are read by a kernel that can be saved.
        check_fields({name: reference}, {name: "text n"}, {"n": count})

    def state(self) -> Record:
        return {}

    @classmethod
    def restore(cls, state: Record) -> Self:
        return cls()


@DOMAINS.tagged("precomputed")
@dataclass(frozen=True)
class KernelValues(Domain):
    """The values of `count` kernels between each row and the `width` training rows."""

    width: int
    count: int
    #: k(x, x) of a single kernel, if it is the same for all training rows.
    diagonal: float | None = None

    @classmethod
    def check_training(
        cls, X: Any, n: int | None, model: BaseEstimator, several: bool
    ) -> tuple[Self, Array]:
        """Return the domain and the values among n rows, which may be of `several` kernels."""
        shape = _shape_of_values(X)
        n = shape[0] if n is None and shape else n
        if shape[:2] != (n, n) or (len(shape) == 3 and not several and shape[2] != 1):
            size = n or "rows"
            raise _wrong_shape(X, (size, size, "kernels") if several else (size, size))
        X = _convert(X, partial(validate_data, model, allow_nd=True, **_NUMERIC), most_axes=3)
        diagonals = np.atleast_2d(to_host(X.diagonal())).astype(np.float64)
        constant = np.ptp(diagonals) <= _CONSTANT_DIAGONAL * diagonals.max()
        return cls(len(X), len(diagonals), float(diagonals[0, 0]) if constant else None), X

    def check(self, X: Any, name: str = "X") -> Matrix:
        values = np.atleast_3d(check_array(X, allow_nd=True, input_name=name))
        if values.shape[2:] != (self.count,):
            raise ValueError(
                f"{name} must have shape (rows, columns, {self.count}), got {values.shape}."
            )
        return values

    def check_for(self, model: BaseEstimator, X: Any) -> Matrix:
        if (*_shape_of_values(X), 1)[1:3] != (self.width, self.count):
            stacked = self.count > 1 or len(_shape_of_values(X)) == 3
            raise _wrong_shape(X, ("rows", self.width, self.count)[: 3 if stacked else 2])
        validate = partial(validate_data, model, reset=False, allow_nd=True, **_NUMERIC)
        return _convert(X, validate, most_axes=3)

    def rows_at(self, X: Matrix, positions: Array) -> Matrix:
        return np.empty((0, 0))

    def reference(self, positions: Array, rows: Matrix) -> Matrix:
        return positions

    def check_diagonal(self, diag: Any, n: int) -> Array:
        """Return k(x, x) of n new rows, given the user's argument `diag`."""
        if diag is None:
            if self.diagonal is None:
                raise ValueError(
                    "This result needs k(x, x) of each new row, which a precomputed X lacks, and "
                    "the training diagonal is not constant. Pass those values as diag=."
                )
            return np.full(n, self.diagonal)
        diag = to_host(diag)
        if np.shape(diag) != (n,):
            raise ValueError(f"diag must have shape ({n},), like X; got {np.shape(diag)}.")
        values: Array = check_array(diag, ensure_2d=False, dtype=np.float64, input_name="diag")
        if values.min() < 0:
            raise ValueError("diag must not be negative, as it holds k(x, x).")
        return values

    def check_saved(self, name: str, reference: Any, count: int) -> None:
        check_fields({name: reference}, {name: "index n"}, {"n": count})
        require(reference.max() < self.width, name)

    def state(self) -> Record:
        return {"diagonal": self.diagonal}

    @classmethod
    def restore(cls, state: Record) -> Self:
        check_fields(state, {"n_features_in_": "index", "diagonal": "real?"}, {})
        return cls(state["n_features_in_"], len(state["term_weights"]), state["diagonal"])


def _convert(
    X: Any,
    validate: Callable[[Any], Matrix],
    read: Callable[[ColumnIndex], Columns] = lambda _: None,
    most_axes: int = 2,
) -> Matrix:
    """Validate X, but for the columns that are not `read`; name the column at fault."""
    warn_of_mask("X", X)
    if on_gpu(X):
        if is_sound(X, _NUMERIC["dtype"], most_axes):
            validate(np.zeros((1, *X.shape[1:])))  # records or compares the number of columns
            return X
        X = to_host(X)
    try:
        return validate(X)
    except (TypeError, ValueError) as error:
        if most_axes == 3 and len(_shape(X)) == 3:
            raise (stack_fault(X) or error) from None
        index = column_index(X)
        columns = None if index is None else read(index)
        if columns is None:
            raise (locate_fault(X) or error) from None
    return _convert(blank_unread(X, columns), validate)


def _only_column(X: Any, name: str) -> Array:
    """Return the objects in a table of one column, as a ColumnTransformer passes them."""
    if sparse.issparse(X) or X.shape[1:] != (1,):
        raise ValueError(
            f"{name} must be a sequence with one object for each row, as this kernel reads no "
            f"table; got shape {X.shape}."
        )
    return np.asarray(X, dtype=object)[:, 0]


def _shape_of_values(X: Any) -> tuple[int, ...]:
    """Return the shape of what can be a matrix or a stack of them, and otherwise nothing."""
    if sparse.issparse(X) or lists_matrices(X):
        return ()
    shape = _shape(X)
    return shape if len(shape) in (2, 3) and 0 not in shape else ()


def _shape(X: Any) -> tuple[int, ...]:
    return shape_of(X) or ()


def _wrong_shape(X: Any, wanted: tuple[Any, ...]) -> ValueError:
    axes = ", ".join(["rows", "training rows", "kernels"][: len(wanted)])
    got = "a list of matrices" if lists_matrices(X) else f"shape {_shape(X)}"
    if shape_of(X) is None and not lists_matrices(X):
        got = "lists of unequal length"
    advice = " Use np.stack(matrices, axis=-1)." if wanted[2:] not in [(), (1,)] else ""
    return ValueError(
        f"With 'precomputed', X must be a dense array of shape ({axes}) = "
        f"({', '.join(map(str, wanted))}); got {got}.{advice}"
    )
