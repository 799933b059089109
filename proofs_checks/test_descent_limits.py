"""Where Xie's Lemma 1 ends: single cosines, long steps, and the other divergences."""

import numpy as np
import pytest

from numkern import theory
from numkern.regularizers import Frobenius, LogDet, VonNeumann

from .internals import penalty_gradient
from .ledger import holds
from .oracles import EPS
from .strategies import equiangular, independent_functions

other_divergences = pytest.mark.parametrize("regularizer", [Frobenius(), VonNeumann()], ids=repr)


def after_step(regularizer, gram, eta):
    W = np.linalg.cholesky(gram).T
    W = W - eta * penalty_gradient(regularizer, W)
    return W.T @ W


def test_a_zero_cosine_can_rise():
    G = np.array([[1, 0, 0.5], [0, 1, 0.5], [0.5, 0.5, 1]])
    stepped = after_step(LogDet(), G, theory.safe_logdet_step(G))
    assert theory.cosines(stepped)[0, 1] > 0.1
    assert theory.coherence(stepped) < 0.5


def test_a_long_step_can_raise_the_coherence():
    G = equiangular(3, -0.4)
    assert theory.safe_logdet_step(G) == pytest.approx(7 / 39)
    assert theory.coherence(after_step(LogDet(), G, 0.35)) == pytest.approx(83 / 195)  # 0.426


@other_divergences
@pytest.mark.parametrize("eta", [1e-3, 1e-6, 1e-9])
def test_other_divergences_can_raise_it_at_any_step(regularizer, eta):
    G = np.array([[1.0, 1, 1], [1, 2, -1], [1, -1, 6]])
    assert theory.coherence(after_step(regularizer, G, eta)) > theory.coherence(G) + eta / 100
    assert theory.coherence(after_step(LogDet(), G, eta)) < theory.coherence(G) - eta / 100


@other_divergences
@holds(40, W=independent_functions((2, 2)))
def test_other_divergences_do_lower_it_for_two_functions(regularizer, W):
    G, change = W.T @ W, -W.T @ penalty_gradient(regularizer, W)
    parts = (change[0, 1] + change[1, 0]) / G[0, 1], *(-np.diag(change) / np.diag(G))
    # The rate of log |cos|, in closed form: the chord of λ·D′(λ) has a negative intercept.
    low, high = np.linalg.eigvalsh(G)
    rise = 2 * (high - low) if isinstance(regularizer, Frobenius) else np.log(high / low)
    expected = -2 * low * high * rise / (high - low) * (1 / np.diag(G)).sum()
    size = np.abs(change).max() + G.max()
    rounding = (
        100 * EPS * (size / np.abs(G).min() + high / low * abs(expected) * high / (high - low))
    )
    assert sum(parts) == pytest.approx(expected, abs=rounding, rel=0)
