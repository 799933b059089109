"""Eq. (16) is the gradient of the augmented Lagrangian, which needs an η term."""

from itertools import product

import numpy as np
import pytest
from hypothesis import strategies as st

from . import symbolic
from .identities import assert_identical, derivative
from .internals import copy_step, coupling, splitting
from .ledger import holds, proof
from .oracles import EPS
from .strategies import generators, powers


@st.composite
def states(draw):
    """W and ADMM's other variables, none of them symmetric or equal to another."""
    random, count, size = draw(generators), draw(st.integers(1, 4)), draw(st.integers(1, 5))
    W, copy, g = random.normal(size=(3, size, count))
    A, P, Q = random.normal(size=(3, count, count))
    unit = draw(powers(-6, 6))
    rho, eta = unit * draw(powers(-2, 2)), unit * draw(powers(-2, 2))
    return W, splitting(copy=copy, A=A, g=unit * g, P=unit * P, Q=unit * Q, rho=rho, eta=eta)


def terms(W, copy, s):
    """Return the Lagrangian's terms, without the loss and the regulariser."""
    found = [*(s.g * (W - copy)).flat, *(s.eta / 2 * (W - copy) ** 2).flat]
    for i, j in product(range(len(s.A)), repeat=2):
        h = W[:, i] @ copy[:, j]
        found += [s.P[i, j] * (h - s.A[i, j]), s.rho / 2 * (h - s.A[i, j]) ** 2]
        found += [s.Q[i, j] * (h - s.A[j, i]), s.rho / 2 * (h - s.A[j, i]) ** 2]
    return np.array(found)


def slope(ahead, behind):
    """Return a central difference, which is exact for a quadratic, and its rounding error."""
    return (ahead - behind).sum() / 2, 200 * EPS * (np.abs(ahead) + np.abs(behind)).sum()


@holds(50, state=states(), random=generators)
def test_the_gradient_is_that_of_the_lagrangian(state, random):
    W, s = state
    (value, gradient), E = coupling(s, W), random.normal(size=W.shape)
    expected, rounding = slope(terms(W + E, s.copy, s), terms(W - E, s.copy, s))
    assert abs(value - terms(W, s.copy, s).sum()) <= rounding
    assert abs(np.vdot(gradient, E) - expected) <= rounding


@holds(50, state=states())
def test_the_gradient_is_equation_16_plus_the_eta_term(state):
    W, s = state
    parts = [s.g, s.eta * (W - s.copy)]
    for j, f in enumerate(s.copy.T):
        factors = s.P[:, j], s.Q[:, j], 2 * s.rho * (f @ W), -s.rho * s.A[:, j], -s.rho * s.A[j]
        parts += [np.outer(f, factor) for factor in factors]
    assert np.abs(coupling(s, W)[1] - sum(parts)).max() <= 50 * EPS * sum(map(np.abs, parts)).max()


@holds(50, state=states(), random=generators)
def test_the_copy_step_minimises_the_lagrangian(state, random):
    W, s = state
    s.copy = copy_step(s, W)
    E = random.normal(size=W.shape) * (1 + np.abs(s.copy).max())
    found, rounding = slope(terms(W, s.copy + E, s), terms(W, s.copy - E, s))
    condition = 1 + 2 * s.rho * np.linalg.norm(W, 2) ** 2 / s.eta
    assert abs(found) <= condition * rounding


@proof
def test_the_value_and_the_gradient_for_two_functions_in_three_dimensions():
    W, s = symbolic.unknown_splitting(3, 2)
    value, gradient = symbolic.coupling(s, W)
    assert_identical(value, terms(W, s.copy, s).sum())
    assert_identical(gradient, derivative(terms(W, s.copy, s).sum(), W))


@proof
def test_the_copy_step_is_stationary_for_two_functions_in_three_dimensions():
    W, s = symbolic.unknown_splitting(3, 2)
    unknown = s.copy
    slopes = derivative(terms(W, unknown, s).sum(), unknown)
    chosen, residual = symbolic.copy_step(s, W)
    at_chosen = dict(zip(unknown.flat, chosen.flat, strict=True))
    found = np.array([[slope.xreplace(at_chosen) for slope in row] for row in slopes])
    assert_identical(found, -2 * s.rho / s.eta * (W @ residual))  # zero, once the system is solved


def test_without_eta_the_copy_step_is_unbounded_below():
    W, across, zero = np.array([[1.0], [0.0]]), np.array([[0.0], [1.0]]), np.zeros((1, 1))
    for length in (1.0, 1e6, 1e12):
        copy = W + length * across
        s = splitting(copy=copy, A=zero + 1, g=across, P=zero, Q=zero, rho=1.0, eta=0.0)
        assert coupling(s, W)[0] == pytest.approx(-length)
