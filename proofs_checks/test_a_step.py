"""ADMM's A step is the true minimiser, and positive definite for log-det and von Neumann."""

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
import z3
from hypothesis import strategies as st
from scipy.special import wrightomega

from numkern.regularizers import Frobenius, LogDet, VonNeumann

from . import symbolic
from .identities import assert_identical, derivative, exact_numpy, symbols
from .inequalities import prove_on_every_path
from .internals import a_step
from .ledger import holds, proof
from .oracles import EPS
from .strategies import generators, powers

FLOOR = np.finfo(float).tiny / EPS  # the smallest eigenvalue that `prox` returns
ZERO, ONE = np.zeros((1, 1)), np.ones((1, 1))
scales = powers(-12, 12)

# The roots of λ·D′(a) + 2ρ·a = x, in their textbook forms.
ROOTS = {
    Frobenius: lambda x, lam, rho: (2 * lam + x) / (2 * lam + 2 * rho),
    LogDet: lambda x, lam, rho: (x - lam + mp.sqrt((x - lam) ** 2 + 8 * rho * lam)) / (4 * rho),
    VonNeumann: lambda x, lam, rho: lam / (2 * rho) * mp.lambertw(2 * rho / lam * mp.exp(x / lam)),
}
DIVERGENCES = {
    Frobenius: lambda a: (a - 1) ** 2,
    LogDet: lambda a: a - np.log(a) - 1,
    VonNeumann: lambda a: a * np.log(a) - a + 1,
}
each_divergence = pytest.mark.parametrize("kind", ROOTS)


@st.composite
def steps(draw):
    """λ, ρ and asymmetric P, Q and H, each at a scale of its own or all at matching ones."""
    random, count = draw(generators), draw(st.integers(1, 4))
    strength, rho = draw(scales), draw(scales)
    matching = (strength, strength, strength / rho)
    sizes = matching if draw(st.booleans()) else (draw(scales), draw(scales), draw(scales))
    return strength, rho, *(size * random.normal(size=(count, count)) for size in sizes)


@each_divergence
@holds(40, step=steps())
def test_a_is_the_exact_minimiser(kind, step):
    A = a_step(kind(), *step)
    with mp.workdps(120):  # the textbook log-det root cancels up to 72 digits
        lam, rho = map(mp.mpf, step[:2])
        P, Q, H = (mp.matrix(M.tolist()) for M in step[2:])
        X = P + Q.T + rho * (H + H.T)
        values, vectors = mp.eigsy((X + X.T) / 2)
        roots = [ROOTS[kind](x, lam, rho) for x in values]
        error = mp.mnorm(mp.matrix(A.tolist()) - vectors * mp.diag(roots) * vectors.T, "f")
        # Allow what rounding the inputs would do. The root is convex in x, so the top moves most.
        unit, top = 16 * len(A) * EPS, max(values)
        nudge = unit * (lam + mp.mnorm(P, "f") + mp.mnorm(Q, "f") + 2 * rho * mp.mnorm(H, "f"))
        moved = ROOTS[kind](top + nudge, lam, rho) - max(roots)
        assert error <= moved + unit * max(map(abs, roots)) + len(A) * FLOOR


@pytest.mark.parametrize("kind", [LogDet, VonNeumann])
@holds(30, step=steps())
def test_a_is_positive_definite_in_floating_point(kind, step):
    A = a_step(kind(), *step)
    assert (A == A.T).all()
    assert np.isfinite(np.linalg.cholesky(A)).all()
    with mp.workdps(40):
        assert min(mp.eigsy(mp.matrix(A.tolist()) / A.max(), eigvals_only=True)) > 0


@each_divergence
@holds(15, random=generators, count=st.integers(1, 6), lam=scales, ratio=powers(-2, 0.5))
def test_a_is_stationary_and_beats_its_neighbours(kind, random, count, lam, ratio):
    P, Q, H, direction = 0.3 * random.uniform(-1, 1, size=(4, count, count))
    P, Q, rho = lam * P, lam * Q, lam * ratio

    def objective(A):
        divergence = DIVERGENCES[kind](np.linalg.eigvalsh(A)).sum()
        distance = ((H - A) ** 2).sum() + ((H.T - A) ** 2).sum()
        return lam * divergence - np.vdot(P + Q.T, A) + rho / 2 * distance

    A = a_step(kind(), lam, rho, P, Q, H)
    rounding = 100 * count * EPS * lam * (1 if kind is Frobenius else np.linalg.cond(A))
    slope = lam * kind().gradient(A) - P - Q.T + rho * (2 * A - H - H.T)
    assert np.abs(slope + slope.T).max() <= rounding
    assert kind().value(A) == pytest.approx(
        DIVERGENCES[kind](np.linalg.eigvalsh(A)).sum(), abs=rounding / lam
    )
    for length in (-0.3, -1e-3, 1e-3, 0.3):
        change = np.eye(count) + length * direction  # a congruence keeps A definite
        assert objective(A) <= objective(change @ A @ change.T) + rounding


