"""Where rounding is large, a fit's `duality_gap_` is still true, or else the fit warns."""

import warnings

import numpy as np
import pytest
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from numkern import RadiusMarginClassifier
from numkern.kernels import RBF, Linear

from . import oracles
from .ledger import holds
from .oracles import CONE
from .strategies import Problem, generators, grid_rows, powers


def assert_brackets(model, optimum):
    assert model.objective_ * (1 - model.duality_gap_) <= optimum * (1 + CONE)
    assert optimum <= model.objective_ * (1 + CONE)


def quiet_fit(model, X, y):
    """Return the fitted model, or None if it warned or refused because of rounding."""
    with warnings.catch_warnings(action="error"):
        try:
            return model.fit(X, y)
        except (UserWarning, ValueError) as complaint:
            assert "rounding" in str(complaint).lower()  # noqa: PT017
    return None


@holds(20, random=generators, bits=st.integers(0, 34), spread=st.integers(0, 30), C=powers(-1, 1))
def test_linear_kernels_on_shifted_columns_of_mixed_scales(random, bits, spread, C):
    X, y = grid_rows(random, 40)
    # Neither a shift nor a scale changes the optimum, and on this grid neither rounds.
    shifts = 2.0**bits * np.array([1, *random.integers(2, size=2)])
    moved = (X + shifts) * 2.0 ** random.integers(-spread, spread + 1, 3)
    kernels = [Linear(columns=[j]) for j in range(3)]
    model = quiet_fit(RadiusMarginClassifier(kernels, C=C, max_iter=200, n_jobs=1), moved, y)
    assert model is not None or bits > 10
    if model is not None:
        assert_brackets(model, oracles.optimum(Problem.of_columns(X.T, y, C=C)))


@holds(12, random=generators, bits=st.integers(19, 21))
def test_linear_kernels_whose_last_digits_decide(random, bits):
    X, y = grid_rows(random, 40)
    kernels = [Linear(columns=[j]) for j in range(3)]
    model = quiet_fit(
        RadiusMarginClassifier(kernels, C=10, max_iter=50, n_jobs=1), X + 2.0**bits, y
    )
    if model is not None:
        assert_brackets(model, oracles.optimum(Problem.of_columns(X.T, y)))


@holds(10, random=generators, code=powers(2, 15), share=st.floats(0.1, 0.9), gamma=powers(-1, 0.5))
def test_gaussian_kernels_on_far_clusters(random, code, share, gamma):
    X, y = grid_rows(random, 16)
    X[random.random(16) < share, 1] = code
    gammas = [gamma, 4 * gamma]
    spectra = (np.linalg.eigh(np.exp(-g * cdist(X, X, "sqeuclidean"))) for g in gammas)
    features = [vectors * np.sqrt(values.clip(0)) for values, vectors in spectra]
    model = quiet_fit(RadiusMarginClassifier([RBF(g) for g in gammas], C=10, n_jobs=1), X, y)
    assert model is not None
    assert_brackets(model, oracles.optimum(Problem(features, y)))


def test_one_negative_entry_on_a_long_diagonal_is_refused():
    K = np.eye(3000, dtype=np.float32)
    K[1234, 1234] = -1
    with pytest.raises(ValueError, match="not positive semi-definite"):
        RadiusMarginClassifier("precomputed", C=10).fit(K, np.arange(3000) % 2)
