"""A sum of kernel machines on the same points, in standardised units."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from .._blocks import blocks, total
from .._memory import FLOAT, usable_memory
from .._operators import map_blocks
from .._state import Record, Registry, check_fields, require
from .._typing import Array
from ..backends import Backend, to_host
from ._kernel import Against, LearnedKernel

MODELS = Registry()

_NEIGHBOURS = 3  # that tell how thin the data is; with 1, a repeat of a noisy row would seem safe
_LEAST_NOISE = 1e-4  # of the kernel's variance, so that the spread is never zero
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
    """Implements `Model`, in float64, so that a row's result does not depend on its batch."""

    points: Array
    kernels: tuple[LearnedKernel, ...]
    coefficients: Array  # (kernels, points, targets)

    def values(self, backend: Backend) -> Callable[[Array], Array]:
        if len(parts := self._parts(backend)) > 1:
            return lambda points: total(part.values(backend)(points) for part in parts)
        reference = self.points.astype(float)
        kernels = [Against(kernel, reference, backend) for kernel in self.kernels]
        coefficients = backend.put(self.coefficients, float)
        constant = self.coefficients.sum(axis=(0, 1), dtype=float)

        def task(points: Array) -> Array:
            points = points.astype(float)
            return total(
                kernel.terms_sum(points) @ coefficients[k] for k, kernel in enumerate(kernels)
            )

        return lambda points: constant + map_blocks(task, points, len(reference), backend)

    def spreads(self, backend: Backend, skip: int = 0) -> Callable[[Array], Array]:
        """A spread's square is the noise plus the last kernel's variogram at the nearest points.

        That follows the predictive deviation, and needs no factor of K.
        """
        kernel = self.kernels[-1]
        terms_sum = self._last_terms(backend)
        count = min(_NEIGHBOURS + skip, len(self.points))
        noise = kernel.ridge + _LEAST_NOISE * kernel.variance

        def task(points: Array) -> Array:
            K = terms_sum(points.astype(float))
            nearest = np.sort(np.partition(K, -count, axis=1)[:, -count:], axis=1)
            closeness = nearest[:, : count - skip].sum(axis=1) / _NEIGHBOURS
            return np.sqrt(noise + np.maximum(kernel.variance - closeness, 0))

        return lambda points: map_blocks(task, points, len(self.points), backend)

    def _last_terms(self, backend: Backend) -> Callable[[Array], Array]:
        """Return the map from points to the last kernel's `Against.terms_sum`, on the host."""
        if len(parts := self._parts(backend)) > 1:
            return lambda points: np.hstack([part._last_terms(backend)(points) for part in parts])
        against = Against(self.kernels[-1], self.points.astype(float), backend)
        return lambda points: to_host(against.terms_sum(points))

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
