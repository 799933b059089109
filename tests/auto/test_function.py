"""The posterior of the function under the noise."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import numkern
from tests.auto.problems import both_fits, regressor, surface


@both_fits
def test_the_deviation_is_that_of_the_function_and_not_of_the_noise(cell_size):
    model = regressor(cell_size).fit(*surface(500, noise=0.5))
    X, truth = surface(1000, seed=1, noise=0)
    means, deviations = model.predict(X, return_std=True)
    assert_array_equal(means, model.predict(X))
    assert np.median(deviations) < 0.35
    assert 0.5 < np.std((truth - means) / deviations) < 1.5


@both_fits
@pytest.mark.parametrize("skewed", [False, True])
def test_draws_are_joint_and_agree_with_predict(cell_size, skewed):
    X, y = surface(300, noise=0.3)
    model = regressor(cell_size).fit(X, np.exp(y) if skewed else y)
    new = np.vstack([X[:6], X[0], X[0] + 1e-3, X[0] + 9])
    means, deviations = model.predict(new, return_std=True)
    draws = model.sample_y(new, 4000, random_state=0)
    assert_allclose((draws.mean(axis=1) - means) / deviations, 0, atol=0.06)
    assert_allclose(draws.std(axis=1), deviations, 0.05)
    assert_allclose(np.corrcoef(draws)[0, 6:8], 1, atol=0.02)
    assert_array_equal(draws, model.sample_y(new, 4000, random_state=0))


def test_several_targets_and_a_constant_one():
    X, y = surface(80)
    model = regressor().fit(X, np.c_[y, 100 * y, np.full(80, 7.0)])
    deviations = model.predict(X[:5], return_std=True)[1]
    assert_allclose(deviations[:, 1:], deviations[:, :1] * [100, 0], 1e-4)
    assert_array_equal(model.sample_y(X[:5], 3)[:, 2], np.full((5, 3), 7.0))


@both_fits
def test_draws_stay_within_the_limit_or_are_refused_with_their_size(cell_size):
    model = regressor(cell_size).fit(*surface(150)).set_params(memory_limit="20MB")
    X = surface(20_000, seed=1)[0]
    with pytest.raises(ValueError, match=r"Drawing 20000 rows jointly needs .* [MG]B"):
        model.sample_y(X)
    model.sample_y(X[:5])
    tracemalloc.start()
    try:
        model.sample_y(X[:700], 50)
        model.predict(X, return_std=True)
        model.predict_quantiles(X, np.arange(1, 20) / 20)
        assert tracemalloc.get_traced_memory()[1] <= 20e6
    finally:
        tracemalloc.stop()


def test_a_loaded_model_has_the_same_posterior(tmp_path):
    X, y = surface(80)
    model = regressor().fit(X, np.exp(y))
    numkern.save(model, tmp_path / "model")
    loaded = numkern.load(tmp_path / "model")
    assert_array_equal(*(own.sample_y(X[:5] + 1, 2, random_state=0) for own in (model, loaded)))


def test_a_model_that_did_not_keep_its_targets_says_so():
    model = numkern.load(Path(__file__).parents[1] / "saved/v2/AutoKernelRegressor.numkern")
    assert (np.diff(model.predict_quantiles(np.zeros((1, 4)), [0.1, 0.5, 0.9])) > 0).all()
    with pytest.raises(ValueError, match="Fit it again"):
        model.predict(np.zeros((1, 4)), return_std=True)


@pytest.mark.filterwarnings("ignore:.*level")
@pytest.mark.parametrize("levels", [4, 60])
def test_two_unseen_levels_are_not_the_same_level(levels, rng):
    level = rng.integers(levels, size=150)
    X = np.column_stack([np.char.add("shop ", level.astype(str)), rng.normal(size=150)]).astype(
        object
    )
    model = regressor().fit(X, rng.normal(size=levels)[level] + 0.1 * rng.normal(size=150))
    draws = model.sample_y([["new", "0"], ["new", "0"], ["other", "0"]], 2000, random_state=0)
    same, different = np.corrcoef(draws)[0, 1:]
    assert different < 0.7 < 0.99 < same


def test_the_scatter_of_replicates_is_in_the_deviation():
    X = np.repeat([[0.0], [1.0]], 10, axis=0)
    model = regressor().fit(X, 0.05 * X[:, 0] + np.tile([-2, 2], 10))
    assert_allclose(model.predict([[0], [1]], return_std=True)[1], 2 / np.sqrt(10), 0.4)
