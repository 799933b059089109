"""Xie's Lemma 1: a short descent step on the log-det divergence lowers the coherence."""

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
import z3
from hypothesis import strategies as st

from numkern import theory
from numkern.regularizers import LogDet

from . import symbolic
from .identities import assert_identical, symbols
from .inequalities import prove
from .internals import penalty_gradient
from .ledger import holds, press, proof
from .oracles import EPS, largest_cosine
from .strategies import equiangular, independent_functions


def descend(W, eta):
    return W - eta * penalty_gradient(LogDet(), W)


def rounding(W):
    """Return the relative error of inverting G."""
    return 10 * len(W) * EPS * np.linalg.cond(W) ** 2


def exact_inverse(G):
    with mp.workdps(40):
        return np.array(mp.inverse(mp.matrix(G.tolist())).tolist(), float)


@holds(40, W=independent_functions(), eta=st.floats(0, 0.499))
def test_the_step_gives_the_stated_gram_matrix(W, eta):
    G, tau, stepped = W.T @ W, 2 * eta / (1 - 2 * eta), descend(W, eta)
    expected = (1 - 2 * eta) ** 2 * (G + 2 * tau * np.eye(len(G)) + tau**2 * exact_inverse(G))
    size = np.abs(expected).max()
    cancelled = 20 * len(W) * EPS * np.sqrt(size * G.max())
    assert np.abs(stepped.T @ stepped - expected).max() <= rounding(W) * size + cancelled


@holds(40, W=independent_functions())
def test_the_safe_step_is_the_stated_one(W):
    M = exact_inverse(W.T @ W)
    tau = 2 * largest_cosine(W) / np.abs(M - np.diag(np.diag(M))).max()
    tolerance = rounding(W) / largest_cosine(W)
    assert theory.safe_logdet_step(W.T @ W) == pytest.approx(
        tau / (2 + 2 * tau), rel=tolerance, abs=0
    )


@holds(150, W=independent_functions(), share=st.just(1.0) | st.floats(0.01, 1))
def test_a_safe_step_lowers_the_coherence(W, share):
    G = W.T @ W
    eta = share * theory.safe_logdet_step(G)
    # The proof gives a factor below 1, so a step that did nothing would fail.
    tau, M = 2 * eta / (1 - 2 * eta), np.linalg.inv(G)
    g, m = (np.sqrt(np.outer(np.diag(X), np.diag(X))) for X in (G, M))
    factor = ((g + 2 * tau) / (g + 2 * tau + tau**2 * m))[np.triu_indices(len(G), 1)].max()
    s, stepped = theory.coherence(G), descend(W, eta)
    cancelled = 10 * len(W) * EPS / (1 - 2 * eta)
    press(largest_cosine(stepped), factor * s, (rounding(W) + cancelled) / s)


@proof
def test_the_stated_gram_matrix_for_two_functions():
    W, eta = np.triu(symbols("W", 2, 2)), sp.Symbol("eta")  # any two, in a basis that suits them
    G, tau, stepped = W.T @ W, 2 * eta / (1 - 2 * eta), W - eta * symbolic.logdet_gradient(W)
    M = np.array(sp.Matrix(G).inv())
    expected = (1 - 2 * eta) ** 2 * (G + 2 * tau * np.eye(2, dtype=int) + tau**2 * M)
    assert_identical(stepped.T @ stepped, expected)


@proof
def test_each_cosine_of_that_matrix_is_below_the_old_coherence():
    # For any two of the functions: their norms a and b, and their entries of G and M.
    a, b, G_ij, M_ij, M_ii, M_jj = z3.Reals("a b G_ij M_ij M_ii M_jj")
    s, eta, tau, largest = z3.Reals("s eta tau largest")
    safe = [s > 0, largest > 0, eta > 0, eta <= s / (2 * s + largest)]
    short = [tau > 0, tau * largest <= 2 * s]
    prove([*safe, tau == 2 * eta / (1 - 2 * eta)], z3.And(short))

    between = a * b + 2 * tau
    entries = [abs(G_ij) <= s * a * b, abs(M_ij) <= largest]
    prove([*short, *entries], abs(G_ij + tau**2 * M_ij) <= s * between)
    squared_norms = (a**2 + 2 * tau + tau**2 * M_ii) * (b**2 + 2 * tau + tau**2 * M_jj)
    prove([tau > 0, M_ii > 0, M_jj > 0], between**2 < squared_norms)


def test_the_supplement_s_step_ascends_and_raises_the_coherence():
    W = np.linalg.cholesky(equiangular(2, 0.5)).T
    assert LogDet().value((up := descend(W, -0.01)).T @ up) > LogDet().value(W.T @ W)
    assert largest_cosine(up) > 0.51
    assert largest_cosine(descend(W, 0.01)) < 0.49


@pytest.mark.parametrize("gram", [np.ones((2, 2)), np.diag([1.0, 0.0])], ids=["parallel", "zero"])
def test_dependent_functions_have_no_safe_step(gram):
    with pytest.raises(ValueError, match="positive definite"):
        theory.safe_logdet_step(gram)
