"""A fitted linear model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...._gp import Layout
from ...._operators import map_blocks
from ...._state import Record, check_fields
from ...._typing import Array
from ....backends import Backend
from .._member import PREDICTORS

_COPIES = 4  # of a row of numbers, while they are straightened


@PREDICTORS.tagged("linear")
@dataclass(frozen=True)
class LinearFunction:
    """Implements `Predictor`, on the host."""

    layout: Layout
    intercept: Array
    coefficients: Array  # (numbers, targets)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Return the function that has the targets of them all."""
        intercept = np.concatenate([part.intercept for part in parts])
        return cls(parts[0].layout, intercept, np.hstack([part.coefficients for part in parts]))

    def values(self, training: Array, new: Array, backend: Backend) -> Array:
        def task(points: Array) -> Array:
            return np.asarray(self.intercept + self.layout.straight(points) @ self.coefficients)

        return map_blocks(task, new, _COPIES * self.layout.numbers, backend.host)

    def state(self) -> Record:
        return {"intercept": self.intercept, "coefficients": self.coefficients}

    @classmethod
    def restore(cls, saved: Record, layout: Layout, points: int, targets: int) -> Self:
        """Undo `state`."""
        declared = {"intercept": "real targets", "coefficients": "real numbers targets"}
        check_fields(saved, declared, {"numbers": layout.numbers, "targets": targets})
        return cls(layout, saved["intercept"], saved["coefficients"])
