import pytest


def each(estimators):
    """Run a test once for each estimator, as `model`."""
    return pytest.mark.parametrize("model", estimators, ids=lambda model: type(model).__name__)
