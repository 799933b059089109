"""The training set, merged. A point is a distinct x, and a row is a distinct (x, y)."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._inputs import distinct_rows
from .._typing import Array

_LIGHT_ROWS = 0.1  # this quantile of the weights is taken for that of a single observation
_WEIGHT_RANGE = 1e9  # either side of the typical weight, which keeps the noise within float32


@dataclass(frozen=True)
class Rows:
    """The distinct rows, sorted by their point."""

    point: Array
    Y: Array
    weight: Array  # typically 1
    #: The share of its point's weight that is left out, when a row is held out.
    leaving: Array

    @classmethod
    def merge(cls, point: Array, Y: Array, weights: Array, is_design: bool) -> Self:
        """Return the distinct ones among rows whose points are numbered from 0.

        Copies of a row are held out together, as each would give away the others. But where a
        point has several targets, or in a designed experiment, they are observations, and only one
        is held out. Weights have no unit, so that of the table's light rows stands for one.
        """
        kept, weights = distinct_rows(Y, point, weights)
        point = point[kept]
        light, typical = np.quantile(weights, [_LIGHT_ROWS, 0.5], method="lower")
        if is_design:
            held_out = np.minimum(weights, 1)
            typical = min(typical, 1)
        else:
            has_several = np.bincount(point)[point] > 1
            held_out = np.where(has_several, np.minimum(weights, light), weights)
        leaving = held_out / np.bincount(point, weights)[point]
        relative = np.clip(weights / typical, 1 / _WEIGHT_RANGE, _WEIGHT_RANGE)
        # Rounded, so that the weights' scale leaves no trace.
        return cls(point, Y[kept], relative.astype(np.float32).astype(float), leaving)

    def of_points(self, points: Array) -> tuple[Array, Array]:
        """Return the rows of some points, and for each its point's place among those."""
        starts = np.searchsorted(self.point, points)
        counts = np.searchsorted(self.point, points, "right") - starts
        places = np.repeat(np.arange(len(points)), counts)
        earlier = counts.cumsum() - counts
        return np.arange(len(places)) + (starts - earlier)[places], places


@dataclass(frozen=True)
class TrainingSet:
    """The points, with their mean standardised targets in float32, and the rows."""

    points: Array
    Y: Array
    mass: Array  # a point's weight
    #: Like Y: ±1 where overshooting the target that way costs nothing under the hinge, or else 0.
    free_side: Array
    rows: Rows

    @classmethod
    def of(cls, rows: Rows, classes: bool) -> Self:
        """Sum up standardised rows, which may indicate `classes`. The points are left empty."""
        mass = np.bincount(rows.point, rows.weight)
        starts = np.flatnonzero(np.diff(rows.point, prepend=-1))
        Y = np.add.reduceat(rows.weight[:, None] * rows.Y, starts) / mass[:, None]
        has_one_class = classes & (np.bincount(rows.point) == 1)
        free_side = (np.sign(Y) * has_one_class[:, None]).astype(np.int8)
        return cls(np.empty((len(Y), 2, 0)), Y.astype(np.float32), mass, free_side, rows)

    def __len__(self) -> int:
        return len(self.points)

    @property
    def has_hinge(self) -> bool:
        return bool(self.free_side.any())

    @property
    def free_targets(self) -> int:
        """The number of targets that vary, less one for indicators, which add up to a constant."""
        return max(int(self.Y.any(axis=0).sum()) - self.has_hinge, 1)

    def shuffled(self) -> Array:
        """Return a shuffle of the points, which is the same for every order of the user's rows."""
        return np.random.RandomState(0).permutation(len(self))

    def take(self, index: Array) -> Self:
        """Return the training set of some points, in a time that does not grow with the others."""
        rows = self.rows
        chosen, places = rows.of_points(index)
        rows = Rows(places, rows.Y[chosen], rows.weight[chosen], rows.leaving[chosen])
        return replace(
            self,
            points=self.points[index],
            Y=self.Y[index],
            mass=self.mass[index],
            free_side=self.free_side[index],
            rows=rows,
        )

    def centered(self) -> tuple[Self, Array]:
        """Return the training set with targets of mean zero, and their mean as it was."""
        mean = np.average(self.Y, axis=0, weights=self.mass).astype(np.float32)
        return replace(self, Y=self.Y - mean, rows=replace(self.rows, Y=self.rows.Y - mean)), mean
