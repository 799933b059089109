"""The distinct rows of a fit, with what its solvers need of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._blocks import spaced_rows
from .._estimator import EncodedRows, EvaluatedRows, TrainingRows
from .._operators import FixedKernel, GramStack
from .._typing import Array
from ..backends import Backend
from ..kernels import Kernel
from ._defaults import RELEVANCE_ROWS, feature_factors
from ._targets import Targets


@dataclass(frozen=True)
class SVMProblem:
    """Some `rows` of the data, their sample weights and their targets. C is no part of it."""

    data: TrainingRows
    rows: Array
    weights: Array
    targets: Targets
    budget: int  # for stored kernel values
    backend: Backend
    fold_factors: Sequence[Array] = ()

    @cached_property
    def kernels(self) -> list[FixedKernel]:
        """Those that are evaluated, with their automatic parameters from these rows."""
        return self.data.fix_kernels(self.backend, self.rows, self.weights)

    @property
    def learnable(self) -> bool:
        """Whether some kernel has scales that a fit may change."""
        return any(kernel.learnable for kernel in self.kernels)

    def subset(self, index: Array) -> "SVMProblem":
        targets = self.targets.subset(index)
        return replace(self, rows=self.rows[index], weights=self.weights[index], targets=targets)

    def with_kernels(self, kernels: list[Kernel]) -> "SVMProblem":
        assert isinstance(self.data, EvaluatedRows)
        return replace(self, data=self.data.with_kernels(kernels))

    def weighing_features(self, trains: Sequence[Array] = ()) -> "SVMProblem":
        """Return the problem with a raw table's features weighed, on all rows and in each fold.

        Factors that were learned from a row would flatter its held-out prediction.
        """
        data = self.data
        if not isinstance(data, EncodedRows):
            return self

        def factors(index: Array) -> Array:
            sample = self.subset(index[spaced_rows(len(index), RELEVANCE_ROWS)])
            Y = sample.targets.as_columns()
            return feature_factors(data.sample(sample.rows), Y, sample.weights)

        scaled = data.scaled(factors(np.arange(len(self.rows))))
        return replace(self, data=scaled, fold_factors=[factors(train) for train in trains])

    def fold_stacks(self, count: int) -> list[GramStack]:
        """Return the kernels on all rows, for each of that many folds."""
        data = self.data
        if not isinstance(data, EncodedRows):
            return [self.gram_stack(self.kernels)] * count
        share = replace(self, budget=self.budget // count)
        folds = (replace(share, data=data.scaled(factors)) for factors in self.fold_factors)
        return [fold.gram_stack(self.kernels) for fold in folds]

    def gram_stack(self, kernels: Sequence[FixedKernel]) -> GramStack:
        return self.data.gram_stack(kernels, self.rows, self.backend, self.budget)
