"""What is particular to a fit in cells."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from numkern._auto._blend import fit_blend
from numkern._auto._members._cells import Cells
from numkern._auto._members._cells._tree import CellTree
from numkern._auto._members._trend import Trend
from numkern._auto._members._trend._datafits import Multinomial, Squares
from numkern._auto._members._trend._design import Design
from numkern._auto._members._trend._fit import fit_trend
from numkern._auto._members._trend._function import Ramps
from tests.auto.problems import LAYOUT, chances, classifier, regressor, surface, training_set


def tree_of(points, cells):
    return CellTree.grow(points, np.copy, cells, 1.5 / cells, np.random.RandomState(0))


@pytest.mark.parametrize("cells", [2, 7, 100])
@pytest.mark.parametrize("lattice", [False, True])
def test_cells_are_equal_and_overlap_as_much_at_any_depth(cells, lattice, rng):
    X = np.indices([10] * 4).reshape(4, -1).T if lattice else rng.normal(size=(10_000, 4))
    visits = list(tree_of(X, cells).visits(X))
    cores = np.concatenate([visit.points[visit.distances == 0] for visit in visits])
    assert_array_equal(np.sort(cores), np.arange(10_000))
    assert_allclose([len(visit.points) for visit in visits], 15_000 / cells, 0.02)


def test_a_trimmed_cell_reaches_only_the_points_that_it_keeps(rng):
    points = rng.normal(size=(1000, 3))
    tree = tree_of(points, 5)
    tree, visits = tree.trimmed(list(tree.visits(points)), 250)
    kept = [visit.points for visit in visits]
    assert_array_equal([visit.points for visit in tree.visits(points)], kept)
    assert np.shape(kept) == (5, 250)


def test_there_are_no_seams(monkeypatch):
    """A jump would stay as large however finely a line across the cells is sampled."""
    monkeypatch.setattr("numkern._auto._model.LARGE", [Cells(), Trend()])  # trees do jump
    X, y = surface(1500, noise=0.5, columns=2)
    outputs = [
        regressor(60).fit(X, y).predict_interval,
        classifier(60).fit(X, y > 0).predict_proba,
    ]
    for output in outputs:
        coarse, fine = (
            np.abs(np.diff(output(np.linspace([-3, -2.5], [3, 2], steps)), axis=0)).max()
            for steps in (4000, 40_000)
        )
        assert fine < 0.15 * coarse


def test_no_cell_is_larger_than_asked_and_the_model_is_linear():
    for n in (500, 2000):
        model = regressor(80).fit(*surface(n))._model.blends[0].guide
        assert np.diff(model.starts).max() <= 80
        assert 1.3 * n < len(model.entries) <= 1.55 * n


def test_classes_and_categories_that_a_cell_lacks(rng):
    x = rng.uniform(0, 8, 1000)
    table = pd.DataFrame({"x": x, "zone": np.array(list("abcd"))[x.astype(int) // 2]})
    model = classifier(80).fit(table, x.astype(int))
    assert model.score(table, x.astype(int)) > 0.98
    assert_allclose(model.predict_proba(table.assign(zone="d")).sum(axis=1), 1)


def test_an_effect_too_thin_for_any_cell_is_found(rng):
    X = rng.normal(size=(6000, 20))
    y = X.sum(axis=1) + rng.normal(size=6000)
    assert regressor(50).fit(X[:3000], y[:3000]).score(X[3000:], y[3000:]) > 0.92


def test_the_effects_of_many_rare_levels_add_up(rng):
    codes = rng.integers(60, size=(1600, 6))
    y = rng.normal(size=(60, 6))[codes, range(6)].sum(axis=1)
    model = regressor(100, categorical_features=list(range(6))).fit(codes[:800], y[:800])
    assert model.score(codes[800:], y[800:]) > 0.95


def test_what_a_sample_misses_is_still_read(monkeypatch):
    monkeypatch.setattr("numkern._auto._sizes.Sizes.sample", lambda *_: 150)
    X, y, _ = chances(3000)
    table = pd.DataFrame(X).astype({2: object})
    table.iloc[[1234, 2345], 2] = ["?", "n/a"]
    table.iloc[:6, 0] = 9 + table.iloc[:6, 0] / 100
    y[:6] = 2
    model = classifier(100).fit(table, y)
    assert_array_equal(model.predict(table[:6]), 2)
    assert model.score(table, y) > 0.75


def test_repeats_count_as_one_row_towards_an_exact_fit():
    X, y = surface(50)
    new = surface(50, seed=1)[0]
    expected = regressor(50).fit(X, y).predict(new)
    assert_array_equal(regressor(50).fit(X.repeat(99, 0), y.repeat(99)).predict(new), expected)


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize("way", [0, 1], ids=["twins", "alone"])
def test_the_trends_held_out_values_are_those_of_refits(classes, way, backend, rng, monkeypatch):
    # The formula is for given precisions, which a refit would learn again.
    monkeypatch.setattr(
        "numkern._auto._members._trend._fit._precision", lambda _, sizes, __: 0 * sizes + 1
    )
    twice = np.arange(150).repeat(2)
    data = replace(training_set(150, rng).take(twice), groups=twice)
    data.points[:, LAYOUT.codes] = rng.integers(40, size=(150, 1))[twice]
    data = replace(data, layout=replace(LAYOUT, levels=(40,)))
    ramps = Ramps.spread_over(data.points[:, LAYOUT.ranked], np.ones(3), 30)

    def fit(mass):
        datafit = Squares(data.Y, mass)
        if classes:
            datafit = Multinomial(np.eye(2)[data.Y.argmax(axis=1)], mass, np.full(2, 0.5))
        trend, held_out = fit_trend(ramps, data, datafit, 2, backend)
        return trend.values(data.points, data.points, backend), held_out

    fitted, held_out = fit(np.ones(300))
    units = data.units[way]
    refits = [fit(1.0 * (units != units[k]))[0][k] for k in range(0, 40, 2)]
    flattery = np.abs(fitted[:40:2] - refits).mean()
    assert np.abs(held_out[way, :40:2] - refits).mean() < 0.2 * flattery


def test_the_trend_visits_one_ramp_of_a_column_for_the_sum_of_all(rng):
    numbers = rng.normal(size=(50, 3)).round(1) * [1, 0, 30]
    ramps = Ramps.spread_over(numbers, np.arange(3), 40)
    coefficients = rng.normal(size=(len(ramps), 2))
    new = np.vstack([numbers, 100 * rng.normal(size=(50, 3))])
    values = np.empty((100, len(ramps)))
    ramps.fill(new, values)
    assert_allclose(ramps.combination(coefficients)(new), values @ coefficients, atol=1e-12)


def test_the_trends_sparse_products_are_those_of_its_dense_design(backend, rng):
    data = training_set(60, rng)
    ramps = Ramps.spread_over(data.points[:40, LAYOUT.ranked], np.ones(3), 20)
    values = np.empty((60, len(ramps)))
    ramps.fill(data.points[:, LAYOUT.ranked], values)
    B = np.column_stack([np.ones(60), values, data.points[:, LAYOUT.codes.stop :]])
    design = Design(ramps, data, 2, backend)
    assert_allclose(design.times(np.eye(design.width)), B, atol=1e-12)
    assert_allclose(design.transposed_times(np.eye(60)), B.T, atol=1e-12)


@pytest.mark.parametrize("classes", [False, True])
def test_holding_out_only_the_sample_changes_no_prediction(classes, monkeypatch):
    monkeypatch.setattr("numkern._auto._sizes.Sizes.sample", lambda *_: 300)
    X, y = surface(2000)
    new = surface(100, seed=1)[0]

    def predictions():
        if classes:
            return classifier(100).fit(X, y > 0).predict_proba(new)
        return regressor(100).fit(X, y).predict_interval(new)

    of_sample = predictions()
    monkeypatch.setattr(
        "numkern._auto._model.fit_blend",
        lambda members, job, trials: fit_blend(members, replace(job, holds_all_out=True), trials),
    )
    of_all = predictions()
    assert not np.array_equal(of_sample, of_all)  # a cell's points are in another order
    assert_allclose(of_sample, of_all, atol=5e-3, equal_nan=False)


def test_a_flag_too_rare_for_the_sample_still_counts(monkeypatch):
    monkeypatch.setattr("numkern._auto._sizes.Sizes.sample", lambda *_: 150)
    X, y = surface(3000, columns=2)
    flags = np.arange(3000)[:, None] % 300 == np.arange(5)
    X = np.hstack([X, flags])
    model = regressor(100).fit(X, y + 5 * flags.any(axis=1))
    rises = model.predict(np.eye(7)[2:]) - model.predict(np.zeros((1, 7)))
    assert_allclose(rises, 5, atol=1.5)
