"""The search for a kernel of two terms, by a short run of L-BFGS. The problem is not convex.

There is a Gaussian term on the smooth view and a Laplace term on the ranked one, each with its own
amplitude and its own scale for every column.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from .._history import History
from .._typing import Array
from ._gradient import Evaluation
from ._kernel import Decay, LearnedKernel, mean_manhattan, rms_distance
from ._lbfgs import lbfgs
from ._table import RANKED, SMOOTH
from ._training import TrainingSet

# The search has a fixed budget. Twice as much changed held-out errors by about 0.2%.
_EVALUATIONS = 20
_SETTLED = 1e-5  # a relative change of the objective that float32 cannot resolve
_GRID = 2.0**-13  # in deviations of a column

# The parameters are logarithms: of the two amplitudes, the ridge and the two inverse widths,
_SHARED_MEAN = (-0.7, -0.7, -1.0, 0.0, -0.7)
_SHARED_PRIOR = (2.0, 2.0, 4.0, 1.5, 1.5)  # deviations, wide enough to matter only on tiny tables
_SHARED_UNIT = (0.56, 0.56, 0.56, 0.35, 0.35)  # for L-BFGS, as they are stiffer than the scales
# and then of each term's scale for each column, whose prior mean is 0.
_SCALE_PRIOR = 0.7  # their deviation, and their unit
_FARTHEST = 9.0  # from the prior's mean, so that float32 cannot overflow

#: Minus a log likelihood, or what stands for one.
Criterion = Callable[[LearnedKernel], Evaluation]


class _Spent(Exception):
    """Ends the search, even within a line search."""


def for_search(data: TrainingSet) -> TrainingSet:
    """Round the points, since a search would amplify a change of units in their last digit."""
    return replace(data, points=np.round(data.points / _GRID) * _GRID)


class KernelSearch:
    """Looks for the most probable kernel. Each run starts where the last one ended."""

    def __init__(self, points: Array) -> None:
        scales = 2 * points.shape[2]
        self._widths = np.array(
            [rms_distance(points[:, SMOOTH]), mean_manhattan(points[:, RANKED])]
        )
        self._mean = np.append(_SHARED_MEAN, np.zeros(scales))
        self._prior = np.append(_SHARED_PRIOR, np.full(scales, _SCALE_PRIOR))
        self._units = np.append(_SHARED_UNIT, np.full(scales, _SCALE_PRIOR))
        self._position: Array = np.zeros(len(self._mean))  # from the mean, in those units

    def run(self, criterion: Criterion, history: History | None = None) -> LearnedKernel:
        """Return the best kernel that is tried."""
        values: list[float] = []

        def objective(position: Array) -> tuple[float, Array]:
            if len(values) == _EVALUATIONS:
                raise _Spent
            move = position * self._units
            value, by_shared, by_scale = criterion(self._kernel_at(position))
            value += ((move / self._prior) ** 2).sum() / 2
            gradient = np.concatenate([by_shared, by_scale.sum(axis=1), by_scale.ravel()])
            if value < min(values, default=np.inf):
                self._position = position.copy()
            values.append(value)
            if history is not None:
                history.record(objective=min(values))
            return value, (gradient + move / self._prior**2) * self._units

        options = {"maxcor": _EVALUATIONS, "ftol": _SETTLED}
        with suppress(_Spent):
            lbfgs(objective, self._position, options=options)
        return self._kernel_at(self._position)

    def _kernel_at(self, position: Array) -> LearnedKernel:
        move = np.clip(position * self._units, -_FARTHEST, _FARTHEST)
        parameters = np.exp(self._mean + move)
        amplitudes, (ridge,), inverse_widths, scales = np.split(parameters, [2, 3, 5])
        metrics = scales.reshape(2, -1) * (inverse_widths / self._widths)[:, None]
        terms = (
            Decay(view, metrics[view].astype(np.float32), float(amplitudes[view]))
            for view in (SMOOTH, RANKED)
        )
        return LearnedKernel(tuple(terms), float(ridge))
