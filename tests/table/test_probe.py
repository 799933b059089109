"""Wrappers such as MAPIE tell that a model is fitted by predicting one row of zeros."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from numkern import AutoKernelRegressor, RadiusMarginRegressor

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")


@pytest.fixture(scope="module", params=[AutoKernelRegressor, RadiusMarginRegressor])
def model(request):
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=50), "D")
    table = pd.DataFrame({"dose": rng.normal(size=50), "day": days})
    return request.param().fit(table, table.dose + days.year)


def test_the_probes_date_is_a_gap_and_warns(model):
    with pytest.warns(UserWarning, match="Column 1 of X held dates .* counts as missing"):
        probed = model.predict(np.zeros((1, 2)))
    assert_array_equal(probed, model.predict({"dose": 0.0, "day": None}))


@pytest.mark.parametrize(
    "X",
    [
        np.zeros((2, 2)),
        np.ones((1, 2)),
        np.array([[1.5, 0.0]]),
        [[1.5, 0]],
        pd.DataFrame([[0.0, 0.0]]),
        {"dose": 0.0, "day": 0},
    ],
)
def test_other_numbers_are_no_dates(model, X):
    with pytest.raises(ValueError, match="held dates in training, but now numbers"):
        model.predict(X)
