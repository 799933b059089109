"""Minimising loss(W) + strength·D(WᵀW), directly or by the ADMM of Xie et al.

W may be on any device. The regularisers see only K × K matrices, on the host.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from .._history import History
from .._typing import Array
from ..backends import beside, namespace, to_host
from ..regularizers import _Bregman, _Regularizer
from ._lbfgs import Objective, Preconditioner, inner, lbfgs, norm

_WINDOW = 5  # L-BFGS iterations over which progress is judged
_INNER_STEPS = 8  # L-BFGS iterations in one W step of ADMM


@dataclass(frozen=True)
class Penalty:
    """strength·D(WᵀW), and how to minimise a loss together with it."""

    regularizer: _Regularizer | None
    strength: float
    solver: str = "lbfgs"

    @property
    def least(self) -> float:
        """A lower bound on the penalty, from which relative changes are measured."""
        return 0.0 if self.regularizer is None else self.strength * self.regularizer._least

    def bend(self, count: int) -> float:
        """Return its rough curvature at `count` orthonormal functions, for preconditioners."""
        return (
            4 * self.strength / (self.regularizer._usual_strength(count) if self.regularizer else 1)
        )

    def add_to(self, loss: Objective) -> Objective:
        """Return the whole objective."""
        regularizer = self.regularizer
        if regularizer is None:
            return loss

        def objective(W: Array) -> tuple[float, Array]:
            penalty, slope = regularizer._evaluate(to_host(W.T @ W))
            if penalty == np.inf:
                return penalty, W
            value, gradient = loss(W)
            slope = beside(slope, W)
            return value + self.strength * penalty, gradient + W @ (2 * self.strength * slope)

        return objective

    def minimize(
        self,
        loss: Objective,
        W: Array,
        precondition: Preconditioner,
        tol: float,
        max_iter: int,
        history: History,
        floor: float = 0.0,
    ) -> tuple[Array, bool]:
        """Iterate from W until the residual is at most `tol`; say whether that was reached.

        The residual is the objective's recent change, relative to the objective or to `floor` if
        that is larger. For ADMM it also covers the squared violation of the constraints.
        """
        if self.solver == "admm":
            assert isinstance(self.regularizer, _Bregman)
            steps = admm_steps(loss, W, precondition, self.regularizer, self.strength)
        else:
            smooth = Penalty(self.regularizer and self.regularizer._smooth(), self.strength)
            steps = ((x, value, 0.0) for x, value in lbfgs(smooth.add_to(loss), W, precondition))
        recent: deque[float] = deque(maxlen=_WINDOW + 1)
        for count, (W, value, violation) in enumerate(steps):
            recent.append(value)
            change = (max(recent) - min(recent)) / max(abs(value - self.least), floor, 1e-300)
            residual = max(change, violation**2) if count >= _WINDOW else np.inf
            if count:
                history.record(objective=value, residual=max(change, violation**2))
            if residual <= tol or count >= max_iter:
                return W, residual <= tol
        history.record(objective=value, residual=0.0)  # stationary, as far as rounding can tell
        return W, True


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
        self.A = beside(regularizer.prox(target, strength / (2 * self.rho)), H)

    def update_multipliers(self, W: Array, H: Array) -> None:
        self.g = self.g + self.eta * (W - self.copy)
        self.P = self.P + self.rho * (H - self.A)
        self.Q = self.Q + self.rho * (H - self.A.T)


def admm_steps(
    loss: Objective, W: Array, precondition: Preconditioner, regularizer: _Bregman, strength: float
) -> Iterator[tuple[Array, float, float]]:
    """Yield the start and each iterate, with its objective and relative constraint violation."""
    objective = Penalty(regularizer, strength).add_to(loss)
    G = W.T @ W
    # These multipliers make a minimiser a fixed point, so that a warm start is not lost.
    P = beside(strength / 2 * regularizer._evaluate(to_host(G))[1], W)
    state = Splitting(W, G, W @ (2 * P), P, P, strength, 4 * strength)

    def lagrangian(W: Array) -> tuple[float, Array]:
        value, gradient = loss(W)
        extra, slope = state.coupling(W)
        return value + extra, gradient + slope

    violation = 0.0
    while True:
        yield W, objective(W)[0], violation
        # The term ⟨P + Q, WᵀŴ⟩ is a saddle, which η must outweigh.
        saddle = float(np.linalg.norm(to_host(state.P + state.Q), 2))
        state.eta = max(4 * strength, state.rho * float(state.A.trace()) / len(G), 3 * saddle)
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
            state.rho = min(1.5 * state.rho, 1e8 * strength)
        elif primal < dual / 2:
            state.rho = max(state.rho / 1.5, 0.1 * strength)


def _distance(A: Array, B: Array) -> float:
    return 2 * norm(A - B) / (norm(A) + norm(B) + 1e-300)
