"""The value of SVMs on K(θ) / r²(θ), for K(θ) = Σ θ_j K_j: its bounds and derivatives.

r² is convex and homogeneous of degree 1, so the value ignores the scale of θ. It is the squared
radius for radius-margin learning, and a norm of θ for margin-only learning.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from .._blocks import total
from .._memory import FLOAT
from .._operators import GramOperator, GramStack, RowCache
from .._optim import Ball, MarginLoss, SVMDual, SVMSolution, inverse_form, smo_bytes
from .._typing import Array

ROUNDING = (
    "Rounding hides the differences between the rows under these kernels. Centre and scale X or "
    "the kernels, keep them in float64, or bring C and sample_weight nearer to 1."
)

_HELD_ITERATES = 3  # the best one, the centre of the steps, and a trial
_KERNEL_VECTORS = 16  # for each kernel and for the sum: diagonals, products and Krylov blocks
_SOLUTION_VECTORS = 6  # that a loss and its SVM hold, beside a slope for each kernel


@dataclass(frozen=True)
class RadiusSolution:
    """r² at one θ."""

    lower: float  # never above the true value
    upper: float  # never below it
    v: Array  # a subgradient; for the ball, β·diag K_j − βᵀK_j β
    ball: Ball | None = None
    ball_slopes: Array | None = None  # diag K_j − 2K_j β on the ball's support


class _Solved(NamedTuple):
    svm: SVMSolution
    q: Array
    slopes: Array


@dataclass(frozen=True)
class Iterate:
    """The radius and the SVMs at one θ. The SVMs ran on K(θ) / r2."""

    theta: Array
    radius: RadiusSolution
    svms: list[SVMSolution]
    q: Array  # uᵀK_j u, summed over the SVMs
    margin_slopes: list[Array]  # for each SVM, K_j u on the free rows

    @property
    def r2(self) -> float:
        return self.radius.lower

    @property
    def v(self) -> Array:
        return self.radius.v

    @property
    def dual_term(self) -> float:
        """The SVMs' dual value without its −½‖w‖²: Σα, less the squared hinge's ridge term."""
        return sum(svm.dual_term for svm in self.svms)

    @property
    def value(self) -> float:
        """The dual value: the best estimate of g(θ), but no bound."""
        return float(self.dual_term - self.theta @ self.q / (2 * self.r2))

    @property
    def upper(self) -> float:
        """The primal value of the models held here, and so an upper bound on g(θ)."""
        stretch = self.radius.upper / self.r2
        return float(sum(stretch * svm.squared_norm / 2 + svm.loss for svm in self.svms))

    @property
    def converged(self) -> bool:
        return all(part is None or part.converged for part in (self.radius.ball, *self.svms))

    @property
    def gradient(self) -> Array:
        """∇g(θ), by Theorem 1 of Gai et al."""
        return (self.theta @ self.q / self.r2 * self.v - self.q) / (2 * self.r2)


class MarginObjective(ABC):
    """The objective g(θ), summed over one SVM for each of `losses`, which share the kernel.

    θ weighs the kernels that are not constant, each multiplied by `scales`. Those must keep every
    θ_j at or below `LARGEST_WEIGHT` where r² ≤ 1.
    """

    scales: Array
    #: Whether the best θ is the uniform one, so that there is nothing to learn.
    settled: bool

    def __init__(self, stack: GramStack, losses: Sequence[MarginLoss]) -> None:
        self.stack = stack
        self.losses = losses
        self._squared_diameters = stack.squared_diameters()
        self.varying = np.flatnonzero(self._squared_diameters)
        if not len(self.varying):
            raise ValueError(
                "Every kernel is constant on X, up to rounding, so no row can be told from "
                "another. Check that the rows differ in the columns that the kernels use."
            )
        self.scales = np.ones(len(self.varying))
        self.settled = len(self.varying) == 1
        # An SVM on all rows shares their cache. Others each cache their own, while they run.
        self._shared = len(losses) == 1 and np.array_equal(losses[0].rows, np.arange(len(stack)))
        budget = stack.spare_bytes if self._shared else stack.spare_bytes // 2
        self._own_budget = budget // stack.backend.workers
        self._gram = RowCache(stack, self._squared_diameters, budget)

    @staticmethod
    def least_bytes(n: int, kernels: int, terms_per_row: int) -> int:
        """Return the memory of a search on n rows, each in that many terms of the losses."""
        per_iterate = terms_per_row * (kernels + _SOLUTION_VECTORS)
        vectors = _KERNEL_VECTORS * (kernels + 1) + _HELD_ITERATES * per_iterate
        return FLOAT * n * vectors + smo_bytes(n) + _HELD_ITERATES * RowCache.least_bytes(n)

    @abstractmethod
    def _radius(self, theta: Array, start: Iterate | None, tol: float) -> RadiusSolution:
        """Return r² at θ, to a relative accuracy of `tol`."""

    @abstractmethod
    def _radius_hessian(self, point: Iterate) -> Array:
        """Return the Hessian of r² at θ / r2."""

    @abstractmethod
    def _shares(self, point: Iterate) -> Array:
        """Return the importance of each varying kernel, up to scale."""

    def bound(self, point: Iterate) -> float:
        """Return a lower bound on the optimum that the point's cuts do not already give."""
        return 0.0

    def weights(self, theta: Array) -> Array:
        """Return the weights that θ gives to the stack's own kernels."""
        return np.bincount(self.varying, theta * self.scales, len(self._squared_diameters))

    def importances(self, point: Iterate) -> Array:
        """Return each of the stack's kernels' share, out of 1."""
        shares = self._shares(point)
        return np.bincount(self.varying, shares / shares.sum(), len(self._squared_diameters))

    def evaluate(self, theta: Array, start: Iterate | None, tol: float) -> Iterate:
        """Solve everything at θ, from the solutions of `start`, to a relative gap of `tol`."""
        self._gram.reweight(self.weights(theta))
        radius = self._radius(theta, start, tol)
        _check_positive(radius.lower)

        def solve(k: int) -> _Solved:
            loss = self.losses[k]
            gram = self._gram_of(loss, theta)
            dual = SVMDual(gram, self._squared_diameter(theta), 1 / radius.lower, loss)
            svm = dual.solve(tol, None if start is None else start.svms[k].u)
            _check_positive(svm.primal)
            support = np.flatnonzero(svm.u)
            slopes = self._products(loss.rows[support], svm.u[support])
            return _Solved(svm, slopes @ svm.u[support], slopes[:, svm.free[support]])

        solved = list(self.stack.backend.map(solve, range(len(self.losses)), nested=True))
        return Iterate(
            theta,
            radius,
            svms=[each.svm for each in solved],
            q=np.maximum(sum(each.q for each in solved), 0),
            margin_slopes=[each.slopes for each in solved],
        )

    def hessian(self, point: Iterate) -> Array:
        """Return the Hessian of J + μ·r² at θ / r2, for the point last evaluated."""

        def of_radius() -> Array:
            multiplier = point.theta @ point.q / (2 * point.r2)
            return np.asarray(multiplier * self._radius_hessian(point))

        def of_svm(k: int) -> Array:
            return inverse_form(
                self._gram_of(self.losses[k], point.theta),
                self._squared_diameter(point.theta),
                np.flatnonzero(point.svms[k].free),
                1 / point.r2,
                self.losses[k].ridge,
                point.margin_slopes[k],
            )

        parts: list[Callable[[], Array]] = [of_radius]
        parts += [partial(of_svm, k) for k in range(len(self.losses))]
        return total(self.stack.backend.map(lambda part: part(), parts, nested=True))

    def _squared_diameter(self, theta: Array) -> float:
        return float(self.weights(theta) @ self._squared_diameters)

    def _gram_of(self, loss: MarginLoss, theta: Array) -> GramOperator:
        if self._shared:
            return self._gram
        return RowCache(self.stack.subset(loss.rows), self.weights(theta), self._own_budget)

    def _products(self, rows: Array, v: Array) -> Array:
        return self.scales[:, None] * self.stack.products(rows, v)[self.varying]


def _check_positive(value: float) -> None:
    """Require a radius or an SVM's value to be what it is for any true kernel."""
    if not 0 < value < np.inf:
        raise ValueError(ROUNDING)
