"""The terms that carry a prediction past the last date."""

from dataclasses import dataclass, replace
from math import sqrt
from typing import ClassVar, Self

import numpy as np

from .._state import Record, check_fields, require
from .._typing import Array
from ..backends import Backend, Distance, namespace
from ._layout import Layout
from ._stationary import StationaryTerm
from ._term import AMPLITUDE_PRIOR, TERMS, Prior, TunableTerm
from ._training import TrainingSet

_FIRST_SLOPE = 0.3  # the amplitudes, in variances of the target
_FIRST_LEVEL = 0.05
_LEVEL_SCALE = 1.0  # so that a level is forgotten within about a third of the dates


def time_terms(data: TrainingSet) -> list[TunableTerm]:
    """Return a trend, a level that wanders, and a pattern that is the same at all times.

    The last holds the seasons, since a date's places in the year, the week and the day are numbers
    of their own. Every other term forgets them as time goes on.
    """
    if data.time is None:
        return []
    is_time = np.arange(data.layout.numbers) == data.time
    rough = StationaryTerm.starts(data)[-1]
    timeless = replace(rough, scales=rough.scales * ~is_time)
    scales = np.float32(_LEVEL_SCALE) * is_time
    level = replace(rough, scales=scales, mismatch=0 * rough.mismatch, amplitude=_FIRST_LEVEL)
    return [SlopeTerm(data.layout, data.time), level, timeless]


@TERMS.tagged("slope")
@dataclass(frozen=True)
class SlopeTerm:
    """amplitude·x·x′, for one smooth number x. Implements `TunableTerm`."""

    layout: Layout
    column: int
    amplitude: float = _FIRST_SLOPE

    is_local: ClassVar[bool] = False

    def columns(self, points: Array) -> Array:
        scaled = sqrt(self.amplitude) * points[..., None, :, self.column]
        columns: Array = namespace(points).ascontiguousarray(scaled)
        return columns

    def fill(self, A: Array, B: Array, out: Array, backend: Backend, lower: bool = False) -> None:
        backend.xp.matmul(A.mT, B, out=out)

    def relevance(self) -> Array:
        return np.asarray(sqrt(self.amplitude) * (np.arange(self.layout.width) == self.column))

    def priors(self) -> list[Prior]:
        return [AMPLITUDE_PRIOR]

    def moved(self, factors: Array) -> Self:
        return replace(self, amplitude=float(self.amplitude * factors[0]))

    def slopes(self, A: Array, K: Array, M: Array, U: Array, backend: Backend) -> Array:
        return backend.decay_sums(A, Distance(True, np.empty(0)), K, M, U)[-1:]

    def state(self) -> Record:
        return {"column": self.column, "amplitude": self.amplitude}

    @classmethod
    def restore(cls, saved: Record, layout: Layout) -> Self:
        """Undo `state`."""
        check_fields(saved, {"column": "index", "amplitude": "real"}, {})
        require(saved["column"] < layout.numbers and saved["amplitude"] > 0, "column")
        return cls(layout, saved["column"], saved["amplitude"])
