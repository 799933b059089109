"""The value of SVMs on K(θ) / r²(θ), for K(θ) = Σ θ_j K_j: its bounds and derivatives.

r² is convex and homogeneous of degree 1, so the value ignores the scale of θ. It is the squared
radius for radius-margin learning, and a norm of θ for margin-only learning.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from .._memory import FLOAT
from .._operators import GramStack
from .._optim import Ball, MarginLoss, SVMSolution
from .._typing import Array
from ._rounding import Rounding
from ._svms import Mix, make_svms

ROUNDING = (
    "Rounding hides the differences between the rows under these kernels. Centre and scale X or "
    "the kernels, keep them in float64, or bring C and sample_weight nearer to 1."
)

_KEPT_PER_KERNEL = 2  # solves; the best combination of cuts has about one for each kernel
_EXTRA_KEPT = 16
# How many cuts are wanted. An optimal combination needs at most two more than there are kernels.
_CUTS_PER_KERNEL = 4
_EXTRA_CUTS = 100
#: If memory is short, this many stay. Few of hundreds of kernels get any weight.
FEWEST_CUTS = 200
#: Of a cut's two rows: as kept, as stacked, and in the solver.
CUT_COPIES = 12
_KEPT_PARTS = 8  # solves and cuts each get at most one part in these of the spare memory


@dataclass(frozen=True)
class RadiusSolution:
    """r² at one θ."""

    lower: float  # never above the true value
    upper: float  # never below it
    v: Array  # a subgradient; for the ball, β·diag K_j − βᵀK_j β
    ball: Ball | None = None
    ball_slopes: Array | None = None  # diag K_j − 2K_j β on the ball's support


@dataclass(frozen=True)
class Iterate:
    """The radius and the SVMs at one θ. The SVMs ran on K(θ) / r2."""

    theta: Array
    radius: RadiusSolution
    svms: list[SVMSolution]
    q: Array  # uᵀK_j u, summed over the SVMs
    margin_slopes: list[Array]  # K_j u, as `SVMs.hessian` takes it
    u: Array  # of all SVMs, one after another
    doubt: float  # how far rounding may have moved the bounds

    @property
    def r2(self) -> float:
        return self.radius.lower

    @property
    def v(self) -> Array:
        return self.radius.v

    @cached_property
    def dual_term(self) -> float:
        """The SVMs' dual value without its −½‖w‖²: Σα, less the squared hinge's ridge term."""
        return sum(svm.dual_term for svm in self.svms)

    @property
    def value(self) -> float:
        """The dual value: the best estimate of g(θ), but no bound."""
        return float(self.dual_term - self.theta @ self.q / (2 * self.r2))

    @cached_property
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

    def start_at(self, ratio: float) -> "Iterate":
        """Return a start for the problem whose costs are `ratio` times these. It bounds nothing."""
        squared_norm = self.theta @ self.q / self.r2
        # The dual value along u peaks at dual_term / ‖w‖², which is 1 under a hard margin.
        soft = self.dual_term >= ratio * squared_norm
        factor = ratio if soft else min(max(self.dual_term / squared_norm, 1.0), ratio)
        return replace(self, svms=[replace(svm, u=factor * svm.u) for svm in self.svms])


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
        share = stack.spare_bytes // _KEPT_PARTS
        solve_bytes = FLOAT * (len(stack) + sum(len(loss.rows) for loss in losses))
        wanted = _KEPT_PER_KERNEL * len(self.varying) + _EXTRA_KEPT
        #: How many past solves may be held, for the witness of the lower bound.
        self.kept_solves = min(wanted, share // solve_bytes)
        wanted = _CUTS_PER_KERNEL * len(self.varying) + _EXTRA_CUTS
        cut_bytes = FLOAT * CUT_COPIES * len(self.varying)
        self.kept_cuts = min(wanted, FEWEST_CUTS + share // cut_bytes)
        more_cuts = max(self.kept_cuts - FEWEST_CUTS, 0)
        spare_bytes = stack.spare_bytes - self.kept_solves * solve_bytes - more_cuts * cut_bytes
        self._svms, self._gram = make_svms(stack, losses, spare_bytes)

    @abstractmethod
    def _radius(self, theta: Array, start: Iterate | None, tol: float) -> RadiusSolution:
        """Return r² at θ, to a relative accuracy of `tol`."""

    @abstractmethod
    def _radius_hessian(self, point: Iterate) -> Array:
        """Return the Hessian of r² at θ / r2."""

    @abstractmethod
    def _shares(self, point: Iterate) -> Array:
        """Return the importance of each varying kernel, up to scale."""

    def on(self, stack: GramStack, losses: Sequence[MarginLoss]) -> Self:
        """Return the same objective for other rows."""
        return type(self)(stack, losses)

    def bound(self, point: Iterate) -> float:
        """Return a lower bound on the optimum that the point's cuts do not already give."""
        return 0.0

    def weights(self, theta: Array) -> Array:
        """Return the weights that θ gives to the stack's own kernels."""
        return np.bincount(self.varying, theta * self.scales, len(self._squared_diameters))

    def shares(self, point: Iterate) -> Array:
        """Return each of the stack's kernels' share, out of 1."""
        shares = self._shares(point)
        return np.bincount(self.varying, shares / shares.sum(), len(self._squared_diameters))

    def evaluate(self, theta: Array, start: Iterate | None, tol: float) -> Iterate:
        """Solve everything at θ, from the solutions of `start`, to a relative gap of `tol`."""
        self._gram.reweight(self.weights(theta))
        radius = self._radius(theta, start, tol)
        _check_positive(radius.lower)
        mix = self._mix(theta, 1 / radius.lower)
        svms, q, slopes = self._svms.solve(mix, None if start is None else start.svms, tol)
        for svm in svms:
            # A regressor's value is 0 if a constant fits its targets to within ε.
            if svm.primal != 0 or svm.u.any():
                _check_positive(svm.primal)
        q = np.maximum(self.scales * q[self.varying], 0)
        u = np.concatenate([svm.u for svm in svms])
        doubt = self._rounding.of_margins(u)
        if radius.ball is not None:
            doubt += self._rounding.of_radius * float(theta @ q) / radius.lower
        return Iterate(theta, radius, svms, q, [self._scaled(each) for each in slopes], u, doubt)

    def hessian(self, point: Iterate) -> Array:
        """Return the Hessian of J + μ·r² at θ / r2, for the point last evaluated."""
        multiplier = point.theta @ point.q / (2 * point.r2)
        mix = self._mix(point.theta, 1 / point.r2)
        of_svms = self._svms.hessian(mix, point.svms, point.margin_slopes)
        return np.asarray(multiplier * self._radius_hessian(point) + of_svms)

    @cached_property
    def _rounding(self) -> Rounding:
        return Rounding(self.stack, self.varying, self.scales, self.losses)

    def _mix(self, theta: Array, scale: float) -> Mix:
        weights = self.weights(theta)
        return Mix(weights, float(weights @ self._squared_diameters), scale)

    def _scaled(self, by_kernel: Array) -> Array:
        """Turn rows for the stack's own kernels into rows for those that θ weighs."""
        return np.asarray(self.scales[:, None] * by_kernel[self.varying])


def _check_positive(value: float) -> None:
    """Require a radius or an SVM's value to be what it is for any true kernel."""
    if not 0 < value < np.inf:
        raise ValueError(ROUNDING)
