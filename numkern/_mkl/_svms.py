"""The SVMs of an objective, which share a kernel: solved one by one, or all at once if small."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._blocks import total
from .._memory import FLOAT
from .._operators import GramOperator, GramStack, RepeatedRows, RowCache
from .._optim import MarginLoss, SVMBatch, SVMDual, SVMSolution, inverse_form
from .._typing import Array
from ..backends import to_host

# Storing every kernel's matrix pays if it takes at most this many entries of each for each SVM,
# as it does for equal classes of up to 120 rows;
_ENTRIES_PER_SVM = 30_000
# and if no SVM has more terms than this, since a batch solves each as one working set.
_LARGEST_BATCHED = 1024
_BATCH_VECTORS = 16  # with an entry for each term, beside one for each kernel


class Mix(NamedTuple):
    """The kernel scale·Σ weights[j]·K_j of a stack. Its squared diameter is without the scale."""

    weights: Array
    squared_diameter: float
    scale: float


class Solved(NamedTuple):
    """The SVMs on one mix, and their slopes in each of the stack's kernels."""

    svms: list[SVMSolution]
    q: Array  # uᵀK_j u, summed over the SVMs
    slopes: list[Array]  # K_j u, as `SVMs.hessian` takes it


class SVMs(ABC):
    """One SVM for each of some losses."""

    @abstractmethod
    def solve(self, mix: Mix, starts: Sequence[SVMSolution] | None, tol: float) -> Solved:
        """Solve each to a relative gap of `tol`."""

    @abstractmethod
    def hessian(self, mix: Mix, svms: Sequence[SVMSolution], slopes: Sequence[Array]) -> Array:
        """Return the Hessian of their value in the weights of the kernels that `slopes` has."""


def make_svms(stack: GramStack, losses: Sequence[MarginLoss], budget: int) -> SVMs:
    """Return the faster way to solve SVMs that have a `budget` of their own."""
    sizes = [len(loss.rows) for loss in losses]
    entries = len(stack) ** 2
    small = entries <= _ENTRIES_PER_SVM * len(sizes) and max(sizes) <= _LARGEST_BATCHED
    kernels = len(stack.diag)
    needed = FLOAT * ((kernels + 1) * entries + (kernels + _BATCH_VECTORS) * sum(sizes))
    needed += FLOAT * stack.backend.host.workers * max(sizes) ** 2
    if len(losses) > 1 and small and needed <= budget:
        return BatchedSVMs(stack, losses, budget - needed)
    return SeparateSVMs(stack, losses, budget)


class SeparateSVMs(SVMs):
    """Each SVM caches its own rows while it runs."""

    def __init__(self, stack: GramStack, losses: Sequence[MarginLoss], budget: int) -> None:
        self._stack = stack
        self._losses = losses
        self._budget = budget // stack.backend.workers

    def solve(self, mix: Mix, starts: Sequence[SVMSolution] | None, tol: float) -> Solved:
        def task(k: int) -> tuple[SVMSolution, Array, Array]:
            loss = self._losses[k]
            svm = self.solve_one(loss, mix, None if starts is None else starts[k].u, tol)
            support = np.unique(loss.rows[svm.u != 0])
            coefficients = loss.by_row(svm.u, len(self._stack))[support]
            slopes = self._stack.products(support, coefficients)
            free = np.searchsorted(support, loss.rows[svm.free])
            return svm, slopes @ coefficients, slopes[:, free]

        solved = self._stack.backend.map(task, range(len(self._losses)), nested=True)
        svms, q, slopes = zip(*solved, strict=True)
        return Solved(list(svms), total(q), list(slopes))

    def solve_one(self, loss: MarginLoss, mix: Mix, start: Array | None, tol: float) -> SVMSolution:
        dual = SVMDual(self._gram_of(loss, mix), mix.squared_diameter, mix.scale, loss)
        return dual.solve(tol, start)

    def hessian(self, mix: Mix, svms: Sequence[SVMSolution], slopes: Sequence[Array]) -> Array:
        def task(k: int) -> Array:
            loss = self._losses[k]
            gram = self._gram_of(loss, mix)
            free = np.flatnonzero(svms[k].free)
            return inverse_form(gram, mix.squared_diameter, free, mix.scale, loss.ridge, slopes[k])

        return total(self._stack.backend.map(task, range(len(self._losses)), nested=True))

    def _gram_of(self, loss: MarginLoss, mix: Mix) -> GramOperator:
        return RowCache(self._stack.subset(loss.rows), mix.weights, self._budget)


class SharingSVM(SeparateSVMs):
    """One SVM on all rows, which uses a cache that its owner keeps at the weights of each mix."""

    def __init__(self, stack: GramStack, loss: MarginLoss, gram: RowCache) -> None:
        super().__init__(stack, [loss], 0)
        self._gram = gram

    def _gram_of(self, loss: MarginLoss, mix: Mix) -> GramOperator:
        in_order = np.array_equal(loss.rows, np.arange(len(self._stack)))
        return self._gram if in_order else RepeatedRows(self._gram, loss.rows)


class BatchedSVMs(SVMs):
    """Many small SVMs, on every kernel's whole matrix."""

    def __init__(self, stack: GramStack, losses: Sequence[MarginLoss], budget: int) -> None:
        self._losses = losses
        self._batch = SVMBatch(losses, stack.backend.host)
        self._separate = SeparateSVMs(stack, losses, budget)
        n = len(stack)
        self._matrices = np.empty((len(stack.diag), n, n))
        self._weights = np.zeros(len(stack.diag))
        self._mixed = np.zeros((n, n))
        for j, weights in enumerate(np.eye(len(stack.diag))):
            for part in stack.kernels.column_blocks(n):
                values = stack.kernels.matrix(weights, stack.rows[part], stack.rows)
                self._matrices[j, part] = to_host(values)
            self._matrices[j].flat[:: n + 1] += stack.jitter[j]

    def solve(self, mix: Mix, starts: Sequence[SVMSolution] | None, tol: float) -> Solved:
        start = None if starts is None else np.concatenate([svm.u for svm in starts])
        svms = self._batch.solve(self._sum(mix), mix.squared_diameter, mix.scale, tol, start)
        # The general solver has the remedies for a hard margin and for a singular kernel.
        svms = [
            svm if svm.converged else self._separate.solve_one(loss, mix, svm.u, tol)
            for loss, svm in zip(self._losses, svms, strict=True)
        ]
        u = np.concatenate([svm.u for svm in svms])
        slopes = np.array([self._batch.products(K, u) for K in self._matrices])
        return Solved(svms, slopes @ u, [slopes])

    def hessian(self, mix: Mix, svms: Sequence[SVMSolution], slopes: Sequence[Array]) -> Array:
        free = np.concatenate([svm.free for svm in svms])
        K = self._sum(mix)
        return self._batch.inverse_form(K, mix.squared_diameter, free, mix.scale, slopes[0])

    def _sum(self, mix: Mix) -> Array:
        """Return the weighted sum, which the Hessian asks for again."""
        if not np.array_equal(mix.weights, self._weights):
            np.dot(mix.weights, self._matrices.reshape(len(mix.weights), -1), self._mixed.ravel())
            self._weights = mix.weights
        return self._mixed
