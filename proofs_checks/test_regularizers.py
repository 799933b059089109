"""Each regulariser has its stated value, and the gradient that the learners use is its slope."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import strategies as st

from numkern.regularizers import DPP, Angle, Frobenius, HilbertNorm, LogDet, VonNeumann

from .learners import penalty
from .ledger import holds
from .strategies import generators, orthonormal, powers

STEP = 1e-30  # an imaginary step gives a derivative without cancellation


def units(W):
    return W / np.sqrt((W * W).sum(axis=0))


def von_neumann(W):
    a = np.linalg.eigh(W.real.T @ W.real)[1]
    values = (a * (W.T @ W @ a)).sum(axis=0)  # the eigenvalues, to first order in the step
    return (values * np.log(values) - values + 1).sum()


def angle(W):
    cosines = np.array([f @ g for f, g in combinations(units(W).T, 2)])
    angles = np.arccos(cosines * np.sign(cosines.real))
    return ((angles - angles.mean()) ** 2).mean() - angles.mean()


STATED = {
    Frobenius: lambda W: ((W.T @ W - np.eye(W.shape[1])) ** 2).sum(),
    LogDet: lambda W: (W * W).sum() - np.log(np.linalg.det(W.T @ W)) - W.shape[1],
    VonNeumann: von_neumann,
    HilbertNorm: lambda W: (W * W).sum(),
    DPP: lambda W: -np.log(np.linalg.det(units(W).T @ units(W))),
    Angle: angle,
}


@pytest.mark.parametrize("kind", STATED)
@holds(12, random=generators, count=st.integers(2, 5), size=powers(-1, 1), strength=powers(-3, 3))
def test_the_value_and_the_gradient(kind, random, count, size, strength):
    singular = size * random.uniform(0.2, 2, count)
    W = (orthonormal(random, count + 1, count) * singular) @ orthonormal(random, count, count)
    E = size * random.normal(size=W.shape)
    value, gradient = penalty(kind(), strength, W)
    expected = STATED[kind](W + STEP * 1j * E)
    assert value / strength == pytest.approx(expected.real, rel=1e-9, abs=1e-11)
    assert np.vdot(gradient, E) / strength == pytest.approx(
        expected.imag / STEP, rel=1e-8, abs=1e-9
    )
