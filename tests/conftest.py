import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.preprocessing import scale

from numkern.backends import get_backend
from tests.cuda import racecheck
from tests.marks import SIMULATED


def pytest_collection_modifyitems(items):
    """Run the cluster last, when its workers can load the loops instead of each compiling them."""
    items.sort(key=lambda item: item.path.name == "test_dask.py")


def _sample(loader, rows):
    X, y = loader(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))[:rows]
    return X[order], y[order]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def impatient(monkeypatch):
    """Make the SMO give up sooner on a problem that it cannot solve."""
    monkeypatch.setattr("numkern._optim._smo._FEWEST_STEPS", 100_000)


@pytest.fixture
def backend():
    with get_backend("cpu", 2) as entered:
        yield entered


@pytest.fixture(scope="session")
def device(pytestconfig):
    """The estimators' `device`, by the option --device."""
    return "cpu" if pytestconfig.getoption("device") == "cpu" else "cuda"


@pytest.fixture(params=["simulator", "racecheck"] if SIMULATED else ["compiled"])
def any_backend(request, device, monkeypatch):
    """The backend of `device`."""
    if request.param == "racecheck":
        racecheck.install(monkeypatch)
    with get_backend(device, 2) as entered:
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


@pytest.fixture
def small(wine):
    """Three classes, 60 standardised rows."""
    return wine[0][:60], wine[1][:60]
