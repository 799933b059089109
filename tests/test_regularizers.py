import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import logm

from numkern.regularizers import DPP, Angle, Frobenius, HilbertNorm, LogDet, VonNeumann


def cosines(G):
    return G / np.sqrt(np.outer(np.diag(G), np.diag(G)))


def angle(G):
    angles = np.arccos(np.abs(cosines(G)[np.triu_indices(4, 1)]))
    return angles.var() - angles.mean()


FORMULAS = [
    (Frobenius(), lambda G: ((G - np.eye(4)) ** 2).sum()),
    (LogDet(), lambda G: np.trace(G) - np.log(np.linalg.det(G)) - 4),
    (VonNeumann(), lambda G: np.trace(G @ logm(G) - G) + 4),
    (HilbertNorm(), np.trace),
    (DPP(), lambda G: -np.log(np.linalg.det(cosines(G)))),
    (Angle(), angle),
]


@pytest.mark.parametrize(("regularizer", "formula"), FORMULAS)
def test_value_and_gradient(rng, regularizer, formula):
    W, step = rng.normal(size=(7, 4)), 1e-6 * rng.normal(size=(4, 4))
    G, step = W.T @ W, step + step.T
    assert_allclose(regularizer.value(G), formula(G))
    slope = (formula(G + step) - formula(G - step)) / 2
    assert_allclose(np.vdot(regularizer.gradient(G), step), slope, 1e-6)


@pytest.mark.parametrize("regularizer", [Frobenius(), LogDet(), VonNeumann()])
def test_prox_is_stationary(rng, regularizer):
    M = rng.normal(size=(4, 4))
    A = regularizer.prox(M, 0.7)
    assert_allclose(0.7 * regularizer.gradient(A) + A, (M + M.T) / 2, atol=1e-12)


def test_singular_and_bad_input():
    assert LogDet().value(np.ones((2, 2))) == np.inf
    assert_allclose(VonNeumann().value(np.ones((2, 2))), 2 * np.log(2))
    with pytest.raises(ValueError, match="positive definite"):
        LogDet().gradient(np.ones((2, 2)))
    with pytest.raises(ValueError, match="square"):
        Frobenius().value(np.ones((2, 3)))
    with pytest.raises(ValueError, match="step"):
        LogDet().prox(np.eye(2), 0)
