"""The Gram matrices of several kernels on the training rows, within a memory budget."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import isqrt
from typing import Any

import numpy as np

from .._blocks import spaced_rows
from .._definite import check_semidefinite, is_semidefinite, solver_jitter
from .._memory import FLOAT
from .._typing import Array, Matrix
from ..backends import Backend, to_host
from ._evaluation import KernelSet, PreparedRows
from ._fixed import FixedKernel
from ._pairwise import Evaluator
from ._stored import CallersMatrix, StoredOnDevice

#: A kernel that is not positive semi-definite by construction is checked on this many rows.
CHECKED_ROWS = 1000
_CHECK_COPIES = 6  # of the checked block

_LARGEST_VALUE = 1e250  # sums over many rows, at large costs, must stay finite
# A kernel is constant if its squared diameter is below this share of its diagonal.
_CONSTANT = 1e-14
# Below this relative range, a kernel's variation may be mostly the rounding of its entries,
_NEARLY_CONSTANT = 1e-3
# and it is if the variation is indefinite by more than this.
_NOISE = 1e-2


@dataclass
class GramStack:
    """The Gram matrices K_1 ... K_p of some rows, each plus its `jitter` times the identity.

    None of them is formed, unless the stack is `stored`.
    """

    kernels: KernelSet
    rows: PreparedRows
    diag: Array  # (p, n)
    jitter: Array
    spare_bytes: int  # for caches of rows
    #: The kernels that are constant but for rounding, on the rows that were checked.
    noise: list[int] = field(default_factory=list)
    #: All the matrices, on the device, once they are `stored`.
    layers: Array | None = None

    @classmethod
    def of(
        cls,
        fixed: Sequence[FixedKernel],
        names: Sequence[str],
        X: Matrix,
        backend: Backend,
        budget: int,
    ) -> "GramStack":
        """Return the stack of kernels on X. Costly quantities are stored in half the budget."""
        kernels = KernelSet.of(fixed, X, backend)
        rows = kernels.prepare(X)
        stack = cls(kernels, rows, kernels.diag(rows), np.zeros(len(fixed)), budget)
        for name, diagonal in zip(names, stack.diag, strict=True):
            check_overflow(name, diagonal)
        matrix_bytes = FLOAT * len(rows) ** 2
        for j, evaluator in enumerate(kernels.evaluators):
            affordable = stack.spare_bytes - matrix_bytes >= budget // 2
            if affordable and evaluator.worth_storing(rows.data[j]):
                stack.spare_bytes -= matrix_bytes
                matrix = _whole_matrix(kernels, evaluator, rows.data[j])
                kernels.evaluators[j] = StoredOnDevice(matrix, backend)
                rows.data[j] = np.arange(len(rows))
        for j, kernel in enumerate(fixed):
            if not kernel.pairwise.proven:
                stack._check(j, names[j], repair=True)
        return stack

    @classmethod
    def precomputed(
        cls,
        matrices: Array,
        names: Sequence[str],
        index: Array,
        backend: Backend,
        budget: int,
        repair: bool = False,
    ) -> "GramStack":
        """Return the stack of ``matrices[index, index, j]``; if `repair`, with jitter as needed."""
        count = matrices.shape[2]
        evaluators: list[Evaluator]
        # The kernels are interleaved, so reading one from the stack reads them all.
        if FLOAT * matrices.size <= budget // 2:
            budget -= FLOAT * matrices.size
            layers = matrices.transpose(2, 0, 1).astype(np.float64, order="C", copy=False)
            evaluators = [StoredOnDevice(layer, backend) for layer in backend.put(layers)]
        else:
            evaluators = [CallersMatrix(matrices[:, :, j], backend) for j in range(count)]
        kernels = KernelSet.of_values(evaluators, backend)
        rows = kernels.prepare(matrices)[index]
        stack = cls(kernels, rows, kernels.diag(rows), np.zeros(count), budget)
        for j, name in enumerate(names):
            check_overflow(name, stack.diag[j])
            stack._check(j, name, repair)
        return stack

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def backend(self) -> Backend:
        return self.kernels.backend

    def subset(self, index: Array) -> "GramStack":
        """Return the stack of some of the rows."""
        return replace(self, rows=self.rows[index], diag=self.diag[:, index], layers=None)

    def stored(self) -> "GramStack":
        """Return the stack with its `layers`, whose memory the caller has set aside."""
        if self.layers is not None:
            return self
        count, n = self.diag.shape
        layers = self.backend.xp.empty((count, n, n))
        for weights, layer in zip(np.eye(count), layers, strict=True):
            self.fill(weights, layer)
        return replace(self, layers=layers)

    def fill(self, weights: Array, out: Array) -> None:
        """Write Σ_j weights[j]·K_j to `out`, on the device."""
        self.kernels.fill(weights, self.rows, self.rows, out, np.arange(len(out)))
        jitter = float(weights @ self.jitter)
        if jitter:
            out.reshape(-1)[:: len(out) + 1] += jitter

    def products(self, index: Array, v: Array) -> Array:
        """Return K_j[index, index] @ v for every j, evaluating half of each matrix."""
        kernels = self.kernels
        rows = self.rows[index]
        sent = self.backend.put(v)
        tiles = [
            (left, right)
            for left in kernels.row_blocks(len(index))
            for right in [left, *kernels.column_blocks(len(index), left.stop)]
        ]

        def task(parts: tuple[slice, slice]) -> tuple[Array, Array]:
            left, right = parts
            return kernels.products(rows[left], rows[right], sent[left], sent[right])

        out = self.backend.xp.zeros((len(self.diag), len(v)))
        results = self.backend.map(task, tiles)
        for (left, right), (by_row, by_column) in zip(tiles, results, strict=True):
            out[:, left] += by_row
            if left != right:
                out[:, right] += by_column
        return np.asarray(to_host(out) + np.outer(self.jitter, v))

    def squared_diameters(self) -> Array:
        """Return each kernel's largest squared distance from the first row; 0 if it is constant.

        This lies between the squared radius of the enclosing ball and four times that.
        """
        diameters = self.computed_diameters()
        diag = self.diag - self.jitter[:, None]
        floors = np.full(len(diameters), _CONSTANT)
        floors[self.noise] = 2 * _NEARLY_CONSTANT  # rows outside the sample may still differ
        varying = diameters > floors * diag.max(axis=1) + 1 / _LARGEST_VALUE
        return np.where(varying, diameters + 2 * self.jitter, 0.0)

    def computed_diameters(self) -> Array:
        """Like `squared_diameters`, but without the jitter, and even if they are only rounding."""
        ones = np.ones(len(self))
        with_first = to_host(self.kernels.products(self.rows[:1], self.rows, ones[:1], ones)[1])
        diag = self.diag - self.jitter[:, None]
        return np.asarray((diag + diag[:, :1] - 2 * with_first).max(axis=1))

    def _check(self, j: int, name: str, repair: bool) -> None:
        """Refuse kernel j if it is none. If it is one but for rounding, `repair` it."""
        affordable = isqrt(max(self.spare_bytes, 0) // (_CHECK_COPIES * FLOAT)) + 2
        some = spaced_rows(len(self), min(affordable, CHECKED_ROWS))
        sample = self.rows[some]
        K = to_host(self.kernels.matrix(np.eye(1, len(self.diag), j)[0], sample, sample))
        if repair:
            self.jitter[j] = solver_jitter(f"Kernel {name}", K, self.diag[j])
            self.diag[j] += self.jitter[j]
        else:
            check_semidefinite(f"Kernel {name}", K)
        if _is_noise(K):
            self.noise.append(j)


def check_overflow(name: str, values: Array) -> None:
    """Refuse a kernel whose values on the training rows are too large to work with."""
    if not np.abs(values).max() < _LARGEST_VALUE:
        raise ValueError(
            f"Kernel {name} overflows on X. Scale X down, lower the degree, or normalise the "
            "kernel."
        )


def _is_noise(K: Array) -> bool:
    """Return whether K is so nearly constant that rounding has made its variation indefinite.

    Such a matrix passes for a kernel, but is none once it is scaled to radius 1.
    """
    if np.ptp(K) > _NEARLY_CONSTANT * K.max():
        return False
    K = K - K[0]
    K -= K[:, :1].copy()
    return bool(K.any()) and not is_semidefinite(K / np.abs(K).max(), _NOISE)


def _whole_matrix(kernels: KernelSet, evaluator: Evaluator, A: Any) -> Array:
    n = A.shape[0]
    out: Array = kernels.backend.xp.empty((n, n))

    def task(parts: tuple[slice, slice]) -> None:
        out[parts] = evaluator.tile(A[parts[0]], A[parts[1]])

    kernels.backend.run(task, kernels.tiles(n, n))
    return out
