"""The little of the input that a metric keeps by default: a few axes of its most varied columns."""

import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis

from .._inputs import Columns, row_floats, take_columns
from .._memory import FLOAT
from .._typing import Array, Matrix

#: The input's share of the output's variance. That is enough to do no harm on unseen classes, and
#: costs little on the others.
DEFAULT_SHARE = 0.3
#: The most columns that it adds to the output.
MOST_AXES = 64
#: They are found on at most this many rows.
AXES_ROWS = 512

_MOST_COLUMNS = 1024
_ROUNDING = 1e-12  # of a column's mean, or of the largest spread
_ROW_COPIES = 4  # of those rows in those columns
_MAP_COPIES = 2  # of the map from the columns to the output


def varied_columns(X: Matrix, read: Columns) -> tuple[int, ...]:
    """Return the columns of most variance among those that are `read`, and at least one."""
    if sparse.issparse(X):  # which may have entries in few of millions of columns
        columns = np.union1d(X.indices, [0]) if read is None else np.array(read)
        mean, variance = mean_variance_axis(take_columns(X, columns.tolist()).astype(float), 0)
    else:
        columns = np.arange(X.shape[1]) if read is None else np.array(read)
        mean = X.mean(axis=0, dtype=float)[columns]
        variance = sum((row[columns] - mean) ** 2 for row in X) / len(X)  # with no copy of all rows
    spread = np.sqrt(variance)
    count = np.count_nonzero(spread > _ROUNDING * np.abs(mean))
    largest = np.argsort(-spread, kind="stable")[: np.clip(count, 1, _MOST_COLUMNS)]
    return tuple(columns[np.sort(largest)].tolist())


def principal_axes(centred: Array) -> Array:
    """Return the columns' own axes if they are few, and else the `MOST_AXES` principal ones."""
    width = centred.shape[1]
    if width <= MOST_AXES:
        return np.eye(width)
    left, spreads, right = np.linalg.svd(centred, full_matrices=False)
    count = min(int(np.count_nonzero(spreads > _ROUNDING * spreads[0])), MOST_AXES)
    signs = np.where(
        (left[:, :count] ** 3).sum(axis=0) < 0, -1, 1
    )  # which rounding must not choose
    # Axes of no variance stay zero, so that the output's width does not depend on the rows.
    return np.pad(right[:count].T * signs, ((0, 0), (0, MOST_AXES - count)))


def axes_bytes(X: Matrix, rows: int, functions: int) -> int:
    """Return the memory for all that, on so many rows like those of X."""
    columns = min(X.shape[1], _MOST_COLUMNS)
    outputs = functions + min(columns, MOST_AXES)
    copies = (_ROW_COPIES * rows + _MAP_COPIES * outputs) * (columns + outputs)
    return FLOAT * (rows * row_floats(X) + copies)