@proof
def test_the_step_is_a_proximal_one_for_three_functions():
    _, state = symbolic.unknown_splitting(1, 3)
    H, free, (strength, divergence) = symbols("H", 3, 3), symbols("free", 3, 3), symbols("d", 2)
    A = free + free.T
    distance = ((H - A) ** 2).sum() + ((H.T - A) ** 2).sum()
    stated = strength * divergence - ((state.P + state.Q.T) * A).sum() + state.rho / 2 * distance
    target, step = symbolic.prox_arguments(state, H, strength)
    proximal = step * divergence + ((A - target) ** 2).sum() / 2
    # The two differ by a factor and by a constant, so they have the same minimiser.
    assert_identical(derivative(stated - 2 * state.rho * proximal, [*free.flat, divergence]), 0)


@proof
def test_the_frobenius_root_solves_its_equation():
    m, step = symbols("x", 2)
    a = symbolic.root(Frobenius(), m, step)
    assert_identical(step * 2 * (a - 1) + a, m)


@proof
def test_the_logdet_root_is_positive_and_solves_its_equation():
    m, step = z3.Reals("m step")

    def conclusion():
        a = symbolic.root(LogDet(), m, step)
        return z3.And(a > 0, step * (1 - 1 / a) + a == m)

    prove_on_every_path([step > 0], conclusion)


@pytest.mark.parametrize("branch", [0, 1])
@proof
def test_each_form_of_the_von_neumann_root_is_positive_and_solves_its_equation(branch):
    w, step = sp.symbols("w step", positive=True)
    m = step * (w + sp.log(w) + sp.log(step))  # as w ranges over (0, ∞), this is every real

    def omega(z):
        assert_identical(z, w + sp.log(w))  # the definition of ω(z) = w
        return w

    numpy = exact_numpy(where=lambda _, *forms: forms[branch])
    a = sp.expand(symbolic.root(VonNeumann(), m, step, np=numpy, wrightomega=omega))
    assert a.is_positive
    assert_identical(step * sp.expand_log(sp.log(a)) + a, m)


def test_the_printed_equation_5_misses_the_minimiser():
    lam = rho = H = 1.0
    B, C = (lam - 2 * rho * H) / rho, -lam / rho
    printed = (np.sqrt(B**2 - 4 * C) - B) / 2
    assert printed == pytest.approx(1.618, abs=1e-3)
    assert lam * LogDet().gradient(printed * ONE) + 2 * rho * (printed - H) > 1
    assert a_step(LogDet(), lam, rho, ZERO, ZERO, ONE) == pytest.approx(1, rel=4 * EPS)


def test_the_printed_equation_3_is_not_symmetric():
    P, zero = np.array([[0.0, 4.0], [0.0, 0.0]]), np.zeros((2, 2))
    printed = (2 * np.eye(2) + P) / 4
    A = a_step(Frobenius(), 1.0, 1.0, P, zero, zero)
    assert np.abs(A - printed).max() == pytest.approx(0.5)
    assert pytest.approx((printed + printed.T) / 2) == A


def test_the_textbook_root_cancels_to_zero():
    t = -1e9 - 1
    assert t + np.sqrt(t**2 + 8) == 0
    A = a_step(LogDet(), 1.0, 1.0, -1e9 * ONE, ZERO, ZERO)
    assert A.item() == pytest.approx(-1 / t, rel=4 * EPS, abs=0)


def test_omega_underflows_where_a_stays_positive():
    assert wrightomega(-746.0) == 0
    assert a_step(VonNeumann(), 1.0, 0.5, -746 * ONE, ZERO, ZERO) == FLOOR


def test_the_frobenius_step_need_not_be_positive():
    assert a_step(Frobenius(), 1.0, 1.0, -6 * ONE, ZERO, ZERO) == pytest.approx(-1)
