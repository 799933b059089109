"""The inner product of a block of features, which can stand for any kernel."""

from dataclasses import dataclass, replace
from math import sqrt
from typing import ClassVar, Self

import numpy as np

from .._state import Record, check_fields, require
from .._typing import Array
from ..backends import Backend, Distance, namespace
from ._layout import Layout
from ._term import AMPLITUDE_PRIOR, FIRST_AMPLITUDE, TERMS, Prior
from ._training import TrainingSet


@TERMS.tagged("linear")
@dataclass(frozen=True)
class LinearTerm:
    """amplitude·⟨φ, φ′⟩, for the features φ of one block. Implements `TunableTerm`."""

    layout: Layout
    block: int
    amplitude: float = FIRST_AMPLITUDE

    is_local: ClassVar[bool] = False

    @classmethod
    def starts(cls, data: TrainingSet) -> list[Self]:
        return [cls(data.layout, block) for block in range(len(data.layout.blocks))]

    def columns(self, points: Array) -> Array:
        features = sqrt(self.amplitude) * points[..., self.layout.blocks[self.block]]
        columns: Array = namespace(points).ascontiguousarray(features.mT)
        return columns

    def fill(self, A: Array, B: Array, out: Array, backend: Backend, lower: bool = False) -> None:
        backend.xp.matmul(A.mT, B, out=out)

    def relevance(self) -> Array:
        rates = np.zeros(self.layout.width)
        rates[self.layout.blocks[self.block]] = sqrt(self.amplitude)
        return rates

    def priors(self) -> list[Prior]:
        return [AMPLITUDE_PRIOR]

    def moved(self, factors: Array) -> Self:
        return replace(self, amplitude=float(self.amplitude * factors[0]))

    def slopes(self, A: Array, K: Array, M: Array, U: Array, backend: Backend) -> Array:
        # The last of these sums is the plain one, whatever the coordinates are.
        one_coordinate = backend.xp.ascontiguousarray(A[:, :1])
        return backend.decay_sums(one_coordinate, Distance(True, np.empty(0)), K, M, U)[-1:]

    def state(self) -> Record:
        return {"block": self.block, "amplitude": self.amplitude}

    @classmethod
    def restore(cls, saved: Record, layout: Layout) -> Self:
        """Undo `state`."""
        check_fields(saved, {"block": "index", "amplitude": "real"}, {})
        require(saved["block"] < len(layout.blocks) and saved["amplitude"] > 0, "block")
        return cls(layout, saved["block"], saved["amplitude"])
