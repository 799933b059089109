"""A table as the user gave it, read a column at a time."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from .._inputs import dense, shape_fault
from .._typing import Array, Matrix
from ..backends import to_host
from ._column import RawColumn


class RawTable(ABC):
    """The columns have `names`, which need not be text, unless the table is an array."""

    names: list[Any] | None

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]: ...

    def __len__(self) -> int:
        return self.shape[0]

    @abstractmethod
    def rows(self, index: slice | Array) -> "RawTable":
        """Return some of the rows, in a form whose columns are cheap to read."""

    @abstractmethod
    def column(self, j: int) -> RawColumn:
        """Return the column at a position."""

    def numbers(self) -> Array | None:
        """Return all cells in one array if they are all numbers, which is faster to read."""
        return None

    def numbers_at(self, columns: Array) -> Matrix | None:
        """Return some columns of the `numbers`, which stay sparse if the table is."""
        numbers = self.as_matrix() if self.is_sparse else self.numbers()
        return None if numbers is None else numbers[:, columns]

    @property
    def is_sparse(self) -> bool:
        return False

    def as_matrix(self) -> Matrix:
        """Return the cells if they are all numbers, and otherwise an empty array."""
        columns = [self.column(j) for j in range(self.shape[1])]
        if not all(column.is_numeric for column in columns):
            return np.empty((0, 0))
        return np.column_stack([column.by_row(column.cells) for column in columns])


def read_table(X: Any) -> RawTable:
    """Return a frame, an array, a sparse matrix, a list of rows or one row's dict as a table.

    It must have two dimensions that are not empty. The cells are checked when they are read.
    """
    if isinstance(X, Mapping) and not sparse.issparse(X) and _is_one_row(X):
        return _Array(np.fromiter(X.values(), object, len(X))[None], list(X))
    if hasattr(X, "collect_schema") and not hasattr(X, "shape"):
        raise TypeError("X is a lazy frame; pass X.collect() in its place.")
    if np.ma.isMaskedArray(X):
        X = np.ma.filled(X.astype(float if X.dtype.kind == "f" else object), np.nan)
    X = to_host(X)
    if getattr(getattr(X, "dtype", None), "names", None):
        raise TypeError("X is a record array; pass pandas.DataFrame(X) in its place.")
    fault = shape_fault(X)
    if fault is not None:
        raise fault
    if getattr(X, "shape", (None,))[:1] == (0,):
        raise ValueError("X has no rows (0 samples); it needs at least one.")
    if nw.dependencies.is_into_dataframe(X):
        if not X.shape[1]:
            raise ValueError("X has no columns. If it was read from a file, check its separator.")
        return _Frame.of(X)
    if type(X) is np.ndarray and X.dtype.kind in "biuf" and X.size:  # the checks would be slow
        return _Array(X)
    if isinstance(X, list | tuple):  # NumPy would turn the numbers beside a text into text
        X = np.array(X, dtype=object)
    options = {"accept_sparse": ["csr", "csc"], "ensure_all_finite": False, "input_name": "X"}
    return _Array(check_array(X, dtype=None, **options))


def _is_one_row(cells: Mapping[Any, Any]) -> bool:
    """A dict of columns, or of views, holds nothing but sequences."""
    return not all(np.iterable(cell) and not isinstance(cell, str) for cell in cells.values())


@dataclass(frozen=True)
class _Frame(RawTable):
    frame: nw.DataFrame[Any]
    names: list[Any] | None

    @classmethod
    def of(cls, X: Any) -> "_Frame":
        if nw.dependencies.is_pandas_dataframe(X):  # whose names may repeat, or be tuples
            return cls(nw.from_native(X.set_axis(range(X.shape[1]), axis=1)), list(X.columns))
        frame = nw.from_native(X, eager_only=True)
        return cls(frame, frame.columns)

    @property
    def shape(self) -> tuple[int, int]:
        return self.frame.shape

    def rows(self, index: slice | Array) -> RawTable:
        if isinstance(index, slice) and index.indices(len(self)) == (0, len(self), 1):
            return self  # even this slice takes as long as predicting a row
        return _Frame(self.frame[index], self.names)

    def numbers(self) -> Array | None:
        if not all(dtype.is_float() or dtype.is_integer() for dtype in self.frame.schema.dtypes()):
            return None
        return _Array(np.asarray(self.frame.to_native())).numbers()

    def column(self, j: int) -> RawColumn:
        series = self.frame[:, j]
        dtype = series.dtype
        present = ~series.is_null().to_numpy()
        if not present.all():  # or integers would become floats
            series = series.drop_nulls()
        # polars would pad every text to the length of the longest.
        is_text = dtype == nw.String
        return RawColumn.of(
            (self.names or self.frame.columns)[j],
            np.array(series.to_list(), object) if is_text else _flat(series.to_numpy()),
            present,
            is_declared_category=isinstance(dtype, nw.Categorical | nw.Enum),
            is_zoned=getattr(dtype, "time_zone", None) is not None,
        )


def _flat(cells: Array) -> Array:
    """Return a column of lists of one length, which NumPy stacks, as one object a row."""
    return cells if cells.ndim == 1 else np.fromiter(cells, object, len(cells))


@dataclass(frozen=True)
class _Array(RawTable):
    array: Any  # dense or sparse
    names: list[Any] | None = None

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = self.array.shape
        return rows, columns

    def rows(self, index: slice | Array) -> RawTable:
        rows = self.array[index]
        return _Array(rows.tocsc() if sparse.issparse(rows) else rows, self.names)

    def numbers(self) -> Array | None:
        return dense(self.array) if self.array.dtype.kind in "biuf" else None

    @property
    def is_sparse(self) -> bool:
        return bool(sparse.issparse(self.array))

    def as_matrix(self) -> Matrix:
        return self.array.tocsr() if self.is_sparse else super().as_matrix()

    def column(self, j: int) -> RawColumn:
        name = j if self.names is None else self.names[j]
        if not sparse.issparse(self.array):
            return RawColumn.of(name, self.array[:, j], is_probe=self._is_probe)
        entries = slice(*self.array.indptr[j : j + 2])
        places = self.array.indices[entries]
        return RawColumn.of(name, np.bincount(places, self.array.data[entries], len(self)))

    @cached_property
    def _is_probe(self) -> bool:
        """MAPIE tells that a model is fitted by predicting an array of one row of zeros."""
        return len(self) == 1 and self.array.dtype.kind == "f" and not self.array.any()
