"""The estimators, and ways to treat them alike."""

import numpy as np
from sklearn.base import clone

from numkern import (
    AutoKernelClassifier,
    AutoKernelRegressor,
    EnclosingBall,
    KernelDictionaryLearner,
    KernelMetricLearner,
    MultipleKernelClassifier,
    MultipleKernelRegressor,
    RadiusMarginClassifier,
    RadiusMarginRegressor,
)
from numkern._inputs import ColumnIndex, Table
from numkern._operators import Sample
from numkern.kernels import RBF, Kernel, Laplacian, kernel_bank

# Given kernels read X as it is, and a given C spares each fit the search for one.
CLASSIFIERS = [
    RadiusMarginClassifier(kernel_bank(), C=10),
    MultipleKernelClassifier(kernel_bank(), C=10),
]
REGRESSORS = [
    RadiusMarginRegressor([*kernel_bank(), Laplacian()], C=1),
    MultipleKernelRegressor([*kernel_bank(), Laplacian()], C=1),
]
#: With no arguments these read a raw table, and hold rows out.
DEFAULTS = [
    RadiusMarginClassifier(),
    MultipleKernelClassifier(),
    RadiusMarginRegressor(),
    MultipleKernelRegressor(),
    EnclosingBall(),
]
LEARNERS = [KernelMetricLearner(random_state=0), KernelDictionaryLearner(random_state=0)]
#: These take a raw table, with gaps and text, and choose their own kernels.
AUTO = [AutoKernelClassifier(random_state=0), AutoKernelRegressor(random_state=0)]
#: These solve a dual problem over the training rows.
MACHINES = [*CLASSIFIERS, *REGRESSORS, EnclosingBall(RBF("median"))]
#: All but `AUTO`, which take a kernel only for some columns.
WITH_KERNEL = [*MACHINES, *LEARNERS]
WITH_LABELS = [*CLASSIFIERS, LEARNERS[0], AUTO[0]]
ALL = [*WITH_KERNEL, *AUTO]


def fitted(model, X, y, *weights, **params):
    """Return a fitted copy. The parameter `kernel` also stands for `kernels`."""
    if "kernel" in params and hasattr(model, "kernels"):
        params["kernels"] = params.pop("kernel")
    return clone(model).set_params(**params).fit(X, y, *weights)


def output(model, X):
    methods = ("transform", "decision_function", "predict")
    return next(getattr(model, name) for name in methods if hasattr(model, name))(X)


def fit_output(model, X, y, *weights, **params):
    return output(fitted(model, X, y, *weights, **params), X)


def fixed_kernels(kernels, X, backend):
    sample = Sample(X, Table(X.shape[1]), ColumnIndex(X.shape[1]), backend)
    return [Kernel._of(kernel, "")._fix(sample) for kernel in kernels]


def sequences(n, length=24, seed=0):
    """Return made-up DNA, and whether a motif was planted in each string."""
    rng, y = np.random.default_rng(seed), np.arange(n) % 2
    strings = ["".join(rng.choice(list("ACGT"), length)) for _ in range(n)]
    places = rng.integers(length - 8, size=n)
    planted = [s[:at] + "TATAAATA" + s[at + 8 :] for s, at in zip(strings, places, strict=True)]
    return np.where(y, planted, strings).tolist(), y


def triplets_of(y, count, rng):
    """Return random anchors, each with another row of its class and a row of another class."""
    rows, anchors = np.arange(len(y)), rng.integers(len(y), size=count)
    nearer = [rng.choice(rows[(y == y[a]) & (rows != a)]) for a in anchors]
    return np.column_stack([anchors, nearer, [rng.choice(rows[y != y[a]]) for a in anchors]])
