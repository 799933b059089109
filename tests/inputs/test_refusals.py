"""Bad rows and bad labels."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from tests.helpers import AUTO, WITH_KERNEL, WITH_LABELS, fitted, output
from tests.marks import each


@each(WITH_KERNEL)
@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([[0, 1], [1, np.nan]] * 2, "Column 1 of X contains NaN"),
        (np.array([[0, 1], [1, -np.inf]] * 2), "Column 1 of X contains infinity"),
        (sparse.csr_array([[0, 1], [1, np.nan]] * 2), "Column 1 of X contains NaN"),
        (np.array([[0, "a"], [1, "b"]] * 2, object), "Column 1 of X is not numeric"),
        (pd.DataFrame({"n": pd.array([1, None, 2, 3], "Int64")}), "Column 'n' of X contains NaN"),
        (pd.DataFrame({"a": 1.0, "t": pd.date_range("2020", periods=4)}), "'t' of X is not num"),
        (pd.DataFrame({"s": ["a", None, "b", "c"]}), "Column 's' of X is not numeric"),
        (np.empty((0, 2)), "X has no rows"),
    ],
)
def test_bad_rows_are_refused_and_leave_no_model(model, X, message):
    model = clone(model)
    with pytest.raises((TypeError, ValueError), match=message):
        model.fit(X, [0, 1, 0, 1])
    with pytest.raises(NotFittedError):
        output(model, [[0, 1]])


@each(AUTO)
@pytest.mark.parametrize(
    ("X", "message"),
    [(np.array([[0, 1], [1, -np.inf]] * 2), "Column 1 .*infini"), (np.empty((0, 2)), "no rows")],
)
def test_a_raw_table_needs_rows_and_no_infinity(model, X, message):
    model = clone(model)
    with pytest.raises(ValueError, match=message):
        model.fit(X, [0, 1, 0, 1])
    with pytest.raises(NotFittedError):
        output(model, [[0, 1]])


@each(WITH_KERNEL)
def test_bad_new_rows_are_refused(model, small):
    model, X = fitted(model, *small), small[0].copy()
    X[3, 7] = np.nan
    with pytest.raises(ValueError, match="Column 7 of X contains NaN"):
        output(model, X)
    with pytest.raises(ValueError, match="X has 5 features"):
        output(model, X[:, :5])


@each(WITH_LABELS)
@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1, 1, 1, 1], "y has (only )?1 class"),
        ([0.1, 0.2, 0.3, 0.4], "y must hold class labels, but it is continuous"),
        ([0, 1, 0], "X has 4 rows, but y has 3"),
        (["a", "b", np.nan, "a"], "y contains NaN or None at row 2"),
        (pd.Series(["a", None, "b", "a"]), "y contains NaN or None at row 1"),
        (np.array(["a", 1, "a", 1], object), "y holds int and str objects"),
    ],
)
def test_bad_labels_are_refused(model, y, message):
    with pytest.raises(ValueError, match=message):
        fitted(model, np.eye(4), y)
