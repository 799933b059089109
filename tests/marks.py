import sys

import pytest
from numba import config

SIMULATED = bool(config.ENABLE_CUDASIM)
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and signals")


def size(simulated, real):
    """Return a size that the CUDA simulator can bear, or else one that takes many real blocks."""
    return simulated if SIMULATED else real


def each(estimators):
    """Run a test once for each estimator, as `model`."""
    return pytest.mark.parametrize("model", estimators, ids=lambda model: type(model).__name__)
