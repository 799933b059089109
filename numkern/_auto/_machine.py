"""A sum of kernel machines on the same points, in standardised units."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self

from .._state import Record, Registry, check_fields, require
from .._typing import Array
from ..backends import Backend
from ._expansions import batch_spreads, batch_values
from ._kernel import LearnedKernel

MODELS = Registry()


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
        values = batch_values([self.points], self.kernels, self.coefficients[:, None], backend)
        return lambda points: values(points[None])[0]

    def spreads(self, backend: Backend, skip: int = 0) -> Callable[[Array], Array]:
        spreads = batch_spreads([self.points], self.kernels[-1], skip, backend)
        return lambda points: spreads(points[None])[0]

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
