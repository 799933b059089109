"""The training set, merged. A point is a distinct x, and a row is a distinct (x, y)."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._inputs import distinct_rows
from .._typing import Array

# In a design of at most this many points, of this many values a column, repeats are observations.
_FEW_POINTS = 32
_FEW_VALUES = 10
_LIGHT_ROWS = 0.1  # this quantile of the weights is taken for that of a single observation
_WEIGHT_RANGE = 1e9  # either side of the typical weight, which keeps the noise within float32


@dataclass(frozen=True)
class Rows:
    """The distinct rows, sorted, and so grouped by their point."""

    point: Array
    Y: Array
    weight: Array  # typically 1
    #: The share of its point's weight that is left out, when a row is held out.
    leaving: Array

    @classmethod
    def merge(cls, X: Array, Y: Array, weights: Array) -> tuple[Array, Self]:
        """Return the distinct rows of X, and the rows.

        Copies of a row are held out together, as each would give away the others. But where a
        point has several targets, or the design is tiny and discrete, they are observations.
        """
        kept, weights = distinct_rows(np.hstack([X, Y]), np.zeros(len(X), int), weights)
        X = X[kept]
        is_first = np.append(True, (X[1:] != X[:-1]).any(axis=1))
        point = is_first.cumsum() - 1
        X = X[is_first]
        light, typical = np.quantile(weights, [_LIGHT_ROWS, 0.5], method="lower")
        if X.shape[1] <= len(X) <= _FEW_POINTS and all(len(set(x)) <= _FEW_VALUES for x in X.T):
            held_out = np.minimum(weights, 1)
            typical = min(typical, 1)
        else:
            has_several = np.bincount(point)[point] > 1
            held_out = np.where(has_several, np.minimum(weights, light), weights)
        leaving = held_out / np.bincount(point, weights)[point]
        relative = np.clip(weights / typical, 1 / _WEIGHT_RANGE, _WEIGHT_RANGE)
        # Rounded, so that the weights' scale leaves no trace.
        return X, cls(point, Y[kept], relative.astype(np.float32).astype(float), leaving)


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
    def of(cls, points: Array, rows: Rows, classes: bool) -> Self:
        """Join points and standardised rows, whose targets may be indicators of `classes`."""
        mass = np.bincount(rows.point, rows.weight)
        starts = np.flatnonzero(np.diff(rows.point, prepend=-1))
        Y = np.add.reduceat(rows.weight[:, None] * rows.Y, starts) / mass[:, None]
        has_one_class = classes & (np.bincount(rows.point) == 1)
        free_side = np.sign(Y) * has_one_class[:, None]
        return cls(points, Y.astype(np.float32), mass, free_side, rows)

    def __len__(self) -> int:
        return len(self.points)

    @property
    def has_hinge(self) -> bool:
        return bool(self.free_side.any())

    def shuffled(self) -> Array:
        """Return a shuffle of the points, which is the same for every order of the user's rows."""
        return np.random.RandomState(0).permutation(len(self))

    def subset(self, is_kept: Array) -> Self:
        """Return the training set of some points."""
        chosen = is_kept[self.rows.point]
        rows = Rows(
            (is_kept.cumsum() - 1)[self.rows.point[chosen]],
            self.rows.Y[chosen],
            self.rows.weight[chosen],
            self.rows.leaving[chosen],
        )
        return replace(
            self,
            points=self.points[is_kept],
            Y=self.Y[is_kept],
            mass=self.mass[is_kept],
            free_side=self.free_side[is_kept],
            rows=rows,
        )
