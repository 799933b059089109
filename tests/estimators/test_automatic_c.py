"""``C="auto"``, and what its held-out folds give."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.metrics import log_loss, recall_score

from numkern import MultipleKernelClassifier, RadiusMarginClassifier, RadiusMarginRegressor
from numkern._mkl import _machine
from numkern._operators import GramStack
from numkern.kernels import RBF, Linear, kernel_bank
from tests.helpers import fitted
from tests.marks import each

BOTH = [
    RadiusMarginClassifier(kernel_bank(), C="auto"),
    MultipleKernelClassifier(kernel_bank(), C="auto"),
]


def noisy(rng, n, bias=0.0):
    """Return rows, labels from a logistic model of two columns, and their true probabilities."""
    X = rng.normal(size=(n, 6))
    chances = 1 / (1 + np.exp(bias - 1.5 * X[:, 0] + X[:, 1]))
    return X, (rng.random(n) < chances).astype(int), chances


@each(BOTH)
def test_it_does_not_memorise_noise_and_its_probabilities_are_near_the_truth(model, rng):
    (X, y, _), (new, y_new, chances) = noisy(rng, 500), noisy(rng, 3000)
    automatic, plain = fitted(model, X, y), fitted(model, X, y, C=10)
    expected = [np.where(m.predict(new), chances, 1 - chances).mean() for m in (automatic, plain)]
    assert expected[0] > expected[1] + 0.02
    assert log_loss(y_new, automatic.predict_proba(new)) < log_loss(y_new, chances) + 0.03


@each(BOTH)
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_the_model_is_the_certified_fit_at_the_best_c(model, wine, loss):
    model = fitted(model, *wine, loss=loss)
    results = model.cv_results_
    assert results["C"][results["loss"].argmin()] == model.C_
    assert_array_equal(np.diff(np.log2(results["C"])), 1)
    assert_array_equal(model.dual_coef_, fitted(model, *wine, C=model.C_).dual_coef_)
    assert model.duality_gap_ <= model.tol


@pytest.mark.parametrize("classes", [2, 4])
def test_probabilities_of_random_labels_are_a_flat_softmax_of_the_decisions(rng, classes):
    X, new = rng.normal(size=(2, 300, 4))
    model = fitted(BOTH[0], X, rng.integers(classes, size=300))
    chances, scores = model.predict_proba(new), model.decision_function(new)
    scores = np.column_stack([0 * scores, scores]) if classes == 2 else scores
    factor = np.log(chances[0, 1] / chances[0, 0]) / (scores[0, 1] - scores[0, 0])
    assert factor > 0
    assert_allclose(chances, softmax(factor * scores, axis=1))
    assert_array_equal(chances.argmax(axis=1), model.predict(new))
    assert np.abs(chances - 1 / classes).mean() < 0.06


def test_only_an_automatic_fit_has_held_out_results(wine):
    names = ["predict_proba", "C_", "cv_results_", "view_importances_"]
    with pytest.raises(AttributeError, match="Fit with C='auto'"):
        RadiusMarginClassifier(kernel_bank(), C=10).predict_proba([[0.0]])
    model = fitted(BOTH[0], *wine)
    assert [hasattr(model, name) for name in names] == [True, True, True, False]
    model.set_params(kernels=kernel_bank([[0], [6]]), C=1).fit(*wine)
    assert not any(hasattr(model, name) for name in names)


@each(BOTH)
def test_class_weights_work_or_warn(model, rng):
    (X, y, _), (new, y_new, _) = noisy(rng, 400, bias=3), noisy(rng, 3000, bias=3)
    with pytest.warns(UserWarning, match="class_weight had no effect"):
        memorised = fitted(model, X, y, C=100, class_weight="balanced")
    with warnings.catch_warnings(action="error"):
        fitted(model, X, y, C=0.3, class_weight="balanced")
        fitted(model, X, y, C=100, class_weight={0: 2, 1: 2})
        balanced = fitted(model, X, y, class_weight="balanced")
    assert recall_score(y_new, memorised.predict(new)) < 0.4
    assert recall_score(y_new, balanced.predict(new)) > 0.65
    own = balanced.predict_proba(new)[:, 1]
    assert (own[y_new == 0].mean() + own[y_new == 1].mean()) / 2 == pytest.approx(0.5, abs=0.08)


@each(BOTH)
def test_weights_are_repeats(model, wine, rng):
    (X, y), weights = wine, rng.integers(3, size=178)
    rows = rng.permutation(np.repeat(np.arange(178), weights))
    weighted, repeated = fitted(model, X, y, weights), fitted(model, X[rows], y[rows])
    assert_allclose(weighted.cv_results_["loss"], repeated.cv_results_["loss"])
    assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X))


@each(BOTH)
def test_a_noise_view_takes_weight_but_no_held_out_importance(model, rng):
    X, y, _ = noisy(rng, 300)
    X = np.column_stack([X, rng.normal(size=(300, 50)), np.ones(300)])
    views = {"signal": slice(0, 6), "noise": slice(6, 56), "flat": [56]}
    model = fitted(model, X, y, kernels=kernel_bank(views))
    assert list(model.view_importances_) == list(views)
    assert model.view_importances_["signal"] > 0.9
    assert model.view_importances_["flat"] == 0
    assert sum(model.view_importances_.values()) == pytest.approx(1)
    assert fitted(model, X, y, C=10).shares_[8:].sum() > 0.3


def test_c_follows_the_scale_of_the_kernels_where_that_matters(cancer):
    stack, y = np.dstack([RBF()(cancer[0]), Linear()(cancer[0])]), cancer[1]
    for model, ratio in zip(BOTH, [1, 2.0**-40], strict=True):
        plain, large = (fitted(model, s * stack, y, kernels="precomputed") for s in (1, 2.0**40))
        assert ratio * plain.C_ == large.C_


@each(BOTH)
def test_too_few_rows_and_a_class_of_one(model, small):
    X, y = small
    few = fitted(model, X[:6], np.arange(6) % 2)
    assert (few.C_, len(few.cv_results_["C"])) == (1, 0)
    assert_allclose(few.predict_proba(X).sum(axis=1), 1)
    lonely = fitted(model, X, np.append(y[:-1], 3))
    assert len(lonely.cv_results_["C"]) >= 3
    assert lonely.predict_proba(X).shape == (60, 4)


def test_folds_store_their_kernels_once_and_judge_as_without(rng, monkeypatch):
    X, y, _ = noisy(rng, 300)
    fills = []
    fill = GramStack.fill
    monkeypatch.setattr(GramStack, "fill", lambda *given: fills.append(fill(*given)))
    stored = fitted(BOTH[0], X, y)
    assert len(fills) == 3 * len(kernel_bank())
    tight = fitted(BOTH[0], X, y, memory_limit="12MB")
    assert len(fills) == 3 * len(kernel_bank())
    assert_allclose(stored.cv_results_["loss"].min(), tight.cv_results_["loss"].min(), 0.01)


@pytest.mark.parametrize("rough", [True, False])
def test_the_second_list_goes_on_only_if_it_keeps_up(rng, rough, monkeypatch):
    paths = []
    follow = _machine.follow_path

    def recorded(*given):
        paths.append(follow(*given))
        return paths[-1]

    monkeypatch.setattr(_machine, "follow_path", recorded)
    X = rng.uniform(-1, 1, (300, 2))
    model = RadiusMarginClassifier().fit(X, np.sin((12 if rough else 3) * X[:, 0]) + X[:, 1] > 0)
    (first, _), (_, second) = paths
    assert next(iter(second)) == first.C
    assert ("laplacian" in model.kernel_names_) == rough
    assert second[first.C] > first.loss
    assert len(second) == 2 if rough else len(second) > 3


def looked_up(n, seed):
    """Return two codes, and a label for each pair of them that no other pair tells."""
    codes = np.random.default_rng(seed).integers(6, size=(n, 2))
    labels = np.random.default_rng(0).integers(2, size=(6, 6))[*codes.T]
    return np.array(list("abcdef"), object)[codes], labels


@pytest.mark.parametrize("flipped", [0, 0.2])
def test_rows_that_all_recur_are_learned_with_their_odds(flipped, rng):
    X, y = looked_up(900, 1)
    model = RadiusMarginClassifier().fit(X, y ^ (rng.random(900) < flipped))
    new, truth = looked_up(500, 2)
    assert model.score(new, truth) == 1
    chances = model.predict_proba(new)[np.arange(500), truth]
    assert chances.mean() == pytest.approx(1 - flipped, abs=0.05)


def test_the_means_of_rows_that_all_recur_are_learned(rng):
    X, y = looked_up(900, 1)
    model = RadiusMarginRegressor().fit(X, y + 0.3 * rng.normal(size=900))
    assert model.score(*looked_up(500, 2)) > 0.9


def test_large_whole_weights_alone_do_not_make_rows_recur(rng):
    X = rng.normal(size=(100, 3))
    y = rng.integers(2, size=100)
    model = RadiusMarginClassifier().fit(X, y, sample_weight=rng.integers(20, 40, 100))
    assert np.abs(model.predict_proba(rng.normal(size=(200, 3))) - 0.5).mean() < 0.1
