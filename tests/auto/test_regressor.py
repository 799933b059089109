import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.auto.problems import both_fits, covers, regressor, surface


@both_fits
def test_it_nears_the_noise_and_ignores_idle_columns(cell_size):
    model = regressor(cell_size).fit(*surface(400))
    X, y = surface(1000, seed=1)
    assert np.sqrt(np.mean((model.predict(X) - y) ** 2)) < 0.14
    assert model.feature_importances_[2:].sum() < 0.01
    assert_allclose(model.feature_importances_.sum(), 1)


@both_fits
@pytest.mark.parametrize("repeats", ["none", "rows", "points", "numbered", "rounded"])
def test_intervals_cover_new_rows(cell_size, repeats, rng):
    X, y = surface(400, noise=0.5)
    if repeats == "rows":
        X, y = X.repeat(3, axis=0), y.repeat(3)
    if repeats == "points":
        X, y = X.repeat(3, axis=0), surface(400, noise=0)[1].repeat(3) + rng.normal(0, 0.5, 1200)
    new = surface(4000, seed=1, noise=0.5)
    if repeats == "numbered":
        X, y = np.tile(X, (2, 1)), np.tile(y, 2)
        X[:, 3], new[0][:, 3] = rng.permutation(800), rng.integers(800, size=4000)
    if repeats == "rounded":
        X, y = np.vstack([X, np.float32(X)]), np.tile(y, 2)
    model = regressor(cell_size).fit(X, y)
    assert abs(covers(model, *new) - 0.9) < 0.04
    assert abs(covers(model, *new, coverage=0.5) - 0.5) < 0.07


@both_fits
def test_intervals_are_wider_where_rows_are_scarce(cell_size):
    X, y = surface(600)
    kept = np.abs(X[:, 0]) > 0.8
    model = regressor(cell_size).fit(X[kept], y[kept])
    among, between = np.diff(model.predict_interval([[1.5, 1, 0, 0], [0, 1, 0, 0]]))[:, 0]
    assert between > 1.3 * among


@both_fits
def test_results_follow_the_units_of_y(cell_size):
    X, y = surface(200)
    new = np.vstack([X[:5], np.full(4, 1e6)])
    plain, moved = (regressor(cell_size).fit(X, target) for target in (y, 1e6 * y + 1000))
    assert_allclose(moved.predict(new), 1e6 * plain.predict(new) + 1000, 1e-6)
    assert_allclose(moved.predict_interval(new), 1e6 * plain.predict_interval(new) + 1000, 1e-6)


@both_fits
def test_several_targets(cell_size):
    def targets(X, y):
        return X, np.column_stack([y, 1e4 * (X[:, 0] - y), np.full(len(y), 7.0)])

    model = regressor(cell_size).fit(*targets(*surface(300)))
    X, Y = targets(*surface(1000, seed=1))
    assert model.score(X, Y) > 0.96
    assert_array_equal(model.predict_interval(X)[:, 2], np.full((1000, 2), 7.0))
    assert covers(model, X, Y) > 0.9


def test_more_targets_than_rows(rng):
    model = regressor().fit(rng.normal(size=(20, 3)), rng.normal(size=(20, 50)))
    assert model.predict(np.zeros((2, 3))).shape == (2, 50)
    assert model.predict_interval(np.zeros((2, 3))).shape == (2, 50, 2)


@both_fits
def test_a_constant_target(cell_size):
    X = surface(150)[0]
    model = regressor(cell_size).fit(X, np.full(150, 0.1))
    assert_array_equal(model.predict_interval(X + 9), np.full((150, 2), 0.1))


@pytest.mark.parametrize("coverage", [0, 1, 90, np.nan])
def test_a_coverage_must_be_a_share(coverage):
    X, y = surface(20)
    with pytest.raises(ValueError, match="coverage must be"):
        regressor().fit(X, y).predict_interval(X, coverage)


@pytest.mark.parametrize("value", [np.nan, np.inf, "many", None, 1e305])
def test_a_target_must_be_a_number(value):
    X, y = surface(20)
    with pytest.raises(ValueError, match=r"^y "):
        regressor().fit(X, [value, *y[1:]])


@both_fits
def test_intervals_count_a_repeated_row_as_often_as_it_comes(cell_size, rng):
    def rows(n, seed):
        X, y = surface(n, seed)
        X[::2], y[::2] = 0, rng.poisson(9, n // 2)
        return X, y

    assert abs(covers(regressor(cell_size).fit(*rows(800, 0)), *rows(4000, 1)) - 0.9) < 0.05


def test_a_coverage_beyond_the_rows_warns():
    X, y = surface(30)
    with pytest.warns(UserWarning, match="needs 99 training rows"):
        regressor().fit(X, y).predict_interval(X, 0.99)


@both_fits
def test_one_huge_weight_does_not_spoil_the_rest(cell_size):
    model = regressor(cell_size).fit(*surface(400), np.append(1e8, np.ones(399)))
    assert model.score(*surface(1000, seed=1)) > 0.97


def test_the_search_ends_early_only_once_it_gains_little(monkeypatch):
    X, y = surface(300)
    short = regressor().fit(X, y)
    monkeypatch.setattr("numkern._gp._search._LEAST_GAIN", 0)
    whole = regressor().fit(X, y)
    assert short.n_iter_ < whole.n_iter_
    assert 0 < short.objective_ - whole.objective_ < 3
