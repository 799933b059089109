"""The dual of the smallest enclosing ball, hard or soft."""

from dataclasses import dataclass

import numpy as np

from .._history import History
from .._operators import GramOperator, WholeMatrix
from .._typing import TINY, Array
from ..backends import BlockProblems
from ._smo import DualProblem, maximize

_SMALLEST_KERNEL = 1e-250  # its inverse leaves room for sums
_AT_CAP = 1 - 1e-9  # of a cap, beyond the rounding of a long cumulative sum
_DISTANCE_ROUNDING = 1e-14  # relative to k(x, x)
# The objective of a hard ball is at least a quarter of its squared diameter.
_SLOPE_PER_GAP = 0.2


@dataclass(frozen=True)
class Ball:
    """A ball whose centre is Σ β_i φ(x_i)."""

    beta: Array
    squared_distances: Array  # of each row from the centre
    #: The squared distance of the farthest row that is not at its cap.
    squared_radius: float
    converged: bool

    @property
    def dual(self) -> float:
        """β·diag K − βᵀKβ: for the hard ball, a lower bound on the squared radius."""
        return float(self.beta @ self.squared_distances)


def ball_caps(weights: Array, nu: float) -> Array:
    """Return the bounds on β that leave at most a share `nu` of the weight outside."""
    return weights / (nu * weights.sum()) if nu else np.full(len(weights), np.inf)


class BallDual(DualProblem):
    """Maximise β·diag K − βᵀKβ over Σβ = 1 and 0 ≤ β ≤ `caps`, in units of the ball's size."""

    def __init__(self, gram: GramOperator, squared_diameter: float, caps: Array) -> None:
        self._size = squared_diameter or max(float(gram.diag.max()), _SMALLEST_KERNEL)
        self.gram = gram
        self.scale = 2 / self._size
        self.ridge = np.zeros(len(caps))
        self.linear = gram.diag / self._size
        self.low = np.zeros(len(caps))
        self.high = caps

    def solve(
        self,
        tol: float,
        start: Array | None = None,
        max_rounds: float = np.inf,
        history: History | None = None,
    ) -> Ball:
        """Solve from a feasible point to a relative duality gap of `tol`."""
        gradient = None
        gram = self.gram
        if isinstance(gram, WholeMatrix) and len(gram.diag) <= gram.backend.largest_block:
            start = self.start() if start is None else start.copy()
            slope = _SLOPE_PER_GAP * tol
            gradient = gram.backend.block_smo(self._as_block(gram), start, slope, np.float32)
        beta, gradient, converged = maximize(self, start, tol, max_rounds, history, gradient)
        distances = self._size * np.maximum(self._squared_distances(beta, gradient), 0)
        inside = beta < self.high
        squared_radius = distances[inside].max() if inside.any() else distances.min()
        return Ball(beta, distances, float(squared_radius), converged)

    def start(self) -> Array:
        """Fill the caps of the longest rows first. Rounding must not choose among equal ones."""
        order = np.argsort(-self.linear.astype(np.float32), kind="stable")
        filled = np.minimum(np.cumsum(np.minimum(self.high[order], 1)), 1)
        beta = np.empty(len(order))
        beta[order] = np.diff(filled, prepend=0)
        return np.where(beta > self.high * _AT_CAP, self.high, beta)

    def assess(self, u: Array, gradient: Array) -> tuple[float, float]:
        """The gap is at most the steepest slope: how much farther out a row that may gain weight
        lies than one that may lose it.
        """
        objective = max(float(u @ self._squared_distances(u, gradient)), 0.0)
        farthest = gradient.max(where=u < self.high, initial=-np.inf)
        slope = float(farthest - gradient[u > 0].min())
        significant = slope > _DISTANCE_ROUNDING * (u @ self.linear)
        return self._size * objective, slope / max(objective, TINY) if significant else 0.0

    def _as_block(self, gram: WholeMatrix) -> BlockProblems:
        n = len(self.linear)
        terms = self.linear, self.ridge, self.low, self.high
        return BlockProblems(gram.matrix, self.scale, np.arange(n), np.array([[0, n]]), *terms)

    def _squared_distances(self, beta: Array, gradient: Array) -> Array:
        return np.asarray(gradient + beta @ (self.linear - gradient) / 2)
