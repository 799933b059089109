"""Xie's Lemma 2: ⟨∇_i det G, f_j⟩ = 2·det G·δ_ij."""

import mpmath as mp
import numpy as np
import pytest
import sympy as sp

from numkern.regularizers import LogDet

from . import symbolic
from .identities import assert_identical, derivative, symbols
from .internals import penalty_gradient
from .ledger import holds, proof
from .oracles import EPS
from .strategies import generators, independent_functions


def relative_gradient(W):
    """Return ∇ det G / det G, which is ∇ tr G − ∇D for the log-det divergence D."""
    return 2 * W - penalty_gradient(LogDet(), W)


def rounding(W):
    """Return the error of `relative_gradient`: G is inverted, and 2W cancels."""
    singular = np.linalg.svd(W, compute_uv=False)
    return 20 * W.size * EPS * (np.linalg.cond(W) ** 2 / singular[-1] + singular[0])


@holds(60, W=independent_functions())
def test_each_gradient_is_orthogonal_to_the_other_functions(W):
    error = relative_gradient(W).T @ W - 2 * np.eye(W.shape[1])
    assert np.abs(error).max() <= rounding(W) * np.linalg.norm(W, 2)


@holds(30, W=independent_functions((1, 4)), random=generators)
def test_the_gradient_is_that_of_the_determinant(W, random):
    E = np.zeros(W.shape)
    E[:, random.integers(W.shape[1])] = random.normal(size=len(W))
    with mp.workdps(60):
        moved = (mp.matrix(W.tolist()) + t * mp.matrix(E.tolist()) for t in (-1, 0, 1))
        behind, here, ahead = (mp.det(V.T * V) for V in moved)
        expected = float((ahead - behind) / (2 * here))  # exact: det G is quadratic in one function
    assert abs(np.vdot(relative_gradient(W), E) - expected) <= rounding(W) * np.linalg.norm(E)


@proof
def test_it_holds_for_two_functions_in_three_dimensions():
    W = symbols("W", 3, 2)
    determinant = sp.Matrix(W.T @ W).det()
    gradient = derivative(determinant, W)
    assert_identical(W.T @ gradient, 2 * determinant * np.eye(2, dtype=int))
    assert_identical(2 * W - symbolic.logdet_gradient(W), gradient / determinant)


def test_the_supplement_drops_a_factor_of_two():
    # For one function f, det G = f² and the supplement's gradient is f itself.
    assert 9 * relative_gradient(np.array([[3.0]])) == pytest.approx(2 * 3)


def test_dependent_functions_have_no_gradient():
    with pytest.raises(ValueError, match="positive definite"):
        LogDet().gradient(np.ones((2, 2)))
