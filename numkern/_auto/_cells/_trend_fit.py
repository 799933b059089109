"""Fitting the trend.

An equal ridge on a column's ramps makes its function a Brownian motion, whose kernel is the
additive one. Newton steps alternate with MacKay's update of each column's ridge.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from ..._blocks import blocks, total
from ..._memory import FLOAT
from ..._typing import Array
from ...backends import Backend, to_host
from .._datafits import Datafit
from .._training import TrainingSet
from ._trend import Trend

_MOST_RAMPS = 1000  # the fit is quadratic in them
_FEWEST_RAMPS = 128
_MATRICES = 6  # of ramps × ramps, that the fit holds at once; a block of the design is one
_STEPS = 8
_HALVINGS = 10  # of a step that does not descend
_FIRST_PRECISION = 0.3  # of a column's whole rise, which is in logits or in deviations of y
_PRIOR_RAMPS = 0.5  # that precision is pulled toward 1, with the weight of this many ramps
_INTERCEPT_PRECISION = 1e-6
_LEAST_COMPLEMENT = 1e-3  # of a leverage
_SAME_SHARE = 1e-5  # a relative change of the points' weights that calls for no new Gram matrix


def affordable_ramps(memory: int) -> int:
    """Return how many ramps a fit can have, in that many bytes beside its points and targets."""
    return int(np.clip(np.sqrt(memory / (_MATRICES * FLOAT)), _FEWEST_RAMPS, _MOST_RAMPS))


def fit_trend(
    trend: Trend, data: TrainingSet, datafit: Datafit, at_once: int, backend: Backend
) -> tuple[Trend, Array]:
    """Return the fitted trend, and its value for each row when that is held out.

    Both leave out the starting intercept. The held-out value is one Newton step from the fit.
    """
    xp = backend.xp
    datafit = datafit.on(backend)
    design = _Design(trend, data.points, at_once, backend)
    groups = np.unique(trend.columns, return_inverse=True)[1]
    sizes = np.bincount(groups)
    precisions = np.full(len(sizes), _FIRST_PRECISION)
    coefficients = xp.zeros((1 + len(groups), len(datafit.start)))
    F = backend.put(np.tile(datafit.start, (len(data), 1)))
    for _ in range(_STEPS):
        ridges = backend.put(np.append(_INTERCEPT_PRECISION, (precisions * sizes)[groups]))
        gradient, curvatures = datafit.derivatives(F)
        covariance = xp.linalg.inv(design.gram(curvatures) + xp.diag(ridges))
        step = -covariance @ (design.transposed_times(gradient) + ridges[:, None] * coefficients)
        move = design.times(step)
        before = datafit.value(F) + _penalty(coefficients, ridges)
        for length in (0.5**halvings for halvings in range(_HALVINGS)):
            tried = coefficients + length * step
            if datafit.value(F + length * move) + _penalty(tried, ridges) < before:
                coefficients = tried
                F += length * move
                break
        by_term = xp.stack([1 - ridges * covariance.diagonal(), (coefficients**2).sum(axis=1)])
        determined, squares = (np.bincount(groups, row[1:]) for row in to_host(by_term))
        evidence = datafit.free_targets * determined.clip(0)
        precisions = (evidence + _PRIOR_RAMPS) / (sizes * squares + _PRIOR_RAMPS)

    point = backend.put(data.rows.point)
    variances = backend.put(data.rows.leaving) * design.quadratic(covariance)[point]
    complement = xp.maximum(1 - curvatures[point] * variances, _LEAST_COMPLEMENT)
    held_out = F[point] + (variances / complement)[:, None] * datafit.derivatives(F)[0][point]
    return replace(trend, coefficients=to_host(coefficients)), to_host(held_out) - datafit.start


def _penalty(coefficients: Array, ridges: Array) -> float:
    return float(ridges @ (coefficients**2).sum(axis=1)) / 2


class _Design:
    """A trend's design matrix B, of which `at_once` blocks exist at a time, on the device."""

    def __init__(self, trend: Trend, points: Array, at_once: int, backend: Backend) -> None:
        self._trend = trend.on(backend)
        self._points = backend.put(points)
        self._at_once = min(at_once, 2 * backend.workers)
        self._backend = backend
        self._last_shares = backend.xp.zeros(len(points))
        planned = max(len(trend.columns), _FEWEST_RAMPS)
        tile = backend.tile_rows(1 + len(trend.columns), planned)
        self._parts = blocks(len(points), max(planned, tile))

    def times(self, coefficients: Array) -> Array:
        """Return B·coefficients."""
        return self._stack(lambda B, _: B @ coefficients)

    def transposed_times(self, values: Array) -> Array:
        """Return Bᵀ·values."""
        return total(self._map(lambda B, part: B.T @ values[part]))

    def gram(self, weights: Array) -> Array:
        """Return Bᵀ·diag(weights)·B. Under the squared error, the weights change only in scale."""
        shares = weights / weights.sum()

        def task(B: Array, part: slice) -> Array:
            B *= self._backend.xp.sqrt(shares[part, None])
            product: Array = B.T @ B
            return product

        if not (abs(shares - self._last_shares) <= _SAME_SHARE * self._last_shares).all():
            self._last_shares = shares
            self._last_gram = total(self._map(task))
        gram: Array = weights.sum() * self._last_gram
        return gram

    def quadratic(self, matrix: Array) -> Array:
        """Return the diagonal of B·matrix·Bᵀ."""

        def task(B: Array, _: slice) -> Array:
            B *= B @ matrix
            sums: Array = B.sum(axis=1)
            return sums

        return self._stack(task)

    def _stack(self, task: Callable[[Array, slice], Array]) -> Array:
        stacked: Array = self._backend.xp.concatenate(list(self._map(task)))
        return stacked

    def _map(self, task: Callable[[Array, slice], Array]) -> Iterator[Array]:
        def run(part: slice) -> Array:
            return task(self._trend.design(self._points[part]), part)

        for batch in blocks(len(self._parts), self._at_once):
            yield from self._backend.map(run, self._parts[batch])
