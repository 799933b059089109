"""The estimators inside scikit-learn's own tools."""

import ast
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

import numkern
from numkern import KernelDictionaryLearner, KernelMetricLearner
from numkern.kernels import RBF, Linear, kernel_bank
from tests.helpers import AUTO, CLASSIFIERS, MACHINES, output
from tests.marks import each

LEARNERS = [KernelMetricLearner(4, random_state=0), KernelDictionaryLearner(4, random_state=0)]
WITH_KERNEL = [*MACHINES, *LEARNERS]


def kernel_parameter(model):
    return "kernels" if hasattr(model, "kernels") else "kernel"


def with_kernel(model, kernel):
    return clone(model).set_params(**{kernel_parameter(model): kernel})


@pytest.fixture
def table(wine):
    X, y = wine
    return pd.DataFrame(X, index=np.arange(len(y))[::-1], columns=list("abcdefghijklm")), y


@each(WITH_KERNEL + AUTO)
def test_a_pipeline_is_its_steps(model, wine):
    X, y = wine[0] * np.arange(1, 14), wine[1]
    pipeline = make_pipeline(StandardScaler(), clone(model)).fit(X, y)
    assert_allclose(output(pipeline, X), output(clone(model).fit(scale(X), y), scale(X)), atol=1e-3)


@each(LEARNERS)
def test_a_grid_search_tunes_a_learner_inside_a_pipeline(model, wine):
    pipeline = make_pipeline(with_kernel(model, RBF()), KNeighborsClassifier())
    name = f"{pipeline.steps[0][0]}__kernel__gamma"
    search = GridSearchCV(pipeline, {name: [30.0, 0.05]}, cv=2, error_score="raise").fit(*wine)
    assert search.best_params_ == {name: 0.05}
    assert search.best_score_ > 0.9


@each(WITH_KERNEL)
def test_a_parallel_grid_search_gives_the_serial_result(model, wine):
    model, grid = with_kernel(model, RBF()), {f"{kernel_parameter(model)}__gamma": [0.5, 0.05]}
    options = {"cv": 2, "scoring": None if hasattr(model, "score") else "accuracy"}
    serial, parallel = (
        GridSearchCV(model, grid, n_jobs=jobs, **options).fit(*wine).cv_results_["mean_test_score"]
        for jobs in (1, 2)
    )
    assert_array_equal(parallel, serial)
    assert abs(serial[0] - serial[1]) > 0


@each(CLASSIFIERS)
def test_a_grid_search_reaches_into_a_list_of_kernels(model, wine):
    pipeline = make_pipeline(with_kernel(model, [Linear(columns=[2]), RBF()]))
    name = f"{pipeline.steps[0][0]}__kernels__1__gamma"
    search = GridSearchCV(pipeline, {name: [30.0, 0.05]}, cv=2, error_score="raise").fit(*wine)
    assert search.best_estimator_[0].kernels[1].gamma == 0.05
    assert pipeline[0].kernels[1].gamma == "scale"


@each(WITH_KERNEL)
def test_the_default_kernel_has_no_parameters_to_tune(model):
    name = kernel_parameter(model)
    with pytest.raises(ValueError, match=f"{name}=(None|'auto') has no parameters"):
        type(model)().set_params(**{f"{name}__gamma": 2})
    model = clone(model).set_params(**{name: RBF(), f"{name}__gamma": 2})
    assert getattr(model, name).gamma == 2


@each(CLASSIFIERS)
def test_a_grid_search_slices_a_precomputed_stack(model, wine):
    (X, y), kernels = wine, [RBF(0.05), Linear()]
    stack = np.dstack([kernel(X) for kernel in kernels])
    direct, sliced = (
        GridSearchCV(with_kernel(model, given), {"C": [0.01, 10]}, cv=3, n_jobs=2).fit(data, y)
        for given, data in [(kernels, X), ("precomputed", stack)]
    )
    assert_allclose(sliced.cv_results_["mean_test_score"], direct.cv_results_["mean_test_score"])
    assert_array_equal(sliced.predict(stack[:9]), direct.predict(X[:9]))


@each(CLASSIFIERS)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("precomputed", [False, True])
def test_calibration_gives_probabilities(model, wine, classes, precomputed):
    X, y = wine[0], np.array(["a", "b", "c"])[wine[1] % classes]
    train, test = X[:120], X[120:]
    if precomputed:
        stack = np.dstack([RBF()(X), Linear()(X)])
        model, train, test = with_kernel(model, "precomputed"), stack[:120, :120], stack[120:, :120]
    # An ensemble slices only the rows of a precomputed kernel, for SVC too.
    calibrated = CalibratedClassifierCV(model, cv=3, ensemble=not precomputed)
    probabilities = calibrated.fit(train, y[:120]).predict_proba(test)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert probabilities[calibrated.classes_ == y[120:, None]].mean() > 0.8


@each(LEARNERS)
def test_pandas_output(model, table):
    X, y = table
    plain, framed = clone(model).fit(X, y), clone(model).set_output(transform="pandas")
    for result in (framed.fit_transform(X, y), framed.transform(X)):
        assert result.columns.tolist() == [f"{type(model).__name__.lower()}{j}" for j in range(4)]
        assert_array_equal(result.index, X.index)
        assert_array_equal(result, plain.transform(X))
    assert framed.score(X, y) == plain.score(X, y)


@each(WITH_KERNEL)
@pytest.mark.parametrize("columns", [["b", "c", "d"], pd.Index(["b", "c", "d"]), slice("b", "d")])
def test_column_names_select_a_view(model, table, columns):
    X, y = table[0].assign(a=0.0), table[1]  # so that the rows sort as those of the view do
    view = X[["b", "c", "d"]].to_numpy()
    named = with_kernel(model, RBF(columns=columns)).fit(X, y)
    assert_allclose(output(named, X), output(with_kernel(model, RBF()).fit(view, y), view), 0, 1e-6)
    with pytest.raises(ValueError, match="same order"):
        output(named, X[X.columns[::-1]])


@each(CLASSIFIERS)
def test_named_views_survive_a_pipeline(model, table):
    X, y = table
    model = with_kernel(model, kernel_bank({"first": ["a", "b"], "rest": slice("c", None)}))
    pipeline = make_pipeline(StandardScaler(), model)
    with pytest.raises(ValueError, match="X has no column names"):
        pipeline.fit(X, y)
    assert pipeline.set_output(transform="pandas").fit(X, y).score(X, y) == 1
    assert [name.partition(":")[0] for name in model.kernel_names_] == ["first"] * 8 + ["rest"] * 8


def test_only_public_names_are_imported():
    sources = [path.read_text("utf-8") for path in Path(numkern.__file__).parent.rglob("*.py")]
    names = set()
    for node in (node for source in sources for node in ast.walk(ast.parse(source))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names |= {prefix + alias.name for alias in node.names}
    names = {name for name in names if name.partition(".")[0] == "sklearn"}
    assert "sklearn.base.BaseEstimator" in names
    assert not [name for name in names if "._" in name]
    for module, _, name in (name.rpartition(".") for name in names - {"sklearn"}):
        assert name in getattr(import_module(module), "__all__", [name]), name
