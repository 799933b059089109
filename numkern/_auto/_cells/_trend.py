"""A model of the whole table: a sum of piecewise linear functions, each of one column.

It pools what no cell has enough rows to see, such as the effect of one rare value.
"""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from ..._state import Record, check_fields, require
from ..._typing import Array
from ...backends import Backend, namespace
from .._table import RANKED

_RAMPS_PER_COLUMN = 64


@dataclass(frozen=True)
class Trend:
    """Each ramp rises from 0 to 1 between two values of a column of the ranked view."""

    columns: Array
    lows: Array
    highs: Array
    coefficients: Array  # a row for the intercept, and one for each ramp

    @classmethod
    def of_ramps(cls, points: Array, priorities: Array, most: int) -> Self:
        """Return a trend without coefficients. If ramps are scarce, `priorities` choose columns."""
        chosen = np.argsort(-priorities, kind="stable")[:most]
        values = [np.unique(points[:, RANKED, j]).astype(float) for j in chosen]
        gaps = np.array([len(distinct) - 1 for distinct in values])
        limit = max(k for k in range(1, _RAMPS_PER_COLUMN + 1) if gaps.clip(max=k).sum() <= most)
        counts = gaps.clip(max=limit)
        knots = [
            distinct[np.linspace(0, len(distinct) - 1, count + 1).round().astype(int)]
            for distinct, count in zip(values, counts, strict=True)
        ]
        lows = np.concatenate([column[:-1] for column in knots])
        highs = np.concatenate([column[1:] for column in knots])
        return cls(np.repeat(chosen, counts), lows, highs, np.empty(0))

    def on(self, backend: Backend) -> Self:
        """Return the trend for points that are on a backend's device."""
        return type(self)(*(backend.keep(getattr(self, field.name)) for field in fields(self)))

    def design(self, points: Array) -> Array:
        """Return a column of ones and the ramps."""
        xp = namespace(points)
        B: Array = xp.ones((len(points), 1 + len(self.columns)))
        ramps = B[:, 1:]
        xp.subtract(xp.take(points[:, RANKED], self.columns, axis=1), self.lows, out=ramps)
        ramps /= self.highs - self.lows
        return B.clip(0, 1, out=B)

    def __call__(self, points: Array) -> Array:
        """Return the trend's values."""
        values: Array = self.design(points) @ self.coefficients
        return values

    def state(self) -> Record:
        """Return the fields to save."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def restore(cls, saved: Record, columns: int, targets: int) -> Self:
        """Undo `state`, for that many columns and targets."""
        declared = {
            "columns": "index ramps",
            "lows": "real ramps",
            "highs": "real ramps",
            "coefficients": "real terms targets",
        }
        check_fields(saved, declared, {"targets": targets, "terms": len(saved["columns"]) + 1})
        require(saved["columns"].max() < columns, "columns")
        require((saved["lows"] < saved["highs"]).all(), "highs")
        return cls(**{name: saved[name] for name in declared})
