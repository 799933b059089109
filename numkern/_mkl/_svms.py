"""The SVMs of an objective, which share a kernel: solved one by one, or all at once."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._blocks import spaced_rows, total
from .._memory import FLOAT
from .._operators import GramOperator, GramStack, RepeatedRows, RowCache, WholeMatrix
from .._optim import MarginLoss, SVMBatch, SVMDual, SVMSolution, inverse_form
from .._typing import Array

# On a CPU, storing every kernel's matrix pays if it takes at most this many entries of each for
# each of several SVMs, as it does for equal classes of up to 120 rows.
_ENTRIES_PER_SVM = 30_000
# Over a path of C it pays for any SVMs, up to this many entries in all, as every solve reads them.
_REUSED_ENTRIES = 2**21
_HESSIAN_SVMS = 48  # of many, these stand for all in the Hessian, which only shapes a step
_BATCH_VECTORS = 16  # with an entry for each term, beside one for each kernel
_LONGEST_LAYER = 2**31 - 1  # entries; they are one axis of a product, which cuBLAS counts in int32


class Mix(NamedTuple):
    """The kernel scale·Σ weights[j]·K_j of a stack. Its squared diameter is without the scale."""

    weights: Array
    squared_diameter: float
    scale: float


class Solved(NamedTuple):
    """The SVMs on one mix, and their slopes in each of the stack's kernels."""

    svms: list[SVMSolution]
    q: Array  # uᵀK_j u, summed over the SVMs
    slopes: list[Array]  # K_j u on the free terms, as `SVMs.hessian` takes it


class SVMs(ABC):
    """One SVM for each of some losses."""

    @abstractmethod
    def solve(self, mix: Mix, starts: Sequence[SVMSolution] | None, tol: float) -> Solved:
        """Solve each to a relative gap of `tol`."""

    @abstractmethod
    def hessian(self, mix: Mix, svms: Sequence[SVMSolution], slopes: Sequence[Array]) -> Array:
        """Return the Hessian of their value in the weights of the kernels that `slopes` has."""


