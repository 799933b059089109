"""A warning names the user's line, however deep in a fit it arises."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from numkern import (
    AutoKernelRegressor,
    EnclosingBall,
    KernelDictionaryLearner,
    KernelMetricLearner,
    RadiusMarginClassifier,
)
from numkern.kernels import RBF, Linear, kernel_bank

X = np.random.default_rng(0).normal(size=(60, 3))
y = (X[:, 0] * X[:, 1] > 0).astype(int)
FAR = np.vstack([[1e8, 0, 0], X[1:]])
NAMED = pd.DataFrame({"x": X[:, 0], "name": [f"row {i}" for i in range(len(X))]})


def hasty():
    return RadiusMarginClassifier(kernel_bank(), C=10, max_iter=1, tol=1e-8)


CALLS = {
    "stopped short": lambda: hasty().fit(X, y),
    "pipeline": lambda: make_pipeline(StandardScaler(), hasty()).fit(X, y),
    "cross-validation": lambda: cross_val_score(hasty(), X, y, cv=2),
    "far row": lambda: RadiusMarginClassifier([Linear()], C=10).fit(FAR, y),
    "far row of a ball": lambda: EnclosingBall(Linear()).fit_predict(FAR),
    "rank": lambda: KernelMetricLearner(8, kernel=Linear(), random_state=0).fit_transform(X, y),
    "stream": lambda: KernelDictionaryLearner(4, max_iter=1, random_state=0).partial_fit(X),
    "ignored column": lambda: AutoKernelRegressor().fit(NAMED, X[:, 0]),
    "interval": lambda: AutoKernelRegressor().fit(X, X[:, 0]).predict_interval(X, coverage=0.999),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_warning_points_at_the_call(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call()
    assert {(w.filename, w.lineno) for w in caught} == {(__file__, call.__code__.co_firstlineno)}


def test_each_of_two_calls_shows_its_warning():
    masked = np.ma.masked_greater(X, 2)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        EnclosingBall(RBF("median")).fit(masked)
        EnclosingBall(RBF("median")).fit(masked)
    assert ["mask of X" in str(w.message) for w in caught] == [True, True]
