"""Predicting beyond the range of a number, where a kernel would fall back to the mean.

Instead the prediction goes on from the edge, with the slope that the outer half of the range agrees
on. The doubt is that of a slope.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._gp import TrainingSet
from .._state import Record, check_fields, require
from .._table import Scalings
from .._typing import Array
from ._points import PointMap
from ._ways import Timeline, number_columns
from ._wide import is_wide

_MARGIN = 0.05  # of a range, beyond which a kernel is no longer trusted
_STRIDE = 0.25  # of a range, over which a slope is measured
_MOST_STRIDES = 8.0  # for which a slope goes on; it fades on the way
_SLOPE_VARIANCE = 0.5  # in squares of a column's typical slope
_MOST_SAMPLED = 4096

#: Takes points, and the new rows for which they stand.
ValuesAt = Callable[[Array, Array], Array]


@dataclass(frozen=True)
class Ranges:
    """The box in which the points' unclipped numbers lie. It is endless for those not watched."""

    scalings: Scalings
    lows: Array
    highs: Array
    slopes: Array  # for each number, the square of its typical slope in each output
    continues: Array  # for each number, whether the prediction goes on from its edge

    @classmethod
    def learn(
        cls, point_map: PointMap, data: TrainingSet, effects: Array, timeline: Timeline | None
    ) -> Self:
        """`effects` are the variances that each of the table's columns gives each output."""
        scalings = point_map.scalings
        smooth = data.points[:, data.layout.smooth]
        ends = np.array([smooth.min(axis=0), smooth.max(axis=0)], float)
        lows, highs = scalings.without_clip(ends)
        variances = scalings.without_clip(smooth[data.shuffled()[:_MOST_SAMPLED]]).var(axis=0)
        margins = np.full(len(lows), np.inf)
        slopes = np.zeros((len(lows), effects.shape[1]))
        # In a wide table most rows are beyond some range, so the held-out ones stand for that.
        for j, k in ({} if is_wide(data) else number_columns(point_map)).items():
            margins[k] = _MARGIN * (highs[k] - lows[k])
            slopes[k] = effects[j] / max(variances[k], 1)
        # The slope of a score says nothing of a class, and the date has a trial of its own.
        continues = np.isfinite(margins) & (not data.has_hinge)
        if timeline is not None:
            ends[1, timeline.column] += timeline.horizon
            highs = scalings.without_clip(ends)[1]
            continues[timeline.column] = False
        return cls(scalings, lows - margins, highs + margins, slopes, continues)

    def overshoots(self, points: Array) -> Array:
        """Return how far each number lies beyond its range."""
        numbers = self._numbers(points)
        return np.asarray(numbers - numbers.clip(self.lows, self.highs))

    def doubts(self, points: Array) -> Array:
        """Return the variance that the overshoots add to each output."""
        return np.asarray(_SLOPE_VARIANCE * self.overshoots(points) ** 2 @ self.slopes)

    def continued(self, values_at: ValuesAt, points: Array, rows: Array) -> Array:
        """Return the values at the points, which go on from the edge for those beyond it."""
        overshoots = self.overshoots(points) * self.continues
        beyond = np.flatnonzero(overshoots.any(axis=1))
        if not len(beyond):
            return values_at(points, rows)

        overshoots = overshoots[beyond]
        edges = points.copy()
        edges[beyond] = self._moved(points[beyond], -overshoots)
        values = values_at(edges, rows)
        strides = np.abs(overshoots / (_STRIDE * (self.highs - self.lows)))
        strides = strides.max(axis=1, keepdims=True)
        inward = (self._moved(edges[beyond], -k * overshoots / strides) for k in (1, 2))
        near, far = (values_at(own, rows[beyond]) for own in inward)
        rises = np.median([values[beyond] - near, near - far, np.zeros(near.shape)], axis=0)
        values[beyond] += rises * _MOST_STRIDES * np.tanh(strides / _MOST_STRIDES)
        return values

    def _numbers(self, points: Array) -> Array:
        return self.scalings.without_clip(points[:, : len(self.lows)])

    def _moved(self, points: Array, steps: Array) -> Array:
        both = np.hstack(self.scalings.from_unclipped(self._numbers(points) + steps))
        moved = points.copy()
        np.copyto(moved[:, : both.shape[1]], both, where=np.tile(steps != 0, 2))
        return moved

    def state(self) -> Record:
        """Return the fields to save, but for the scalings."""
        return {name: getattr(self, name) for name in _FIELDS}

    @classmethod
    def restore(cls, saved: Record, scalings: Scalings, outputs: int) -> Self:
        """Undo `state`, for that many outputs."""
        check_fields(saved, _FIELDS, {"numbers*": len(scalings.kept), "outputs": outputs})
        require((saved["lows"] < saved["highs"]).all(), "highs")
        return cls(scalings, **{name: saved[name] for name in _FIELDS})


_FIELDS = {
    "lows": "figure numbers*",
    "highs": "figure numbers*",
    "slopes": "real numbers* outputs",
    "continues": "flag numbers*",
}
