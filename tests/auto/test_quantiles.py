"""The distribution of a new observation, among rows like those of training."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from tests.auto.problems import both_fits, covers, regressor, surface

LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]


def prices(n, seed):
    """Return rows, a log-normal target, and its distribution."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    truth = stats.lognorm(0.6, scale=np.exp(X[:, 0] + X[:, 1] / 2))
    return X, truth.rvs(random_state=rng), truth


@both_fits
def test_a_skewed_target_gets_its_own_quantiles_and_its_mean(cell_size):
    model = regressor(cell_size).fit(*prices(900, 0)[:2])
    X, y, truth = prices(3000, 1)
    quantiles = model.predict_quantiles(X, LEVELS)
    expected = truth.ppf(np.c_[LEVELS]).T
    assert_allclose(np.median(quantiles / expected, axis=0), 1, atol=0.12)
    assert (np.diff(quantiles) >= 0).all()
    assert quantiles.min() >= 0
    assert np.median(model.predict(X) / truth.mean()) == pytest.approx(1, abs=0.08)  # not 0.84
    for fifth in np.split(np.argsort(truth.mean()), 5):
        assert covers(model, X[fifth], y[fifth]) > 0.8


@both_fits
@pytest.mark.parametrize("noisy", [lambda X: X[:, 2] > 1.4, lambda X: X[:, 3] == 1])
def test_intervals_are_wider_where_the_noise_is(cell_size, noisy):
    def rows(n, seed):
        X, y = surface(n, seed, noise=0)
        X[:, 3] = X[:, 3] > 1.4
        return X, y + np.where(noisy(X), 2, 0.3) * np.random.default_rng(seed + 9).normal(size=n)

    model = regressor(cell_size).fit(*rows(700, 0))
    X, y = rows(3000, 1)
    assert covers(model, X[noisy(X)], y[noisy(X)]) > 0.78
    assert np.median(np.diff(model.predict_interval(X[~noisy(X)]))) < 1.6


def test_counts_get_counts_and_a_rating_stays_on_its_scale(rng):
    X = rng.normal(size=(400, 2))
    counts = rng.poisson(np.exp(X[:, 0] - 1))
    ratings = (3 + 2 * X[:, 1] + rng.normal(size=400) / 2).round().clip(1, 5)
    model = regressor().fit(X[:300], np.c_[counts, ratings][:300])
    quantiles = model.predict_quantiles(X[300:], LEVELS)
    assert quantiles.shape == (100, 2, 5)
    assert_array_equal(quantiles, quantiles.round())
    assert min(quantiles[:, 0].min(), model.predict(X[300:])[:, 0].min()) >= 0
    assert (quantiles[:, 1].min(), quantiles[:, 1].max()) == (1, 5)


def test_an_interval_is_two_quantiles_in_any_order():
    X, y, _ = prices(150, 0)
    model = regressor().fit(X, y)
    assert_allclose(model.predict_quantiles(X, (0.9, 0.1)), model.predict_interval(X, 0.8)[:, ::-1])


def test_whole_weights_are_copies_for_a_warped_target(rng):
    X, y, _ = prices(150, 0)
    weights = rng.integers(4, size=150)
    weighted = regressor().fit(X, y, weights)
    repeated = regressor().fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert weighted._distribution.warps
    new = prices(20, 1)[0]
    assert_allclose(*(model.predict_quantiles(new, LEVELS) for model in (weighted, repeated)), 1e-6)


@pytest.mark.parametrize("quantiles", [0.5, [], [0.0], [1.0], [5, 95], [np.nan], ["a"], [[0.5]]])
def test_quantiles_must_be_a_list_of_shares(quantiles):
    X, y = surface(20)
    with pytest.raises(ValueError, match="quantiles must be"):
        regressor().fit(X, y).predict_quantiles(X, quantiles)


@both_fits
@pytest.mark.parametrize("wild", [[9999], [-9999], [9999] * 6, [500, 70_000]])
def test_a_wild_target_is_named_and_left_out(cell_size, wild):
    X, y = surface(200)
    rows = 17 + np.arange(len(wild))
    y[rows] = wild
    with pytest.warns(UserWarning, match=f"y has {wild[0]} at row 17"):
        model = regressor(cell_size).fit(X, y)
    assert model.score(*surface(500, seed=1)) > 0.93


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(4))
def test_a_heavy_tail_is_kept(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(100, 1))
    for y in (rng.pareto(1.1, 100), rng.lognormal(0, 2.5, 100), rng.standard_cauchy(100)):
        assert regressor().fit(X, y)._observations.count.sum() == 100


def test_among_few_rows_one_success_is_kept_and_nines_are_not(rng):
    X, y = rng.normal(size=(60, 2)), rng.uniform(0, 2, 59)
    assert regressor().fit(X, [85, *y])._observations.points == 60
    with pytest.warns(UserWarning, match="y has 99 at row 0"):
        regressor().fit(X, [99, *y])


@pytest.mark.filterwarnings("error")
def test_huge_targets_that_a_column_explains_are_kept(rng):
    X, y = surface(200)
    X[:, 3] = np.arange(200) < 8
    model = regressor().fit(X, y + 5000 * X[:, 3] * rng.uniform(1, 1.1))
    assert model.predict([[0, 0, 0, 1]]) > 4000
