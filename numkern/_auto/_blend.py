"""The fitted model in standardised units: a sum of kernel machines on the training points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._blocks import total
from .._operators import map_blocks
from .._state import Record, check_fields, require
from .._typing import Array
from ..backends import Backend, to_host
from ._kernel import Against, LearnedKernel
from ._members import Member
from ._views import Views

_NEIGHBOURS = 3  # that tell how thin the data is; with 1, a repeat of a noisy row would seem safe
_LEAST_NOISE = 1e-4  # of the kernel's variance, so that the spread is never zero


@dataclass(frozen=True)
class Blend:
    """The last kernel is the evidence member's. The coefficients include the members' shares.

    It predicts in float64, so that a row's result does not depend on the rest of its batch.
    """

    views: Views
    points: Array
    kernels: tuple[LearnedKernel, ...]
    coefficients: Array  # (members, points, targets)

    @classmethod
    def of(cls, views: Views, points: Array, members: Sequence[Member], shares: Array) -> Self:
        """Return the members' weighted sum. One of no share is dropped, unless it is the last."""
        used = [*np.flatnonzero(shares[:-1]), len(shares) - 1]
        coefficients = np.array(
            [shares[k] * members[k].fit.coefficients.astype(float) for k in used]
        )
        return cls(views, points, tuple(members[k].kernel for k in used), coefficients)

    def values(self, backend: Backend) -> Callable[[Array], Array]:
        """Return the map from points to their predicted targets."""
        reference = self.points.astype(float)
        kernels = [Against(kernel, reference, backend) for kernel in self.kernels]
        coefficients = backend.put(self.coefficients)
        constant = self.coefficients.sum(axis=(0, 1))

        def task(points: Array) -> Array:
            points = points.astype(float)
            return total(
                kernel.terms_sum(points) @ coefficients[k] for k, kernel in enumerate(kernels)
            )

        return lambda points: constant + map_blocks(task, points, len(reference), backend)

    def spreads(self, backend: Backend, skip: int = 0) -> Callable[[Array], Array]:
        """Return the map from points to the size that their errors should have, up to a factor.

        Its square is the noise plus the kernel's variogram at the nearest training points, after
        the first `skip`. That follows the predictive deviation, and needs no factor of K.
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
        """Return the fields to save."""
        return {
            "views": self.views.state(),
            "points": self.points,
            "kernels": [kernel.state() for kernel in self.kernels],
            "coefficients": self.coefficients,
        }

    @classmethod
    def restore(cls, saved: Record, encoded: int, targets: int) -> Self:
        """Undo `state`, for that many encoded columns and targets."""
        sizes = {"views": 2, "targets": targets, "members": len(saved["kernels"])}
        views = Views.restore(saved["views"], encoded, sizes)
        fields = {
            "points": "real points views columns",
            "coefficients": "real members points targets",
        }
        check_fields(saved, fields, sizes)
        require(sizes["points"] > 1, "points")
        kernels = tuple(
            LearnedKernel.restore(kernel, sizes["columns"]) for kernel in saved["kernels"]
        )
        return cls(views, saved["points"], kernels, saved["coefficients"])
