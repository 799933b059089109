"""The points that a process is conditioned on."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._typing import Array
from ._layout import Layout


@dataclass(frozen=True)
class TrainingSet:
    """Distinct points, with their mean standardised targets in float32.

    Held-out predictions have the shape (ways, points, targets). The first way holds each of the
    `groups` out whole, and the last each point alone. Without groups those are one way.
    """

    points: Array
    layout: Layout
    Y: Array
    mass: Array  # a point's weight, which is typically 1
    #: Like Y: ±1 where overshooting the target that way costs nothing under the hinge, or else 0.
    free_side: Array
    groups: Array | None = None
    time: int | None = None  # the number that is a date, beyond which predictions will be asked

    def __len__(self) -> int:
        return len(self.points)

    @property
    def units(self) -> list[Array]:
        """For each way of holding out, a number for each point; equal ones leave together."""
        alone = np.arange(len(self))
        return [alone] if self.groups is None else [self.groups, alone]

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
        """Return the training set of some points."""
        return replace(
            self,
            points=self.points[index],
            Y=self.Y[index],
            mass=self.mass[index],
            free_side=self.free_side[index],
            groups=None if self.groups is None else self.groups[index],
        )

    def centered(self) -> tuple[Self, Array]:
        """Return the training set with targets of mean zero, and their mean as it was."""
        mean = np.average(self.Y, axis=0, weights=self.mass).astype(np.float32)
        return replace(self, Y=self.Y - mean), mean
