"""The training rows, merged. A point is a distinct x, and a row is a distinct (x, y).

Whole weights are counts: a weight of k is k copies. If any is fractional, they are importances:
each given row is one observation, and only the weights' ratios matter. But a table that has a row
for each class at each point is a summary, and its fractional weights are counts in some unit.
"""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from .._inputs import distinct_rows
from .._state import Record, check_fields, require
from .._typing import Array

_FEWEST_REPEATS = 0.02  # of the observations; with fewer, a copy is as likely an accident
_FEWEST_REPEATED = 0.1  # of the points, if their copies are to speak for the others'
_FEWEST_MULTIPLES = 20  # counts, that do not share a divisor by chance
_WEIGHT_RANGE = 1e9  # either side of the typical weight, which keeps the noise within float32


def observation_counts(weights: Array) -> Array:
    """Return how many observations each row stands for."""
    return weights if (weights == weights.round()).all() else np.sign(weights)


def _common_multiple(counts: Array, point: Array) -> int:
    """Return how many times over the whole table was given, if chance cannot explain that.

    Where no point has two targets, equal counts may be the repeats of a designed experiment.
    """
    if len(counts) < _FEWEST_MULTIPLES or np.diff(point).all() or counts.max() > 2**53:
        return 1
    return int(np.gcd.reduce(counts.astype(np.int64)))


def _unit(weights: Array) -> float:
    """Return the least weight, or the least difference between two."""
    steps = np.diff(np.sort(weights), prepend=0)
    return float(steps[steps > weights.max() / _WEIGHT_RANGE].min())


@dataclass(frozen=True)
class Observations:
    """The distinct rows, sorted by their point."""

    point: Array
    Y: Array  # numbers, or flags for classes
    weight: Array
    count: Array

    @classmethod
    def merge(cls, point: Array, Y: Array, weights: Array) -> Self:
        """Return the distinct ones among rows of positive weight, whose points count from 0."""
        kept, weight = distinct_rows(Y, point, weights)
        counts = observation_counts(weights)
        lists_classes = Y.dtype == bool and len(kept) == len(Y)
        if np.array_equal(counts, weights):
            count = weight / _common_multiple(weight, point[kept])
        elif lists_classes and np.median(np.bincount(point)) > 1:
            count = weight / _unit(weight)
        else:
            count = distinct_rows(Y, point, counts)[1]
        return cls(point[kept], Y[kept], weight, count)

    @property
    def points(self) -> int:
        return int(self.point[-1]) + 1

    @property
    def has_copies(self) -> bool:
        """Whether so many observations repeat a point that new ones will too."""
        return bool(self.points <= (1 - _FEWEST_REPEATS) * self.count.sum())

    def may_recur(self) -> Array:
        """Flag the points of which copies are expected: all, or if few repeat, only those."""
        repeats = self.totals(self.count) > 1
        return np.asarray(repeats | (repeats.mean() >= _FEWEST_REPEATED))

    def of_points(self, points: Array) -> Self:
        """Return the rows of some sorted points, which are numbered anew."""
        own = np.isin(self.point, points)
        point = np.searchsorted(points, self.point[own])
        return type(self)(point, self.Y[own], self.weight[own], self.count[own])

    def totals(self, values: Array) -> Array:
        """Return each point's sum of values that belong to the rows."""
        starts = np.flatnonzero(np.diff(self.point, prepend=-1))
        return np.add.reduceat(values, starts)

    def shares(self) -> Array:
        """Return each row's share of its point's weight."""
        return np.asarray(self.weight / self.totals(self.weight)[self.point])

    def means(self, values: Array) -> Array:
        """Return each point's weighted mean of rows of values."""
        return self.totals(self.shares()[:, None] * values)

    def mass(self) -> Array:
        """Return the points' weights, as multiples of a typical one."""
        weights = self.totals(self.weight)
        relative = weights / np.quantile(weights, 0.5, method="lower")
        # Rounded, so that the weights' scale leaves no trace.
        return relative.clip(1 / _WEIGHT_RANGE, _WEIGHT_RANGE).astype(np.float32).astype(float)

    def state(self) -> Record:
        """Return the fields to save."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def restore(cls, saved: Record, targets: int) -> Self:
        """Undo `state`, for that many targets."""
        declared = {
            "point": "index rows",
            "Y": "rows rows targets",
            "weight": "real rows",
            "count": "real rows",
        }
        check_fields(saved, declared, {"targets": targets})
        require(np.isin(np.diff(saved["point"], prepend=-1), (0, 1)).all(), "point")
        return cls(**{name: saved[name] for name in declared})
