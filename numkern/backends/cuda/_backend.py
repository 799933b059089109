"""`Backend` on a CUDA device: it allocates results, and launches one kernel after another."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from math import inf, isqrt
from typing import Any, Self, TypeVar

import numpy as np

from ..._memory import FLOAT, scratch_memory
from ..._typing import Array
from .._arrays import to_host
from .._interface import BlockProblems, Cholesky, Distance, HostBackend, KernelMap, Pairs, RowTerms
from . import _decay, _lasso, _pairs, _rounds, _smo, _tiles
from ._cholesky import DeviceCholesky
from ._devices import Device
from ._jit import BLOCK
from ._lockstep import ask, run_in_lockstep
from ._resident import Request, product_sizes, solve_requests

T = TypeVar("T")
R = TypeVar("R")

# A task holds three copies of a tile at most. As much again is left for gaps in the pool.
_COPIES = 6
_LARGEST_TILE = 2**26  # entries; by then a launch costs little beside its work
_CHUNK = 64  # terms of a long sum that one thread takes, at the least
_KEPT_CONSTANTS = 64  # short vectors, such as the kernels' parameters, that stay on the device
_LASSO_WARPS = 4096  # about as many as a large GPU runs at once


class CUDABackend:
    """Implements `Backend`."""

    workers = 1
    groups_per_shard = 64
    largest_block = inf
    factored_rows = 4096
    pair_bytes = 17
    stateless = False
    # Three in float64 and a mask: K + noise, CuPy's copy of that, and the copy's lower triangle.
    factor_copies = 7
    factor_dtype: Any = np.float64
    batch_entries = 2**28  # over a hundred cells, whose factors Ctrl-C has to wait for

    def __init__(self, device: Device, host: HostBackend, budget: int) -> None:
        self.host = host
        self.xp = device.xp
        self.gpu = device.number
        self.budget = budget
        self.scratch = scratch_memory(budget)
        self._device = device
        self._launch = device.launch
        self._constants: dict[bytes, Array] = {}
        # The curvatures get half of the scratch memory, and the rest is for gaps in the pool.
        self._serve = partial(solve_requests, device=device, scratch=self.scratch // 2)
        self._entries = min(max(self.scratch // (_COPIES * FLOAT), 1), _LARGEST_TILE)
        self.tile_columns = isqrt(self._entries)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(self.host)
            self._join = stack.enter_context(self._device.session(self.budget))
            stack.callback(self._constants.clear)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *error: Any) -> None:
        self._cleanup.__exit__(*error)

    def put(self, array: Array, dtype: Any = None) -> Array:
        return self._device.put(array, dtype)

    def keep(self, array: Array) -> Array:
        return self._device.keep(array)

    def lasting(self) -> AbstractContextManager[object]:
        return self._device.lasting()

    def map(self, task: Callable[[T], R], items: Iterable[T], nested: bool = False) -> Iterator[R]:
        return map(task, items)

    def map_together(self, task: Callable[[T], R], items: Sequence[T]) -> list[R]:
        return run_in_lockstep([partial(task, item) for item in items], self._serve, self._join)

    def run(self, task: Callable[[T], object], items: Iterable[T]) -> None:
        for item in items:
            task(item)

    def tile_rows(self, width: int, most: int = 256) -> int:
        return max(self._entries // width, 1)

    def distances(self, metric: str, A: Array, B: Array) -> Array:
        out = self.xp.zeros((len(A), len(B)))
        blocks = _strips(out) if A.shape[1] else 0
        kind = metric == "chi2", metric == "sqeuclidean"
        self._launch(_tiles.distances, blocks, *kind, self.put(A), self.put(B.T), out)
        return out

    def tanimoto(self, A: Array, B: Array) -> Array:
        out = self.xp.empty((len(A), len(B)))
        self._launch(_tiles.tanimoto, _strips(out), self.put(A), self.put(B.T), out)
        return out

    def take(self, matrix: Array, rows: Array, columns: Array) -> Array:
        out = self.xp.empty((len(rows), len(columns)))
        self._launch(_tiles.take, _strips(out), matrix, *self._positions(rows, columns), out)
        return out

    def mix(
        self,
        tile: Array,
        kernels: KernelMap,
        left: RowTerms,
        right: RowTerms,
        weights: Array,
        out: Array,
        slots: Array,
        start: int,
        add: bool,
    ) -> None:
        parameters = self._constant(kernels.parameters[weights != 0])
        weights = self._constant(weights[weights != 0])
        mapped = tile, kernels.link, kernels.factor, parameters, *left, *right
        target = out, *self._positions(slots), start, add
        self._launch(_tiles.mix, _strips(tile), *mapped, weights, *target)

    def products(
        self, tile: Array, kernels: KernelMap, left: RowTerms, right: RowTerms, u: Array, v: Array
    ) -> tuple[Array, Array]:
        mapped = tile, kernels.link, kernels.factor, self._constant(kernels.parameters)

        def sums(summed: RowTerms, kept: RowTerms, weights: Array, transposed: bool) -> Array:
            count = len(kernels.parameters)
            width = len(kept.shift)
            out = self.xp.empty((self._chunks(len(weights), count * width), count, width))
            arguments = *mapped, *summed, *kept, self.put(weights), transposed, out
            self._launch(_tiles.products, len(out) * _blocks(width), *arguments)
            summed_up: Array = out.sum(axis=0)
            return summed_up

        return sums(right, left, v, True), sums(left, right, u, False)

    def combine_rows(self, matrix: Array, slots: Array, v: Array) -> Array:
        out = self.xp.empty((self._chunks(len(v), matrix.shape[1]), matrix.shape[1]))
        arguments = matrix, *self._positions(slots), self.put(v), out
        self._launch(_tiles.combine_rows, _strips(out), *arguments)
        return to_host(out.sum(axis=0))

    def decay(
        self,
        A: Array,
        B: Array,
        distance: Distance,
        amplitude: float,
        out: Array,
        lower: bool = False,
    ) -> None:
        parts = distance.squared, self.put(distance.mismatch, out.dtype)
        self._launch(_decay.decay, len(out) * out.shape[1], A, B, *parts, amplitude, lower, out)

    def decay_sums(self, A: Array, distance: Distance, K: Array, inverse: Array, U: Array) -> Array:
        count, coordinates, n = A.shape
        self._launch(_decay.weigh_pairs, count * n, K, inverse, U)
        out = self.xp.empty((coordinates + 1, count * n))
        parts = distance.squared, self.put(distance.mismatch, K.dtype)
        self._launch(_decay.separation_sums, _blocks(out.size), A, *parts, K, out)
        sums: Array = out.sum(axis=1)
        return sums

    def cholesky(self, K: Array, noise: Array) -> Cholesky:
        return DeviceCholesky(K, noise, self._device)

    def curvatures(
        self, matrix: Array, slots: Array, columns: Array, scale: float, diag: Array, out: Array
    ) -> None:
        arguments = matrix, *self._positions(slots, columns), scale, self.put(diag), out
        self._launch(_smo.curvatures, len(slots), *arguments)

    def smo(
        self, curvatures: Array, gradient: Array, u: Array, low: Array, high: Array, tol: float
    ) -> int:
        xp = self.xp
        n = len(u)
        vectors = self.put(np.array([low, high, u, gradient, np.zeros(n)]))
        whole = xp.full(1, n, np.int64), xp.arange(n)[None], self.put(np.array([[0.0, tol]]))
        steps_left = xp.zeros(1, np.int64)
        self._launch(_smo.smo, 1, curvatures[None], *whole, *vectors, steps_left)
        results = to_host(xp.concatenate([vectors[2], steps_left]))
        u[:] = results[:n]
        return -int(results[n])

    def block_smo(self, problems: BlockProblems, u: Array, tol: float, dtype: Any) -> Array:
        gradient: Array = ask(Request(problems, u, tol, dtype), self._serve)
        return gradient

    def block_products(self, matrices: Array, rows: Array, runs: Array, u: Array) -> Array:
        out = self.xp.zeros((len(matrices), len(u)))
        grid, longest = product_sizes(runs)
        arguments = matrices, *self._positions(rows, runs), longest, self.put(u), 1.0, out
        self._launch(_rounds.block_products, len(matrices) * grid, *arguments)
        return to_host(out)

    def solve(self, A: Array, B: Array) -> Array:
        """CuPy factorises a stack at once by Cholesky's method, but by LU mostly one at a time."""
        device = self._device
        single = len(A) == 1  # the batched routines are meant for many small matrices
        try:
            factors = device.cholesky(A[0] if single else A)
        except np.linalg.LinAlgError:
            solution: Array = self.xp.linalg.solve(A, B)
            return solution
        halfway = device.solve_lower(factors, B[0] if single else B, False)
        return device.solve_lower(factors, halfway, True).reshape(B.shape)

    def lasso(
        self, gram: Array, correlations: Array, alpha: float, positive: bool = False, most: int = 0
    ) -> tuple[Array, int]:
        xp = self.xp
        rows, n = correlations.shape
        warps = min(rows, _LASSO_WARPS, max(2 * self._entries // ((n + 4) * n), 1))
        problem = self.put(gram, np.float64), self.put(correlations, np.float64), alpha
        work = xp.empty((warps, n + 4, n)), xp.empty((warps, n), np.int32)
        codes = xp.zeros((rows, n))
        failed = xp.empty(rows, np.int8)
        self._launch(_lasso.lasso, warps, *problem, positive, most, codes, *work, failed)
        return codes, int(failed.sum())

    def code_sums(self, codes: Array, features: Array, squares: Array, products: Array) -> float:
        squares += codes.T @ codes
        products += codes.astype(features.dtype, copy=False).T @ features
        return float(abs(codes).sum())

    def pairs(self, positions: Array, rows: int) -> Pairs:
        if len(positions) >= 2**30:
            raise ValueError(
                f"pairs has {len(positions)} rows; device='cuda' takes fewer than 2³⁰."
            )
        xp = self.xp
        positions = self.put(positions, np.int32)
        ends = positions.ravel()
        places = xp.argsort(ends, kind="stable").astype(np.int32)
        starts = xp.searchsorted(ends[places], xp.arange(rows + 1, dtype=np.int32))
        return Pairs(positions, (starts, places))

    def pair_distances(self, embedding: Array, positions: Array) -> Array:
        out = self.xp.empty(len(positions))
        self._launch(_pairs.pair_distances, _blocks(len(out)), embedding, positions, out)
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
        parts = self._chunks(int(np.diff(bounds).max()), 3 * len(thresholds))
        out = self.xp.empty((3, len(thresholds), parts))
        arguments = distances, signs, *self._positions(bounds), scale, self.put(thresholds), slopes
        self._launch(_pairs.logistic, _blocks(len(thresholds) * parts), *arguments, out)
        return to_host(out.sum(axis=2))

    def pair_gradient(self, embedding: Array, pairs: Pairs, slopes: Array) -> Array:
        out = self.xp.empty(embedding.shape, embedding.dtype)
        arguments = embedding, pairs.positions.ravel(), *pairs.by_row, slopes, out
        self._launch(_pairs.pair_gradient, _blocks(out.size), *arguments)
        return out

    def nearest(self, inner: Array, norms: Array, start: int, labels: Array, k: int) -> Array:
        assert k <= _pairs.MOST_NEIGHBOURS
        found = self.xp.empty((len(inner), 2, k), np.int32)
        arguments = inner, norms, start, self.put(labels, np.int32), found
        self._launch(_pairs.nearest, len(inner), *arguments)
        return found

    def _constant(self, vector: Array) -> Array:
        """Return a short vector in float64 on the device, where it stays for the next tiles."""
        key = vector.astype(np.float64).tobytes()
        kept = self._constants.pop(key, None)
        self._constants[key] = self.put(vector, np.float64) if kept is None else kept
        if len(self._constants) > _KEPT_CONSTANTS:
            del self._constants[next(iter(self._constants))]
        return self._constants[key]

    def _positions(self, *arrays: Array) -> list[Array]:
        return [self.put(array, np.int64) for array in arrays]

    def _chunks(self, terms: int, sums: int) -> int:
        """Return into how many chunks to cut that many `sums`, each of that many `terms`."""
        return max(min(-(-terms // _CHUNK), self._entries // sums), 1)


def _blocks(threads: int) -> int:
    return -(-threads // BLOCK)


def _strips(matrix: Array) -> int:
    return int(len(matrix) * _tiles.strips(matrix.shape[1]))
