"""What trees may ask about a point."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...._gp import Layout
from ...._state import Record
from ...._typing import Array
from ._differences import Differences
from ._levels import FEW_LEVELS, Levels

_LEADING_FEATURES = 16  # of a block; its later ones are each too weak for a threshold


@dataclass(frozen=True)
class Features:
    """In order: the `own_columns` of a point, its differences, and the figures of its levels."""

    layout: Layout
    differences: Differences
    levels: Levels

    @property
    def width(self) -> int:
        return len(own_columns(self.layout)) + len(self.differences) + self.levels.width

    def __call__(self, points: Array) -> Array:
        """Return a row for each feature."""
        own = points[:, own_columns(self.layout)]
        parts = own, self.differences(points[:, self.layout.smooth]), self.levels(points)
        return np.ascontiguousarray(np.hstack(parts, dtype=np.float32).T)

    def state(self) -> Record:
        """Return the fields to save."""
        return self.differences.state() | self.levels.state()

    @classmethod
    def restore(cls, saved: Record, layout: Layout, targets: int) -> Self:
        """Undo `state`."""
        differences = Differences.restore(saved, layout)
        return cls(layout, differences, Levels.restore(saved, layout, targets))


def short_codes(layout: Layout) -> Array:
    """Return the codes that have few levels. They are the first features."""
    return np.flatnonzero(np.array(layout.levels, int) <= FEW_LEVELS)


def own_columns(layout: Layout) -> Array:
    """Return the columns of a point that are features as they are."""
    columns = np.arange(layout.width)
    leading = [columns[block][:_LEADING_FEATURES] for block in layout.blocks]
    codes = columns[layout.codes][short_codes(layout)]
    return np.concatenate([codes, columns[layout.ranked], *leading])
