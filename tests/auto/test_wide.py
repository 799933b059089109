"""Spectra, a few useful columns among many, and sparse matrices."""

import tracemalloc
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model

import numkern
from numkern._auto._members import Job
from numkern._auto._members._linear import LinearFunction, Ridge, _paths
from numkern._auto._named_groups import NamedGroups
from numkern._gp import Layout, TrainingSet
from numkern._table import Encoding, LocalSource, Scalings, read_table
from tests.auto.problems import both_fits, classifier, covers, regressor, surface
from tests.auto.test_resources import least_limit


def needles(n, seed=0, columns=400):
    """Return rows, and a target that three columns explain."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, columns))
    return X, X[:, [7, 30, -1]].sum(axis=1) + 0.3 * rng.normal(size=n)


def spectra(n, seed=0):
    """Return three faint peaks on a strong baseline, and the peaks' heights."""
    rng = np.random.default_rng(seed)
    grid = np.linspace(0, 1, 80)
    peaks = np.exp(-(((grid - np.array([[0.3], [0.4], [0.7]])) / 0.1) ** 2))
    heights = rng.normal(size=(n, 3))
    baselines = rng.normal(size=(n, 2)) @ [np.ones(80), grid]
    return baselines + 0.05 * heights @ peaks + 1e-3 * rng.normal(size=(n, 80)), heights


def word_counts(n, seed=0, columns=3000):
    """Return sparse rows, and their topics. A topic has many words, which are each rare."""
    rng = np.random.default_rng(seed)
    topics = rng.integers(2, size=n)
    words = 2 * rng.integers(1500, size=(n, 40)) + (topics[:, None] ^ (rng.random((n, 40)) < 0.05))
    places = np.arange(n).repeat(40), words.ravel()
    return sparse.csr_array((np.ones(words.size), places), (n, columns)), topics


def standardised(X, y):
    return ((A - A.mean(axis=0)) / A.std(axis=0) / np.sqrt(len(X)) for A in (X, y[:, None]))


@pytest.mark.parametrize("columns", [40, 100], ids=["tall", "wide"])
def test_the_ridge_path_is_scikit_learns(columns):
    X, Y = standardised(*needles(60, columns=columns))
    for ridge, found in zip(_paths._RIDGES, _paths.ridge_path(X, Y), strict=True):
        expected = linear_model.Ridge(ridge * columns, solver="svd").fit(X, Y[:, 0])
        assert_allclose(found[:, 0], expected.coef_, atol=1e-7)


def test_the_lasso_path_is_optimal_and_then_relaxed(monkeypatch):
    monkeypatch.setattr(_paths, "_STEADYING_RIDGE", 0)
    X, Y = standardised(*needles(60, columns=40))
    X[:, 8:12] += X[:, [7]] - X[:, [30]]  # so that some columns leave the path again
    shrunk, relaxed = np.split(_paths.lasso_path(X, Y)[..., 0], 2)
    for bound, found, plain in zip(_paths._BOUNDS, shrunk, relaxed, strict=True):
        slopes = (Y[:, 0] - X @ found) @ X / bound
        assert np.abs(slopes).max() < 1 + 1e-9
        assert_allclose(slopes[found != 0], np.sign(found[found != 0]), atol=1e-9)
        assert_allclose(plain, np.linalg.lstsq(X * (found != 0), Y[:, 0])[0], atol=1e-9)


def test_straight_numbers_are_linear_in_the_columns(rng):
    X = rng.uniform(size=(50, 3))
    scalings = Scalings.learn(X.T, np.ones(50))
    layout = Layout(3, ceilings=tuple(scalings.ceilings))
    assert_allclose(layout.straight(scalings(X)[0]), scalings.unclipped(X), atol=1e-12)


@pytest.mark.parametrize("cell_size", ["auto", 40], ids=["exact", "cells"])
def test_a_few_columns_among_many_are_found(cell_size):
    model = regressor(cell_size).fit(*needles(80))
    assert model.score(*needles(500, seed=1)) > 0.94
    assert model.feature_importances_[[7, 30, -1]].sum() > 0.9


def test_the_uncertainty_is_then_that_of_the_few_columns():
    model = regressor().fit(*needles(80, columns=1000))
    new, y = needles(500, seed=1, columns=1000)
    assert 0.8 < covers(model, new, y) < 0.98
    predicted, deviations = model.predict(new, return_std=True)
    assert np.std(predicted - new[:, [7, 30, -1]].sum(axis=1)) < deviations.mean()
    assert deviations.mean() < 1.2 * np.std(predicted - y)


def test_points_beyond_the_sample_are_held_out_with_their_groups(backend, rng):
    groups = np.arange(40).repeat(3)
    X = needles(40, columns=100)[0][groups] + 0.01 * rng.normal(size=(120, 100))
    Y = rng.normal(size=(40, 1))[groups] + 0.3 * X[:, :1]
    data = TrainingSet(np.float32(np.c_[X, X]), Layout(100), Y, np.ones(120), 0 * Y, groups)
    sample = np.flatnonzero(np.arange(120) % 3)
    job = Job(data, None, sample, None, SimpleNamespace(task_bytes=1), rng, backend, None)
    with_group, alone = Ridge().condition(job, None).held_out
    assert np.std((with_group - Y)[::3]) > 0.8 * Y.std()
    assert np.std((alone - Y)[::3]) < np.std((with_group - Y)[::3])
    assert_allclose(with_group[::3], with_group[1::3], atol=0.3)


