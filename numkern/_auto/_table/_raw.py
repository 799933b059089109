"""A table as the user gave it, read a column at a time. pandas is used only if it is passed."""

from dataclasses import dataclass
from datetime import date, time, timedelta
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from ..._inputs import shape_fault
from ..._typing import Array
from ...backends import to_host

#: The text of a missing value.
MISSING = ""
_NOT_VALUES = {"None", "nan", "<NA>", "NaT"}  # how the markers of a gap print
_NUMERIC_KINDS = "biuf"


@dataclass(frozen=True)
class RawColumn:
    """Float64 numbers with NaN for gaps, or any objects."""

    name: Any
    values: Array
    declared_categorical: bool = False

    @property
    def is_numeric(self) -> bool:
        return self.values.dtype != object

    def texts(self) -> tuple[list[str], Array]:
        """Return the distinct values as sorted text, and each row's position among them."""
        if self.is_numeric:  # few of them are distinct, and those are quick to find
            distinct, rows = np.unique(self.values, return_inverse=True)
        else:
            distinct = self.values
            rows = np.arange(len(distinct))
        cells = [_text(value) for value in distinct.tolist()]
        texts = sorted(set(cells))
        position = {text: k for k, text in enumerate(texts)}
        return texts, np.array([position[cell] for cell in cells])[rows]

    def error(self, fault: str) -> ValueError:
        """Return an error that names this column."""
        return ValueError(f"Column {self.name!r} of X {fault}.")


class RawTable:
    """A DataFrame, an array of any type, or a sparse matrix."""

    def __init__(self, table: Any) -> None:
        self._table = table
        self._is_frame = hasattr(table, "iloc")
        self.shape: tuple[int, int] = table.shape

    @classmethod
    def checked(cls, X: Any) -> "RawTable":
        """Require two dimensions that are not empty. The cells are checked when they are read."""
        if np.ma.isMaskedArray(X):
            X = np.ma.filled(X.astype(float if X.dtype.kind in _NUMERIC_KINDS else object), np.nan)
        X = to_host(X)
        if getattr(getattr(X, "dtype", None), "names", None):
            raise TypeError("X is a record array; pass pandas.DataFrame(X) in its place.")
        fault = shape_fault(X)
        if fault is not None:
            raise fault
        if getattr(X, "shape", (None,))[:1] == (0,):
            raise ValueError("X has no rows (0 samples); it needs at least one.")
        if hasattr(X, "iloc") and X.ndim == 2 and X.shape[1]:
            return cls(X)
        if isinstance(X, list | tuple):  # NumPy would turn the numbers beside a text into text
            X = np.array(X, dtype=object)
        options = {"accept_sparse": ["csr", "csc"], "ensure_all_finite": False, "input_name": "X"}
        return cls(check_array(X, dtype=None, **options))

    def __len__(self) -> int:
        return self.shape[0]

    def rows(self, index: slice | Array) -> "RawTable":
        """Return some of the rows, in a form whose columns are cheap to read."""
        if self._is_frame:
            return RawTable(self._table.iloc[index])
        rows = self._table[index]
        return RawTable(rows.tocsc() if sparse.issparse(rows) else rows)

    def irregular_columns(self) -> list[int]:
        """Return the positions of the columns that hold anything but numbers without gaps."""
        table = self._table
        if sparse.issparse(table):
            entries = table.tocoo()
            return list(np.unique(entries.col[np.isnan(entries.data)]).tolist())
        if not self._is_frame and table.dtype.kind in _NUMERIC_KINDS:
            return list(np.flatnonzero(np.isnan(table).any(axis=0)).tolist())
        columns = enumerate(map(self.column, range(self.shape[1])))
        return [j for j, each in columns if not each.is_numeric or np.isnan(each.values).any()]

    def column(self, j: int) -> RawColumn:
        """Return the column at a position."""
        if self._is_frame:
            return _from_series(self._table.iloc[:, j])
        if sparse.issparse(self._table):
            entries = slice(*self._table.indptr[j : j + 2])
            places = self._table.indices[entries]
            return RawColumn(j, np.bincount(places, self._table.data[entries], len(self)) + 0.0)
        values = self._table[:, j]
        if values.dtype.kind in "Mm":  # finer units would become plain integers
            values = values.astype(f"{values.dtype.kind}8[us]")
        return RawColumn(j, values.astype(float if values.dtype.kind in _NUMERIC_KINDS else object))


def _from_series(series: Any) -> RawColumn:
    categorical = series.dtype.name == "category" or series.dtype.name.startswith("dictionary")
    if series.dtype.kind == "c":
        raise ValueError(f"Complex data not supported, as in column {series.name!r} of X.")
    if series.dtype.kind in _NUMERIC_KINDS and not categorical:
        return RawColumn(series.name, series.to_numpy(float, na_value=np.nan))
    return RawColumn(series.name, series.astype(object).to_numpy(), categorical)


def _text(value: Any) -> str:
    """Return the same text for equal values of different types, as two files may give them."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bytes):
        return value.decode(errors="replace").strip()
    if str(value) in _NOT_VALUES:
        return MISSING
    if hasattr(value, "to_timestamp"):  # a pandas Period
        value = value.to_timestamp()
    if isinstance(value, time):
        value = timedelta(hours=value.hour, minutes=value.minute, seconds=value.second)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, Integral | np.bool_):
        return str(int(value))
    if isinstance(value, Real):
        return repr(float(value) + 0.0).removesuffix(".0")
    return str(value)
