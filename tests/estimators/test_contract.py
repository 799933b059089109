"""What every estimator promises."""

import pickle
from inspect import isclass, ismodule

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.utils.estimator_checks import parametrize_with_checks

import numkern
from numkern import (
    EnclosingBall,
    KernelDictionaryLearner,
    KernelMetricLearner,
    MultipleKernelClassifier,
    RadiusMarginClassifier,
)
from numkern.kernels import RBF, kernel_bank
from tests.helpers import ALL, AUTO, DEFAULTS, LEARNERS, REGRESSORS, fit_output, fitted, output
from tests.marks import each

WEIGHTED = [
    RadiusMarginClassifier(kernel_bank(), C=10),
    MultipleKernelClassifier(kernel_bank(), C=10),
    EnclosingBall(RBF("median")),
]
WEIGHTED += REGRESSORS
REGULARIZERS = ["logdet", "von_neumann", "frobenius", "hilbert_norm", "dpp", "angle", None]
HILBERT_STRENGTH = {KernelMetricLearner: 0.02, KernelDictionaryLearner: 0.01 / 6}  # the defaults


# tests/auto runs these checks on `AUTO`.
@parametrize_with_checks([type(model)() for model in WEIGHTED + LEARNERS])
def test_scikit_learn(estimator, check):
    check(estimator)


def test_the_public_names_exist():
    for module in filter(ismodule, [numkern, *(getattr(numkern, n) for n in numkern.__all__)]):
        assert all(getattr(module, name).__doc__ for name in module.__all__)


def test_the_list_of_all_estimators_is_complete():
    public = [getattr(numkern, name) for name in numkern.__all__]
    estimators = {cls for cls in public if isclass(cls) and issubclass(cls, BaseEstimator)}
    assert {type(model) for model in ALL} == estimators
    assert {type(model) for model in WEIGHTED + LEARNERS + AUTO} == estimators


@each(WEIGHTED + LEARNERS)  # tests/auto does this for `AUTO`
def test_threads_and_pickling_change_nothing(model, digits):
    X, y = digits[0][:700], digits[1][:700] % 3
    one, three = (fitted(model, X, y, n_jobs=jobs) for jobs in (1, 3))
    assert_array_equal(output(pickle.loads(pickle.dumps(three)), X), output(one, X))
    assert {len(values) for values in one.history_.values()} == {one.n_iter_}


@each(WEIGHTED + LEARNERS + AUTO)
def test_a_row_alone_is_as_in_a_batch_and_leaves_no_trace(model, small):
    X, y = small
    model = fitted(model, X, y)
    before, batch = pickle.dumps(model), output(model, X)
    for row in (0, 1):  # the second call reuses what the first prepared
        assert_allclose(output(model, X[[row]]), batch[[row]], atol=1e-9)
    assert pickle.dumps(model) == before
    assert_allclose(output(model.fit(2 * X, y), 2 * X[:1]), output(model, 2 * X)[:1], atol=1e-9)


@each(WEIGHTED + LEARNERS + AUTO)
def test_the_form_of_x_does_not_matter(model, digits):
    X, y = digits[0][:150], digits[1][:150] % 3
    expected = fit_output(model, X, y)
    for form in [np.asfortranarray, np.uint8, pd.DataFrame, sparse.csr_array]:
        assert_allclose(fit_output(model, form(X), y), expected, 0, 1e-3, err_msg=form.__name__)


@each(WEIGHTED + LEARNERS + AUTO)
def test_the_defaults_ignore_scale_and_shift(model, wine):
    X, y = wine
    expected = fit_output(model, X, y)
    for change, moved in {"tiny": X * 1e-9, "huge": X * 1e9, "shifted": X + 1e6}.items():
        assert_allclose(fit_output(model, moved, y), expected, 0, 1e-3, err_msg=change)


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
def test_every_regulariser_works_with_every_basis(model, wine, basis):
    plain = fitted(model, *wine, n_components=6, basis=basis, n_basis=100, regularizer=None)
    floor = plain.score(*wine) - 0.05
    for solver, names in {"lbfgs": REGULARIZERS[:-1], "admm": REGULARIZERS[:3]}.items():
        for name in names:
            ours = fitted(plain, *wine, regularizer=name, solver=solver)
            assert ours.score(*wine) > floor, (name, solver)
            if name == "hilbert_norm":
                stronger = fitted(ours, *wine, strength=10 * HILBERT_STRENGTH[type(model)])
                assert np.trace(stronger.gram_) < np.trace(ours.gram_)
            else:
                assert ours.coherence_ < plain.coherence_, (name, solver)


@each(LEARNERS)
@pytest.mark.parametrize("basis", ["exact", "nystroem", "fourier"])
def test_no_regulariser_is_a_strength_of_zero_and_still_learns(model, wine, basis):
    model = clone(model).set_params(n_components=6, basis=basis, n_basis=100)
    plain, weightless = fitted(model, *wine, regularizer=None), fitted(model, *wine, strength=0)
    assert_array_equal(plain.gram_, weightless.gram_)
    assert plain.objective_ < 0.9 * plain.history_["objective"][0]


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


