import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from numkern import RadiusMarginClassifier
from numkern._mkl import _feature_scales
from numkern.kernels import AnisotropicRBF, Linear


def xor(seed, rows=600, columns=20):
    X = np.random.default_rng(seed).normal(size=(rows, columns))
    return X, X[:, 0] * X[:, 1] > 0


@pytest.mark.parametrize("seed", range(3))
def test_it_finds_two_real_columns_among_twenty(seed):
    model = RadiusMarginClassifier([AnisotropicRBF()], C=10).fit(*xor(seed))
    assert model.score(*xor(100, 3000)) >= 0.95
    assert model.feature_importances_[:2].sum() >= 0.9
    assert np.isnan(model.duality_gap_)


def test_random_labels_do_not_collapse_the_kernel(rng):
    X = rng.normal(size=(150, 10))
    K = (
        RadiusMarginClassifier(AnisotropicRBF(), C=1000)
        .fit(X, rng.integers(2, size=150))
        .kernel_(X)
    )
    assert K.sum() > 2 * np.trace(K)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_views_units_and_constant_columns(form):
    X, y = xor(0, 200, 6)
    X = X[:, ::-1] * [1, 1, 0, 1e4, 1e-4, 1]
    model = RadiusMarginClassifier([Linear(columns=[0]), AnisotropicRBF(columns=slice(1, 6))], C=10)
    shares = model.fit(form(X), y).feature_importances_
    assert_allclose(shares, [0, 0, 0, 0, 0.5, 0.5], atol=0.15)
    assert shares[0] == shares[2] == 0
    assert not hasattr(model.set_params(kernels=None).fit(X, y), "feature_importances_")


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_the_gradient_matches_differences(wine, rng, monkeypatch, loss):
    slopes = []

    def differentiate(objective, x, precondition):
        x, step = x + rng.normal(size=len(x)), 1e-3 * rng.normal(size=len(x))
        change = (objective(x + step)[0] - objective(x - step)[0]) / 2
        slopes.append((objective(x)[1] @ step, change))
        yield x, 0.0

    monkeypatch.setattr(_feature_scales, "lbfgs", differentiate)
    kernels = [AnisotropicRBF(columns=slice(0, 5)), AnisotropicRBF(), Linear(columns=[6])]
    RadiusMarginClassifier(kernels, C=10, loss=loss, tol=1e-7).fit(*wine)
    assert len(slopes) == 2
    assert_allclose(*np.transpose(slopes), rtol=1e-2)


def test_an_early_stop_warns():
    with pytest.warns(ConvergenceWarning, match="Scale learning"):
        RadiusMarginClassifier(AnisotropicRBF(), C=10, max_iter=2).fit(*xor(0, 100))
