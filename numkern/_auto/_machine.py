"""A sum of kernel machines on the same points, in standardised units."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from .._blocks import blocks, total
from .._memory import FLOAT, usable_memory
from .._state import Record, Registry, check_fields, require
from .._typing import Array
from ..backends import Backend
from ._expansions import batch_nearest, batch_values, spreads_from
from ._kernel import LearnedKernel

MODELS = Registry()

_POINT_COPIES = 4  # of a view while predicting, beside one for each term: both, and a term's making
_FEWEST_POINTS = 16  # in a part of a machine; fewer would cost more in Python than they save


class Model(Protocol):
    """What a fit leaves. Its class is in `MODELS`, and has `restore`."""

    def values(self, backend: Backend) -> Callable[[Array], Array]:
        """Return the map from points to their predicted targets."""

    def spreads(self, backend: Backend, skip: int = 0) -> Callable[[Array], Array]:
        """Return the map from points to the size that their errors should have, up to a factor.

        It leaves out the `skip` nearest training points.
        """

    def state(self) -> Record:
        """Return the fields to save."""


@MODELS.tagged("exact")
@dataclass(frozen=True)
class Machine:
    """Implements `Model`. The last kernel gives the spreads."""

    points: Array
    kernels: tuple[LearnedKernel, ...]
    coefficients: Array  # (kernels, points, targets)

    def values(self, backend: Backend) -> Callable[[Array], Array]:
        if len(parts := self._parts(backend)) > 1:
            return lambda points: total(part.values(backend)(points) for part in parts)
        own = backend.keep(self.points)[None]
        coefficients = backend.keep(self.coefficients)[:, None]
        values = batch_values(own, self.kernels, coefficients, backend)
        return lambda points: values(points[None])[0]

    def spreads(self, backend: Backend, skip: int = 0) -> Callable[[Array], Array]:
        nearest = self._nearest(backend, skip)
        return lambda points: spreads_from(nearest(points), self.kernels[-1], skip)

    def _nearest(self, backend: Backend, skip: int) -> Callable[[Array], Array]:
        if len(parts := self._parts(backend)) > 1:
            return lambda points: np.hstack([p._nearest(backend, skip)(points) for p in parts])
        nearest = batch_nearest(backend.keep(self.points)[None], self.kernels[-1], skip, backend)
        return lambda points: nearest(points[None])[0]

    def _parts(self, backend: Backend) -> list["Machine"]:
        """Return machines that add up to this one, each of which a thread can prepare."""
        count, _, columns = self.points.shape
        copies = _POINT_COPIES + sum(len(kernel.terms) for kernel in self.kernels)
        point_bytes = FLOAT * (copies * columns + self.coefficients[:, 0].size)
        size = max(usable_memory(backend.budget) // (backend.workers * point_bytes), _FEWEST_POINTS)
        if size >= count:
            return [self]
        parts = blocks(count, size)
        return [Machine(self.points[s], self.kernels, self.coefficients[:, s]) for s in parts]

    def state(self) -> Record:
        return {
            "points": self.points,
            "kernels": [kernel.state() for kernel in self.kernels],
            "coefficients": self.coefficients,
        }

    @classmethod
    def restore(cls, saved: Record, columns: int, targets: int) -> Self:
        """Undo `state`, for that many columns and targets."""
        sizes = {"views": 2, "columns": columns, "targets": targets}
        fields = {
            "points": "real points views columns",
            "coefficients": "real kernels points targets",
        }
        check_fields(saved, fields, sizes)
        require(sizes["kernels"] == len(saved["kernels"]), "kernels")
        kernels = tuple(LearnedKernel.restore(kernel, columns) for kernel in saved["kernels"])
        return cls(saved["points"], kernels, saved["coefficients"])
