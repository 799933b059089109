import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_friedman1
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale
from sklearn.svm import SVR

from numkern import MultipleKernelRegressor, RadiusMarginRegressor
from numkern.kernels import RBF, AnisotropicRBF, Linear, Spectrum, kernel_bank
from tests.helpers import fitted, sequences
from tests.marks import each

BOTH = [RadiusMarginRegressor(), MultipleKernelRegressor()]


@pytest.fixture
def friedman():
    """Five columns that matter and three that do not."""
    X, y = make_friedman1(200, 8, noise=1, random_state=0)
    return scale(X), y


@pytest.mark.parametrize("epsilon", [0, 0.1, 1])
def test_one_kernel_is_libsvm_on_the_standardised_y(friedman, rng, epsilon):
    (X, y), weights = friedman, rng.uniform(0.5, 2, 200)
    mean = np.average(y, weights=weights)
    deviation = np.average((y - mean) ** 2, weights=weights) ** 0.5
    model = MultipleKernelRegressor(RBF(0.1), C=3, epsilon=epsilon, tol=1e-7).fit(X, y, weights)
    peer = SVR(gamma=0.1, C=3, epsilon=epsilon, tol=1e-9).fit(X, (y - mean) / deviation, weights)
    assert_array_equal(model.support_, peer.support_)
    assert_allclose(model.dual_coef_, deviation * peer.dual_coef_, atol=1e-2)
    assert_allclose(model.predict(X), mean + deviation * peer.predict(X), atol=1e-3)


def test_the_radius_scales_the_kernel_on_which_libsvm_runs(friedman):
    X, y = friedman[0], scale(friedman[1])
    model = RadiusMarginRegressor([RBF(0.02), RBF(0.5), Linear()], C=1, tol=1e-7).fit(X, y)
    K = model.kernel_(X)
    peer = SVR(kernel="precomputed", tol=1e-9).fit(K, y)
    assert_allclose(model.predict(X), peer.predict(K), atol=2e-3)


@each(BOTH)
@pytest.mark.parametrize(("factor", "shift"), [(1, 1000), (1e6, 0), (-1e-200, 0)])
def test_predictions_follow_y_even_far_from_the_data(model, friedman, factor, shift):
    X, y = friedman
    plain, moved = fitted(model, X, y), fitted(model, X, factor * y + shift)
    new = np.vstack([X[:20], 100 * X[:5]])
    assert moved.C_ == plain.C_
    assert_allclose((moved.predict(new) - shift) / factor, plain.predict(new), atol=1e-5)


@each(BOTH)
def test_the_default_beats_an_untuned_svr_and_is_certified(model, friedman):
    X, y = friedman
    model = fitted(model, X[:150], y[:150])
    assert model.score(X[150:], y[150:]) > SVR().fit(X[:150], y[:150]).score(X[150:], y[150:])
    assert model.duality_gap_ <= model.tol


@each(BOTH)
@pytest.mark.parametrize(("slope", "epsilon"), [(0, 0.1), (0, 0), (1, 5)])
def test_a_constant_that_fits_within_epsilon_is_the_model(model, friedman, slope, epsilon):
    X = friedman[0][:40]
    y = 7 + slope * X[:, 0]
    model = fitted(model, X, y, epsilon=epsilon)
    assert_allclose(model.predict(3 * X), (y.min() + y.max()) / 2)
    assert (model.objective_, model.duality_gap_) == (0, 0)
    assert_allclose(model.shares_.sum(), 1)


@each(BOTH)
def test_views_and_strings(model, friedman):
    views = kernel_bank({"signal": slice(0, 5), "noise": slice(5, 8)})
    assert fitted(model, *friedman, kernels=views).view_importances_["noise"] < 0.05
    strings, y = sequences(120)
    assert (
        fitted(model, strings[:80], y[:80], kernels=Spectrum(4)).score(strings[80:], y[80:]) > 0.5
    )


def test_feature_scales(friedman):
    model = RadiusMarginRegressor(AnisotropicRBF(), tol=0.01).fit(*friedman)
    assert model.feature_importances_[:5].sum() > 0.9


@each(BOTH)
@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", "b", "c"], "y must hold finite numbers"),
        ([1, np.nan, 2], "y contains NaN"),
        (np.eye(3), "y should be a 1d array"),
        ([1, 2], "X has 3 rows, but y has 2"),
        ([1e308, -1e308, 0], "scale it down"),
    ],
)
def test_bad_targets(model, y, message):
    with pytest.raises(ValueError, match=message):
        fitted(model, np.eye(3), y)


@each(BOTH)
def test_an_early_stop_warns(model, friedman):
    with pytest.warns(ConvergenceWarning, match="duality gap"):
        fitted(model, *friedman, C=1, max_iter=1)