def test_they_are_found_for_classes_and_for_each_target():
    (X, y), (new, truth) = needles(120), needles(500, seed=1)
    assert classifier().fit(X, y > 0).score(new, truth > 0) > 0.8
    predicted = regressor().fit(X[:50], np.c_[y, X[:, :5]][:50]).predict(new)
    assert (np.std(predicted - np.c_[truth, new[:, :5]], axis=0) < 0.5).all()


def test_no_column_among_many_flatters_random_targets(rng):
    model = regressor().fit(needles(60)[0], rng.normal(size=60))
    assert covers(model, needles(1000, seed=1)[0], rng.normal(size=1000)) > 0.8


def test_groups_are_held_out_whole(rng):
    def measured(n, seed):
        X = needles(n, seed, 100)[0].repeat(3, axis=0) + 0.05 * rng.normal(size=(3 * n, 100))
        return X, rng.normal(size=n).repeat(3)

    model = regressor().fit(*measured(40, 0), groups=np.arange(40).repeat(3))
    assert covers(model, *measured(300, 1)) > 0.8


@pytest.mark.parametrize(
    ("target", "least"),
    [(lambda H: H[:, 0], 0.999), (lambda H: H[:, 0] * H[:, 2], 0.95)],
    ids=["linear", "curved"],
)
def test_faint_peaks_are_read(target, least):
    (X, heights), (new, truth) = spectra(100), spectra(400, seed=1)
    model = regressor().fit(X, target(heights))
    assert model.score(new, target(truth)) > least
    assert 0.8 < covers(model, new, target(truth)) < 0.98


def test_an_ordinary_table_pays_for_none_of_this(monkeypatch):
    monkeypatch.delattr("numkern._auto._members._linear._member._Linear.condition")
    monkeypatch.delattr("numkern._auto._members._whitened._whitened")
    assert regressor().fit(*surface(60, columns=20)).n_features_in_ == 20


def test_a_weight_is_a_number_of_repeats(rng):
    X, heights = spectra(50)
    weights = rng.integers(4, size=50)
    repeated = np.arange(50).repeat(weights)
    expected = regressor().fit(X[repeated], heights[repeated, 0]).predict(X)
    assert_array_equal(regressor().fit(X, heights[:, 0], weights).predict(X), expected)


def test_the_smallest_accepted_limit_holds_for_many_targets():
    X, heights = spectra(40)
    regressor().fit(X[:12], heights[:12]).predict(X)
    limit, peak = least_limit(regressor(), X, X[:, ::8])
    assert limit / 5 < peak <= limit


@pytest.fixture(scope="module")
def on_counts():
    X, y = word_counts(200)
    return X, y, classifier().fit(X, y)


@both_fits
def test_a_sparse_matrix_is_never_made_dense(cell_size, on_counts):
    X, y = word_counts(300, columns=200_000)
    new = word_counts(300, seed=1, columns=200_000)
    tracemalloc.start()
    try:
        score = classifier(cell_size).fit(X, y).score(*new)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert score > 0.8  # half are right by chance
    assert peak < 300 * 200_000  # a byte for each cell


def test_many_rare_words_are_read_as_well_as_a_linear_model_does(on_counts):
    X, y, model = on_counts
    new = word_counts(500, seed=1)
    assert model.score(*new) > linear_model.LogisticRegression().fit(X, y).score(*new) - 0.02


def test_a_sparse_column_may_hold_the_groups(on_counts):
    X, y, _ = on_counts
    groups = np.arange(200) % 20
    table = LocalSource(read_table(sparse.hstack([X, sparse.csr_array(groups[:, None])])), None)
    assert NamedGroups.read(groups, table, y[:, None], np.ones(200)).labels == [3000]


def test_its_dense_form_gives_the_same_model(on_counts):
    X, y, model = on_counts
    new = word_counts(20, seed=1)[0]
    expected = model.predict_proba(new)
    assert_array_equal(classifier().fit(X.toarray(), y).predict_proba(new), expected)
    assert_array_equal(model.predict_proba(pd.DataFrame(new.toarray())), expected)


def test_one_telling_sparse_column_is_not_lost_among_the_others(rng):
    X = word_counts(600)[0].tolil()
    flag = rng.random(600) < 0.09
    X[:, 11] = flag[:, None]
    y = 5 * flag + 0.1 * rng.normal(size=600)
    assert regressor().fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.98


def test_an_infinity_in_a_sparse_column_is_named(on_counts):
    X, _, model = on_counts
    row = X[:1].toarray()
    row[0, 2999] = np.inf
    with pytest.raises(ValueError, match="2999 of X contains infinity"):
        model.predict(sparse.csr_array(row))


def test_saved_models_predict_the_same(on_counts, tmp_path):
    X, y = needles(40)
    for model, new in ((on_counts[2], word_counts(9, seed=1)[0]), (classifier().fit(X, y > 0), X)):
        numkern.save(model, tmp_path / "model")
        loaded = numkern.load(tmp_path / "model")
        assert_array_equal(loaded.predict_proba(new), model.predict_proba(new))


def test_damaged_states_are_refused(on_counts):
    saved = on_counts[2]._encoding.state()
    with pytest.raises(ValueError, match="columns"):
        Encoding.restore(saved, 2990)
    with pytest.raises(ValueError, match="factors"):
        Encoding.restore([saved[-1] | {"factors": np.ones(3)}], 3000)
    linear = {"intercept": np.zeros(1), "coefficients": np.zeros((4, 1))}
    with pytest.raises(ValueError, match="coefficients"):
        LinearFunction.restore(linear, Layout(5), 9, 1)
