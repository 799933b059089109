"""The CPU backend: it allocates results, and spreads serial Numba loops over threads.

Work is cut by size, never by the number of threads, so `n_jobs` does not change a result.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Self, TypeVar

import numpy as np
from scipy import sparse

from ..._blocks import blocks, total
from ..._memory import FLOAT, scratch_memory
from ..._parallel import Threads
from ..._typing import Array, Matrix
from .._interface import BLOCK_STEPS, BlockProblems, Cholesky, Distance, KernelMap, Pairs, RowTerms
from . import _decay, _lasso, _pairs, _smo, _strings, _tiles, _trees
from ._cholesky import LapackCholesky

T = TypeVar("T")
R = TypeVar("R")

_TASK = 2**19  # matrix entries that repay the cost of handing a task to a thread
_COPIES = 3  # of a tile, which a task may hold at once
_THREAD_BYTES = 2**23  # a tight budget takes threads away before it shrinks their tiles
_PAIRS = 2**15  # in one task
_FEWEST_COMBINED_ROWS = 16  # in one task, which has a whole row of its own to clear and add
_LASSO_WORK = 2**23  # rows times squared atoms in one task
_LASSO_OVERHEAD = 32  # the fixed cost of a row, counted in atoms
_SMO_OVERHEAD = 128  # the fixed cost of a step, counted in variables
_SMO_WORK = 2**28  # steps times variables in one call, which Ctrl-C has to wait for


class CPUBackend(Threads):
    """Implements `HostBackend`."""

    xp: Any = np
    # With the usual 256 rows a tile takes 1 MB, which stays in cache between BLAS and the map.
    tile_columns = 512
    groups_per_shard = 1
    largest_block: float = 1024  # as each is solved as one working set
    factored_rows = 400
    pair_bytes = 5
    stateless = False
    gpu: int | None = None
    factor_copies = 0
    factor_dtype: Any = np.float32
    batch_entries = 0  # each thread takes a problem of its own

    mix = staticmethod(_tiles.mix)
    code_sums = staticmethod(_lasso.code_sums)
    boost = staticmethod(_trees.boost)
    add_trees = staticmethod(_trees.add_trees)

    def __init__(self, n_jobs: int | None, budget: int) -> None:
        super().__init__(n_jobs, scratch_memory(budget) // _THREAD_BYTES)
        self.budget = budget
        self.scratch = scratch_memory(budget) // self.workers

    @property
    def host(self) -> Self:
        return self

    def put(self, array: Array, dtype: Any = None) -> Array:
        return np.asarray(array, dtype)

    def keep(self, array: Array) -> Array:
        return array

    def lasting(self) -> AbstractContextManager[object]:
        return nullcontext()

    def map_together(self, task: Callable[[T], R], items: Sequence[T]) -> list[R]:
        return [task(item) for item in items]

    def tile_rows(self, width: int, most: int = 256) -> int:
        return min(max(self.scratch // (_COPIES * FLOAT * width), 1), most)

    def distances(self, metric: str, A: Array, B: Array) -> Array:
        out = np.zeros((len(A), len(B)))
        kind = metric == "chi2", metric == "sqeuclidean"
        _tiles.distances(*kind, np.ascontiguousarray(A), np.ascontiguousarray(B.T), out)
        return out

    def tanimoto(self, A: Array, B: Array) -> Array:
        out = np.empty((len(A), len(B)))
        _tiles.tanimoto(np.ascontiguousarray(A), np.ascontiguousarray(B.T), out)
        return out

    def count_kmers(self, text: Array, bounds: Array, k: int) -> tuple[Matrix, Array]:
        kmers = np.empty(len(text), np.int64)
        counts = np.empty(len(text))
        starts = np.empty(len(bounds), np.int64)
        places = np.empty(len(text), np.int64)
        distinct = _strings.count_kmers(text, bounds, k, kmers, counts, starts, places)
        used = slice(starts[-1])
        shape = (len(bounds) - 1, distinct)
        return sparse.csr_array((counts[used], kmers[used], starts), shape), places[:distinct]

    def sparse_inner(self, A: Matrix, B: Matrix) -> Array:
        out = np.zeros((A.shape[0], B.shape[0]))
        _strings.sparse_inner(*_csr_arrays(A), *_csr_arrays(B), out)
        return out

    def sparse_distances(self, metric: str, A: Matrix, B: Matrix) -> Array:
        out = np.zeros((A.shape[0], B.shape[0]))
        kind = metric == "chi2", metric == "sqeuclidean"
        _tiles.sparse_distances(*kind, *_csr_arrays(A), *_csr_arrays(B), A.shape[1], out)
        return out

    def take(self, matrix: Array, rows: Array, columns: Array) -> Array:
        out = np.empty((len(rows), len(columns)))
        _tiles.take(matrix, rows, columns, out)
        return out

    def products(
        self, tile: Array, kernels: KernelMap, left: RowTerms, right: RowTerms, u: Array, v: Array
    ) -> tuple[Array, Array]:
        count = len(kernels.parameters)
        by_row = np.empty((count, len(u)))
        by_column = np.zeros((count, len(v)))
        _tiles.products(tile, kernels, left, right, u, v, by_row, by_column)
        return by_row, by_column

    def combine_rows(self, matrix: Array, slots: Array, v: Array) -> Array:
        width = matrix.shape[1]

        def task(part: slice) -> Array:
            out = np.zeros(width)
            _tiles.combine_rows(matrix, slots[part], v[part], out)
            return out

        parts = blocks(len(slots), 2 * _TASK // width + _FEWEST_COMBINED_ROWS)
        return sum(self.map(task, parts), np.zeros(width))

    def decay(
        self,
        A: Array,
        B: Array,
        distance: Distance,
        amplitude: float,
        out: Array,
        lower: bool = False,
    ) -> None:
        parts = distance.squared, distance.mismatch.astype(out.dtype)

        def task(item: tuple[int, slice]) -> None:
            k, rows = item
            _decay.decay(A[k], B[k], *parts, amplitude, lower, out[k], rows.start, rows.stop)

        self.run(task, _row_tasks(out))

    def decay_sums(self, A: Array, distance: Distance, K: Array, inverse: Array, U: Array) -> Array:
        parts = distance.squared, distance.mismatch.astype(K.dtype)

        def task(item: tuple[int, slice]) -> Array:
            k, rows = item
            out = np.zeros(A.shape[1] + 1)
            _decay.decay_sums(A[k], *parts, K[k], inverse[k], U[k], out, rows.start, rows.stop)
            return out

        return total(self.map(task, _row_tasks(K)))

    def cholesky(self, K: Array, noise: Array) -> Cholesky:
        return LapackCholesky(K, noise)

    def curvatures(
        self, matrix: Array, slots: Array, columns: Array, scale: float, diag: Array, out: Array
    ) -> None:
        self.run(
            lambda part: _smo.curvatures(
                matrix, slots[part], columns, scale, diag, out, part.start
            ),
            blocks(len(slots), _TASK // len(slots)),
        )

    def smo(
        self, curvatures: Array, gradient: Array, u: Array, low: Array, high: Array, tol: float
    ) -> int:
        slopes = gradient.astype(curvatures.dtype)
        max_steps = _SMO_WORK // (len(u) + _SMO_OVERHEAD)
        return _smo.smo(curvatures, slopes, u, low, high, tol, max_steps)

    def block_smo(self, problems: BlockProblems, u: Array, tol: float, dtype: Any) -> Array:
        matrix, scale, rows, runs, linear, ridge, low, high = problems
        terms = np.array([ridge, low, high])

        def gradient() -> Array:
            products = self.block_products(matrix[None], rows, runs, u)[0]
            return np.asarray(linear - scale * products - ridge * u)

        slopes = gradient().astype(dtype)
        self.run(
            lambda part: _smo.block_smo(
                matrix, rows, part, scale, terms, slopes, u, tol, BLOCK_STEPS
            ),
            _in_tasks(runs),
        )
        return gradient()

    def block_products(self, matrices: Array, rows: Array, runs: Array, u: Array) -> Array:
        out = np.zeros((len(matrices), len(u)))

        def task(part: Array) -> None:
            for matrix, target in zip(matrices, out, strict=True):
                _smo.block_products(matrix, rows, part, u, target)

        self.run(task, _in_tasks(runs))
        return out

    def solve(self, A: Array, B: Array) -> Array:
        return np.linalg.solve(A, B)

    def lasso(
        self, gram: Array, correlations: Array, alpha: float, positive: bool = False, most: int = 0
    ) -> tuple[Array, int]:
        correlations = np.ascontiguousarray(correlations, dtype=np.float64)
        codes = np.zeros(correlations.shape)
        failed = self.map(
            lambda part: _lasso.lasso(gram, correlations[part], alpha, positive, most, codes[part]),
            blocks(len(codes), _LASSO_WORK // (len(gram) + _LASSO_OVERHEAD) ** 2 + 1),
        )
        return codes, sum(failed)

    def pairs(self, positions: Array, rows: int) -> Pairs:
        return Pairs(positions.astype(np.uint16 if rows <= 2**16 else np.int64, "C"))

    def pair_distances(self, embedding: Array, positions: Array) -> Array:
        out = np.empty(len(positions))
        self.run(
            lambda part: _pairs.pair_distances(embedding, positions[part], out[part]),
            blocks(len(positions), _PAIRS),
        )
        return out

    def logistic(
        self,
        distances: Array,
        signs: Array,
        bounds: Array,
        scale: float,
        thresholds: Array,
        slopes: Array,
    ) -> Array:
        out = np.zeros((3, len(thresholds)))
        _pairs.logistic(distances, signs, bounds, scale, thresholds, slopes, out)
        return out

    def pair_gradient(self, embedding: Array, pairs: Pairs, slopes: Array) -> Array:
        def task(part: slice) -> Array:
            out = np.zeros_like(embedding)
            _pairs.pair_gradient(embedding, pairs.positions[part], slopes[part], out)
            return out

        # Each task has its own copy of the result, so it must hold several pairs for each row.
        parts = blocks(len(slopes), max(_PAIRS, 4 * len(embedding)))
        return total(self.map(task, parts))

    def nearest(self, inner: Array, norms: Array, start: int, labels: Array, k: int) -> Array:
        found = np.full((len(inner), 2, k), -1)
        _pairs.nearest(inner, norms, start, labels, found)
        return found


def _csr_arrays(X: Matrix) -> tuple[Array, Array, Array]:
    """Return the values, columns and starts, in one type each so that a loop compiles once."""
    return X.data, X.indices.astype(np.int64, copy=False), X.indptr.astype(np.int64, copy=False)


def _row_tasks(matrices: Array) -> list[tuple[int, slice]]:
    """Return each task's matrix, and its rows there."""
    count, height, width = matrices.shape
    return [(k, rows) for k in range(count) for rows in blocks(height, _TASK // width + 1)]


class InlineBackend(CPUBackend):
    """For a few rows: it starts no thread and leaves BLAS alone, either of which takes longer."""

    tile_columns = 2**14
    stateless = True

    def __init__(self, budget: int) -> None:
        super().__init__(1, budget)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        pass


def _in_tasks(runs: Array) -> list[Array]:
    """Cut a list of (start, stop) into tasks, by the entries of the largest square block."""
    longest = int((runs[:, 1] - runs[:, 0]).max())
    return [runs[part] for part in blocks(len(runs), _TASK // longest**2 + 1)]
