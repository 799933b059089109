"""The smallest enclosing ball, hard or soft, as a problem for the SMO."""

from dataclasses import dataclass

import numpy as np

from .._history import History
from .._typing import Array
from ..kernels._gram import RowCache
from ._smo import Quadratic, maximize


@dataclass(frozen=True)
class Ball:
    """A ball whose centre is Σ β_i φ(x_i)."""

    beta: Array
    distances: Array  # squared, of each row from the centre
    converged: bool

    @property
    def dual(self) -> float:
        """β·diag K − βᵀKβ: for the hard ball, a lower bound on the squared radius."""
        return float(self.beta @ self.distances)

    def boundary(self, caps: Array) -> float:
        """Return the squared radius: the distance of the farthest row that is not at its cap."""
        inside = self.beta < caps
        return float(self.distances[inside].max() if inside.any() else self.distances.min())


def ball_caps(weights: Array, nu: float) -> Array:
    """Return the bounds on β that leave at most a share `nu` of the weight outside."""
    return weights / (nu * weights.sum()) if nu else np.full(len(weights), np.inf)


def fit_ball(
    gram: RowCache,
    spread: float,
    caps: Array,
    beta: Array | None,
    tol: float,
    max_iter: float = np.inf,
    history: History | None = None,
) -> Ball:
    """Maximise β·diag K − βᵀKβ over Σβ = 1 and 0 ≤ β ≤ `caps`.

    `spread` is roughly the squared radius. It stops when no row that may gain weight is farther
    out than one that may lose it by more than `tol` times the objective.
    """
    spread = spread or max(float(gram.diag.max()), 1e-250)
    zeros = np.zeros(len(caps))
    linear = gram.diag / spread
    if beta is None:
        order = np.argsort(-gram.diag, kind="stable")
        beta = zeros.copy()
        beta[order] = np.diff(np.minimum(np.cumsum(np.minimum(caps[order], 1)), 1), prepend=0)
        beta = np.where(beta > caps * (1 - 1e-9), caps, beta)

    def distances(beta: Array, gradient: Array) -> Array:
        return gradient + beta @ (linear - gradient) / 2

    def shortfall(beta: Array, gradient: Array) -> float:
        top = gradient.max(where=beta < caps, initial=-np.inf)
        objective = max(float(beta @ distances(beta, gradient)), 0.0)
        slope = float(top - gradient[beta > 0].min())
        gap = slope / max(objective, 1e-300) if slope > 1e-14 * (beta @ linear) else 0.0
        if history is not None:
            history.record(objective=spread * objective, gap=gap)
        return gap / tol

    problem = Quadratic(gram, 2 / spread, zeros, linear, zeros, caps)
    beta, gradient, converged = maximize(problem, beta, shortfall, max_iter)
    return Ball(beta, spread * np.maximum(distances(beta, gradient), 0), converged)
