"""Checked training rows with their kernels, which are evaluated on them or were precomputed."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator

from .._holdout import units_of, will_recur
from .._inputs import (
    ColumnIndex,
    Domain,
    KernelValues,
    as_stack,
    distinct_rows,
    row_ranks,
)
from .._operators import (
    BlankSample,
    FittedKernel,
    FixedKernel,
    GramStack,
    Mixture,
    PrecomputedMixture,
    Sample,
    check_consistent,
    evaluating_bytes,
    float64_bytes,
    prepared_bytes,
)
from .._typing import Array, Matrix
from ..backends import Backend, to_host
from ..kernels import Kernel

_SORTING_COPIES = 5  # of the rows, while the distinct ones are found


class Outline(NamedTuple):
    """Kernels in the form that they will have once they are fixed, and the memory for that."""

    kernels: list[FixedKernel]
    fixing_bytes: int


@dataclass(frozen=True)
class TrainingRows(ABC):
    """X, and the `names` of the kernels on it. Arguments called `rows` are positions in X."""

    X: Matrix
    domain: Domain
    names: list[str]

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def distinct(self, labels: Array, weights: Array) -> tuple[Array, Array]:
        """Return the distinct labelled rows in a fixed order, and their weights."""
        return distinct_rows(self._identities, labels, weights)

    def ranks(self, rows: Array | slice) -> Array:
        """Return the places of some rows in that order, ignoring labels. Equal rows share one."""
        return row_ranks(self._identities[rows])

    def units(self, rows: Array, groups: Array | None) -> Array:
        """Return the units in which some distinct rows are held out, given all rows' groups."""
        if groups is None:
            return self.ranks(rows)
        return np.asarray(units_of(self.ranks(slice(None)), groups)[rows])

    def will_recur(self, rows: Array, ranks: Array, weights: Array) -> bool:
        """Return whether nearly every new row will repeat one of these distinct rows."""
        return will_recur(self._identities, rows, ranks, weights)

    def as_given(self, positions: Array) -> Matrix:
        """Return some rows as a model shows them to its user."""
        return self.domain.rows_at(self.X, positions)

    def kernel_bytes(self, outline: Outline, copies: int, threads: int) -> int:
        """Return the memory to sort the rows, fix the kernels, and then hold prepared `copies`."""
        kernels, fixing = outline
        X = self._identities
        rows = max(_SORTING_COPIES * float64_bytes(X), copies * prepared_bytes(kernels, X))
        return fixing + rows + threads * evaluating_bytes(kernels, X)

    def outline(self, backend: Backend) -> Outline:
        """Return what is known of the kernels that must be evaluated, without reading a row."""
        return Outline([], 0)

    @property
    @abstractmethod
    def _identities(self) -> Matrix:
        """Rows that are equal where the training rows are known to be."""

    @abstractmethod
    def fix_kernels(
        self, backend: Backend, rows: Array | None = None, weights: Array | None = None
    ) -> list[FixedKernel]:
        """Return the kernels that must be evaluated, with parameters from some weighted rows."""

    @abstractmethod
    def gram_stack(
        self, kernels: Sequence[FixedKernel], rows: Array, backend: Backend, budget: int
    ) -> GramStack:
        """Return the Gram matrices of some rows, checked and repaired."""

    @abstractmethod
    def fitted_kernel(self, kernels: Sequence[FixedKernel], weights: Array) -> FittedKernel:
        """Return a weighted sum of the kernels, for a fitted model to hold."""

    @abstractmethod
    def known_diagonal(self, rows: Array | slice) -> Array | None:
        """Return k(x, x) of a single kernel, or None if the kernel can compute that."""


@dataclass(frozen=True)
class EvaluatedRows(TrainingRows):
    """A numeric table or a sequence of objects."""

    kernels: list[Kernel]
    columns: ColumnIndex | None

    @classmethod
    def checked(cls, X: Any, kernels: list[Kernel], model: BaseEstimator) -> Self:
        """Check X, and record its columns in `model`."""
        X, domain, columns = Kernel._common_reads(kernels).check_training(X, model)
        return cls(X, domain, [kernel._label() for kernel in kernels], kernels, columns)

    @property
    def _identities(self) -> Matrix:
        return self.X

    def with_kernels(self, kernels: list[Kernel]) -> Self:
        """Return the same rows with other kernels."""
        return replace(self, kernels=kernels, names=[kernel._label() for kernel in kernels])

    def outline(self, backend: Backend) -> Outline:
        sample = BlankSample(self.X, self.domain, self.columns, backend)
        kernels = [kernel._fix(sample) for kernel in self.kernels]
        return Outline(kernels, sample.answer_bytes())

    def fix_kernels(
        self, backend: Backend, rows: Array | None = None, weights: Array | None = None
    ) -> list[FixedKernel]:
        X = self.X if rows is None else self.X[rows]
        sample = Sample(X, self.domain, self.columns, backend, weights)
        fixed = [kernel._fix(sample) for kernel in self.kernels]
        for name, kernel in zip(self.names, fixed, strict=True):
            check_consistent(name, kernel, X, backend)
        return fixed

    def gram_stack(
        self, kernels: Sequence[FixedKernel], rows: Array, backend: Backend, budget: int
    ) -> GramStack:
        return GramStack.of(kernels, self.names, self.X[rows], backend, budget)

    def fitted_kernel(self, kernels: Sequence[FixedKernel], weights: Array) -> FittedKernel:
        return Mixture(kernels, weights, self.domain)

    def known_diagonal(self, rows: Array | slice) -> None:
        return None


@dataclass(frozen=True)
class PrecomputedRows(TrainingRows):
    """A kernel matrix, or a stack of them on the last axis."""

    domain: KernelValues

    @classmethod
    def checked(cls, X: Any, n: int | None, model: BaseEstimator, several: bool) -> Self:
        """Check that X holds the values of one or `several` kernels among n rows."""
        domain, X = KernelValues.check_training(X, n, model, several)
        names = [f"precomputed {j}" for j in range(domain.count)] if several else ["precomputed"]
        return cls(X, domain, names)

    @property
    def _identities(self) -> Matrix:
        return np.arange(len(self))[:, None]

    def fix_kernels(
        self, backend: Backend, rows: Array | None = None, weights: Array | None = None
    ) -> list[FixedKernel]:
        return []

    def gram_stack(
        self, kernels: Sequence[FixedKernel], rows: Array, backend: Backend, budget: int
    ) -> GramStack:
        matrices = as_stack(self.X)
        return GramStack.precomputed(matrices, self.names, rows, backend, budget, repair=True)

    def fitted_kernel(self, kernels: Sequence[FixedKernel], weights: Array) -> FittedKernel:
        return PrecomputedMixture(weights, self.domain)

    def known_diagonal(self, rows: Array | slice) -> Array:
        return np.asarray(to_host(self.X.diagonal()).ravel()[rows], np.float64)
