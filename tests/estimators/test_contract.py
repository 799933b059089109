"""What every estimator promises."""

import pickle
from inspect import ismodule

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

import numkern
from numkern import (
    EnclosingBall,
    KernelDictionaryLearner,
    KernelMetricLearner,
    MultipleKernelClassifier,
    RadiusMarginClassifier,
)
from tests.marks import each

WEIGHTED = [RadiusMarginClassifier(), MultipleKernelClassifier(), EnclosingBall()]
LEARNERS = [KernelMetricLearner(random_state=0), KernelDictionaryLearner(random_state=0)]
REGULARIZERS = ["logdet", "von_neumann", "frobenius", "hilbert_norm", "dpp", "angle", None]


def fitted(model, X, y, *weights, **params):
    return clone(model).set_params(**params).fit(X, y, *weights)


def output(model, X):
    return model.transform(X) if hasattr(model, "transform") else model.decision_function(X)


@parametrize_with_checks([type(model)() for model in WEIGHTED + LEARNERS])
def test_scikit_learn(estimator, check):
    check(estimator)


def test_the_public_names_exist():
    for module in filter(ismodule, [numkern, *(getattr(numkern, n) for n in numkern.__all__)]):
        assert all(getattr(module, name).__doc__ for name in module.__all__)


@each(WEIGHTED + LEARNERS)
def test_threads_and_pickling_change_nothing(model, digits):
    X, y = digits[0][:700], digits[1][:700] % 3
    one, three = (fitted(model, X, y, n_jobs=jobs) for jobs in (1, 3))
    assert_array_equal(output(pickle.loads(pickle.dumps(three)), X), output(one, X))
    assert {len(values) for values in one.history_.values()} == {one.n_iter_}


@each(WEIGHTED + LEARNERS)
@pytest.mark.parametrize("form", [np.asfortranarray, np.uint8, pd.DataFrame, sparse.csr_array])
def test_the_form_of_x_does_not_matter(model, digits, form):
    X, y = digits[0][:150], digits[1][:150] % 3
    other = form(X)
    assert_allclose(output(fitted(model, other, y), other), output(fitted(model, X, y), X), 0, 1e-3)


@each(WEIGHTED + LEARNERS)
@pytest.mark.parametrize(("factor", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e6)])
def test_the_defaults_ignore_scale_and_shift(model, wine, factor, shift):
    X, y = wine
    moved = X * factor + shift
    assert_allclose(output(fitted(model, moved, y), moved), output(fitted(model, X, y), X), 0, 1e-3)


@each(WEIGHTED)
def test_weights_are_repeats_even_for_an_outlier(model, wine, rng):
    (X, y), weights = wine, rng.integers(3, size=178)
    X[weights == 0] *= 1e6
    rows = rng.permutation(np.repeat(np.arange(178), weights))
    weighted, repeated = fitted(model, X, y, weights), fitted(model, X[rows], y[rows])
    assert_allclose(output(weighted, X), output(repeated, X), atol=1e-10)
    assert_array_equal(weighted.support_vectors_, X[weighted.support_])


@each(LEARNERS)
@pytest.mark.parametrize("basis", ["exact", "nystroem", "fourier"])
@pytest.mark.parametrize(
    ("regularizer", "solver"),
    [(name, "lbfgs") for name in REGULARIZERS] + [(name, "admm") for name in REGULARIZERS[:3]],
)
def test_every_regulariser_works_with_every_basis(model, wine, basis, regularizer, solver):
    model = clone(model).set_params(n_components=6, basis=basis, n_basis=100, regularizer=None)
    plain, model = (
        fitted(model, *wine),
        fitted(model, *wine, regularizer=regularizer, solver=solver),
    )
    assert model.score(*wine) > plain.score(*wine) - 0.05
    if regularizer not in ("hilbert_norm", None):
        assert model.coherence_ < plain.coherence_


@each(LEARNERS)
def test_small_numpy_integers_count_as_integers(model, wine):
    assert fitted(model, *wine, n_components=np.uint8(3), n_basis=np.uint8(99)).gram_.shape == (
        3,
        3,
    )


@each(LEARNERS)
def test_impossible_combinations_are_refused(model, wine):
    for name in REGULARIZERS[3:]:
        with pytest.raises(ValueError, match="solver='admm' needs"):
            fitted(model, *wine, regularizer=name, solver="admm")
    with pytest.raises(ValueError, match="shift-invariant"):
        fitted(model, *wine, basis="fourier", kernel=numkern.kernels.Polynomial())


@each(LEARNERS)
@pytest.mark.parametrize("regularizer", REGULARIZERS)
def test_more_functions_than_the_rank(model, regularizer):
    X, y = np.tile(np.eye(3), (5, 1)), np.tile([0, 1, 1], 5)
    with pytest.warns(UserWarning, match="exceeds the rank 3"):
        model = fitted(model, X, y, n_components=10, regularizer=regularizer)
    assert model.transform(X).shape == (15, 10)
    assert np.isfinite([*model.transform(X).ravel(), model.objective_, model.coherence_]).all()


BAD = {
    "C": [0, np.nan, "1"],
    "alpha": [-1],
    "basis": ["all"],
    "class_weight": ["equal", {"x": 1}, {0: -1}],
    "device": ["gpu"],
    "kernel": ["precomputed", "rbf", lambda X, Y: X, lambda X, Y: -X @ Y.T],
    "kernels": ["rbf", [], [3], numkern.kernels.RBF, lambda X, Y: np.nan * X @ Y.T],
    "loss": ["log"],
    "max_iter": [0, 1.5],
    "memory_limit": [100, "lots"],
    "n_basis": [0],
    "n_components": [0, 2.5],
    "n_jobs": [0, "2"],
    "norm": ["l3"],
    "nu": [-0.1, 1.1],
    "p": [0.5, np.nan, "2"],
    "regularizer": ["l2"],
    "ridge": [-1],
    "scale": [0, "big"],
    "solver": ["sgd"],
    "strength": [-1, None],
    "threshold": [np.inf, "auto"],
    "tol": [0],
    "verbose": [-1],
}


@each(WEIGHTED + LEARNERS)
def test_a_bad_parameter_is_named_and_the_earlier_fit_survives(model, wine):
    X, y = wine
    model = fitted(model, X, y)
    expected, good = output(model, X), model.get_params()
    for name in BAD.keys() & good.keys():
        for value in BAD[name]:
            with pytest.raises((TypeError, ValueError), match=f"(?i){name.rstrip('s')}"):
                model.set_params(**{name: value}).fit(X[:, :5], y)
            assert_array_equal(output(model.set_params(**good), X), expected)


@each(WEIGHTED + LEARNERS)
@pytest.mark.parametrize(("value", "fault"), [("?", "numeric"), (None, "NaN"), (np.inf, "inf")])
def test_the_column_at_fault_is_named(model, value, fault):
    X = pd.DataFrame({"fine": [1, 2, 3, 4], "odd": [1, 2, value, 4]})
    with pytest.raises(ValueError, match=f"'odd'.*{fault}"):
        fitted(model, X, [0, 1, 0, 1])


@each(WEIGHTED + LEARNERS)
def test_verbose_shows_progress(model, wine, capsys):
    model = fitted(model, *wine, verbose=1)
    last = capsys.readouterr().err.rpartition("\r")[2]
    assert f"{model.n_iter_}it" in last
    assert f"objective={model.history_['objective'][-1]:.6g}" in last
