"""A Gaussian term after a linear map, which can mix the columns."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from .._state import Record, check_fields, require
from .._typing import Array
from ..backends import Backend, Distance, namespace, to_device_of
from ._layout import Layout
from ._stationary import INDICATOR_STEP
from ._term import TERMS
from ._training import TrainingSet

_MOST_INDICATORS = 512  # the map is quadratic in them
_SQUARED = Distance(True, np.empty(0))


@TERMS.tagged("projected")
@dataclass(frozen=True)
class ProjectedTerm:
    """amplitude·exp(−‖(x − x′)·metric‖²). Implements `Term`.

    x holds the smooth numbers, and an indicator for each pair of a code and one of its levels.
    """

    layout: Layout
    codes: Array
    levels: Array
    metric: Array  # in float32
    amplitude: float = 1.0

    is_local: ClassVar[bool] = True

    @classmethod
    def unmapped(cls, data: TrainingSet) -> Self:
        """Return a term with the commonest levels that some points share, and no metric yet."""
        codes = data.points[:, data.layout.codes].astype(int)
        most = max(data.layout.levels, default=1)
        pairs, counts = np.unique(codes + most * np.arange(codes.shape[1]), return_counts=True)
        commonest = np.argsort(-counts, kind="stable")[:_MOST_INDICATORS]
        shared = np.sort(commonest[counts[commonest] > 1])
        return cls(data.layout, *np.divmod(pairs[shared], most), np.empty(0))

    def inputs(self, points: Array) -> Array:
        """Return x, in the points' precision and on their device."""
        xp = namespace(points)
        numbers = points[..., self.layout.smooth]
        if not len(self.codes):
            return numbers
        codes = xp.take(points[..., self.layout.codes], to_device_of(self.codes, points), axis=-1)
        indicators = (codes == to_device_of(self.levels, points)).astype(points.dtype)
        inputs: Array = xp.concatenate([numbers, INDICATOR_STEP * indicators], axis=-1)
        return inputs

    def columns(self, points: Array) -> Array:
        mapped = self.inputs(points) @ to_device_of(self.metric, points)
        columns: Array = namespace(points).ascontiguousarray(mapped.mT)
        return columns

    def fill(self, A: Array, B: Array, out: Array, backend: Backend, lower: bool = False) -> None:
        backend.decay(A, B, _SQUARED, self.amplitude, out, lower)

    def relevance(self) -> Array:
        sources = np.r_[self.layout.smooth, self.layout.codes.start + self.codes]
        squares = np.bincount(sources, (self.metric**2).sum(axis=1), self.layout.width)
        return np.asarray(np.sqrt(self.amplitude * squares))

    def state(self) -> Record:
        return {name: getattr(self, name) for name in _FIELDS}

    @classmethod
    def restore(cls, saved: Record, layout: Layout) -> Self:
        """Undo `state`."""
        check_fields(saved, _FIELDS, {"inputs": layout.numbers + len(saved["codes"])})
        require((saved["codes"] < len(layout.levels)).all(), "codes")
        return cls(layout, **{name: saved[name] for name in _FIELDS})


_FIELDS = {
    "codes": "index indicators*",
    "levels": "index indicators*",
    "metric": "real inputs directions",
    "amplitude": "real",
}
