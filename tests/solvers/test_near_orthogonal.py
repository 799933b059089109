import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from numkern._dictionary._atoms import CodeLoss, improve_atoms
from numkern._history import History
from numkern._optim import Penalty
from numkern.regularizers import Frobenius, LogDet, VonNeumann
from numkern.solvers import solve_admm


@pytest.fixture
def fixed_codes(rng):
    A = rng.normal(size=(200, 6)) * (rng.random((200, 6)) < 0.5)
    features = A @ (rng.normal(size=(6, 15)) + 1) / 3 + rng.normal(size=(200, 15)) / 5
    return CodeLoss(A.T @ A / 200, features.T @ A / 200), rng.normal(size=(15, 6)) / 4


def direct(loss, W, regularizer, strength):
    penalty = Penalty(regularizer, strength)
    W, converged = penalty.minimize(loss, W, lambda g: g, 1e-12, 5000, History())
    assert converged
    return W, penalty.add_to(loss)(W)[0]


@pytest.mark.parametrize("regularizer", [Frobenius(), LogDet(), VonNeumann()])
@pytest.mark.parametrize("strength", [1e-3, 0.1, 10])
def test_admm_reaches_the_objective_of_lbfgs(fixed_codes, regularizer, strength):
    result = solve_admm(*fixed_codes, regularizer, strength, max_iter=5000)
    assert_allclose(result.objective, direct(*fixed_codes, regularizer, strength)[1], 1e-4)


def test_lbfgs_finds_the_closed_form_for_logdet(fixed_codes):
    # With V = W(S + 2λI)^½ the objective is ½‖V‖² − ⟨C, V⟩ − λ log det VᵀV, which an SVD solves.
    loss, W = fixed_codes
    values, vectors = np.linalg.eigh(loss.squares + 0.2 * np.eye(6))
    inverse_root = (vectors / np.sqrt(values)) @ vectors.T
    U, c, Vt = np.linalg.svd(loss.products @ inverse_root, full_matrices=False)
    expected = (U * (c + np.sqrt(c**2 + 0.8)) / 2) @ Vt @ inverse_root
    assert_allclose(direct(loss, W, LogDet(), 0.1)[0], expected, atol=1e-5)


def test_admm_refuses_and_warns(fixed_codes):
    loss, W = fixed_codes
    with pytest.raises(ValueError, match="independent columns"):
        solve_admm(loss, 0 * W)
    with pytest.raises(ValueError, match="regularizer"):
        solve_admm(loss, W, None)
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        solve_admm(loss, W, max_iter=2)


@pytest.mark.parametrize("unused", [0, 2])
def test_the_logdet_step_is_exact_unless_atoms_are_unused(rng, unused):
    A, features = rng.normal(size=(200, 6)), rng.normal(size=(200, 15))
    A[:, :unused] = 0
    loss, W = CodeLoss(A.T @ A / 200, features.T @ A / 200), rng.normal(size=(15, 6)) / 4
    penalty = Penalty(LogDet(), 0.1)
    objective = penalty.add_to(loss)
    least = objective(penalty.minimize(loss, W, lambda g: g, 1e-13, 2000, History())[0])[0]
    value, gradient = objective(improve_atoms(loss, W, penalty, 1e-10, full=bool(unused)))
    assert value < least + 1e-8
    assert unused or np.abs(gradient).max() < 1e-12
