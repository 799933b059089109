import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.preprocessing import scale

from numkern.backends import get_backend


def _sample(loader, rows):
    X, y = loader(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))[:rows]
    return X[order], y[order]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def backend():
    with get_backend("cpu", 2) as entered:
        yield entered


@pytest.fixture
def cancer():
    """Two classes, 120 standardised rows."""
    X, y = _sample(load_breast_cancer, 120)
    return scale(X), y


@pytest.fixture
def wine():
    """Three classes, 178 standardised rows."""
    X, y = _sample(load_wine, None)
    return scale(X), y


@pytest.fixture
def digits():
    """Ten classes, 1797 rows of small integers."""
    return _sample(load_digits, None)
