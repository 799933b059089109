"""Kernels as a fitted model holds them, in ``kernel_``. Only their plain names are public."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any

import numpy as np

from .._blocks import blocks, stack_rows
from .._inputs import DOMAINS, Domain, KernelValues, as_stack, row_floats
from .._memory import FLOAT
from .._state import Record, check_fields, require
from .._typing import Array, Matrix
from ..backends import Backend, get_backend, to_device_of, to_host
from ._evaluation import KernelSet, prepared_bytes
from ._fixed import FixedKernel, restore_sum, sum_state
from ._reference import Reference, RowsOnGPU

_DIAGONAL_ROWS = 4096  # at a time
_TASK_ROWS = 256


class FittedKernel(ABC):
    """A weighted sum of kernels, between any rows and a `Domain.reference` to training rows."""

    _domain: Domain
    #: Those that are evaluated.
    _kernels: Sequence[FixedKernel] = ()

    @abstractmethod
    def __call__(self, X: Any, Y: Any = None) -> Array:
        """Return the kernel matrix between the rows of X and of Y (by default, X)."""

    def diag(self, X: Any) -> Array:
        """Return k(x, x) for each row of X."""
        X = self._domain.check(X)
        with get_backend() as backend:
            return self._diagonal(X, None, X, backend)

    @abstractmethod
    def _against(self, reference: Matrix, backend: Backend) -> Callable[[Matrix], Array]:
        """Return the map from checked rows X to K(X, reference), on the device."""

    @abstractmethod
    def _diagonal(self, X: Matrix, diag: Any, near: Matrix, backend: Backend) -> Array:
        """Return k(x, x) of checked rows, given the user's `diag` and some rows `near` them."""

    @abstractmethod
    def _sum_state(self) -> Record:
        """Return the saved fields "terms" and "term_weights"."""

    def _only_term(self) -> FixedKernel | None:
        """Return the kernel that is evaluated, if there is exactly one."""
        return self._kernels[0] if len(self._kernels) == 1 else None

    def _map(
        self,
        task: Callable[[Array], Array],
        X: Matrix,
        reference: Matrix,
        backend: Backend,
        work: int = 0,
    ) -> Array:
        """Stack `task` of K(block, reference) over blocks of X; it takes `work` floats a row."""
        kernel = self._against(reference, backend)
        return map_blocks(lambda rows: task(kernel(rows)), X, reference.shape[0] + work, backend)

    def _state(self) -> Record:
        tag = DOMAINS.tag_of(self._domain, "this input")
        return {"input": tag, **self._domain.state(), **self._sum_state()}


class Mixture(FittedKernel):
    """A weighted sum of kernels with fixed parameters. Call it as ``kernel(X, Y=None)``."""

    #: Kept from the last small call, as preparing a model's rows takes longer than one new row.
    _kept: Reference | None = None
    _on_gpu: RowsOnGPU | None = None

    def __init__(self, kernels: Sequence[FixedKernel], weights: Array, domain: Domain) -> None:
        self._kernels = list(compress(kernels, weights > 0))
        self._weights = weights[weights > 0]
        self._domain = domain

    def __repr__(self) -> str:
        return f"<weighted sum of {len(self._kernels)} kernel(s)>"

    def __getstate__(self) -> dict[str, Any]:
        kept = "_kept", "_on_gpu"
        return {name: value for name, value in vars(self).items() if name not in kept}

    def __call__(self, X: Any, Y: Any = None) -> Array:
        X = self._domain.check(X, "X")
        Y = X if Y is None else self._domain.check(Y, "Y")
        with get_backend() as backend:
            return self._map(lambda K: K, X, Y, backend)

    def _against(self, reference: Matrix, backend: Backend) -> Callable[[Matrix], Array]:
        against = self._kept
        if against is None or not against.serves(reference, backend):
            against = Reference(self._kernels, self._weights, reference, backend, self._on_gpu)
            if against.on_gpu is not None:
                self._on_gpu = against.on_gpu
            if backend.stateless:
                self._kept = against
        return against

    def _diagonal(self, X: Matrix, diag: Any, near: Matrix, backend: Backend) -> Array:
        if diag is not None:
            raise ValueError("diag is only for kernel='precomputed'; leave it out.")
        kept = self._kept
        kernels = kept.kernels if kept is not None and kept.serves(near, backend) else None
        there = self._on_gpu
        if kernels is None and there is not None and there.rows is near:
            kernels = KernelSet.of_accurate(there.kernels, near, backend)
        if kernels is None:  # strings have no origin that could be near
            kernels = KernelSet.of(self._kernels, near[:1] if X.dtype == object else near, backend)
        row_bytes = max(prepared_bytes(self._kernels, rows) // rows.shape[0] for rows in (X, near))
        floats = row_bytes // FLOAT + len(self._kernels)
        parts = blocks(X.shape[0], backend.tile_rows(floats, _DIAGONAL_ROWS))
        return np.concatenate([self._weights @ kernels.diag(kernels.prepare(X[s])) for s in parts])

    def _sum_state(self) -> Record:
        return sum_state(self._kernels, self._weights)


class PrecomputedMixture(FittedKernel):
    """A weighted sum of precomputed kernels. Call it on a (rows, columns, kernels) stack."""

    _domain: KernelValues

    def __init__(self, weights: Array, domain: KernelValues) -> None:
        self.weights = weights
        self._domain = domain

    def __repr__(self) -> str:
        return f"<weighted sum of {len(self.weights)} precomputed kernel(s)>"

    def __call__(self, X: Any, Y: Any = None) -> Array:
        if Y is not None:
            raise TypeError("A precomputed kernel takes only X, which holds its values.")
        return np.asarray(self._domain.check(X) @ self.weights)

    def _against(self, reference: Matrix, backend: Backend) -> Callable[[Matrix], Array]:
        def mixed(X: Matrix) -> Array:
            # Sending the whole stack to a GPU would take longer than adding it up where it is.
            values = as_stack(X[:, reference])
            return backend.put(values @ to_device_of(self.weights, values))

        return mixed

    def _diagonal(self, X: Matrix, diag: Any, near: Matrix, backend: Backend) -> Array:
        return self._domain.check_diagonal(diag, X.shape[0])

    def _sum_state(self) -> Record:
        return {"terms": None, "term_weights": self.weights}


def restore_kernel(state: Record, count: int) -> FittedKernel:
    """Return the kernel whose `_state` is among the fields of a model of `count` kernels."""
    check_fields(state, {"term_weights": "real terms"}, {})
    domain = DOMAINS[state["input"]].restore(state)
    if not isinstance(domain, KernelValues):
        return Mixture(*restore_sum(state, domain), domain)
    require(state["terms"] is None and domain.count == count, "terms")
    return PrecomputedMixture(state["term_weights"], domain)


def map_blocks(
    task: Callable[[Matrix], Array], X: Matrix, width: int, backend: Backend, batch: int = 0
) -> Array:
    """Stack `task` over blocks of the rows of X, on the host. It takes `width` floats a row.

    Blocks of narrow rows grow until they hold `batch` floats, as far as memory allows.
    """
    floats = width + row_floats(X)
    parts = blocks(X.shape[0], backend.tile_rows(floats, max(batch // floats, _TASK_ROWS)))
    return stack_rows(backend.map(lambda part: to_host(task(X[part])), parts), X.shape[0])
