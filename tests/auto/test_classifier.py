import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.metrics import recall_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from tests.auto.problems import both_fits, chances, classifier


def test_it_finds_a_direction_among_noise_that_an_svm_misses(rng):
    X = rng.normal(size=(1400, 12))
    y = np.sin(1.5 * X[:, :3].sum(axis=1)) > 0
    svm = make_pipeline(StandardScaler(), SVC(C=10)).fit(X[:400], y[:400])
    ours = classifier().fit(X[:400], y[:400])
    assert ours.score(X[400:], y[400:]) > max(svm.score(X[400:], y[400:]) + 0.2, 0.85)


@pytest.mark.parametrize(("cell_size", "least"), [("auto", 0.94), (200, 0.92)])
def test_many_classes(digits, cell_size, least):
    X, X_test, y, y_test = train_test_split(*digits, train_size=400, random_state=0)
    model = classifier(cell_size).fit(X, y)
    probabilities = model.predict_proba(X_test)
    assert model.score(X_test, y_test) > least
    assert abs(probabilities.max(axis=1).mean() - model.score(X_test, y_test)) < 0.04
    assert_allclose(probabilities, softmax(model.decision_function(X_test), axis=1))
    assert_array_equal(model.predict(X_test), probabilities.argmax(axis=1))


@both_fits
def test_probabilities_are_near_the_true_ones(cell_size):
    X, _, p = chances(2000, seed=1)
    model = classifier(cell_size).fit(*chances(800)[:2])
    assert np.abs(model.predict_proba(X)[:, 1] - p).mean() < 0.06
    assert_allclose(model.predict_proba(X)[:, 1], expit(model.decision_function(X)))


@both_fits
def test_random_labels_give_the_class_shares(rng, cell_size):
    y = rng.choice(3, 400, p=[0.6, 0.3, 0.1])
    probabilities = classifier(cell_size).fit(rng.normal(size=(400, 6)), y).predict_proba
    assert np.abs(probabilities(rng.normal(size=(500, 6))) - np.bincount(y) / 400).mean() < 0.04


@both_fits
def test_balanced_classes_move_the_decision(cell_size):
    X, y, _ = chances(600, shift=4.5)
    X_test, y_test, _ = chances(4000, seed=1, shift=4.5)
    plain = classifier(cell_size).fit(X, y)
    balanced = classifier(cell_size, class_weight="balanced").fit(X, y)
    assert recall_score(y_test, plain.predict(X_test)) < 0.55
    assert recall_score(y_test, balanced.predict(X_test)) > 0.75
    shift = balanced.decision_function(X_test) - plain.decision_function(X_test)
    assert_allclose(shift, np.log((y == 0).sum() / y.sum()))


@pytest.mark.parametrize(
    "labels", [["b", "a", "c"], [True, False], [-1, 1], pd.Categorical(["x", "y"])], ids=str
)
def test_labels_come_back_as_given(small, labels):
    X, y = small
    y = pd.Series(labels)[y % len(labels)]
    predicted = classifier().fit(X, y).predict(X)
    assert_array_equal(predicted, y)
    assert predicted.dtype == np.asarray(y).dtype


def test_a_class_of_no_weight_is_left_out(small):
    X, y = small
    assert classifier().fit(X, y, y != 1).classes_.tolist() == [0, 2]
    assert classifier(class_weight={1: 0}).fit(X, y).classes_.tolist() == [0, 2]
    with pytest.raises(ValueError, match="only 1 class"):
        classifier().fit(X, y, y == 1)


@both_fits
def test_a_class_of_one_row_fits(cell_size):
    X, y, _ = chances(200)
    y[0] = 2
    probabilities = classifier(cell_size).fit(X, y).predict_proba(X)
    assert probabilities.shape == (200, 3)
    assert probabilities[1:, 2].mean() < 0.03


def test_equal_rows_give_their_labels_shares():
    model = classifier().fit(np.ones((8, 2)), [0, 0, 1, 1, 1, 1, 1, 1])
    assert_allclose(model.predict_proba([[5, 5]]), [[0.25, 0.75]], atol=0.01)
    assert_allclose(model.feature_importances_, 0.5)


def test_a_designed_experiment_trusts_its_repeats():
    X = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (20, 1))
    model = classifier().fit(X, X[:, 0] ^ X[:, 1])
    assert_allclose(model.predict_proba(X[:4])[:, 1], [0, 1, 1, 0], atol=0.05)


@both_fits
def test_a_row_with_many_repeats_gets_their_share(cell_size, rng):
    X = np.vstack([np.zeros((1400, 3)), rng.normal(size=(600, 3))])
    y = np.append(np.arange(1400) % 10 == 0, X[1400:, 0] > 0)
    assert_allclose(classifier(cell_size).fit(X, y).predict_proba(X[:1])[0, 1], 0.1, atol=0.02)
