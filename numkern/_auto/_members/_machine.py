"""A kernel machine on all training points."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._blocks import blocks, total
from ..._gp import Layout, LearnedKernel, batch_nearest, batch_values, spreads_from
from ..._memory import FLOAT, usable_memory
from ..._state import Record, check_fields
from ..._typing import Array
from ...backends import Backend
from ._member import PREDICTORS, Neighbourhood

_POINT_COPIES = 4  # in float64 while predicting: as they are, and as the terms map them
_FEWEST_POINTS = 16  # in a part of a machine; fewer would cost more in Python than they save


@PREDICTORS.tagged("machine")
@dataclass(frozen=True)
class Machine:
    """Implements `Guide`."""

    kernel: LearnedKernel
    coefficients: Array  # (points, targets)

    def values(self, training: Array, new: Array, backend: Backend) -> Array:
        parts = self._parts(training, backend)
        return total(
            batch_values(points[None], self.kernel, coefficients[None], new[None], backend)[0]
            for points, coefficients in parts
        )

    def spreads(self, training: Array, new: Array, backend: Backend, skip: int = 0) -> Array:
        nearest = [
            batch_nearest(points[None], self.kernel, skip, new[None], backend)[0]
            for points, _ in self._parts(training, backend)
        ]
        return spreads_from(np.hstack(nearest), self.kernel, skip)

    def neighbourhoods(self, training: Array, new: Array) -> Iterator[Neighbourhood]:
        yield Neighbourhood(np.arange(len(training)), np.arange(len(new)), np.ones(len(new)))

    def _parts(self, training: Array, backend: Backend) -> list[tuple[Array, Array]]:
        """Return the points and their coefficients, in as many parts as memory calls for."""
        point_bytes = FLOAT * (_POINT_COPIES * training.shape[1] + self.coefficients.shape[1])
        size = max(usable_memory(backend.budget) // (backend.workers * point_bytes), _FEWEST_POINTS)
        if size >= len(training):
            return [(backend.keep(training), backend.keep(self.coefficients))]
        return [(training[part], self.coefficients[part]) for part in blocks(len(training), size)]

    def state(self) -> Record:
        return {"kernel": self.kernel.state(), "coefficients": self.coefficients}

    @classmethod
    def restore(cls, saved: Record, layout: Layout, points: int, targets: int) -> Self:
        """Undo `state`."""
        sizes = {"points": points, "targets": targets}
        check_fields(saved, {"coefficients": "real points targets"}, sizes)
        return cls(LearnedKernel.restore(saved["kernel"], layout), saved["coefficients"])
