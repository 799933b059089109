"""Sums and products of kernels, each of which is itself a pairwise quantity."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._inputs import Domain
from .._state import Record
from .._typing import Array, Matrix
from ..backends import Backend
from ._evaluation import KernelSet, PreparedRows
from ._far_rows import most_quantities
from ._fixed import FixedKernel, restore_sum, sum_state
from ._pairwise import PAIRWISE, Evaluator, Pairwise


@dataclass(frozen=True)
class _Combination(Pairwise):
    kernels: tuple[FixedKernel, ...]
    weights: tuple[float, ...]

    def prepared_bytes(self, X: Matrix) -> float:
        return sum(pairwise.prepared_bytes(X) for pairwise in most_quantities(self.kernels))

    @property
    def proven(self) -> bool:
        return all(kernel.pairwise.proven for kernel in self.kernels)

    def tells_apart(self, X: Matrix) -> bool | None:
        answers = {kernel.pairwise.tells_apart(X) for kernel in self.kernels}
        return None if None in answers else any(answers)

    def working_floats(self, X: Matrix) -> int:
        return max(kernel.pairwise.working_floats(X) for kernel in self.kernels)

    def state(self) -> Record:
        return sum_state(self.kernels, np.array(self.weights))

    @classmethod
    def restore(cls, saved: Record, domain: Domain) -> Self:
        kernels, weights = restore_sum(saved, domain)
        return cls(kernels, tuple(weights.tolist()))


@PAIRWISE.tagged("sum")
class WeightedSum(_Combination):
    """Σ_j weights[j]·K_j."""

    @classmethod
    def of(cls, parts: Sequence[FixedKernel], factor: float = 1.0) -> Self:
        """Return `factor` times the sum. Inner sums are opened, so that all share their tiles."""
        kernels: list[FixedKernel] = []
        weights: list[float] = []
        for part in parts:
            inner = part.pairwise if isinstance(part.pairwise, cls) else cls((part,), (1.0,))
            kernels += inner.kernels
            weights += [factor * weight for weight in inner.weights]
        return cls(tuple(kernels), tuple(weights))

    def evaluator(self, reference: Matrix, backend: Backend) -> Evaluator:
        return _ProductOfSums(
            KernelSet.of(self.kernels, reference, backend), np.array([self.weights])
        )


@PAIRWISE.tagged("product")
class ElementwiseProduct(_Combination):
    """Π_j weights[j]·K_j."""

    def evaluator(self, reference: Matrix, backend: Backend) -> Evaluator:
        return _ProductOfSums(KernelSet.of(self.kernels, reference, backend), np.diag(self.weights))


@dataclass
class _ProductOfSums(Evaluator):
    kernels: KernelSet
    factors: Array  # a row of the kernels' weights for each

    def prepare(self, X: Matrix) -> PreparedRows:
        return self.kernels.prepare(X)

    def tile(self, A: PreparedRows, B: PreparedRows) -> Array:
        out = self.kernels.matrix(self.factors[0], A, B)
        for weights in self.factors[1:]:
            with np.errstate(over="ignore", invalid="ignore"):  # callers report an overflow
                out *= self.kernels.matrix(weights, A, B)
        return out

    def diag(self, A: PreparedRows) -> Array:
        return np.asarray(np.prod(self.factors @ self.kernels.diag(A), axis=0))
