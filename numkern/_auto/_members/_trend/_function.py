"""A fitted trend: piecewise linear in each number, linear in the features, free in each code."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from ...._gp import Layout
from ...._operators import map_blocks
from ...._state import Record, check_fields, require
from ...._typing import Array
from ....backends import Backend, namespace
from .._member import PREDICTORS

_RAMPS_PER_COLUMN = 64
_BATCH = 2**20  # floats in a task, which repay the Python around it
_COPIES = 6  # of a row of numbers, while its ramps are found


@dataclass(frozen=True)
class Ramps:
    """Each rises from 0 to 1 between two values of a ranked number.

    Those of one number follow each other, and each starts where the last one ends.
    """

    columns: Array
    lows: Array
    highs: Array

    @classmethod
    def spread_over(cls, numbers: Array, priorities: Array, most: int) -> Self:
        """Return at most so many. If they are scarce, `priorities` choose the columns."""
        chosen = np.argsort(-priorities, kind="stable")[:most]
        values = [np.unique(numbers[:, j]).astype(float) for j in chosen]
        gaps = np.array([len(distinct) - 1 for distinct in values], int)
        limit = max(k for k in range(1, _RAMPS_PER_COLUMN + 1) if gaps.clip(max=k).sum() <= most)
        counts = gaps.clip(max=limit)
        knots = [
            distinct[np.linspace(0, len(distinct) - 1, count + 1).round().astype(int)]
            for distinct, count in zip(values, counts, strict=True)
        ]
        lows = np.concatenate([[], *(column[:-1] for column in knots)])
        highs = np.concatenate([[], *(column[1:] for column in knots)])
        return cls(np.repeat(chosen, counts), lows, highs)

    def __len__(self) -> int:
        return len(self.columns)

    def on(self, backend: Backend) -> Self:
        """Return the ramps for numbers that are on a backend's device."""
        return type(self)(*(backend.put(getattr(self, field.name)) for field in fields(self)))

    def fill(self, numbers: Array, out: Array) -> None:
        """Write the value of each ramp."""
        xp = namespace(numbers)
        xp.subtract(xp.take(numbers, self.columns, axis=1), self.lows, out=out)
        out /= self.highs - self.lows
        out.clip(0, 1, out=out)

    def locate(self, numbers: Array) -> tuple[Array, Array]:
        """Return the ramp that each number is on, and its value. Those before it are 1."""
        is_first = np.diff(self.columns, prepend=-1) != 0
        firsts = np.flatnonzero(is_first)
        # With the columns laid end to end on one line, a single search finds all their ramps.
        span = self.highs.max(initial=0) - self.lows.min(initial=0) + 1
        shifts = span * is_first.cumsum()
        ends = np.maximum.reduceat(self.highs, firsts)
        X = np.clip(numbers[:, self.columns[firsts]], self.lows[firsts], ends)
        ramp = np.searchsorted(self.lows + shifts, X + shifts[firsts], "right") - 1
        return ramp, (X - self.lows[ramp]) / (self.highs - self.lows)[ramp]

    def combination(self, coefficients: Array) -> Callable[[Array], Array]:
        """Return the map from numbers to a sum of the ramps, which visits one for each column."""
        is_first = np.diff(self.columns, prepend=-1) != 0
        below = coefficients.cumsum(axis=0) - coefficients
        below -= below[is_first][is_first.cumsum() - 1]

        def task(numbers: Array) -> Array:
            ramp, rise = self.locate(numbers)
            return np.asarray((below[ramp] + rise[..., None] * coefficients[ramp]).sum(axis=1))

        return task


@PREDICTORS.tagged("trend")
@dataclass(frozen=True)
class TrendFunction:
    """Implements `Predictor`, on the host."""

    layout: Layout
    ramps: Ramps
    coefficients: Array  # a row for the intercept, for each ramp, and for each feature
    effects: Array  # a row for each level of each code

    def values(self, training: Array, new: Array, backend: Backend) -> Array:
        layout = self.layout
        intercept, of_ramps, of_features = np.split(self.coefficients, [1, 1 + len(self.ramps)])
        ramps = self.ramps.combination(of_ramps)
        firsts = np.cumsum([0, *layout.levels])[:-1]

        def task(points: Array) -> Array:
            codes = points[:, layout.codes].astype(int)
            effects = (self.effects[firsts + codes] * (codes >= 0)[..., None]).sum(axis=1)
            features = points[:, layout.codes.stop :] @ of_features
            return np.asarray(intercept + ramps(points[:, layout.ranked]) + effects + features)

        width = (layout.numbers + len(layout.levels)) * (_COPIES + 3 * intercept.size)
        return map_blocks(task, new, width, backend.host, _BATCH)

    def state(self) -> Record:
        ramps = {field.name: getattr(self.ramps, field.name) for field in fields(self.ramps)}
        return ramps | {"coefficients": self.coefficients, "effects": self.effects}

    @classmethod
    def restore(cls, saved: Record, layout: Layout, points: int, targets: int) -> Self:
        """Undo `state`."""
        declared = {
            "columns": "index ramps*",
            "lows": "real ramps*",
            "highs": "real ramps*",
            "coefficients": "real terms targets",
            "effects": "real levels* targets",
        }
        terms = 1 + len(saved["columns"]) + sum(layout.block_widths)
        sizes = {"targets": targets, "terms": terms, "levels*": sum(layout.levels)}
        check_fields(saved, declared, sizes)
        require((saved["columns"] < layout.numbers).all(), "columns")
        require((saved["lows"] < saved["highs"]).all(), "highs")
        ramps = Ramps(saved["columns"], saved["lows"], saved["highs"])
        return cls(layout, ramps, saved["coefficients"], saved["effects"])
