"""Precomputed matrices in the ball and the learners, and matrices that were rounded."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale

from numkern import EnclosingBall, KernelDictionaryLearner
from numkern.kernels import RBF, Polynomial
from tests.helpers import CLASSIFIERS, LEARNERS, MACHINES, WITH_KERNEL, fitted, output
from tests.marks import each

NEED_DIAG = [
    (EnclosingBall(RBF("median"), nu=0.2), "decision_function"),
    (KernelDictionaryLearner(random_state=0), "reconstruction_error"),
]


@each([EnclosingBall(RBF("median")), *LEARNERS])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_it_is_the_model_of_the_kernel(model, wine):
    (X, y), kernel = wine, RBF(0.05)
    # The metric's iterations amplify rounding, so that only their first few can be compared.
    options = {"n_basis": 50, "max_iter": 6} if hasattr(model, "n_basis") else {}
    if hasattr(model, "open_set"):  # a matrix has no columns to keep
        options["open_set"] = False
    direct = fitted(model, X[:120], y[:120], kernel=kernel, **options)
    given = fitted(model, kernel(X[:120]), y[:120], kernel="precomputed", **options)
    assert_allclose(output(given, kernel(X[120:], X[:120])), output(direct, X[120:]), atol=2e-6)
    assert given.jitter_ == 0


@pytest.mark.parametrize(("model", "method"), NEED_DIAG)
def test_a_varying_diagonal_must_be_given(model, method, wine):
    (X, y), kernel = wine, Polynomial(2, 0.1)
    direct = getattr(fitted(model, X[:120], y[:120], kernel=kernel), method)
    given = getattr(fitted(model, kernel(X[:120]), y[:120], kernel="precomputed"), method)
    K, diag = kernel(X[120:], X[:120]), kernel.diag(X[120:])
    assert_allclose(given(K, diag=diag), direct(X[120:]), atol=1e-3)
    for wrong, message in [(None, "as diag="), (diag[1:], r"shape \(58,\)"), (-diag, "negative")]:
        with pytest.raises(ValueError, match=message):
            given(K, diag=wrong)
    with pytest.raises(ValueError, match="diag is only for"):
        direct(X[120:], diag=diag)


def test_a_search_can_route_the_diagonal(wine):
    K = Polynomial(2, 0.1)(wine[0])
    with config_context(enable_metadata_routing=True):
        model = KernelDictionaryLearner(4, kernel="precomputed", random_state=0)
        model.set_score_request(diag=True)
        assert (cross_val_score(model, K, params={"diag": K.diagonal()}, cv=2) < 0).all()


def test_fit_predict_reads_the_training_diagonal(wine):
    kernel = Polynomial(2, 0.1)
    given = EnclosingBall("precomputed", nu=0.2).fit_predict(kernel(wine[0]))
    assert_array_equal(given, EnclosingBall(kernel, nu=0.2).fit_predict(wine[0]))


def test_cross_validation_slices_both_axes(wine):
    def scores(kernel, X):
        learner = KernelDictionaryLearner(8, kernel=kernel, random_state=0)
        return cross_val_score(make_pipeline(learner, KNeighborsClassifier()), X, wine[1])

    assert_allclose(scores("precomputed", RBF(0.05)(wine[0])), scores(RBF(0.05), wine[0]))


@each([EnclosingBall(RBF("median")), *LEARNERS])
def test_wrong_shapes_are_explained(model, small):
    (X, y), K = small, RBF()(small[0])
    for wrong in (X, np.dstack([K, K])):
        with pytest.raises(ValueError, match=r"\(60, 60\); got shape"):
            fitted(model, wrong, y, kernel="precomputed")
    with pytest.raises(ValueError, match=r"\(rows, 60\); got shape \(60, 13\)"):
        output(fitted(model, K, y, kernel="precomputed"), X)


@each(LEARNERS)
def test_what_needs_the_kernel_itself_is_refused(model, small):
    K, model = RBF()(small[0]), clone(model).set_params(kernel="precomputed")
    assert not hasattr(model, "partial_fit")
    with pytest.raises(ValueError, match="shift-invariant"):
        fitted(model, K, small[1], basis="fourier")


@each(WITH_KERNEL)
@pytest.mark.parametrize("kind", ["correlations", "small entries", "repeated rows"])
def test_four_decimals_are_repaired_and_recorded(model, rng, kind):
    X = rng.normal(size=(95, 10))
    if kind == "repeated rows":
        X = X[np.arange(95) % 12]
    exact, y = np.corrcoef(X) / (10 if kind == "small entries" else 1), X[:, 0] > X[:, 1]
    K = exact.round(4)
    options = {"n_components": 4} if hasattr(model, "n_components") else {}
    ours = fitted(model, K, y, kernel="precomputed", **options)
    (jitter,) = np.ravel(ours.jitter_)
    assert 0 < jitter < 3e-3
    assert np.linalg.eigvalsh(K + jitter * np.eye(95))[0] > 0
    assert np.isfinite(output(ours, K)).all()


@each(WITH_KERNEL)
def test_a_repaired_model_predicts_like_the_exact_one(model, digits):
    X, y = digits[0][:500, 20:36], digits[1][:500] % 3
    exact = np.corrcoef(X + np.arange(16))[:, :300] ** 2
    scores = []
    for K in (exact, exact.round(4)):
        fit = fitted(model, K[:300], y[:300], kernel="precomputed")
        judge = getattr(fit, "score", lambda K, _, fit=fit: fit.score_samples(K).mean())
        scores.append(judge(K[300:], y[300:]))
    assert np.all(fit.jitter_ > 0)
    assert_allclose(*scores, atol=0.02)


def test_the_hard_ball_of_a_rounded_matrix_holds_its_rows(rng):
    K = np.corrcoef(rng.normal(size=(95, 10))).round(4)
    assert EnclosingBall("precomputed", nu=0).fit_predict(K).min() == 1


@each(WITH_KERNEL)
def test_a_defect_beyond_rounding_is_refused(model, rng):
    K = (np.corrcoef(rng.normal(size=(95, 10))) - 0.01 * np.eye(95)).round(4)
    with pytest.raises(ValueError, match="not positive semi-definite"):
        fitted(model, K, np.arange(95) % 2, kernel="precomputed")


@each(MACHINES)
def test_the_diagonal_is_checked_beyond_the_sample(model):
    K = np.eye(2001)
    K[1, 1] = -1
    with pytest.raises(ValueError, match="not positive semi-definite"):
        fitted(model, K, np.arange(2001) % 2, kernel="precomputed")


@each(CLASSIFIERS)
@pytest.mark.parametrize("kind", ["raw units", "offset noise"])
def test_float32_keeps_the_importances(model, rng, kind):
    A, y = (part[::2] for part in load_breast_cancer(return_X_y=True))
    noise = rng.normal(size=(len(y), 3))
    first = A @ A.T if kind == "raw units" else 1000 + RBF(0.1)(noise)
    stack = np.dstack([first, RBF()(scale(A))])
    exact = fitted(model, stack, y, kernel="precomputed")
    rounded = fitted(model, stack.astype(np.float32), y, kernel="precomputed")
    assert not rounded.jitter_.any()
    assert_allclose(rounded.shares_, exact.shares_, atol=0.02)


@each(CLASSIFIERS)
@pytest.mark.filterwarnings("error")
def test_four_decimals_keep_the_importances(model, cancer):
    X, y = cancer
    stack = np.dstack([np.corrcoef(X), RBF()(X)])
    exact, rounded = (fitted(model, K, y, kernel="precomputed") for K in (stack, stack.round(4)))
    assert rounded.jitter_[0] > 0
    assert_allclose(rounded.shares_, exact.shares_, atol=0.02)


@each(MACHINES)
def test_a_repair_that_would_drown_the_kernel_is_refused(model, cancer, rng):
    K = RBF(1e-4)(rng.normal(size=(120, 3))).round(4)
    with pytest.raises(ValueError, match="varies too little to be repaired"):
        fitted(model, K, cancer[1], kernel="precomputed")


def test_a_solution_that_rests_on_jitter_warns(rng):
    X, y = rng.normal(size=(120, 4)), np.arange(120) % 2
    stack = np.dstack([np.corrcoef(X), RBF(2e-3)(X).round(4)])
    with pytest.warns(UserWarning, match="precomputed 1 is rounded, and the jitter"):
        fitted(CLASSIFIERS[0], stack, y, kernel="precomputed")


@each(CLASSIFIERS)
def test_a_fault_in_a_stack_is_named(model, small):
    K = np.stack([RBF(0.1)(small[0])] * 2, axis=-1)
    with pytest.raises(ValueError, match=r"got lists of unequal length\. Use np\.stack"):
        fitted(model, [K[..., 0].tolist(), K[1:, :, 1].tolist()], small[1], kernel="precomputed")
    with pytest.raises(ValueError, match=r"got a list of matrices\. Use np\.stack"):
        fitted(model, [K[..., 0], K[1:, 1:, 1]], small[1], kernel="precomputed")
    K[7, 9, 1] = np.nan
    with pytest.raises(ValueError, match="Matrix 1 of X contains NaN at row 7, column 9"):
        fitted(model, K, small[1], kernel="precomputed")
