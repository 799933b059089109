"""Fitting the trend.

An equal ridge on a column's ramps makes its function a Brownian motion, whose kernel is the
additive one. An equal ridge on a code's levels makes them random effects. Newton steps on one part
after another alternate with MacKay's update of each column's ridge.
"""

from dataclasses import replace

import numpy as np

from ...._gp import LearnedKernel, TrainingSet
from ...._memory import FLOAT
from ...._typing import Array
from ....backends import Backend
from ..._response import ClassResponse, Response
from .._cells import Cells
from .._member import Fitted, Job, Member
from ._datafits import Datafit, Multinomial, Squares
from ._design import FEWEST_RAMPS, Design
from ._function import Ramps, TrendFunction

_MOST_RAMPS = 1000  # the fit is quadratic in them
_MATRICES = 6  # of ramps × ramps, that the fit holds at once; a block of the design is one
_STEPS = 8
_STALE_SHARE = 0.1  # of the curvature, that may move among the points under one Hessian
_HALVINGS = 10  # of a step that does not descend
_FIRST_PRECISION = 0.3  # of a column's whole rise, which is in logits or in deviations of y
_FIRST_LEVEL_PRECISION = 2.0
_PRIOR_TERMS = 0.5  # a precision is pulled toward 1, with the weight of this many coefficients
_INTERCEPT_PRECISION = 1e-6
_LEAST_COMPLEMENT = 1e-12  # of a leverage


class Trend(Member):
    """It is fitted to the sample. If ramps are scarce, the cells' kernel says where they go."""

    needs = Cells

    def learn(self, job: Job, needed: LearnedKernel) -> Ramps:
        layout = job.data.layout
        relevance = needed.relevance()
        priorities = relevance[layout.smooth] + relevance[layout.ranked]
        affordable = np.sqrt(job.plan.task_bytes / (_MATRICES * FLOAT)) - sum(layout.block_widths)
        most = int(np.clip(affordable, FEWEST_RAMPS, _MOST_RAMPS))
        return Ramps.spread_over(job.data.points[job.sample, layout.ranked], priorities, most)

    def condition(self, job: Job, learned: Ramps) -> Fitted:
        data = job.data
        sample = data.take(job.sample)
        datafit = _datafit(job.response, sample)
        trend, of_sample = fit_trend(learned, sample, datafit, job.plan.at_once, job.backend)
        own = slice(-data.Y.shape[1], None)  # of two classes, only the second has a target
        trend = replace(
            trend, coefficients=trend.coefficients[:, own], effects=trend.effects[:, own]
        )
        held_out = np.full((len(of_sample), *data.Y.shape), np.nan)
        if job.holds_all_out and len(sample) < len(data):
            held_out[:] = trend.values(data.points, data.points, job.backend)
        held_out[:, job.sample] = of_sample[..., own]
        return Fitted(trend, held_out)


def _datafit(response: Response, data: TrainingSet) -> Datafit:
    if isinstance(response, ClassResponse):
        return Multinomial(response.scores(data.Y), data.mass, response.overall)
    return Squares(data.Y, data.mass)


def fit_trend(
    ramps: Ramps, data: TrainingSet, datafit: Datafit, at_once: int, backend: Backend
) -> tuple[TrendFunction, Array]:
    """Return the fitted trend and its held-out values, both without the starting intercept.

    A held-out value is one Newton step from the fit.
    """
    layout = data.layout
    targets = len(datafit.start)
    curves = _Curves(ramps, data, targets, at_once, backend)
    codes = data.points[:, layout.codes].T.astype(int)
    effects = [_Effects(*column, targets) for column in zip(codes, layout.levels, strict=True)]
    F = np.tile(datafit.start, (len(data), 1))
    for _ in range(_STEPS):
        # Or a trend that can interpolate would take the noise for zero.
        determined = curves.determined + sum(part.determined for part in effects)
        datafit = datafit.after(determined)
        F = curves.step(F, datafit)
        for part in effects:
            F = part.step(F, datafit)

    gradient, curvatures = datafit.derivatives(F)
    held_out = F - datafit.start + curves.held_out_moves(gradient, data.units)
    for part in effects:
        held_out += part.held_out_moves(gradient, curvatures, data.units)
    by_level = np.vstack([np.empty((0, targets)), *(part.effects for part in effects)])
    trend = TrendFunction(layout, ramps, curves.coefficients, by_level)
    return trend, held_out


