"""Mistakes in the shape of the input get a message with the way out."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone

from numkern import (
    AutoKernelRegressor,
    KernelDictionaryLearner,
    KernelMetricLearner,
    RadiusMarginClassifier,
    solvers,
)
from tests.helpers import ALL, AUTO, LEARNERS, REGRESSORS, WITH_LABELS, output
from tests.marks import each

X = np.random.default_rng(0).normal(size=(12, 4))
y = np.arange(12) % 2
BANK = r"np\.hstack.*kernel_bank\(views="
NO_TABLES = [
    ([X, X], BANK),
    ((X, X[:, :1]), BANK),
    ([X.tolist(), X[:, :2].tolist()], BANK),
    ([pd.DataFrame(X), sparse.csr_array(X)], BANK),
    ({"genes": X, "images": X}, BANK),
    ({"age": X[:, 0], "sex": [0] * 12}, r"pandas\.DataFrame\(X\)\.$"),
    (X.reshape(12, 2, 2), rf"X\.reshape\(len\(X\), -1\).*{BANK}"),
    (np.ones((12, 12, 2)), "kernels='precomputed'"),
    (X[:, 0], r"np\.reshape\(X, \(-1, 1\)\)"),
    (pd.Series(X[:, 0]), r"X\.to_frame\(\).*frame\.iloc\[\[i\]\]"),
    (X[0].tolist(), r"np\.reshape\(X, \(1, -1\)\)"),
    ([*X[:11].tolist(), [1.0]], "Rows 0 and 11 of X differ in length"),
    ([{"a": 1.0}] * 12, "list of dicts"),
    (iter(X), "Pass an array or a DataFrame"),
    ("table.csv", "Pass an array or a DataFrame"),
    ([], "X has no rows"),
]


@each(ALL)
def test_what_is_no_table_is_explained_at_fit_and_after(model):
    trained = clone(model).fit(X, y)
    for given, message in NO_TABLES:
        with pytest.raises((TypeError, ValueError), match=message):
            clone(model).fit(given, y)
        with pytest.raises((TypeError, ValueError), match=message):
            output(trained, given)


@each([*LEARNERS, RadiusMarginClassifier(lambda A, B: A @ B.T, C=10)])
def test_one_record_is_not_taken_for_views(model):
    with pytest.raises(TypeError, match=r"one record, pass pandas\.DataFrame\(\[X\]\)\.$"):
        output(clone(model).fit(X, y), {"age": 41, "sex": "male"})


@each([*LEARNERS, *AUTO])
def test_a_dask_array_that_is_no_table(model):
    with pytest.raises(ValueError, match=BANK):
        clone(model).fit(da.ones((12, 2, 2)), y)


def test_views_under_a_kernel_that_reads_objects():
    with pytest.raises(ValueError, match=r"kernel_bank\(views="):
        RadiusMarginClassifier(lambda A, B: A @ B.T, C=10).fit([X, X], y)


@each([*WITH_LABELS, *REGRESSORS, AUTO[1]])
def test_what_is_no_target_is_explained(model):
    for given in [y[:, None, None], "target", {"a": y}, [[1]] * 11 + [[0, 1]]]:
        with pytest.raises(ValueError, match="y must be an array or a list"):
            clone(model).fit(X, given)
    if not isinstance(model, AutoKernelRegressor):
        with pytest.raises(ValueError, match=r"y\.argmax\(axis=1\)"):
            clone(model).fit(X, np.eye(2)[y])


K = X @ X.T


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda: solvers.solve_svm([K, K], 2 * y - 1), "gram"),
        (lambda: solvers.solve_svm(K, [[1], [1, -1]]), "y"),
        (lambda: solvers.solve_ball(K[0]), "gram"),
        (lambda: solvers.solve_ball(K, sample_weight={0: 1}), "sample_weight"),
        (lambda: solvers.gram_lasso(K, K[None], 0.1), "correlations"),
        (lambda: solvers.solve_admm(lambda W: (0, W), X[0]), "W"),
        (lambda: KernelMetricLearner().fit_pairs(X, [[0, 1], [2]], [0, 1]), "pairs"),
        (lambda: KernelDictionaryLearner(2).fit(X).inverse_transform([1, 0]), "codes"),
    ],
)
def test_other_arguments_are_named(call, name):
    with pytest.raises(ValueError, match=f"^{name} must be "):
        call()
