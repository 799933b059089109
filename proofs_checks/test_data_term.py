"""Eq. (16)'s data term: the dictionary's loss at fixed codes, its gradient, and the step on it."""

import numpy as np
import pytest

from numkern.regularizers import DPP, LogDet

from . import symbolic
from .identities import assert_identical, derivative, symbols
from .internals import lasso
from .learners import coding_objective, dictionary_step, penalty
from .ledger import holds, proof
from .strategies import generators, grouped_rows, powers


def data_term(features, codes, ridge, W):
    return ((features - codes @ W.T) ** 2).sum() / (2 * len(codes)) + ridge * (W**2).sum() / 2


def coded_rows(random):
    """Return features, codes that explain them roughly, and unit atoms to start from."""
    codes, W = random.normal(size=(30, 3)), random.normal(size=(2, 6, 3))
    return codes @ W[0].T + random.normal(size=(30, 6)), codes, W[1] / np.linalg.norm(W[1], axis=0)


@holds(25, rows=grouped_rows(300), random=generators, alpha=powers(-2, 0), ridge=powers(-3, 0))
def test_the_sums_over_blocks_give_its_value_and_gradient(rows, random, alpha, ridge):
    features = rows.features
    W, E = random.normal(size=(2, features.shape[1], random.integers(1, features.shape[1] + 1)))
    codes = lasso(W.T @ W, features @ W, alpha)
    objective, gradient = coding_objective(rows, W, alpha, ridge)

    behind, here, ahead = (data_term(features, codes, ridge, W + t * E) for t in (-1, 0, 1))
    rounding = 1e-9 * (behind + ahead + (features**2).mean())
    assert abs(objective - here - alpha * np.abs(codes).sum() / len(codes)) <= rounding
    assert abs(np.vdot(gradient, E) - (ahead - behind) / 2) <= rounding  # exact for a quadratic


@holds(10, random=generators)
def test_without_a_regulariser_the_step_gives_each_unit_atom_its_best_direction(random):
    features, codes, W = coded_rows(random)
    found = dictionary_step(codes.T @ codes / 30, features.T @ codes / 30, W, None, 0.0, 0.0)
    for j, used in enumerate(codes.T):
        unexplained = features - np.delete(codes, j, axis=1) @ np.delete(W, j, axis=1).T
        W[:, j] = used @ unexplained / np.linalg.norm(used @ unexplained)
    assert np.abs(found - W).max() <= 1e-10


@pytest.mark.parametrize("regularizer", [LogDet(), DPP()], ids=repr)
@holds(6, random=generators, strength=powers(-2, 0))
def test_with_a_regulariser_the_step_ends_at_a_stationary_point(regularizer, random, strength):
    features, codes, W = coded_rows(random)
    squares, products = codes.T @ codes / 30, features.T @ codes / 30
    W = dictionary_step(squares, products, W, regularizer, strength, 1e-12)
    gradient = W @ squares - products + penalty(regularizer, strength, W)[1]
    if isinstance(regularizer, DPP):  # it ignores the norms, so the atoms stay on the sphere
        assert np.linalg.norm(W, axis=0) == pytest.approx(1)
        gradient -= W * (W * gradient).sum(axis=0)
    assert np.abs(gradient).max() <= 1e-4  # about the root of the objective's error


@proof
def test_two_sums_suffice_for_two_atoms_on_three_rows_in_two_dimensions():
    features, codes, W = symbols("x", 3, 2), symbols("a", 3, 2), symbols("W", 2, 2)
    (ridge,) = symbols("ridge", 1)
    squares = codes.T @ codes / 3 + ridge * np.eye(2, dtype=int)
    value, gradient = symbolic.code_loss(squares, features.T @ codes / 3, W)
    stated = data_term(features, codes, ridge, W)
    assert_identical(value + (features**2).sum() / 6, stated)
    assert_identical(gradient, derivative(stated, W))