class _Curves:
    """The coefficients of the design, which take their steps together."""

    def __init__(
        self, ramps: Ramps, data: TrainingSet, targets: int, at_once: int, backend: Backend
    ) -> None:
        self._design = Design(ramps, data, at_once, backend)
        self._shares = np.zeros(len(data))
        _, column, counts = np.unique(ramps.columns, return_inverse=True, return_counts=True)
        widths = data.layout.block_widths
        block = len(counts) + np.repeat(np.arange(len(widths)), np.array(widths, int))
        # The coefficients of one column or block share a precision. A column's rise is their sum.
        self._owner = np.concatenate([column, block])
        self._summed = np.concatenate([counts, np.ones(len(widths))])
        self._precisions = np.full(len(self._summed), _FIRST_PRECISION)
        self.coefficients = np.zeros((self._design.width, targets))
        self.determined = 0.0  # how many of them the data determine

    def step(self, F: Array, datafit: Datafit) -> Array:
        """Return the values after a step."""
        design = self._design
        own_ridges = (self._precisions * self._summed)[self._owner]
        ridges = np.append(_INTERCEPT_PRECISION, own_ridges)
        gradient, curvatures = datafit.derivatives(F)
        self._covariance = np.linalg.inv(self._hessian(curvatures) + np.diag(ridges))
        pull = ridges[:, None] * self.coefficients
        step = -self._covariance @ (design.transposed_times(gradient) + pull)
        move = design.times(step)
        length = _step_length(datafit, F, move, self.coefficients, step, ridges)
        self.coefficients += length * step

        determined = 1 - ridges * self._covariance.diagonal()
        by_term = determined, (self.coefficients**2).sum(axis=1)
        determined, squares = (np.bincount(self._owner, row[1:]) for row in by_term)
        self._precisions = _precision(datafit, determined, self._summed * squares)
        self.determined = float(determined.sum())
        return np.asarray(F + length * move)

    def _hessian(self, curvatures: Array) -> Array:
        """Return about the loss's. Under the squared error, it changes only in scale."""
        self._scale = curvatures.sum()
        shares = curvatures / self._scale
        if np.abs(shares - self._shares).sum() > _STALE_SHARE:
            self._shares = shares
            self._gram = self._design.gram(shares)
        return np.asarray(self._scale * self._gram)

    def held_out_moves(self, gradient: Array, ways: list[Array]) -> Array:
        """Return how the values change without their units, whose rows of B are about equal."""
        variances = self._design.quadratic(self._covariance)
        curvatures = self._scale * self._shares  # the Hessian's own, so that no leverage exceeds 1
        moves = []
        for units in ways:
            complement = np.maximum(1 - _totals(units, curvatures * variances), _LEAST_COMPLEMENT)
            moves.append((variances / complement)[:, None] * _totals(units, gradient))
        return np.array(moves)


class _Effects:
    """The effects of one code's levels. Their Hessian is diagonal, so any number can be had."""

    def __init__(self, codes: Array, levels: int, targets: int) -> None:
        self._codes = codes
        self._precision = _FIRST_LEVEL_PRECISION
        self.effects = np.zeros((levels, targets))
        self.determined = 0.0

    def step(self, F: Array, datafit: Datafit) -> Array:
        """Return the values after a step."""
        gradient, curvatures = datafit.derivatives(F)
        levels = len(self.effects)
        information = np.bincount(self._codes, curvatures, levels)
        slopes = np.column_stack([np.bincount(self._codes, g, levels) for g in gradient.T])
        self._ridge = self._precision
        step = -(slopes + self._ridge * self.effects) / (information + self._ridge)[:, None]
        move = step[self._codes]
        ridges = np.full(levels, self._ridge)
        length = _step_length(datafit, F, move, self.effects, step, ridges)
        self.effects += length * step
        determined = (information / (information + self._ridge)).sum()
        self._precision = float(_precision(datafit, determined, (self.effects**2).sum()))
        self.determined = float(determined)
        return np.asarray(F + length * move)

    def held_out_moves(self, gradient: Array, curvatures: Array, ways: list[Array]) -> Array:
        """Return how the values change, when each level's effect is fitted without a unit."""
        own = self.effects[self._codes]
        pulls = curvatures[:, None] * own - gradient
        moves = []
        for units in ways:
            leaving = units * len(self.effects) + self._codes
            information = _totals(self._codes, curvatures) - _totals(leaving, curvatures)
            pull = _totals(self._codes, pulls) - _totals(leaving, pulls)
            moves.append(pull / (information + self._ridge)[:, None] - own)
        return np.array(moves)


def _step_length(
    datafit: Datafit, F: Array, move: Array, coefficients: Array, step: Array, ridges: Array
) -> float:
    """Return the longest share of a step that lowers the penalised loss, or else 0."""

    def objective(length: float) -> float:
        penalty = ridges @ ((coefficients + length * step) ** 2).sum(axis=1) / 2
        return datafit.value(F + length * move) + float(penalty)

    before = objective(0)
    lengths = (0.5**halvings for halvings in range(_HALVINGS))
    return next((length for length in lengths if objective(length) < before), 0.0)


def _precision(datafit: Datafit, determined: Array, squares: Array) -> Array:
    """Return MacKay's update, given how many coefficients the data determine, and their size."""
    evidence = datafit.free_targets * np.maximum(determined, 0)
    return np.asarray((evidence + _PRIOR_TERMS) / (squares + _PRIOR_TERMS))


def _totals(labels: Array, values: Array) -> Array:
    """Return for each point the sum of the values of all points that have its label."""
    group = np.unique(labels, return_inverse=True)[1]
    sums = np.zeros((len(group), *values.shape[1:]))
    np.add.at(sums, group, values)
    return np.asarray(sums[group])
