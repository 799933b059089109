"""The member of boosted trees."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import numkern
from numkern._auto._members import Job
from numkern._auto._members._trees import Trees
from numkern._auto._members._trees._bins import Bins
from numkern._auto._members._trees._differences import Differences
from numkern._auto._members._trees._ensemble import Ensemble
from numkern._auto._members._trees._features import Features
from numkern._auto._members._trees._levels import LevelTally, choose_crosses
from numkern._auto._response import NumberResponse
from numkern._auto._sizes import MemoryPlan
from numkern._gp import Layout, TrainingSet
from numkern.backends import SymmetricTrees
from tests.auto.problems import both_fits, classifier, regressor

#: Three numbers, a short code, two long ones, and a block.
LAYOUT = Layout(3, (4, 12, 10), (2,))


def make_points(n, rng):
    numbers = rng.normal(size=(n, 3))
    codes = rng.integers(LAYOUT.levels, size=(n, 3))
    return np.hstack([numbers, numbers, codes, rng.normal(size=(n, 2))], dtype=np.float32)


def fit_trees(points, Y, backend, groups=None, room=10**8):
    n = len(points)
    data = TrainingSet(points, LAYOUT, np.float32(Y), np.ones(n), np.zeros(Y.shape, "i1"), groups)
    plan = MemoryPlan(n, n, room, 1, room)
    job = Job(data, None, np.arange(n), NumberResponse(), plan, None, backend, None)
    return Trees().condition(job, Trees().learn(job, None))


@both_fits
def test_thresholds_that_interact_are_found(cell_size, rng):
    X = rng.uniform(-1, 1, (1400, 8))
    y = ((X[:, 0] > 0.2) & (X[:, 1] < 0.5)) + 2.0 * ((X[:, 2] > -0.4) & (X[:, 3] > 0))
    assert regressor(cell_size).fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.95
    assert classifier(cell_size).fit(X[:400], y[:400] % 3).score(X[400:], y[400:] % 3) > 0.96


def test_a_thin_band_between_two_numbers_is_found(rng):
    X = rng.normal(size=(1300, 6))
    margin = rng.normal(size=1300)
    X[:, 1] = 3 * X[:, 0] + 0.01 * margin * (rng.random(1300) < 0.7)
    y = X[:, 1] > 3 * X[:, 0] + 0.003
    assert classifier().fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.85


def test_pairs_of_many_levels_are_learned(backend, rng):
    points = make_points(2000, rng)
    first, second = points[:, 7:9].T.astype(int)
    Y = rng.normal(size=(12, 10))[first, second, None]
    predictor = fit_trees(points[:1000], Y[:1000], backend).predictor
    assert np.std(predictor.values(None, points[1000:], backend) - Y[1000:]) < 0.25


def test_the_figures_of_a_level_are_its_count_and_its_shrunken_mean(rng):
    points = make_points(200, rng)
    Y = rng.normal(size=(200, 1))
    weights = 1 + rng.random(200)
    units = rng.integers(120, size=200)
    crosses = choose_crosses(points, LAYOUT, 1)
    assert crosses.tolist() == [[1, 1], [2, 2], [2, 1]]
    new = make_points(30, rng)
    new[0, 7] = -1
    figures = LevelTally(points, LAYOUT, crosses, Y, weights, units).levels()(new)
    excesses = weights * (Y[:, 0] - np.average(Y[:, 0], weights=weights))
    for point, actual in zip(new, figures, strict=True):
        alike = [(points[:, cross] == point[cross]).all(axis=1) for cross in crosses + 6]
        expected = [(len(set(units[a])), excesses[a].sum() / (weights[a].sum() + 2)) for a in alike]
        assert_allclose(actual, np.ravel(expected), atol=1e-6)


def test_a_threshold_parts_the_points_as_its_bin_does(rng):
    points = make_points(600, rng)
    points[:9, 6] = -1  # a level that the sample had missed
    crosses = np.empty((0, 2), int)
    tally = LevelTally(points, LAYOUT, crosses, points[:, :1], np.ones(600), np.arange(600))
    differences = Differences.find(points, LAYOUT)
    bins = Bins(points, LAYOUT, differences, tally)
    inputs = Features(LAYOUT, differences, tally.levels())(points)
    for feature, own in enumerate(bins.without(0, np.arange(600) % 2)):
        compare = np.not_equal if feature < bins.codes else np.greater
        cuts = np.arange(bins.counts[feature] - (feature >= bins.codes))[:, None]
        trees = SymmetricTrees(np.full(cuts.shape, feature), np.float32(cuts), None)
        bins.undo(trees)
        assert_array_equal(compare(inputs[feature], trees.thresholds), compare(own, cuts))


@pytest.mark.parametrize("room", [10**8, 250_000], ids=["all points", "some"])
def test_held_out_predictions_know_nothing_of_their_own_group(room, backend, rng):
    groups = np.arange(1000) // 4
    points = make_points(250, rng)[groups]
    Y = rng.normal(size=(250, 1))[groups]
    held_out = fit_trees(points, Y, backend, groups, room).held_out
    assert held_out.shape == (2, 1000, 1)
    assert np.mean((held_out[0] - Y) ** 2) > 0.98 * Y.var()
    flattered = fit_trees(points, Y, backend, None, room).held_out
    assert np.mean((flattered[0] - Y) ** 2) < 0.95 * Y.var()


def test_held_out_errors_are_those_of_new_points(backend, rng):
    points = make_points(3000, rng)
    Y = np.sign(points[:, :1]) + points[:, 7:8] % 2 + rng.normal(size=(3000, 1))
    predictor, held_out = fit_trees(points[:1000], Y[:1000], backend)
    on_new = np.std(predictor.values(None, points[1000:], backend) - Y[1000:])
    assert on_new < 1.1
    assert_allclose(np.std(held_out[0] - Y[:1000]), on_new, 0.07)


@pytest.mark.parametrize(("n", "count"), [(6, 6), (60, 1), (60, 2)])
def test_a_part_with_few_points_or_groups_is_fitted(n, count, backend, rng):
    points = make_points(n, rng)
    held_out = fit_trees(points, points[:, :1], backend, np.arange(n) % count).held_out
    assert np.abs(held_out).max() < np.abs(points[:, 0]).max()
    assert held_out.all()


def test_a_saved_model_keeps_its_trees(tmp_path, rng):
    table = pd.DataFrame(make_points(300, rng)[:, 3:9]).astype({3: str, 4: str, 5: str})
    y = (table[0] > 0) & (table[1] > 0)
    model = classifier().fit(table, y)
    assert isinstance(model._model.blends[0].predictors[-1], Ensemble)
    numkern.save(model, tmp_path / "model")
    loaded = numkern.load(tmp_path / "model")
    assert_array_equal(loaded.predict_proba(table), model.predict_proba(table))


DAMAGE = {
    "a feature too many": lambda s: {"features": s["features"] * 0 + 15},
    "a negative feature": lambda s: {"features": s["features"] * 0 - 1},
    "no threshold": lambda s: {"thresholds": s["thresholds"] * np.nan},
    "too few thresholds": lambda s: {"thresholds": s["thresholds"][1:]},
    "too few leaves": lambda s: {"leaves": s["leaves"][..., 1:]},
    "too many targets": lambda s: {"leaves": s["leaves"].repeat(2, axis=1)},
    "too deep": lambda s: {
        "features": np.zeros((1, 9), int),
        "thresholds": np.zeros((1, 9)),
        "leaves": np.zeros((1, 1, 512)),
    },
    "no such number": lambda s: {"pairs": s["pairs"] + 1},
    "too few slopes": lambda s: {"slopes": s["slopes"][1:]},
    "no such code": lambda s: {"crosses": s["crosses"] + 1},
    "keys of no cross": lambda s: {"crosses": s["crosses"][:0], "features": s["features"] * 0},
    "unsorted keys": lambda s: {"keys": s["keys"][::-1]},
    "too few figures": lambda s: {"figures": s["figures"][:, 1:], "features": s["features"] * 0},
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_trees_are_refused(damage, backend, rng):
    points = make_points(100, rng)
    saved = fit_trees(points, rng.normal(size=(100, 1)), backend).predictor.state()
    assert Ensemble.restore(saved, LAYOUT, 100, 1).features.width == 15
    with pytest.raises(ValueError, match="is invalid"):
        Ensemble.restore(saved | DAMAGE[damage](saved), LAYOUT, 100, 1)
