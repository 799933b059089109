"""Tables of categories, copies, twins and counts."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss

from tests.auto.problems import both_fits, chances, classifier, covers, regressor, surface


def named(prefix, codes):
    return np.char.add(prefix, codes.astype(str)).astype(object)


def test_each_level_gets_its_rate_from_rows_counts_or_shares(rng):
    rate = rng.uniform(0.05, 0.9, 50)
    k = rng.integers(50, size=20_000)
    y = rng.random(len(k)) < rate[k]
    levels = named("s", np.arange(50))[:, None]
    expected = classifier().fit(levels[k], y).predict_proba(levels)
    assert np.abs(expected[:, 1] - rate).mean() < 0.022  # plain averages are off by 0.018

    counts = np.bincount(2 * k + y)
    summary = levels.repeat(2, axis=0), np.tile([False, True], 50)
    assert_array_equal(classifier().fit(*summary, counts).predict_proba(levels), expected)
    from_shares = classifier().fit(*summary, counts / len(k)).predict_proba(levels)
    assert_allclose(from_shares, expected, atol=1e-6)


def test_levels_that_say_nothing_are_pooled(rng):
    levels = named("s", np.arange(100))[:, None]
    model = classifier().fit(levels[rng.integers(100, size=1000)], rng.random(1000) < 0.3)
    assert model.predict_proba(levels)[:, 1].std() < 0.04  # plain averages vary by 0.15


def test_a_copy_is_sure_and_a_new_combination_is_not(rng):
    a, b = np.indices([20, 10]).reshape(2, -1)
    X, price = np.column_stack([named("p", a), named("s", b)]), rng.normal(50, 10, 200)
    known = rng.integers(150, size=1500)
    order = rng.permutation(200)
    X, price = X[order], price[order]
    model = regressor().fit(X[known], price[known] + rng.normal(size=1500))
    again = rng.choice(known, 3000)
    assert abs(covers(model, X[again], price[again] + rng.normal(size=3000)) - 0.9) < 0.03
    assert np.diff(model.predict_interval(X[again])).mean() < 4
    assert covers(model, X[150:], price[150:]) > 0.8


@both_fits
@pytest.mark.parametrize("as_numbers", [False, True])
def test_many_levels_beside_other_columns(cell_size, as_numbers, rng):
    k = rng.integers(80, size=1600)
    X, y = surface(1600)
    shops = rng.choice(90_000, 80, replace=False) + 10_000
    table = pd.DataFrame(X[:, :2]).assign(shop=shops[k] if as_numbers else named("s", k))
    y = X[:, 0] + rng.normal(size=80)[k] + 0.1 * rng.normal(size=1600)
    model = regressor(cell_size).fit(table[:600], y[:600])
    assert model.score(table[600:], y[600:]) > 0.97


@both_fits
@pytest.mark.parametrize("offset", [0, 0.5])
def test_records_that_three_sources_list(cell_size, offset):
    def listed(X, y):
        source = np.arange(3).repeat(len(X))
        table = pd.DataFrame(np.tile(X, (3, 1))).assign(source=named("s", source))
        return table, np.tile(y, 3) + offset * source

    table, y = listed(*surface(150, noise=0.7))
    kept = np.arange(450) % 7 > 0
    model = regressor(cell_size).fit(table[kept], y[kept])
    assert abs(covers(model, *listed(*surface(1000, seed=1, noise=0.7))) - 0.9) < 0.06
    assert model.score(table[~kept], y[~kept]) > 0.97
    assert covers(model, table[~kept], y[~kept]) > 0.8


@both_fits
def test_twins_do_not_make_probabilities_sure(cell_size):
    X, y, _ = chances(200)
    model = classifier(cell_size).fit(np.c_[np.tile(X, (2, 1)), np.arange(400)], np.tile(y, 2))
    X, y, p = chances(2000, seed=1)
    assert log_loss(y, model.predict_proba(np.c_[X, np.arange(2000) % 400])) < log_loss(y, p) + 0.1


@both_fits
def test_twins_that_differ_in_a_time(cell_size, rng):
    def listed(n, seed, count):
        X, y = surface(n, seed, noise=1, columns=6)
        times = pd.to_datetime(rng.integers(10**9, size=n * count), unit="s")
        return pd.DataFrame(np.tile(X, (count, 1))).assign(seen=times), np.tile(y, count)

    model = regressor(cell_size).fit(*listed(150, 0, 3))
    assert covers(model, *listed(2000, 1, 1)) > 0.8


def test_a_trend_that_could_interpolate_is_still_judged_honestly(rng):
    codes = rng.integers(200, size=(2400, 4))
    y = rng.normal(size=(200, 4))[codes, range(4)].sum(axis=1) + rng.normal(size=2400)
    model = regressor(100).fit(named("c", codes)[:400], y[:400])
    assert covers(model, named("c", codes)[400:], y[400:]) > 0.8


def test_a_few_repeats_say_nothing_of_the_other_rows():
    X, y = surface(200, noise=1)
    model = regressor().fit(X, y, np.r_[10, 2, 2, np.ones(197)])
    assert np.diff(model.predict_interval(X[3:])).min() > 2


def test_a_table_that_is_given_many_times_over_counts_once():
    X, y, _ = chances(300)
    X = X.round()
    expected = classifier().fit(X, y).predict_proba(X)
    assert_allclose(classifier().fit(X, y, np.full(300, 100)).predict_proba(X), expected)


def test_fractional_weights_have_no_unit(rng):
    X, y = surface(60)
    weights = rng.uniform(0.5, 2, 60)
    small, large = (regressor().fit(X, y, unit * weights) for unit in (1e-3, 1e3))
    assert_allclose(small.predict_interval(X), large.predict_interval(X), atol=1e-5)
    assert np.diff(large.predict_interval(X)).min() > 0.2  # no row passes for a thousand copies


def test_a_model_keeps_its_targets_and_weights():
    rows = (
        regressor().fit([[2], [1], [2], [3], [1]], [5, 4, 5, 6, 7], [1, 2, 3, 0, 1])._observations
    )
    assert np.c_[rows.point, rows.Y, rows.weight].tolist() == [[0, 4, 2], [0, 7, 1], [1, 5, 4]]
