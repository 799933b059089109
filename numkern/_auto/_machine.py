"""A sum of kernel machines on the same points, in standardised units."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from .._blocks import total
from .._operators import map_blocks
from .._state import Record, Registry, check_fields, require
from .._typing import Array
from ..backends import Backend, to_host
from ._kernel import Against, LearnedKernel

MODELS = Registry()

_NEIGHBOURS = 3  # that tell how thin the data is; with 1, a repeat of a noisy row would seem safe
_LEAST_NOISE = 1e-4  # of the kernel's variance, so that the spread is never zero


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
        against = Against(kernel, self.points.astype(float), backend)
        count = min(_NEIGHBOURS + skip, len(self.points))
        noise = kernel.ridge + _LEAST_NOISE * kernel.variance

        def task(points: Array) -> Array:
            K = to_host(against.terms_sum(points.astype(float)))
            nearest = np.sort(np.partition(K, -count, axis=1)[:, -count:], axis=1)
            closeness = nearest[:, : count - skip].sum(axis=1) / _NEIGHBOURS
            return np.sqrt(noise + np.maximum(kernel.variance - closeness, 0))

        return lambda points: map_blocks(task, points, len(self.points), backend)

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