POSITIVE, NON_NEGATIVE = "must be a positive finite number", "must be a non-negative finite number"
COUNT, CHOICE = "must be an integer of at least", "must be one of"
BAD = [
    ("C", [0, np.nan, "1"], f"^C {POSITIVE}"),
    ("alpha", [-1], f"^alpha {NON_NEGATIVE}"),
    ("basis", ["all"], f"^basis {CHOICE} 'auto'"),
    ("categorical_features", ["all"], f"^categorical_features, if it is no list, {CHOICE} 'auto'"),
    ("cell_size", [1, 2.5], f"^cell_size {COUNT} 2"),
    ("class_weight", ["equal"], f"^class_weight, if it is no dict, {CHOICE}"),
    ("class_weight", [{"x": 1}], r"^class_weight names \['x'\], but the classes are \[0, 1, 2\]"),
    ("class_weight", [{0: -1}], rf"^class_weight\[0\] {NON_NEGATIVE}"),
    ("device", ["gpu"], "^device must be 'cpu' or 'cuda'"),
    ("epsilon", [-1, np.nan, "auto"], f"^epsilon {NON_NEGATIVE}"),
    ("kernel", ["rbf", RBF], "^kernel, unless 'precomputed', must be a kernel"),
    ("kernel", ["precomputed"], r"^With 'precomputed', X must .* = \(178, 178\)"),
    ("kernel", [lambda X, Y: X], "^The kernel function <lambda> returned shape"),
    ("kernel", [lambda X, Y: -X @ Y.T], "^Kernel <lambda> is not positive semi-definite"),
    ("kernels", ["rbf", RBF], "^kernels, unless a list or 'precomputed', must be a kernel"),
    ("kernels", [[]], "^kernels is empty"),
    ("kernels", [[3]], r"^kernels\[0\] must be a kernel"),
    ("kernels", [lambda X, Y: np.nan * X @ Y.T], "^The kernel function <lambda> returned NaN"),
    ("loss", ["log"], f"^loss {CHOICE} 'hinge'"),
    ("max_iter", [0, 1.5], f"^max_iter {COUNT} 1"),
    ("memory_limit", [100], r"needs a memory_limit of at least [\d.]+ MB"),
    ("memory_limit", ["lots"], "^memory_limit must be bytes or text"),
    ("n_basis", [0], f"^n_basis {COUNT} 1"),
    ("n_components", [0, 2.5], f"^n_components {COUNT} 1"),
    ("n_jobs", [0, "2"], "^n_jobs must be None or a non-zero integer"),
    ("n_nonzero", [0, 2.5], f"^n_nonzero {COUNT} 1"),
    ("norm", ["l3"], f"^norm {CHOICE} 'l1'"),
    ("nu", [-0.1, 1.1], f"^nu {NON_NEGATIVE} of at most 1"),
    ("open_set", ["yes"], "^open_set, unless 'auto', must be True or False"),
    ("p", [0.5, np.nan, "2"], "^p must be a number of at least 1"),
    ("positive", [1], "^positive must be True or False"),
    ("regularizer", ["l2"], f"^regularizer {CHOICE} 'frobenius'"),
    ("ridge", [-1], f"^ridge {NON_NEGATIVE}"),
    ("scale", [0], f"^scale {POSITIVE}"),
    ("scale", ["big"], f"^scale, if it is no number, {CHOICE} 'auto'"),
    ("solver", ["sgd"], f"^solver {CHOICE}"),
    ("strength", [-1, None], f"^strength {NON_NEGATIVE}"),
    ("threshold", [np.inf], f"^threshold {NON_NEGATIVE}"),
    ("threshold", ["auto"], f"^threshold, if it is no number, {CHOICE} 'learn'"),
    ("tol", [0], f"^tol {POSITIVE}"),
    ("unlabeled", [np.nan, [1]], "^unlabeled must be None or a label"),
    ("verbose", [-1], f"^verbose {COUNT} 0"),
]


@each(WEIGHTED + LEARNERS + AUTO + DEFAULTS[::2])
def test_a_bad_parameter_is_explained_and_the_earlier_fit_survives(model, wine):
    X, y = wine
    model = fitted(model, X, y)
    expected, good = output(model, X), model.get_params(deep=False)
    assert good.keys() - {name for name, _, _ in BAD} <= {"random_state"}
    for name, values, message in BAD:
        if name == "kernels" and hasattr(model, "cell_size"):
            message = "^kernels must be a dict"
        for value in values if name in good else []:
            with pytest.raises((TypeError, ValueError), match=message):
                model.set_params(**{name: value}).fit(X[:, :5], y)
            assert_array_equal(output(model.set_params(**good), X), expected)


@each(WEIGHTED + LEARNERS)  # `AUTO` take text and gaps
@pytest.mark.parametrize(("value", "fault"), [("?", "numeric"), (None, "NaN"), (np.inf, "inf")])
def test_the_column_at_fault_is_named(model, value, fault):
    X = pd.DataFrame({"fine": [1, 2, 3, 4], "odd": [1, 2, value, 4]})
    with pytest.raises(ValueError, match=f"'odd'.*{fault}"):
        fitted(model, X, [0, 1, 0, 1])


@each(WEIGHTED + LEARNERS + AUTO)
def test_verbose_shows_progress(model, wine, capsys):
    model = fitted(model, *wine, verbose=1)
    last = capsys.readouterr().err.rpartition("\r")[2]
    assert f"{model.n_iter_}it" in last
    assert f"objective={model.history_['objective'][-1]:.6g}" in last
