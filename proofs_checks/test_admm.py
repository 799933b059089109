"""ADMM as a whole: each iteration takes the stated steps, and its limit is a minimiser."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import strategies as st
from scipy.optimize import brentq

from numkern.regularizers import Frobenius, LogDet, VonNeumann
from numkern.solvers import solve_admm

from . import symbolic
from .identities import assert_identical, derivative
from .learners import admm_iterations
from .ledger import holds, proof
from .strategies import generators, orthonormal, powers

# Each divergence and its slope, at an eigenvalue a.
SPECTRAL = {
    Frobenius: (lambda a: (a - 1) ** 2, lambda a: 2 * (a - 1)),
    LogDet: (lambda a: a - np.log(a) - 1, lambda a: 1 - 1 / a),
    VonNeumann: (lambda a: a * np.log(a) - a + 1, np.log),
}
each_divergence = pytest.mark.parametrize("kind", SPECTRAL)
strengths = powers(-1.5, 0.5)


@st.composite
def targets(draw):
    """The singular vectors and values of a tall T, and a start that is not aligned with them."""
    random, count = draw(generators), draw(st.integers(2, 4))
    U, V = orthonormal(random, count + 2, count), orthonormal(random, count, count)
    return U, random.uniform(0.3, 3, count), V, U @ V + 0.2 * random.uniform(-1, 1, U.shape)


def distance_to(T, unit=1.0):
    return lambda W: (unit * ((W - T) ** 2).sum() / 2, unit * (W - T))


def minimiser(kind, strength, U, singular, V):
    """Return the W that minimises ½‖W − T‖² + strength·D(WᵀW), and the minimum.

    By von Neumann's trace inequality it has T's singular vectors.
    """
    divergence, slope = SPECTRAL[kind]

    def stationary(s, t):
        return s - t + 2 * strength * s * slope(s * s)

    best = np.array([brentq(stationary, 1e-3, 4, args=t, xtol=1e-15) for t in singular])
    return (U * best) @ V, ((best - singular) ** 2 / 2 + strength * divergence(best**2)).sum()


@each_divergence
@holds(6, target=targets(), strength=strengths, unit=powers(-6, 6))
def test_it_reaches_the_minimiser_in_any_units(kind, target, strength, unit):
    U, singular, V, start = target
    expected, minimum = minimiser(kind, strength, U, singular, V)
    loss = distance_to((U * singular) @ V, unit)
    result = solve_admm(loss, start, kind(), unit * strength, tol=1e-10)
    assert result.objective / unit == pytest.approx(minimum, rel=1e-7)
    assert np.abs(result.W - expected).max() <= 1e-3  # the error of W is about the root of that


@holds(6, target=targets(), strength=strengths, kind=st.sampled_from(list(SPECTRAL)))
def test_it_stops_on_the_stated_residual(target, strength, kind):
    U, singular, V, start = target
    loss = distance_to((U * singular) @ V)
    history = solve_admm(loss, start, kind(), strength, tol=1e-4).history
    values, residuals = history["objective"], history["residual"]
    iterations = admm_iterations(loss, start, kind(), strength, len(values))
    for k in range(5, len(values)):  # the change is over five iterations
        change = np.ptp(values[k - 5 : k + 1]) / values[k]
        assert residuals[k] == pytest.approx(max(change, iterations[k][2] ** 2), rel=1e-3)
    assert residuals[-1] <= 1e-4 < residuals[4:-1].min(initial=np.inf)


@each_divergence
@holds(6, target=targets(), strength=strengths)
def test_a_minimiser_is_a_fixed_point(kind, target, strength):
    U, singular, V, _ = target
    best, _ = minimiser(kind, strength, U, singular, V)
    for W, _, violation in admm_iterations(
        distance_to((U * singular) @ V), best, kind(), strength, 3
    ):
        assert np.abs(W - best).max() <= 1e-10
        assert violation <= 1e-10


@each_divergence
@holds(6, target=targets(), strength=strengths)
def test_each_iteration_takes_the_stated_steps_in_order(kind, target, strength):
    def apart(A, B):
        return 2 * np.linalg.norm(A - B) / (np.linalg.norm(A) + np.linalg.norm(B))

    U, singular, V, start = target
    iterations = admm_iterations(distance_to((U * singular) @ V), start, kind(), strength, 5)
    for (_, old, _), (W, new, violation) in pairwise(iterations):
        H = W.T @ new.copy
        assert new.eta > np.linalg.norm(old.P + old.Q, 2)  # or ⟨P + Q, WᵀŴ⟩ would be a saddle
        assert new.g == pytest.approx(old.g + new.eta * (W - new.copy), abs=1e-10)
        assert np.abs(new.P - old.P - new.rho * (H - new.A)).max() <= 1e-10
        assert np.abs(new.Q - old.Q - new.rho * (H - new.A.T)).max() <= 1e-10
        assert violation == pytest.approx(max(apart(W, new.copy), apart(H, new.A)))

        # The conditions for the best Ŵ and the best A, in terms of the new multipliers.
        pull = new.P + new.Q + 2 * new.rho * (new.A - old.A)
        assert np.abs(new.g - W @ pull).max() <= 1e-9
        values, vectors = np.linalg.eigh(new.A)
        slope = strength * (vectors * SPECTRAL[kind][1](values)) @ vectors.T
        assert np.abs((new.P + new.Q + new.P.T + new.Q.T) / 2 - slope).max() <= 1e-9


@proof
def test_the_multipliers_climb_the_lagrangian_for_two_functions_in_three_dimensions():
    W, state = symbolic.unknown_splitting(3, 2)
    value, _ = symbolic.coupling(state, W)
    g, P, Q = state.g, state.P, state.Q
    state.update_multipliers(W, W.T @ state.copy)
    assert_identical(state.g, g + state.eta * derivative(value, g))
    assert_identical(state.P, P + state.rho * derivative(value, P))
    assert_identical(state.Q, Q + state.rho * derivative(value, Q))
