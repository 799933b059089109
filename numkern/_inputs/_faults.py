"""Saying where a table that was refused is at fault, and blanking the columns that nobody reads."""

from collections.abc import Iterator
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from ._columns import ColumnIndex, as_frame, column_names
from ._shapes import shape_fault


def locate_fault(X: Any) -> Exception | None:
    """Return an error that says what is wrong with X, if that is one of the usual things."""
    if getattr(getattr(X, "dtype", None), "names", None):
        return TypeError("X is a record array; pass pandas.DataFrame(X) in its place.")
    if _lists_strings(X):
        return ValueError(
            "X is a sequence of strings, but the kernels read a numeric table (could not convert "
            "string to float). Use numkern.kernels.Spectrum, or a kernel of your own."
        )
    fault = shape_fault(X)
    if fault is not None:
        return fault
    for name, column in _suspect_columns(X):
        fault = _column_fault(name, column)
        if fault is not None:
            return fault
    if getattr(X, "shape", ())[:1] == (0,):
        return ValueError("X has no rows (0 samples); it needs at least one.")
    return None


def stack_fault(X: Any) -> Exception | None:
    """Return an error that says where a stack of kernel matrices is not finite, if it is not."""
    values = np.asarray(X)
    if values.dtype.kind != "f" or np.isfinite(values).all():
        return None
    row, column, kernel = place = np.unravel_index(np.isfinite(values).argmin(), values.shape)
    fault = "NaN" if np.isnan(values[place]) else "infinity"
    return ValueError(f"Matrix {kernel} of X contains {fault} at row {row}, column {column}.")


def column_index(X: Any) -> ColumnIndex | None:
    """Return the columns of an unchecked X, or None if it is no table."""
    if shape_fault(X) is not None:
        return None
    shape = _as_table(X).shape
    return ColumnIndex(shape[1], column_names(X)) if len(shape) == 2 else None


def blank_unread(X: Any, read: tuple[int, ...]) -> Any:
    """Return a copy of a table with zeros in all columns but those `read`."""
    X = _as_table(X)
    unread = np.setdiff1d(np.arange(X.shape[1]), read)
    if sparse.issparse(X):
        X = X.tocsr(copy=True)
        X.data[np.isin(X.indices, unread)] = 0
    elif (frame := as_frame(X)) is not None:
        zeros = (nw.lit(0, nw.UInt8).alias(frame.columns[position]) for position in unread)
        X = frame.with_columns(*zeros).to_native()
    elif hasattr(X, "isetitem"):
        X = X.copy(deep=False)
        for position in unread:
            X.isetitem(position, np.zeros(len(X), np.uint8))  # widens no other column's type
    else:
        X = np.array(X)
        X[:, unread] = 0
    return X


def _as_table(X: Any) -> Any:
    """Return X with a shape."""
    return X if hasattr(X, "shape") else np.array(X, dtype=object)


def lists_matrices(X: Any) -> bool:
    """Return whether X is a list of matrices, where one array belongs."""
    return isinstance(X, list | tuple) and any(getattr(item, "ndim", 0) > 1 for item in X)


def _lists_strings(X: Any) -> bool:
    flat = isinstance(X, list | tuple) or (getattr(X, "ndim", 0) == 1 and not sparse.issparse(X))
    return flat and len(X) > 0 and all(isinstance(item, str) for item in X)


def _suspect_columns(X: Any) -> Iterator[tuple[Any, Any]]:
    """Yield the name and the values of each column that may hold something but finite numbers."""
    X = _as_table(X)
    if len(X.shape) != 2:
        return
    if sparse.issparse(X):
        X = X.tocoo()
        for entry in np.flatnonzero(~np.isfinite(X.data)):
            yield int(X.col[entry]), X.data[[entry]]
    elif (frame := as_frame(X)) is not None:
        for series in frame.iter_columns():
            yield series.name, series.drop_nulls().to_numpy()  # text needs more than imputing
            if series.null_count():
                yield series.name, np.array([np.nan])
    elif hasattr(X, "items"):
        for name, column in X.items():
            yield name, column.dropna()
            if column.isna().any():
                yield name, np.array([np.nan])
    elif isinstance(X, np.ndarray) and X.dtype.kind in "fOSU":
        yield from enumerate(X.T)


def _column_fault(name: Any, column: Any) -> Exception | None:
    where = f"Column {name!r} of X"
    try:
        values = np.asarray(column.astype(np.float64))
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        return kind(f"{where} is not numeric ({error}); encode it, or drop it.")
    if np.isnan(values).any():
        return ValueError(f"{where} contains NaN; impute it, or drop those rows.")
    if np.isinf(values).any():
        return ValueError(f"{where} contains infinity; replace it, or drop those rows.")
    return None
