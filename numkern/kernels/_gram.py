"""Gram matrices of the training rows as operators, within a memory budget."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse

from .._blocks import blocks, spread_rows, total
from .._checks import check_semidefinite, is_semidefinite
from .._typing import Array, Matrix
from ..backends import MAX_WORKING_SET, Backend, to_host
from ._evaluation import KernelSet, Rows, Term, make_group
from ._sources import InnerProducts, Measure, Source, Stored

_CHECKED_ROWS = 1000
_FEWEST_CACHED_ROWS = 16
_NEARLY_CONSTANT = 1e-3
# Inner products over fewer columns are faster to compute again than to fetch.
_WORTH_STORING = 48


@dataclass
class GramStack:
    """The Gram matrices K_1 ... K_p of some rows. None of them is ever formed."""

    kernels: KernelSet
    rows: Rows
    diag: Array  # (p, n)
    spare: int  # bytes that are left for caches of rows
    #: The kernels that are constant but for rounding, on the rows that were checked.
    noise: list[int] = field(default_factory=list)

    @classmethod
    def of(
        cls, terms: Sequence[Term], names: Sequence[str], X: Matrix, backend: Backend, budget: int
    ) -> "GramStack":
        """Return the stack of `terms` on X. Costly sources are stored in up to half the budget."""
        kernels = KernelSet.of(terms, X, backend)
        spare = budget
        rows = kernels.prepare(X)
        diag = kernels.diag(rows)
        for j, source in enumerate(kernels.sources):
            cheap = isinstance(source, InnerProducts) and _is_narrow(rows.data[j])
            if not cheap and spare - 8 * len(rows) ** 2 >= budget // 2:
                spare -= 8 * len(rows) ** 2
                kernels.sources[j] = Stored(_whole(kernels, source, rows.data[j]), backend)
                rows.data[j] = np.arange(len(rows))
        stack = cls(kernels, rows, diag, spare)
        stack._check(names, [term.measure.kind == "function" for term in terms])
        return stack

    @classmethod
    def precomputed(
        cls, matrices: Array, names: Sequence[str], index: Array, backend: Backend, budget: int
    ) -> "GramStack":
        """Return the stack of ``matrices[index, index, j]``."""
        n, _, p = matrices.shape
        # The kernels are interleaved, so reading one from the stack reads them all.
        if 8 * n * n * p <= budget // 2:
            budget -= 8 * n * n * p
            layers = np.ascontiguousarray(np.moveaxis(matrices, 2, 0), dtype=np.float64)
            sources: list[Source] = [Stored(layer, backend) for layer in backend.put(layers)]
        else:
            sources = [Stored(matrices[:, :, j], backend, resident=False) for j in range(p)]
        groups = [make_group(j, Term(Measure("function")), [1.0], [j]) for j in range(p)]
        kernels = KernelSet(sources, groups, backend)
        rows = kernels.prepare(matrices)[index]
        stack = cls(kernels, rows, kernels.diag(rows), budget)
        stack._check(names, [True] * p)
        return stack

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def backend(self) -> Backend:
        return self.kernels.backend

    def subset(self, index: Array) -> "GramStack":
        """Return the stack of some of the rows."""
        return replace(self, rows=self.rows[index], diag=self.diag[:, index])

    def products(self, index: Array, v: Array) -> Array:
        """Return K_j[index, index] @ v for every j, evaluating half of each matrix."""
        rows = self.rows[index]
        m = len(index)
        cut = self.kernels
        tiles = [(r, c) for r in cut.row_blocks(m) for c in [r, *cut.column_blocks(m, r.stop)]]
        results = self.backend.map(
            lambda t: self.kernels.products(rows[t[0]], rows[t[1]], v[t[0]], v[t[1]]), tiles
        )
        out = np.zeros((self.kernels.count, m))
        for (r, c), (by_row, by_column) in zip(tiles, results, strict=True):
            out[:, r] += by_row
            if r != c:
                out[:, c] += by_column
        return out

    def spreads(self) -> Array:
        """Return each kernel's largest squared distance from the first row; 0 if it is constant.

        This lies between the squared radius of the enclosing ball and four times that.
        """
        ones = np.ones(len(self))
        first = self.kernels.products(self.rows[:1], self.rows, ones[:1], ones)[1]
        spreads = (self.diag + self.diag[:, :1] - 2 * first).max(axis=1)
        floors = np.full(len(spreads), 1e-14)
        floors[self.noise] = 2 * _NEARLY_CONSTANT  # rows outside the sample may still differ
        return np.where(spreads > floors * self.diag.max(axis=1) + 1e-250, spreads, 0.0)

    def _check(self, names: Sequence[str], foreign: Sequence[bool]) -> None:
        """Refuse kernels that overflow, and `foreign` ones that are no kernels."""
        sample = self.rows[
            spread_rows(len(self), min(int((self.spare / 48) ** 0.5) + 2, _CHECKED_ROWS))
        ]
        for j, name in enumerate(names):
            if not np.abs(self.diag[j]).max() < 1e250:
                raise ValueError(
                    f"Kernel {name} overflows on X. Scale X down, lower the degree, or normalise "
                    "the kernel."
                )
            if foreign[j]:
                K = to_host(self.kernels.matrix(np.eye(1, len(names), j)[0], sample, sample))
                check_semidefinite(f"Kernel {name}", K)
                if _is_noise(K):
                    self.noise.append(j)


class RowCache:
    """One weighted sum K of a stack's matrices, whose rows are computed on demand.

    The rows used longest ago make way when the budget is spent.
    """

    def __init__(self, stack: GramStack, weights: Array, budget: int) -> None:
        n = len(stack)
        #: The most rows that `curvatures` takes.
        self.capacity = min(n, max(budget // _row_bytes(n), _FEWEST_CACHED_ROWS))
        self.stack = stack
        self.backend = stack.backend
        self._matrix = self.backend.xp.empty((self.capacity, n))
        self.reweight(weights)

    def reweight(self, weights: Array) -> None:
        """Change the sum, keeping the memory."""
        self.diag: Array = weights @ self.stack.diag
        self._weights = weights
        self._clock = 0
        self._slot_of = np.full(len(self.diag), -1)
        self._row_in = np.full(self.capacity, -1)
        self._used_at = np.zeros(self.capacity, dtype=np.int64)

    def product(self, index: Array, v: Array) -> Array:
        """Return ``K[:, index] @ v``."""
        order = np.argsort(self._slot_of[index] < 0, kind="stable")  # before they are evicted
        out = np.zeros(len(self.diag))
        for part in blocks(len(index), self.capacity):
            chosen = order[part]
            out += self.backend.combine_rows(self._matrix, self._load(index[chosen]), v[chosen])
        return out

    def curvatures(self, index: Array, scale: float, ridge: Array, dtype: type) -> Array:
        """Return Q_ii + Q_jj − 2Q_ij among the rows `index`, for Q = scale·K + diag(ridge).

        The result is on the device.
        """
        out = self.backend.xp.empty((len(index), len(index)), dtype)
        diag = scale * self.diag[index] + ridge[index]
        self.backend.curvatures(self._matrix, self._load(index), index, scale, diag, out)
        return out

    def zero_sum_operator(
        self, index: Array, scale: float, ridge: Array
    ) -> Callable[[Array], Array]:
        """Return V ↦ VQ among the rows `index`, up to a constant in each row, for zero-sum V."""
        parts = self.stack.kernels.row_blocks(len(index))
        backend = self.backend
        if len(index) <= min(self.capacity, 2 * MAX_WORKING_SET):
            D = self.curvatures(index, scale, ridge, np.float32)

            def stored(V: Array) -> Array:
                columns = backend.put(np.ascontiguousarray(V.T / -2, dtype=np.float32))
                images = backend.map(lambda s: to_host(D[s] @ columns), parts)
                return np.vstack(list(images), dtype=float).T

            return stored
        kernels = self.stack.kernels
        rows = self.stack.rows[index]

        def streamed(V: Array) -> Array:
            near = backend.put(V)

            def task(s: slice) -> Array:
                image = total(
                    near[:, c] @ kernels.matrix(self._weights, rows[c], rows[s])
                    for c in kernels.column_blocks(len(index))
                )
                return to_host(image)

            return scale * np.hstack(list(backend.map(task, parts))) + ridge[index] * V

        return streamed

    def _load(self, index: Array) -> Array:
        """Return the slots of the rows `index`, computing those that are missing."""
        self._clock += 1
        slots = self._slot_of[index]
        self._used_at[slots[slots >= 0]] = self._clock
        missing = index[slots < 0]
        if len(missing):
            # Of slots used equally long ago the first go first, so that few pages are touched.
            ages = self._used_at * self.capacity + np.arange(self.capacity)
            free = np.sort(np.argpartition(ages, len(missing) - 1)[: len(missing)])
            evicted = self._row_in[free]
            self._slot_of[evicted[evicted >= 0]] = -1
            self._slot_of[missing] = free
            self._row_in[free] = missing
            self._used_at[free] = self._clock
            rows = self.stack.rows
            self.stack.kernels.fill(self._weights, rows[missing], rows, self._matrix, free)
        return self._slot_of[index]


def least_cache(n: int) -> int:
    """Return the bytes that a `RowCache` of n rows takes whatever its budget."""
    return min(n, _FEWEST_CACHED_ROWS) * _row_bytes(n)


def _row_bytes(n: int) -> int:
    """A cached row, and its line of a working set's curvatures."""
    return 8 * (n + min(n, MAX_WORKING_SET))


def _is_noise(K: Array) -> bool:
    """Return whether K is so nearly constant that rounding has made its variation indefinite.

    Such a matrix passes for a kernel, but is none once it is scaled to radius 1.
    """
    if np.ptp(K) > _NEARLY_CONSTANT * K.max():
        return False
    K = K - K[0]
    K -= K[:, :1].copy()
    return bool(K.any()) and not is_semidefinite(K / np.abs(K).max(), 1e-2)


def _is_narrow(A: Matrix) -> bool:
    return not sparse.issparse(A) and A.shape[1] < _WORTH_STORING


def _whole(kernels: KernelSet, source: Source, A: Matrix) -> Array:
    n = A.shape[0]
    out = kernels.backend.xp.empty((n, n))

    def task(parts: tuple[slice, slice]) -> None:
        out[parts] = source.tile(A[parts[0]], A[parts[1]])

    kernels.backend.run(task, kernels.tiles(n, n))
    return out
