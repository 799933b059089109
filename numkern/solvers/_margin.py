"""The value of SVMs on K(θ) / r²(θ), for K(θ) = Σ θ_j K_j: its bounds and derivatives.

r² is convex and homogeneous of degree 1, so the value ignores the scale of θ. It is the squared
radius for radius-margin learning, and a norm of θ for margin-only learning.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._blocks import total
from .._typing import Array
from ..kernels._gram import GramStack, RowCache
from ._ball import Ball
from ._curvature import inverse_form
from ._svm import Machine, fit_machine

ROUNDING = (
    "Rounding hides the differences between the rows under these kernels. Centre and scale X or "
    "the kernels, keep them in float64, or bring C and sample_weight nearer to 1."
)


class Task(NamedTuple):
    """One binary problem: its rows, and their labels ±1."""

    rows: Array
    signs: Array


@dataclass(frozen=True)
class Size:
    """r² at one θ."""

    r2: float  # never above the true value
    upper: float  # never below it
    v: Array  # a subgradient; for the ball, β·diag K_j − βᵀK_j β
    ball: Ball | None = None
    ball_slopes: Array | None = None  # diag K_j − 2K_j β on the ball's support


@dataclass(frozen=True)
class Point:
    """The size and the SVMs at one θ. The SVMs ran on K(θ) / r2."""

    theta: Array
    size: Size
    machines: list[Machine]
    gain: float  # Σα, less the squared hinge's ridge term
    q: Array  # uᵀK_j u, summed over the tasks
    margin_slopes: list[Array]  # for each task, K_j u on the free rows

    @property
    def r2(self) -> float:
        return self.size.r2

    @property
    def v(self) -> Array:
        return self.size.v

    @property
    def value(self) -> float:
        """The dual value: the best estimate of g(θ), but no bound."""
        return float(self.gain - self.theta @ self.q / (2 * self.r2))

    @property
    def upper(self) -> float:
        """The primal value of the models held here, and so an upper bound on g(θ)."""
        stretch = self.size.upper / self.r2
        return float(sum(stretch * m.norm / 2 + m.loss for m in self.machines))

    @property
    def converged(self) -> bool:
        return all(part is None or part.converged for part in (self.size.ball, *self.machines))

    @property
    def gradient(self) -> Array:
        """∇g(θ), by Theorem 1 of Gai et al."""
        return (self.theta @ self.q / self.r2 * self.v - self.q) / (2 * self.r2)


class MarginObjective(ABC):
    """The objective g(θ), summed over tasks that share one kernel.

    θ weighs the kernels that are not constant, each multiplied by `scales`. Those must keep every
    θ_j at or below 4 where r² ≤ 1.
    """

    scales: Array
    #: Whether the best θ is the uniform one, so that there is nothing to learn.
    settled: bool

    def __init__(
        self, stack: GramStack, tasks: Sequence[Task], costs: Array, squared: bool
    ) -> None:
        self._spreads = stack.spreads()
        self.varying = np.flatnonzero(self._spreads)
        if not len(self.varying):
            raise ValueError(
                "Every kernel is constant on X, up to rounding, so no row can be told from "
                "another. Check that the rows differ in the columns that the kernels use."
            )
        self.scales = np.ones(len(self.varying))
        self.settled = len(self.varying) == 1
        self.tasks = tasks
        self._stack = stack
        self._costs = costs
        self._squared = squared
        # A single task shares the cache of all rows. Several each cache their own, while they run.
        budget = stack.spare
        self._task_budget = budget // 2 // stack.backend.workers
        self._gram = RowCache(stack, self._spreads, budget if len(tasks) == 1 else budget // 2)

    @abstractmethod
    def _size(self, theta: Array, start: Point | None, tol: float) -> Size:
        """Return r² at θ, to a relative accuracy of `tol`."""

    @abstractmethod
    def _size_hessian(self, point: Point) -> Array:
        """Return the Hessian of r² at θ / r2."""

    @abstractmethod
    def _shares(self, point: Point) -> Array:
        """Return the importance of each varying kernel, up to scale."""

    def bound(self, point: Point) -> float:
        """Return a lower bound on the optimum that the point's cuts do not already give."""
        return 0.0

    def weights(self, theta: Array) -> Array:
        """Return the weights that θ gives to the stack's own kernels."""
        return np.bincount(self.varying, theta * self.scales, len(self._spreads))

    def importances(self, point: Point) -> Array:
        """Return each of the stack's kernels' share, out of 1."""
        shares = self._shares(point)
        return np.bincount(self.varying, shares / shares.sum(), len(self._spreads))

    def evaluate(self, theta: Array, start: Point | None, tol: float) -> Point:
        """Solve everything at θ, from the solutions of `start`, to a relative gap of `tol`."""
        self._gram.reweight(self.weights(theta))
        size = self._size(theta, start, tol)
        spread = self._spread(theta)
        _check_positive(size.r2)

        def solve(k: int) -> tuple[Machine, Array, Array]:
            rows, signs = self.tasks[k]
            u = np.zeros(len(rows)) if start is None else start.machines[k].u
            gram = self._gram_of(rows, theta)
            costs = self._costs[rows]
            machine = fit_machine(gram, spread, 1 / size.r2, signs, costs, self._squared, u, tol)
            _check_positive(machine.primal)
            support = np.flatnonzero(machine.u)
            slopes = self._products(rows[support], machine.u[support])
            return machine, slopes @ machine.u[support], slopes[:, machine.free[support]]

        solved = list(self._gram.backend.map(solve, range(len(self.tasks)), nested=True))
        return Point(
            theta,
            size,
            machines=[machine for machine, _, _ in solved],
            gain=sum(machine.gain for machine, _, _ in solved),
            q=np.maximum(sum(q for _, q, _ in solved), 0),
            margin_slopes=[slopes for _, _, slopes in solved],
        )

    def hessian(self, point: Point) -> Array:
        """Return the Hessian of J + μ·r² at θ / r2, for the point last evaluated."""
        spread = self._spread(point.theta)

        def term(k: int) -> Array:
            if k < 0:
                return point.theta @ point.q / (2 * point.r2) * self._size_hessian(point)
            machine = point.machines[k]
            gram = self._gram_of(self.tasks[k].rows, point.theta)
            rows = np.flatnonzero(machine.free)
            slopes = point.margin_slopes[k]
            return inverse_form(gram, spread, rows, 1 / point.r2, machine.ridge, slopes)

        return total(self._gram.backend.map(term, range(-1, len(self.tasks)), nested=True))

    def _spread(self, theta: Array) -> float:
        return float(self.weights(theta) @ self._spreads)

    def _gram_of(self, rows: Array, theta: Array) -> RowCache:
        if len(self.tasks) == 1:
            return self._gram
        return RowCache(self._stack.subset(rows), self.weights(theta), self._task_budget)

    def _products(self, rows: Array, v: Array) -> Array:
        return self.scales[:, None] * self._stack.products(rows, v)[self.varying]


def _check_positive(value: float) -> None:
    """Require a radius or an SVM's value to be what it is for any true kernel."""
    if not 0 < value < np.inf:
        raise ValueError(ROUNDING)
