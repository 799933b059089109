import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from numkern import KernelDictionaryLearner
from numkern.kernels import Linear
from numkern.regularizers import DPP, Angle, Frobenius, HilbertNorm, LogDet, VonNeumann
from tests.oracles import lasso_violation


@pytest.mark.parametrize(
    "regularizer", [Frobenius(), LogDet(), VonNeumann(), HilbertNorm(), DPP(), Angle(), None]
)
def test_the_objective_is_the_documented_one(digits, regularizer):
    X = digits[0]
    model = KernelDictionaryLearner(
        20, regularizer=regularizer, strength=0.01, n_basis=100, ridge=1e-3, random_state=0
    )
    codes, G = model.fit_transform(X), model.gram_
    assert lasso_violation(G, model.evaluate_atoms(X), 0.05, codes) < 1e-9
    expected = -model.score(X) / 2 + 0.05 * np.abs(codes).sum(axis=1).mean() + 5e-4 * np.trace(G)
    if regularizer is None or isinstance(regularizer, DPP | Angle):
        assert_allclose(np.diag(G), 1)
    if regularizer is not None:
        expected += 0.01 * regularizer.value(G)
    assert_allclose(model.objective_, expected)
    full = model.history_["rows"] == len(X)
    assert not full[0]
    assert (np.diff(model.history_["objective"][full]) <= 0).all()


def test_a_linear_kernel_recovers_planted_atoms(rng):
    atoms = np.linalg.qr(rng.normal(size=(12, 6)))[0].T
    X = (rng.normal(size=(800, 6)) * (rng.random((800, 6)) < 0.25)) @ atoms
    model = KernelDictionaryLearner(6, kernel=Linear(), alpha=0.2, tol=1e-6, random_state=0).fit(X)
    learned = model.evaluate_atoms(np.eye(12)).T
    assert_allclose(learned @ learned.T, model.gram_, atol=1e-9)
    cosines = np.abs(atoms @ learned.T) / np.linalg.norm(learned, axis=1)
    assert cosines.max(axis=1).min() > 0.99
    errors = ((X - model.transform(X) @ learned) ** 2).sum(axis=1)
    assert_allclose(model.reconstruction_error(X), errors, atol=1e-9)


@pytest.mark.parametrize("regularizer", ["frobenius", "logdet", "von_neumann"])
def test_regularisers_lower_the_coherence_under_both_solvers(wine, regularizer):
    model = KernelDictionaryLearner(5, regularizer=None, n_basis=20, random_state=0)
    plain = model.fit(wine[0]).coherence_
    direct = (
        model.set_params(regularizer=regularizer, tol=1e-6, max_iter=3000).fit(wine[0]).objective_
    )
    assert model.coherence_ < 0.7 * plain
    assert_allclose(model.set_params(solver="admm").fit(wine[0]).objective_, direct, 2e-3)


def test_momentum_brings_the_batches_nearer_to_the_optimum(rng, monkeypatch):
    X = rng.normal(size=(6000, 6))

    def first_full_objective():
        model = KernelDictionaryLearner(32, n_basis=100, random_state=0).fit(X)
        return model.history_["objective"][model.history_["rows"].argmax()]

    with_momentum = first_full_objective()
    monkeypatch.setattr("numkern._dictionary._sparse_coding._MOMENTUM", 0.0)
    assert with_momentum < 0.998 * first_full_objective()


def test_dead_atoms_are_reseeded():
    X = np.repeat(np.eye(4), [97, 1, 1, 1], axis=0)  # most starts repeat the common row
    model = KernelDictionaryLearner(4, regularizer=None, random_state=0).fit(X)
    assert model.transform(X).any(axis=0).all()
    assert model.reconstruction_error(X).max() < 0.01


def test_an_early_stop_warns_and_reports_all_rows(digits):
    with pytest.warns(ConvergenceWarning):
        model = KernelDictionaryLearner(8, n_basis=50, max_iter=2).fit(digits[0])
    assert model.history_["rows"].tolist()[1:] == [1797]
