"""Frames of other libraries, for kernels and for targets."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from numkern import AutoKernelClassifier, AutoKernelRegressor, RadiusMarginClassifier
from numkern import RadiusMarginRegressor as Regressor
from numkern.kernels import RBF, Spectrum

frames = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])


@frames
def test_kernels_find_their_columns(frame):
    table = frame({"b": [3.0, 5.0], "a": [1.0, 2.0], "note": ["x", None]})
    assert_allclose(RBF(1.0, columns=["a"])(table)[0, 1], np.exp(-1))
    with pytest.raises(ValueError, match="Column 'note' of X is not numeric"):
        RBF(1.0)(table)
    strings = frame({"s": ["ACGT", "ACGG"]})
    assert_allclose(Spectrum(2)(strings)[0, 1], 2 / 3)
    assert_allclose(Spectrum(2)(strings["s"])[0, 1], 2 / 3)


@frames
def test_a_certified_fit_takes_any_frame(frame, small):
    X, y = small
    columns = {"a": X[:, 0], "b": X[:, 1], "note": ["x"] * len(y)}
    labels = frame({"y": np.array(["p", "q", "r"])[y].tolist()})["y"]
    model = RadiusMarginClassifier(RBF(columns=["b", "a"])).fit(frame(columns), labels)
    expected = RadiusMarginClassifier(RBF(columns=[1, 0])).fit(X, y).decision_function(X)
    assert_allclose(model.decision_function(frame(columns)), expected, atol=1e-2)


@pytest.mark.parametrize("model", [AutoKernelRegressor(), Regressor(), AutoKernelClassifier()])
@pytest.mark.parametrize(
    "y",
    [
        np.array([1, 2, "NaT", 2], "m8[D]"),
        np.ma.masked_equal([1, 2, -9999, 2], -9999),
        pd.Series([1, 2, None, 2], dtype="Int64"),
        pd.Series(pd.to_timedelta([1, 2, None, 2], unit="D")),
        [1, 2, pd.NA, 2],
        pl.Series([1, 2, None, 2]),
        pa.chunked_array([[1, 2, None, 2]]),
    ],
    ids=["NaT", "masked", "nullable", "spans", "NA", "polars", "arrow"],
)
def test_a_hidden_gap_in_y_is_refused(model, y):
    with pytest.raises(ValueError, match=r"^y .* at row 2"):
        model.fit(np.eye(4), y)


@pytest.mark.parametrize("model", [AutoKernelRegressor(), Regressor()])
def test_a_row_of_totals_is_refused(model, rng):
    table = rng.random((30, 3))
    table = np.vstack([table, table.sum(axis=0)])
    with pytest.raises(ValueError, match="row of totals"):
        model.fit(table[:, :2], table[:, 2])


@pytest.mark.parametrize("model", [AutoKernelClassifier(), RadiusMarginClassifier()])
def test_bools_that_are_held_as_objects_are_labels(model, small):
    X, y = small
    predicted = model.fit(X, pd.Series(y > 0, dtype=object)).predict(X)
    assert_array_equal(predicted, y > 0, strict=True)
