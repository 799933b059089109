"""The distinct rows of a fit, with what its solvers need of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from .._estimator import TrainingRows
from .._operators import FixedKernel, GramStack
from .._typing import Array
from ..backends import Backend
from ._targets import Targets


@dataclass(frozen=True)
class SVMProblem:
    """Some `rows` of the data, and their targets. As in LIBSVM, C is no part of it."""

    data: TrainingRows
    rows: Array
    targets: Targets
    kernels: list[FixedKernel]  # those that are evaluated
    budget: int  # for stored kernel values
    backend: Backend

    @property
    def learnable(self) -> bool:
        """Whether some kernel has scales that a fit may change."""
        return any(kernel.learnable for kernel in self.kernels)

    def subset(self, index: Array) -> "SVMProblem":
        return replace(self, rows=self.rows[index], targets=self.targets.subset(index))

    def gram_stack(self, kernels: Sequence[FixedKernel]) -> GramStack:
        return self.data.gram_stack(kernels, self.rows, self.backend, self.budget)
