"""What the columns of a point are."""

from dataclasses import dataclass, field
from itertools import accumulate, pairwise

import numpy as np

from .._typing import Array

_LEADING_FEATURES = 8  # of a block, which stand for all where only nearness is asked
_MOST_BEND = 0.2  # that is undone, which a number has at half of the clip's size
# A code is placed on two circles, at these angles times its value. They are unrelated fractions of
# a turn, so that no two codes are near on both.
_ANGLES = 2 * np.pi * np.array([0.7548776662466927, 0.5698402909980532])


@dataclass(frozen=True)
class Layout:
    """A point is a row of float32, in four parts.

    They are its numbers in a smooth scaling, the same in a ranked one, its codes, and some blocks
    of features. Codes count from 0, and −1 is a level that training has not seen. Each block has a
    total variance of about 1, in falling order.
    """

    numbers: int
    levels: tuple[int, ...] = ()  # of each code
    block_widths: tuple[int, ...] = ()
    #: The size that each smooth number nears but never reaches, if they are clipped.
    ceilings: tuple[float, ...] = field(default=(), repr=False)

    @property
    def smooth(self) -> slice:
        return slice(0, self.numbers)

    @property
    def ranked(self) -> slice:
        return slice(self.numbers, 2 * self.numbers)

    @property
    def codes(self) -> slice:
        return slice(self.ranked.stop, self.ranked.stop + len(self.levels))

    @property
    def blocks(self) -> list[slice]:
        ends = accumulate(self.block_widths, initial=self.codes.stop)
        return [slice(start, stop) for start, stop in pairwise(ends)]

    @property
    def width(self) -> int:
        return self.codes.stop + sum(self.block_widths)

    @property
    def identifying(self) -> Array:
        """The columns that tell points apart, without those that repeat the others."""
        return np.asarray(np.r_[self.smooth, self.codes, self._leading])

    @property
    def coordinate_columns(self) -> Array:
        """The column from which each of the `coordinates` comes."""
        on_circles = np.tile(np.r_[self.codes], 2 * len(_ANGLES))
        return np.asarray(np.r_[: self.codes.start, on_circles, self._leading])

    def coordinates(self, points: Array) -> Array:
        """Return points in a space where nearness is Euclidean. Unequal codes are about 1 apart."""
        if self.width == self.codes.start:
            return points
        angles = np.hstack([angle * points[:, self.codes].astype(float) for angle in _ANGLES])
        parts = points[:, : self.codes.start], np.cos(angles) / 2, np.sin(angles) / 2
        return np.hstack([*parts, points[:, self._leading]], dtype=np.float32)

    def straight(self, points: Array) -> Array:
        """Return the smooth numbers in float64, with their soft clip undone but for outliers.

        Its slight bend is larger than all that a spectrum has to say.
        """
        smooth = points[:, self.smooth].astype(float)
        if self.ceilings:
            smooth /= np.sqrt(1 - np.minimum((smooth / self.ceilings) ** 2, _MOST_BEND))
        return smooth

    @property
    def _leading(self) -> Array:
        return np.array([j for block in self.blocks for j in np.r_[block][:_LEADING_FEATURES]], int)
