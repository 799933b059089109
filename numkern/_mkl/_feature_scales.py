"""Learning the per-feature scales of anisotropic RBF kernels, by Theorem 1 of Gai et al.

The problem is not convex, and it has a useless trap: K ≈ I, which separates any labels. Three
things keep descent out of it. It works on log g and log scales, it runs at a small C first, and
the mean scaled squared distance between rows stays below about log n. At that distance a row
weighs as much in its own prediction as all the others together.
"""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from .._blocks import blocks, total
from .._history import History, warn_unconverged
from .._inputs import dense
from .._operators import ColumnValues, FixedKernel, InnerProduct, KernelSet
from .._optim import lbfgs
from .._typing import Array, Matrix
from ..backends import Backend, to_device_of, to_host
from ._objective import Iterate
from ._search import WeightSearch

_FIRST_C = 0.5
_WINDOW = 3  # iterations over which progress is judged
_INNER_DIVISOR = 10  # of `tol`, for the searches that give each value and gradient
_EXTRA_ROWS = 10  # in log n, which keeps the ceiling above the start on tiny data
# The floor keeps a kernel from becoming constant to rounding on a long trial step.
_LOG_RANGE = (-20, 300)


#: Learns the weights of some kernels at a C, from an earlier point, to a gap.
Solve = Callable[[Sequence[FixedKernel], float, Iterate | None, float], WeightSearch]


def count_scales(kernels: Sequence[FixedKernel]) -> int:
    """Return how many scales there are to learn."""
    return sum(len(_scales_of(kernel)) for kernel in kernels if kernel.learnable)


def learn_scales(
    kernels: Sequence[FixedKernel],
    X: Matrix,
    solve: Solve,
    C: float,
    tol: float,
    max_iter: int,
    backend: Backend,
    history: History,
) -> list[FixedKernel]:
    """Return `kernels` with the scales of the learnable ones at a local minimum."""
    parameters = _Parametrisation(kernels, np.log(X.shape[0] + _EXTRA_ROWS))
    logs = parameters.start()
    for stage in sorted({min(_FIRST_C, C), C}):
        start: Iterate | None = None  # and not its search, whose cache would outlive it

        def objective(logs: Array, stage: float = stage) -> tuple[float, Array]:
            nonlocal start
            current = parameters.kernels(logs)
            search = solve(current, stage, start, tol / _INNER_DIVISOR)
            start = search.best
            slopes = [_log_slopes(current[j], j, search, X, backend) for j in parameters.learned]
            return np.log(search.best.value), parameters.chain(logs, slopes) / search.best.value

        recent: deque[float] = deque(maxlen=_WINDOW + 1)
        for logs, value in lbfgs(objective, logs, lambda g: g):  # noqa: B020
            recent.append(value)
            history.record(objective=float(np.exp(value)), C=stage)
            if len(recent) > _WINDOW and recent[0] - value <= tol:
                break
            if len(history) >= max_iter:
                warn_unconverged("Scale learning", f"it was still moving at max_iter={max_iter}")
                return parameters.kernels(logs)
    return parameters.kernels(logs)


def feature_shares(start: FixedKernel, learned: FixedKernel, width: int) -> Array:
    """Return each of `width` features' share of the learned mean squared distance."""
    before = _scales_of(start)
    after = _scales_of(learned)
    shares = np.divide(after, before, out=np.zeros(len(before)), where=before > 0) ** 2
    read = _inner_product(start).columns
    columns = np.arange(width) if read is None else read
    return np.bincount(columns, shares / (shares.sum() or 1), width)


def _inner_product(kernel: FixedKernel) -> InnerProduct:
    assert isinstance(kernel.pairwise, InnerProduct)
    return kernel.pairwise


def _scales_of(kernel: FixedKernel) -> Array:
    return np.asarray(_inner_product(kernel).scales)


class _Parametrisation:
    """Maps free parameters to the kernels. A learnable one starts at a mean squared distance of 1.

    Feature d adds e_d / (1 + Σe / ceiling) to that distance, where e = exp(parameters).
    """

    def __init__(self, kernels: Sequence[FixedKernel], ceiling: float) -> None:
        self._kernels = kernels
        self._ceiling = ceiling
        self.learned = [j for j, kernel in enumerate(kernels) if kernel.learnable]
        self._scales = [_scales_of(kernels[j]) for j in self.learned]
        self._ends = np.cumsum([len(scales) for scales in self._scales])[:-1]

    def start(self) -> Array:
        return np.concatenate([np.full(len(s), -np.log(len(s) + 1)) for s in self._scales])

    def kernels(self, logs: Array) -> list[FixedKernel]:
        kernels = list(self._kernels)
        for j, scales, shares in zip(self.learned, self._scales, self._shares(logs), strict=True):
            moved = scales * np.sqrt(np.count_nonzero(scales) * shares)
            inner = replace(_inner_product(kernels[j]), scales=ColumnValues(moved))
            kernels[j] = replace(kernels[j], pairwise=inner)
        return kernels

    def chain(self, logs: Array, slopes: list[Array]) -> Array:
        """Turn slopes in the logarithms of the squared scales into slopes in the parameters."""
        pairs = zip(slopes, self._shares(logs), strict=True)
        return np.concatenate(
            [slope - slope.sum() * shares / self._ceiling for slope, shares in pairs]
        )

    def _shares(self, logs: Array) -> list[Array]:
        parts = np.split(np.exp(logs.clip(*_LOG_RANGE)), self._ends)
        sums = [part[scales > 0].sum() for part, scales in zip(parts, self._scales, strict=True)]
        return [
            part * (scales > 0) / (1 + size / self._ceiling)
            for part, scales, size in zip(parts, self._scales, sums, strict=True)
        ]


def _log_slopes(
    kernel: FixedKernel, j: int, search: WeightSearch, X: Matrix, backend: Backend
) -> Array:
    """Return the slope of g in the logarithm of each squared scale of kernel j."""
    point = search.best
    objective = search.objective
    weight = search.weights[j]
    assert point.radius.ball is not None
    kernels = KernelSet.of([kernel], X, backend)
    rows = kernels.prepare(X)
    scaled = kernel.pairwise.evaluator(X, backend)

    def weighted_scatter(index: Array, c: Array) -> Array:
        """Return ½ Σ_ab c_a c_b K_ab (z_a − z_b)² for the scaled rows z."""
        chosen = rows[index[c != 0]]
        Z = scaled.prepare(X[index[c != 0]])
        c = to_device_of(c[c != 0], Z)

        def task(part: slice) -> Array:
            M = (
                c[part, None]
                * to_device_of(kernels.matrix(np.ones(1), chosen[part], chosen), Z)
                * c
            )
            own = dense(Z[part])
            return to_host(M.sum(axis=1) @ own**2 - (own * (M @ Z)).sum(axis=0))

        parts = blocks(len(c), backend.tile_rows(len(c) + X.shape[1]))
        return sum(backend.map(task, parts), np.zeros(Z.shape[1]))

    solved = zip(objective.losses, point.svms, strict=True)
    margin = total(weighted_scatter(loss.rows, svm.u) for loss, svm in solved)
    radius = weighted_scatter(np.arange(len(rows)), point.radius.ball.beta)
    return np.asarray(weight * (margin + point.theta @ point.q / point.r2 * radius))
