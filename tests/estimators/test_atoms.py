"""The dictionary's coders, its atoms as rows, and the way back from codes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import approx_fprime, nnls
from sklearn.decomposition import KernelPCA
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Lasso, orthogonal_mp

from numkern import KernelDictionaryLearner
from numkern._dictionary._frames import FrameDivergence
from numkern.kernels import RBF, Chi2, Laplacian, Linear, Matern, Polynomial, Spectrum
from numkern.regularizers import Frobenius, LogDet, VonNeumann
from tests.helpers import fitted, sequences

LINEAR = KernelDictionaryLearner(kernel=Linear(), random_state=0)
DEFAULT = KernelDictionaryLearner(random_state=0)


@pytest.mark.parametrize("atoms", [8, 20])
def test_pursuit_is_scikit_learns(wine, atoms):
    X = wine[0]
    model = fitted(LINEAR, X, None, n_components=atoms, n_nonzero=4)
    lengths = np.linalg.norm(model.components_, axis=1)
    expected = orthogonal_mp(model.components_.T / lengths, X.T, n_nonzero_coefs=4).T / lengths
    assert_allclose(model.transform(X), expected, atol=1e-9)
    assert_allclose(model.transform(sparse.csr_array(X)), expected, atol=1e-9)
    assert model.objective_ < 0.8 * model.history_["objective"][0]


def test_pursuit_stops_at_the_rank(wine):
    model = fitted(LINEAR, wine[0], None, n_components=20, n_nonzero=99)
    codes = model.transform(np.float32(wine[0]))
    assert np.count_nonzero(codes, axis=1).max() == 13
    assert_allclose(model.inverse_transform(codes), wine[0], atol=1e-4)


def test_the_positive_lasso_is_scikit_learns(wine):
    X = wine[0]
    model = fitted(LINEAR, X, None, n_components=8, alpha=0.5, positive=True)
    peer = Lasso(0.5 / 13, positive=True, fit_intercept=False, tol=1e-12, max_iter=10**5)
    assert_allclose(model.transform(X), peer.fit(model.components_.T, X.T).coef_, atol=1e-7)


def test_positive_pursuit_is_optimal_on_its_atoms(wine):
    X = wine[0]
    model = fitted(LINEAR, X, None, n_components=20, n_nonzero=3, positive=True)
    atoms, codes = model.components_, model.transform(X)
    assert (np.count_nonzero(codes, axis=1) == 3).all()
    for x, code in zip(X, codes, strict=True):
        assert_allclose(code[code != 0], nnls(atoms[code != 0].T, x)[0])


def test_pursuit_recovers_a_planted_overcomplete_dictionary(rng):
    atoms = rng.normal(size=(24, 16))
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    X = rng.permuted(np.pad(rng.normal(size=(2000, 2)), ((0, 0), (0, 22))), axis=1) @ atoms
    learned = fitted(LINEAR, X, None, n_components=24, n_nonzero=2).components_
    assert np.mean(np.abs(atoms @ learned.T).max(axis=1) > 0.95) > 0.8


@pytest.mark.filterwarnings("error", "ignore:solver='admm' is ignored")
@pytest.mark.parametrize("n_nonzero", [None, 3])
@pytest.mark.parametrize(
    "options",
    [{"regularizer": name} for name in ("logdet", "von_neumann", "frobenius", "dpp", "angle", None)]
    + [{"solver": "admm"}],
)
def test_an_overcomplete_dictionary_is_normal(wine, options, n_nonzero):
    X = wine[0]
    model = fitted(LINEAR, X[:120], None, n_components=20, n_nonzero=n_nonzero, **options)
    for _ in range(2):
        atoms, codes = model.components_, model.transform(X)
        assert_allclose(atoms @ atoms.T, model.gram_, atol=1e-9)
        assert_allclose(model.gram_.diagonal(), 1)
        errors = ((X - model.inverse_transform(codes)) ** 2).sum(axis=1)
        assert_allclose(model.reconstruction_error(X), errors, atol=1e-9)
        assert np.isfinite(model.objective_)
        model.partial_fit(X[120:])


def test_the_overcomplete_objective_is_the_documented_one(wine):
    X = wine[0]
    model = fitted(LINEAR, X, None, n_components=26, n_nonzero=3, strength=0.5)
    tight = np.tile(np.eye(13), (2, 2))
    penalty, least = (LogDet().value((G + np.eye(26)) / 2) for G in (model.gram_, tight))
    assert_allclose(model.objective_, -model.score(X) / 2 + 0.5 * (penalty - least))
    plain = fitted(model, X, None, regularizer=None).gram_
    assert least < penalty < LogDet().value((plain + np.eye(26)) / 2)


@pytest.mark.parametrize("divergence", [LogDet(), VonNeumann(), Frobenius()])
def test_the_frame_divergence_has_its_gradient(rng, divergence):
    frame, W = FrameDivergence(divergence, 5, 3), rng.normal(size=(3, 5))
    numeric = approx_fprime(W.ravel(), lambda w: frame.value(w.reshape(3, 5).T @ w.reshape(3, 5)))
    assert_allclose(2 * W @ frame.gradient(W.T @ W), numeric.reshape(3, 5), atol=1e-5)


def test_linear_atoms_are_zero_in_unread_columns(wine):
    model = fitted(LINEAR, wine[0], None, n_components=3, kernel=Linear(columns=[1, 4]))
    assert np.flatnonzero(model.components_.any(axis=0)).tolist() == [1, 4]
    assert_allclose(model.evaluate_atoms(wine[0]), wine[0] @ model.components_.T, atol=1e-9)


def test_preimages_denoise_digits_as_well_as_kernel_pca(digits, rng):
    train, clean = digits[0][:600] / 16, digits[0][600:700] / 16
    noisy = clean + rng.normal(0, 0.25, clean.shape)
    peer = KernelPCA(128, kernel="rbf", gamma=0.02, alpha=0.1, fit_inverse_transform=True)
    ours, theirs = (
        np.mean((model.inverse_transform(model.transform(noisy)) - clean) ** 2)
        for model in (fitted(DEFAULT, train, None), peer.fit(train))
    )
    assert ours < theirs < 0.25**2 / 2


def distances_to_codes(model, Z, codes):
    """Return ‖φ(z) − Σ a_j f_j‖² but for a constant, for each code and each row z."""
    return model.kernel_.diag(Z) - 2 * codes @ model.evaluate_atoms(Z).T


@pytest.mark.parametrize("kernel", [RBF(), Matern(), Laplacian(), Chi2(), Polynomial(2, 0.1)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_preimage_is_no_farther_than_any_landmark(small, kernel, form):
    X = np.abs(small[0])
    model = fitted(DEFAULT, form(X), None, kernel=kernel)
    codes = model.transform(X[:9])
    own = distances_to_codes(model, model.inverse_transform(form(codes)), codes).diagonal()
    gains = distances_to_codes(model, X, codes).min(axis=1) - own
    assert gains.min() > -1e-9
    assert gains.max() > 1e-3


def test_an_rbf_preimage_is_stationary(wine):
    model = fitted(DEFAULT, wine[0], None)
    codes = model.transform(wine[0][:3])
    for code, z in zip(codes, model.inverse_transform(codes), strict=True):
        slope = approx_fprime(z, lambda z, a=code: distances_to_codes(model, z[None], a)[0])
        assert np.abs(slope).max() < 1e-4
    assert_array_equal(model.components_, model.inverse_transform(np.eye(17)))
    assert_allclose(model.inverse_transform(np.zeros((1, 17)))[0], 0, atol=1e-12)  # the mean
    assert model.inverse_transform(np.float32(codes)).dtype == np.float32


def test_models_without_numeric_landmarks_have_no_way_back(small):
    X = small[0]
    for rows, options in [
        (X, {"basis": "fourier"}),
        (RBF()(X), {"kernel": "precomputed"}),
        (sequences(30)[0], {"kernel": Spectrum()}),
    ]:
        model = fitted(DEFAULT, rows, None, **options)
        assert not hasattr(model, "inverse_transform")
        with pytest.raises(AttributeError, match="training rows of a numeric table"):
            _ = model.components_


def test_bad_codes_and_combinations(small):
    with pytest.raises(NotFittedError):
        DEFAULT.inverse_transform([[1.0]])
    model = fitted(DEFAULT, *small)
    for codes, message in [(np.ones((2, 5)), "5 columns, but .* 6 atoms"), ([[np.nan] * 6], "NaN")]:
        with pytest.raises(ValueError, match=message):
            model.inverse_transform(codes)
    with pytest.raises(ValueError, match="nothing resists 'hilbert_norm'"):
        fitted(DEFAULT, *small, n_nonzero=2, regularizer="hilbert_norm")
