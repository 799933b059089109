"""Fitting the trend.

An equal ridge on a column's ramps makes its function a Brownian motion, whose kernel is the
additive one. Newton steps alternate with MacKay's update of each column's ridge.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from ..._blocks import blocks, stack_rows, total
from ..._memory import FLOAT
from ..._typing import Array
from ...backends import Backend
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


def affordable_ramps(memory: int) -> int:
    """Return how many ramps a fit can have, in that many bytes beside its points and targets."""
    return int(np.clip(np.sqrt(memory / (_MATRICES * FLOAT)), _FEWEST_RAMPS, _MOST_RAMPS))


def fit_trend(
    trend: Trend, data: TrainingSet, datafit: Datafit, at_once: int, backend: Backend
) -> tuple[Trend, Array]:
    """Return the fitted trend, and its value for each row when that is held out.

    Both leave out the starting intercept. The held-out value is one Newton step from the fit.
    """
    design = _Design(trend, data.points, at_once, backend.host)
    groups = np.unique(trend.columns, return_inverse=True)[1]
    sizes = np.bincount(groups)
    precisions = np.full(len(sizes), _FIRST_PRECISION)
    coefficients = np.zeros((1 + len(groups), len(datafit.start)))
    F = np.tile(datafit.start, (len(data), 1))
    for _ in range(_STEPS):
        ridges = np.append(_INTERCEPT_PRECISION, (precisions * sizes)[groups])
        gradient, curvatures = datafit.derivatives(F)
        covariance = np.linalg.inv(design.gram(curvatures) + np.diag(ridges))
        step = -covariance @ (design.transposed_times(gradient) + ridges[:, None] * coefficients)
        move = design.times(step)
        before = datafit.value(F) + _penalty(coefficients, ridges)
        for length in 0.5 ** np.arange(_HALVINGS):
            tried = coefficients + length * step
            if datafit.value(F + length * move) + _penalty(tried, ridges) < before:
                coefficients = tried
                F += length * move
                break
        determined = np.bincount(groups, 1 - (ridges * covariance.diagonal())[1:]).clip(0)
        rises = sizes * np.bincount(groups, (coefficients[1:] ** 2).sum(axis=1))
        precisions = (datafit.free_targets * determined + _PRIOR_RAMPS) / (rises + _PRIOR_RAMPS)

    point = data.rows.point
    variances = data.rows.leaving * design.quadratic(covariance)[point]
    complement = np.maximum(1 - curvatures[point] * variances, _LEAST_COMPLEMENT)
    held_out = F[point] + (variances / complement)[:, None] * datafit.derivatives(F)[0][point]
    return replace(trend, coefficients=coefficients), held_out - datafit.start


def _penalty(coefficients: Array, ridges: Array) -> float:
    return float(ridges @ (coefficients**2).sum(axis=1)) / 2


class _Design:
    """A trend's design matrix B, of which `at_once` blocks exist at a time, on the host."""

    def __init__(self, trend: Trend, points: Array, at_once: int, host: Backend) -> None:
        self._trend = trend
        self._points = points
        self._at_once = min(at_once, 2 * host.workers)
        self._host = host
        self._last_shares = np.zeros(len(points))

    def times(self, coefficients: Array) -> Array:
        """Return B·coefficients."""
        return stack_rows(self._map(lambda B, _: B @ coefficients), len(self._points))

    def transposed_times(self, values: Array) -> Array:
        """Return Bᵀ·values."""
        return total(self._map(lambda B, part: B.T @ values[part]))

    def gram(self, weights: Array) -> Array:
        """Return Bᵀ·diag(weights)·B. Under the squared error, the weights change only in scale."""
        shares = weights / weights.sum()

        def task(B: Array, part: slice) -> Array:
            B *= np.sqrt(shares[part, None])
            return np.asarray(B.T @ B)

        if not np.allclose(shares, self._last_shares, atol=0):
            self._last_shares = shares
            self._last_gram = total(self._map(task))
        return np.asarray(weights.sum() * self._last_gram)

    def quadratic(self, matrix: Array) -> Array:
        """Return the diagonal of B·matrix·Bᵀ."""
        return stack_rows(self._map(lambda B, _: np.vecdot(B @ matrix, B)), len(self._points))

    def _map(self, task: Callable[[Array, slice], Array]) -> Iterator[Array]:
        def run(part: slice) -> Array:
            return task(self._trend.design(self._points[part]), part)

        parts = blocks(len(self._points), max(len(self._trend.columns), _FEWEST_RAMPS))
        for batch in blocks(len(parts), self._at_once):
            yield from self._host.map(run, parts[batch])
