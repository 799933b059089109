"""The ADMM of Xie et al. for loss(W) + strength·D(WᵀW), with a Bregman divergence D."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from .._typing import TINY, Array
from ..backends import namespace, to_device_of, to_host
from ..regularizers import _Bregman
from ._lbfgs import Objective, Preconditioner, inner, lbfgs, norm

_INNER_STEPS = 8  # L-BFGS iterations in one W step
# ρ changes by this factor when one residual is twice the other, within this range of the strength.
_RHO_STEP = 1.5
_RHO_RANGE = (0.1, 1e8)
# η is at least this many times the strength, and this many times the multipliers' saddle.
_ETA_OVER_STRENGTH = 4
_ETA_OVER_SADDLE = 3


@dataclass
class Splitting:
    """The ADMM variables other than W, and their augmented Lagrangian.

    `copy` is Ŵ, A stands in for H = WᵀŴ, and g, P and Q are the multipliers of W = Ŵ, H = A and
    H = Aᵀ. The paper's Eq. (16) has no η term, without which the Ŵ step is unbounded below.
    """

    copy: Array
    A: Array
    g: Array
    P: Array
    Q: Array
    rho: float
    eta: float

    def coupling(self, W: Array) -> tuple[float, Array]:
        """Return the Lagrangian without the loss and the regulariser, and its gradient in W."""
        H = W.T @ self.copy
        apart = W - self.copy
        first = H - self.A
        second = H - self.A.T
        value = (
            inner(self.g + self.eta / 2 * apart, apart)
            + inner(self.P + self.rho / 2 * first, first)
            + inner(self.Q + self.rho / 2 * second, second)
        )
        slope = self.P + self.Q + self.rho * (first + second)
        return value, self.g + self.eta * apart + self.copy @ slope.T

    def update_copy(self, W: Array) -> None:
        """Minimise over Ŵ: (ηI + 2ρWWᵀ)Ŵ = right, which Woodbury's identity makes K × K."""
        right = self.g + self.eta * W + W @ (self.rho * (self.A + self.A.T) - self.P - self.Q)
        xp = namespace(W)
        small = self.eta / (2 * self.rho) * xp.eye(len(self.A)) + W.T @ W
        self.copy = (right - W @ xp.linalg.solve(small, W.T @ right)) / self.eta

    def update_a(self, H: Array, regularizer: _Bregman, strength: float) -> None:
        """Minimise over symmetric A. The paper's Eqs. (5)–(7) divide by ρ where 2ρ belongs."""
        target = to_host(self.P + self.Q.T + self.rho * (H + H.T)) / (2 * self.rho)
        self.A = to_device_of(regularizer.prox(target, strength / (2 * self.rho)), H)

    def update_multipliers(self, W: Array, H: Array) -> None:
        self.g = self.g + self.eta * (W - self.copy)
        self.P = self.P + self.rho * (H - self.A)
        self.Q = self.Q + self.rho * (H - self.A.T)


def admm_steps(
    loss: Objective, W: Array, precondition: Preconditioner, regularizer: _Bregman, strength: float
) -> Iterator[tuple[Array, float]]:
    """Yield the start and each iterate, with its relative constraint violation."""
    G = W.T @ W
    # These multipliers make a minimiser a fixed point, so that a warm start is not lost.
    P = to_device_of(strength / 2 * regularizer._evaluate(to_host(G))[1], W)
    state = Splitting(W, G, W @ (2 * P), P, P, strength, _ETA_OVER_STRENGTH * strength)

    def lagrangian(W: Array) -> tuple[float, Array]:
        value, gradient = loss(W)
        extra, slope = state.coupling(W)
        return value + extra, gradient + slope

    violation = 0.0
    while True:
        yield W, violation
        # The term ⟨P + Q, WᵀŴ⟩ is a saddle, which η must outweigh.
        saddle = float(np.linalg.norm(to_host(state.P + state.Q), 2))
        coupling = state.rho * float(state.A.trace()) / len(G)
        state.eta = max(_ETA_OVER_STRENGTH * strength, coupling, _ETA_OVER_SADDLE * saddle)
        before = state.A
        *_, (W, _) = islice(lbfgs(lagrangian, W, precondition), _INNER_STEPS + 1)
        state.update_copy(W)
        H = W.T @ state.copy
        state.update_a(H, regularizer, strength)
        state.update_multipliers(W, H)
        violation = max(_distance(W, state.copy), _distance(H, state.A))
        # Balance the residuals. Their ratio compares ρ with the divergence's curvature: below it
        # the iterates cycle, and far above it they crawl.
        primal = _distance(H, state.A)
        dual = _distance(state.A, before)
        if primal > 2 * dual:
            state.rho = min(_RHO_STEP * state.rho, _RHO_RANGE[1] * strength)
        elif primal < dual / 2:
            state.rho = max(state.rho / _RHO_STEP, _RHO_RANGE[0] * strength)


def _distance(A: Array, B: Array) -> float:
    return 2 * norm(A - B) / (norm(A) + norm(B) + TINY)