def make_svms(
    stack: GramStack, losses: Sequence[MarginLoss], budget: int
) -> tuple[SVMs, RowCache | WholeMatrix]:
    """Return the fastest way to solve SVMs within a budget, and the Gram matrix of all rows.

    The caller keeps that matrix at the weights of each mix, and may use it too.
    """
    gram = _whole_matrix(stack, losses, budget)
    if gram is not None:
        return BatchedSVMs(stack, losses, gram), gram
    weights = np.ones(len(stack.diag))
    if len(losses) == 1 and np.bincount(losses[0].rows, None, len(stack)).all():
        cache = RowCache(stack, weights, budget)
        return SharingSVM(stack, losses[0], cache), cache
    return SeparateSVMs(stack, losses, budget // 2), RowCache(stack, weights, budget // 2)


def stored_for_reuse(stack: GramStack, losses: Sequence[MarginLoss], copies: int) -> GramStack:
    """Return the stack with its matrices stored, if that pays for many solves of such losses.

    That many `copies` of it share the spare memory.
    """
    backend = stack.backend
    n = len(stack)
    kernels = len(stack.diag)
    sizes = [len(loss.rows) for loss in losses]
    small = kernels * n**2 <= _REUSED_ENTRIES and max(sizes) <= backend.largest_block
    held = copies * FLOAT * kernels * n**2
    vectors = FLOAT * (kernels + _BATCH_VECTORS) * sum(sizes)
    solving = WholeMatrix.bytes(n) + vectors + FLOAT * backend.workers * max(sizes) ** 2
    if backend.host is not backend or not small or held + solving > stack.spare_bytes // 2:
        return stack
    return replace(stack.stored(), spare_bytes=stack.spare_bytes - held)


def _whole_matrix(
    stack: GramStack, losses: Sequence[MarginLoss], budget: int
) -> WholeMatrix | None:
    """Return the stored matrix for a batch, if it fits and pays."""
    if stack.layers is not None:
        return WholeMatrix(stack, layered=True)
    backend = stack.backend
    n = len(stack)
    kernels = len(stack.diag)
    sizes = [len(loss.rows) for loss in losses]
    budget -= FLOAT * (kernels + _BATCH_VECTORS) * sum(sizes)
    layered = len(losses) > 1 and n**2 <= _LONGEST_LAYER and WholeMatrix.bytes(n, kernels) <= budget
    if backend.host is not backend:  # a GPU fills a matrix sooner than it could ask for its rows
        pays = WholeMatrix.bytes(n) <= budget
    else:
        small = n**2 <= _ENTRIES_PER_SVM * len(sizes) and max(sizes) <= backend.largest_block
        working = FLOAT * backend.workers * max(sizes) ** 2
        pays = layered and small and WholeMatrix.bytes(n, kernels) + working <= budget
    return WholeMatrix(stack, layered) if pays else None


class SeparateSVMs(SVMs):
    """Each SVM caches its own rows while it runs."""

    def __init__(self, stack: GramStack, losses: Sequence[MarginLoss], budget: int) -> None:
        self._stack = stack
        self._losses = losses
        self._budget = budget // stack.backend.workers

    def solve(self, mix: Mix, starts: Sequence[SVMSolution] | None, tol: float) -> Solved:
        def task(k: int) -> tuple[SVMSolution, Array, Array]:
            loss = self._losses[k]
            dual = SVMDual(self._gram_of(loss, mix), mix.squared_diameter, mix.scale, loss)
            svm = dual.solve(tol, None if starts is None else starts[k].u)
            del dual  # and its cache
            return svm, *_slopes(self._stack, loss, svm)

        solved = self._stack.backend.map(task, range(len(self._losses)), nested=True)
        svms, q, slopes = zip(*solved, strict=True)
        return Solved(list(svms), total(q), list(slopes))

    def hessian(self, mix: Mix, svms: Sequence[SVMSolution], slopes: Sequence[Array]) -> Array:
        def task(k: int) -> Array:
            loss = self._losses[k]
            gram = self._gram_of(loss, mix)
            free = np.flatnonzero(svms[k].free)
            return inverse_form(gram, mix.squared_diameter, free, mix.scale, loss.ridge, slopes[k])

        sizes = np.array([np.count_nonzero(svm.free) for svm in svms])
        some = np.argsort(-sizes, kind="stable")[spaced_rows(len(sizes), _HESSIAN_SVMS)]
        form = total(self._stack.backend.map(task, some.tolist(), nested=True))
        return form * float(sizes.sum() / (sizes[some].sum() or 1))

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
    """All SVMs at once, on a matrix that its owner keeps at the weights of each mix."""

    def __init__(self, stack: GramStack, losses: Sequence[MarginLoss], gram: WholeMatrix) -> None:
        self._stack = stack
        self._losses = losses
        self._gram = gram
        self._batch = SVMBatch(losses, gram)

    def solve(self, mix: Mix, starts: Sequence[SVMSolution] | None, tol: float) -> Solved:
        start = None if starts is None else np.concatenate([svm.u for svm in starts])
        svms = self._batch.solve(mix.squared_diameter, mix.scale, tol, start)
        svms = [
            svm if svm.converged else self._finish(loss, svm, mix, tol)
            for loss, svm in zip(self._losses, svms, strict=True)
        ]
        if self._gram.layered:
            u = np.concatenate([svm.u for svm in svms])
            slopes = self._batch.products(u)
            return Solved(svms, slopes @ u, [slopes[:, _free(svms)]])
        pairs = zip(self._losses, svms, strict=True)
        q, parts = zip(*(_slopes(self._stack, loss, svm) for loss, svm in pairs), strict=True)
        return Solved(svms, total(q), [np.hstack(parts)])

    def hessian(self, mix: Mix, svms: Sequence[SVMSolution], slopes: Sequence[Array]) -> Array:
        return self._batch.inverse_form(mix.squared_diameter, _free(svms), mix.scale, slopes[0])

    def _finish(self, loss: MarginLoss, svm: SVMSolution, mix: Mix, tol: float) -> SVMSolution:
        """The general solver has the remedies for a hard margin and for a singular kernel."""
        gram = RepeatedRows(self._gram, loss.rows)
        return SVMDual(gram, mix.squared_diameter, mix.scale, loss).solve(tol, svm.u)


def _slopes(stack: GramStack, loss: MarginLoss, svm: SVMSolution) -> tuple[Array, Array]:
    """Return uᵀK_j u, and K_j u on the free terms, for each kernel j."""
    support = np.flatnonzero(np.bincount(loss.rows[svm.u != 0]))
    coefficients = loss.by_row(svm.u, len(stack))[support]
    slopes = stack.products(support, coefficients)
    free = np.searchsorted(support, loss.rows[svm.free])
    return slopes @ coefficients, slopes[:, free]


def _free(svms: Sequence[SVMSolution]) -> Array:
    return np.concatenate([svm.free for svm in svms])
