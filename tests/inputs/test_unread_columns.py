"""Whatever stands in the columns that no kernel reads."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from numkern.kernels import RBF, Linear
from tests.helpers import LEARNERS, WITH_KERNEL, fit_output, fitted, output
from tests.marks import each

KERNEL = RBF(0.1, columns=[0, 1]) + Linear(columns=slice(1, 3))


def with_junk(X, form):
    gaps = np.where(np.arange(len(X)) % 2, np.nan, np.inf)
    if form == "frame":
        days = pd.date_range("2020", periods=len(X))
        return pd.DataFrame(X, columns=list("abc")).assign(text="x", gaps=gaps, day=days)
    if form == "list":
        return [[*row, "x", None] for row in X.tolist()]
    table = np.column_stack([X, gaps])
    return sparse.csr_array(table) if form == "sparse" else table


@each(WITH_KERNEL)
@pytest.mark.parametrize("form", ["frame", "list", "array", "sparse"])
def test_they_change_nothing(model, small, form):
    X, y = small[0][:, :3], small[1]
    junk = with_junk(X, form)
    before = repr(junk)
    ours, clean = (fitted(model, rows, y, kernel=KERNEL) for rows in (junk, X))
    assert_allclose(ours.objective_, clean.objective_, 1e-6 if form != "sparse" else 0.02)
    assert np.isfinite(output(ours, junk)).all()
    assert_allclose(ours.kernel_(junk), clean.kernel_(X), 1e-3)
    assert_allclose(KERNEL(junk, junk), KERNEL(X))
    assert repr(junk) == before


@each(WITH_KERNEL)
def test_a_fault_in_a_column_that_is_read_is_still_named(model, small):
    frame, y = with_junk(small[0][:, :3], "frame"), small[1]
    with pytest.raises(ValueError, match="Column 'gaps' of X contains infinity"):
        fit_output(model, frame, y, kernel=RBF(columns=["a", "gaps"]))
    model = fitted(model, frame, y, kernel=RBF(columns=["a", "c"]))
    with pytest.raises(ValueError, match="Column 'c' of X is not numeric"):
        output(model, frame.assign(b="?", c="?"))
    with pytest.raises(ValueError, match="same order"):
        output(model, frame[["c", "b", "a", "text", "gaps", "day"]])


@each(LEARNERS)
def test_in_a_dask_array(model, small):
    junk, y = with_junk(small[0][:, :3], "array"), small[1]
    lazy = da.from_array(junk, chunks=(25, -1))
    result = fit_output(model, lazy, y, kernel=KERNEL).compute(scheduler="synchronous")
    assert np.isfinite(result).all()


def test_a_gap_in_an_unread_column_keeps_float32(small):
    frame = pd.DataFrame(small[0][:, :3].astype(np.float32), columns=list("abc"))
    frame.loc[0, "c"] = np.nan
    model = fitted(LEARNERS[1], frame, None, kernel=RBF(columns=["a", "b"]))
    assert model.transform(frame).dtype == np.float32
