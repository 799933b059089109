"""Predicting a row that has a cell unlike any in training, which no held-out row can stand for.

A gap or a level that training hardly had could be anything. So the row is predicted with the cells
of some training points in its place, and the variance of those predictions is a doubt.

Beyond the range of a number, a kernel falls back to the mean. Instead the prediction goes on from
the edge, with the slope that the outer half of the range agrees on. The doubt is that of a slope.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from .._gp import TrainingSet
from .._state import Record, check_fields, require
from .._table import Categories, Quantities, Worded
from .._typing import Array
from ._points import PointMap
from ._ways import Timeline, number_columns
from ._wide import is_wide

_FEWEST_EXAMPLES = 5  # units that have a gap, or a level of their own, if that is to be learned
_DONORS = 32
_SAMPLED = 4096  # points, whose quantiles the donors have
_MARGIN = 0.05  # of a range, beyond which a kernel is no longer trusted
_STRIDE = 0.25  # of a range, over which a slope is measured
_MOST_STRIDES = 8.0  # for which a slope goes on; it fades on the way
_SLOPE_VARIANCE = 0.5  # in squares of a column's typical slope


@dataclass(frozen=True)
class Novelty:
    """The box in which the numbers lie, and the columns in which the unknown is a surprise."""

    columns: Array  # the smooth numbers that are watched, and then the same as ranked ones
    lows: Array
    highs: Array
    effects: Array  # for each number, the variance that it gives each output
    continues: Array  # for each number, whether the prediction goes on from its edge
    #: For each column of the points, the parsed column whose NaN is a surprise, or else −1.
    surprises: Array
    donors: Array

    @classmethod
    def learn(
        cls,
        point_map: PointMap,
        data: TrainingSet,
        gaps: Array,
        units: Array,
        effects: Array,
        timeline: Timeline | None,
    ) -> Self:
        """Learn from the points, which were held out in `units`.

        `gaps` counts those of each parsed column, and `effects` has a row for each of the table's.
        """
        # In a wide table most rows are beyond some range, so the held-out ones stand for that.
        numbers = {} if is_wide(data) else number_columns(point_map)
        smooth = np.array(list(numbers.values()), int)
        columns = np.concatenate([smooth, smooth + data.layout.numbers])
        lows = data.points.min(axis=0)[columns].astype(float)
        highs = data.points.max(axis=0)[columns].astype(float)
        margins = _MARGIN * (highs - lows)
        lows -= margins
        highs += margins
        # The slope of a score says nothing of a class, and the date has a trial of its own.
        continues = np.full(len(smooth), not data.has_hinge)
        if timeline is not None:
            highs[columns == timeline.column] = timeline.end + timeline.horizon
            continues[smooth == timeline.column] = False
        surprises = _surprises(point_map, data, gaps, units)
        donors = _donors(data.points[data.shuffled()[:_SAMPLED]])
        return cls(columns, lows, highs, effects[list(numbers)], continues, surprises, donors)

    def overshoots(self, points: Array) -> Array:
        """Return how far each number lies beyond its range, in its deviations."""
        count = len(self.effects)
        numbers = points[:, self.columns[:count]]
        return np.asarray(numbers - numbers.clip(self.lows[:count], self.highs[:count]))

    def marked(self, points: Array, parsed: Array) -> Array:
        """Return the rows' points with NaN in the entries that come from a surprising cell."""
        is_unknown = np.isnan(parsed)[:, self.surprises] & (self.surprises >= 0)
        return np.where(is_unknown, np.float32(np.nan), points)

    def filled(self, points: Array) -> Array:
        """Return `marked` points with ordinary values for what is unknown."""
        return np.where(np.isnan(points), self.donors[0], points)

    def predict(
        self, values_at: Callable[[Array, Array], Array], points: Array
    ) -> tuple[Array, Array]:
        """Return the values and the doubts of `marked` points.

        `values_at` takes points without NaN, and the rows for which they stand.
        """
        known = self.filled(points)
        values = self._continued(values_at, known, np.arange(len(points)))
        doubts = _SLOPE_VARIANCE * self.overshoots(known) ** 2 @ self.effects
        is_unknown = np.isnan(points)
        rows = np.flatnonzero(is_unknown.any(axis=1))
        if not len(rows):
            return values, doubts
        # A few rows at a time, so that their stand-ins take about the memory of all the points.
        size = len(points) // len(self.donors) + 1
        for some in np.split(rows, range(size, len(rows), size)):
            filled = np.where(is_unknown[some, None], self.donors, points[some, None])
            found = self._continued(values_at, np.concatenate(filled), some.repeat(filled.shape[1]))
            by_donor = found.reshape(*filled.shape[:2], -1)
            values[some] = by_donor.mean(axis=1)
            doubts[some] += by_donor.var(axis=1)
        return values, doubts

    def _continued(
        self, values_at: Callable[[Array, Array], Array], points: Array, rows: Array
    ) -> Array:
        overshoots = self.overshoots(points) * self.continues
        both = np.tile(self.continues, 2)
        columns, lows, highs = self.columns[both], self.lows[both], self.highs[both]
        edges = points.copy()
        edges[:, columns] = points[:, columns].clip(lows, highs)
        values = values_at(edges, rows)
        beyond = np.flatnonzero(overshoots.any(axis=1))
        if not len(beyond):
            return values

        strides = _STRIDE * (highs - lows)
        in_strides = np.tile(overshoots[beyond][:, self.continues], 2)
        in_strides /= np.tile(np.split(strides, 2)[0], 2)
        lengths = np.abs(in_strides).max(axis=1, keepdims=True)
        step = np.zeros((len(beyond), points.shape[1]), np.float32)
        step[:, columns] = strides * in_strides / lengths
        near, far = (values_at(edges[beyond] - k * step, rows[beyond]) for k in (1, 2))
        slopes = np.median([values[beyond] - near, near - far, np.zeros(near.shape)], axis=0)
        values[beyond] += slopes * _MOST_STRIDES * np.tanh(lengths / _MOST_STRIDES)
        return values

    def state(self) -> Record:
        """Return the fields to save."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def restore(cls, saved: Record, point_map: PointMap, outputs: int) -> Self:
        """Undo `state`, for that many outputs."""
        declared = {
            "columns": "index both*",
            "lows": "real both*",
            "highs": "real both*",
            "effects": "real numbers* outputs",
            "continues": "flag numbers*",
            "surprises": "figure width",
            "donors": "real donors width",
        }
        width = point_map.layout.width
        sizes = {"outputs": outputs, "width": width, "both*": 2 * len(saved["effects"])}
        check_fields(saved, declared, sizes)
        require((saved["columns"] < width).all(), "columns")
        require((saved["lows"] < saved["highs"]).all(), "highs")
        parsed = range(-1, len(point_map.encoding.encoders))
        are_places = saved["surprises"].dtype.kind == "i" and np.isin(saved["surprises"], parsed)
        require(np.all(are_places), "surprises")
        return cls(**{name: saved[name] for name in declared})


def _donors(shuffled: Array) -> Array:
    """Return the first points, moved in each column to the quantiles of all that their ranks have.

    So the columns go together as they do in the table, and none is lopsided by chance.
    """
    ranks = shuffled[:_DONORS].argsort(axis=0, kind="stable").argsort(axis=0)
    places = (2 * ranks + 1) * len(shuffled) // (2 * len(ranks))
    return np.take_along_axis(np.sort(shuffled, axis=0), places, axis=0)


def _surprises(point_map: PointMap, data: TrainingSet, gaps: Array, units: Array) -> Array:
    encoders = point_map.encoding.encoders
    places = {j: place for place, j in enumerate(encoders)}
    codes = range(data.layout.width)[data.layout.codes]
    surprises = np.full(data.layout.width, -1)
    for k, j in enumerate(origin[0] for origin in point_map.origins()):
        if j not in encoders or (isinstance(encoders[j], Worded) and k not in codes):
            continue  # the pool and wording are read whatever they hold
        if isinstance(encoders[j], Quantities):
            examples = gaps[places[j]]
        elif isinstance(encoders[j], Categories):
            examples = _lone_levels(data.points[:, k].astype(int), units) if k in codes else 0
        else:
            continue
        if examples < _FEWEST_EXAMPLES:
            surprises[k] = places[j]
    return surprises


def _lone_levels(codes: Array, units: Array) -> int:
    """Return how many levels lie in one unit, and so were unseen while that was held out."""
    some_unit = np.empty(codes.max() + 1, int)
    some_unit[codes] = units
    return len(np.unique(codes)) - len(np.unique(codes[some_unit[codes] != units]))
