"""Telling a numeric table from a sequence of objects, for the kernels that could read either."""

from collections.abc import Iterable, Sequence
from numbers import Number
from typing import Any

import numpy as np
from scipy import sparse

from ..backends import on_gpu
from ._labels import is_missing


def is_table(X: Any) -> bool:
    """Return whether X is meant as numeric rows.

    One number makes a column numeric, so that a cell such as "?" gets the error that names it.
    """
    if sparse.issparse(X) or on_gpu(X):
        return True
    if hasattr(X, "shape"):
        if len(X.shape) == 1:
            return np.asarray(X).dtype.kind in "biufc"
        return X.shape[1:] != (1,) or not _is_text(X)
    if not isinstance(X, Sequence):
        return hasattr(X, "__array__") or hasattr(X, "__cuda_array_interface__")
    if not all(map(_is_row, X)) or len({len(row) for row in X}) != 1:
        return False
    return len(X[0]) > 0 and all(map(_has_number, zip(*X, strict=True)))


def are_tables(X: Any, Y: Any) -> bool:
    """Return whether X and Y are meant as rows of one table. A few ragged rows can look like it."""
    if not (is_table(X) and is_table(Y)):
        return False
    listed = isinstance(X, Sequence) and isinstance(Y, Sequence)
    return not listed or len(X[0]) == len(Y[0])


def _is_row(row: Any) -> bool:
    return isinstance(row, list | tuple) or (hasattr(row, "__array__") and np.ndim(row) == 1)


def _is_text(column: Any) -> bool:
    """Return whether a table of one column holds strings or other objects, and no number."""
    if getattr(getattr(column, "dtype", None), "kind", "O") in "biufc":
        return False
    cells = np.asarray(column, dtype=object).ravel()
    return len(cells) > 0 and not _has_number(cell for cell in cells if not is_missing(cell))


def _has_number(cells: Iterable[Any]) -> bool:
    return any(isinstance(cell, Number | np.bool_) for cell in cells)
