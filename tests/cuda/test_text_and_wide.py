"""The features of text and the linear members stay on the host, and must mix with the others."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from numkern import AutoKernelRegressor
from tests.cuda.test_estimators import both, compiled_only

pytestmark = [pytest.mark.usefixtures("cuda"), compiled_only]


@pytest.mark.parametrize("cell_size", ["auto", 40])
def test_a_spectrum_beside_text(cell_size, rng):
    spectra = rng.normal(size=(100, 60)).cumsum(axis=1) + 5 * rng.normal(size=(100, 1))
    words = rng.choice(["red", "green", "blue", "grey", "pink"], (100, 6))
    X = np.column_stack([spectra.astype(object), np.array(list(map(" ".join, words)), object)])
    y = spectra[:, 30] - spectra[:, 20] + (words == "red").sum(axis=1) + rng.normal(size=100)
    ours, cpu = both(AutoKernelRegressor(cell_size=cell_size, random_state=0), X[:80], y[:80])
    assert_allclose(ours.predict(X[80:]), cpu.predict(X[80:]), atol=0.05 * y.std())
