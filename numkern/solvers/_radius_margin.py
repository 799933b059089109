"""The radius-margin objective g(θ) of K(θ) = Σ θ_j K_j: its value, bounds and derivatives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._typing import Array
from ..kernels._gram import GramStack, RowCache
from ._ball import Ball, fit_ball
from ._curvature import inverse_form
from ._svm import Machine, fit_machine


class Task(NamedTuple):
    """One binary problem: its rows, and their labels ±1."""

    rows: Array
    signs: Array


@dataclass(frozen=True)
class Point:
    """The ball and the SVMs at one θ. The SVMs ran on K(θ) / r2."""

    theta: Array
    ball: Ball
    machines: list[Machine]
    r2: float  # the ball's dual value, never above the squared radius
    gain: float  # Σα, less the squared hinge's ridge term
    q: Array  # uᵀK_j u, summed over the tasks
    v: Array  # β·diag K_j − βᵀK_j β
    margin_slopes: list[Array]  # for each task, K_j u on the free rows
    ball_slopes: Array  # diag K_j − 2K_j β on the ball's support

    @property
    def value(self) -> float:
        """The dual value: the best estimate of g(θ), but no bound."""
        return float(self.gain - self.theta @ self.q / (2 * self.r2))

    @property
    def upper(self) -> float:
        """The primal value of the models held here, and so an upper bound on g(θ)."""
        stretch = self.ball.distances.max() / self.r2
        return float(sum(stretch * m.norm / 2 + m.loss for m in self.machines))

    @property
    def converged(self) -> bool:
        return self.ball.converged and all(machine.converged for machine in self.machines)

    @property
    def gradient(self) -> Array:
        """∇g(θ), by Theorem 1 of Gai et al."""
        return (self.theta @ self.q / self.r2 * self.v - self.q) / (2 * self.r2)


class RadiusMargin:
    """The objective, summed over tasks that share one kernel and one ball.

    It works on the kernels that are not constant, each multiplied by `scales` so that its squared
    radius lies in [1/4, 1]. That leaves the optimum unchanged (Proposition 3 of Gai et al.).
    """

    def __init__(
        self, stack: GramStack, tasks: Sequence[Task], costs: Array, squared: bool, budget: int
    ) -> None:
        spreads = stack.spreads()
        self.varying = np.flatnonzero(spreads)
        if not len(self.varying):
            raise ValueError(
                "Every kernel is constant on X, so no row can be told from another. Check that the "
                "rows differ in the columns that the kernels use."
            )
        self.scales = 1 / spreads[self.varying]
        self._stack, self._tasks, self._costs, self._squared = stack, tasks, costs, squared
        # A single task shares the ball's rows. Several each cache their own, while they run.
        self._task_budget = budget // 2 // stack.backend.workers
        start = self.weights(np.ones(len(self.scales)))
        self._gram = RowCache(stack, start, budget if len(tasks) == 1 else budget // 2)

    def weights(self, theta: Array) -> Array:
        """Return the weights that θ gives to the stack's own kernels."""
        weights = np.zeros(len(self._stack.diag))
        weights[self.varying] = theta * self.scales
        return weights

    def importances(self, point: Point) -> Array:
        """Return each of the stack's kernels' share of the squared radius."""
        shares = self.weights(point.theta * point.v / self.scales)
        return np.asarray(shares / shares.sum())

    def evaluate(self, theta: Array, start: Point | None, tol: float) -> Point:
        """Solve the ball and the SVMs at θ, from those of `start`, to a relative gap of `tol`."""
        gram, n = self._gram, len(self._stack)
        gram.reweight(self.weights(theta))
        beta = None if start is None else start.ball.beta
        ball = fit_ball(gram, theta.sum(), np.full(n, np.inf), beta, tol)
        r2 = ball.dual

        def solve(k: int) -> tuple[Machine, Array, Array]:
            index, signs = self._tasks[k]
            u = np.zeros(len(index)) if start is None else start.machines[k].u
            own = self._gram_of(index, theta)
            machine = fit_machine(own, 1 / r2, signs, self._costs[index], self._squared, u, tol)
            support = np.flatnonzero(machine.u)
            slopes = self._products(index[support], machine.u[support])
            return machine, slopes @ machine.u[support], slopes[:, machine.free[support]]

        solved = list(gram.backend.map(solve, range(len(self._tasks))))
        support = np.flatnonzero(ball.beta)
        diag = self.scales[:, None] * self._stack.diag[np.ix_(self.varying, support)]
        centred = self._products(support, ball.beta[support])
        return Point(
            theta,
            ball,
            machines=[machine for machine, _, _ in solved],
            r2=r2,
            gain=sum(machine.gain for machine, _, _ in solved),
            q=np.maximum(sum(q for _, q, _ in solved), 0),
            v=np.maximum((diag - centred) @ ball.beta[support], 0),
            margin_slopes=[slopes for _, _, slopes in solved],
            ball_slopes=diag - 2 * centred,
        )

    def hessian(self, point: Point) -> Array:
        """Return the Hessian of J + μ·r² at θ / r2, for the point last evaluated."""
        multiplier = point.theta @ point.q / (2 * point.r2)

        def term(k: int) -> Array:
            if k < 0:
                rows, ridge = np.flatnonzero(point.ball.beta), np.zeros(len(self._stack))
                form = inverse_form(self._gram, rows, 1 / point.r2, ridge, point.ball_slopes)
                return multiplier / 2 * form
            machine, gram = point.machines[k], self._gram_of(self._tasks[k].rows, point.theta)
            rows = np.flatnonzero(machine.free)
            return inverse_form(gram, rows, 1 / point.r2, machine.ridge, point.margin_slopes[k])

        return np.sum(list(self._gram.backend.map(term, range(-1, len(self._tasks)))), axis=0)

    def _gram_of(self, index: Array, theta: Array) -> RowCache:
        if len(self._tasks) == 1:
            return self._gram
        return RowCache(self._stack.subset(index), self.weights(theta), self._task_budget)

    def _products(self, index: Array, v: Array) -> Array:
        return self.scales[:, None] * self._stack.products(index, v)[self.varying]
