"""Telling from some of its columns whether a new point belongs to a known group."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._blocks import blocks
from .._digests import find_sorted, row_digests
from .._state import Record, check_fields, require
from .._typing import Array

#: Of a grid on which values count as equal, in deviations. Codes are whole, so they are exact.
FINEST_STEP = 2.0**-12
_BLOCK_VALUES = 2**15


@dataclass(frozen=True)
class GroupKey:
    """Points are of one group if some columns agree on a grid. `keys` are the training groups'."""

    columns: Array
    step: float
    keys: Array

    @classmethod
    def of(cls, points: Array, columns: Array, step: float = FINEST_STEP) -> Self:
        """Return the key that these columns make."""
        return cls(columns, step, np.unique(_keys(points, columns, step)))

    @classmethod
    def for_groups(cls, points: Array, columns: Array, groups: Array) -> Self | None:
        """Return the key of given groups, if one of the `columns` has a value for each of them."""
        _, first, group = np.unique(groups, return_index=True, return_inverse=True)
        constant = [j for j in columns if np.array_equal(points[:, j], points[first, j][group])]
        if all(len(np.unique(points[first, j])) < len(first) for j in constant):
            return None
        return cls.of(points, np.array(constant))

    def groups(self, points: Array) -> Array:
        """Return each point's group, or −1 if that is a new one."""
        is_known, places = find_sorted(self.keys, _keys(points, self.columns, self.step))
        return np.where(is_known, places, -1)

    def state(self) -> Record:
        """Return the fields to save."""
        return {"columns": self.columns, "step": self.step, "keys": self.keys}

    @classmethod
    def restore(cls, saved: Record, width: int) -> Self:
        """Undo `state`, for points of that width."""
        declared = {"columns": "index columns", "step": "real", "keys": "digest groups"}
        check_fields(saved, declared, {})
        require(saved["columns"].max() < width, "columns")
        require(saved["step"] > 0, "step")
        return cls(**{name: saved[name] for name in declared})


def on_grid(X: Array, step: float) -> Array:
    """Return values as whole numbers of steps."""
    return np.round(X.astype(float) / step)


def _keys(points: Array, columns: Array, step: float) -> Array:
    parts = blocks(len(points), max(_BLOCK_VALUES // len(columns), 1))
    return np.concatenate([row_digests(on_grid(points[part, columns], step)) for part in parts])
