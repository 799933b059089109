"""The fitted model of a large table: a trend, plus a weighted mean of the cells near a point."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._blocks import blocks, stack_rows
from ..._state import Record, check_fields, require
from ..._typing import Array
from ...backends import Backend
from .._kernel import LearnedKernel
from .._machine import MODELS, Machine
from ._tree import CellTree, Visit
from ._trend import Trend


@MODELS.tagged("cells")
@dataclass(frozen=True)
class Patchwork:
    """Implements `Model`. Cell k has the entries from ``starts[k]`` to ``starts[k + 1]``."""

    points: Array
    kernel: LearnedKernel
    trend: Trend
    tree: CellTree
    starts: Array
    members: Array  # for each entry, its point
    coefficients: Array  # for each entry
    means: Array  # for each cell

    def values(self, backend: Backend) -> Callable[[Array], Array]:
        def in_cell(cell: int, points: Array) -> Array:
            return np.asarray(self.means[cell] + self._machine(cell).values(backend)(points))

        def task(points: Array) -> Array:
            parts = blocks(len(points), backend.host.tile_rows(len(self.trend.coefficients)))
            trend = stack_rows((self.trend(points[part]) for part in parts), len(points))
            return np.asarray(trend + self._mean(in_cell, points, trend.shape[1], backend))

        return task

    def spreads(self, backend: Backend, skip: int = 0) -> Callable[[Array], Array]:
        def in_cell(cell: int, points: Array) -> Array:
            return self._machine(cell).spreads(backend, skip)(points)[:, None]

        return lambda points: self._mean(in_cell, points, 1, backend)[:, 0]

    def _machine(self, cell: int) -> Machine:
        entries = slice(*self.starts[cell : cell + 2])
        points = self.points[self.members[entries]]
        return Machine(points, (self.kernel,), self.coefficients[None, entries])

    def _mean(
        self, in_cell: Callable[[int, Array], Array], points: Array, width: int, backend: Backend
    ) -> Array:
        def task(visit: Visit) -> tuple[Visit, Array]:
            return visit, in_cell(visit.cell, points[visit.points])

        mean = WeightedMean(len(points), width)
        for visit, values in backend.map(task, self.tree.visits(points), nested=True):
            mean.add(visit.points, self.tree.weights(visit), values)
        return mean.result()

    def state(self) -> Record:
        parts = {name: getattr(self, name).state() for name in ("kernel", "trend", "tree")}
        return parts | {name: getattr(self, name) for name in _ARRAYS}

    @classmethod
    def restore(cls, saved: Record, columns: int, targets: int) -> Self:
        """Undo `state`, for that many columns and targets."""
        sizes = {"views": 2, "columns": columns, "targets": targets}
        check_fields(saved, _ARRAYS, sizes)
        starts = saved["starts"]
        require(len(starts) == sizes["cells"] + 1 and (np.diff(starts) > 0).all(), "starts")
        require(starts[-1] == sizes["entries"], "starts")
        require(saved["members"].max() < sizes["points"], "members")
        return cls(
            kernel=LearnedKernel.restore(saved["kernel"], columns),
            trend=Trend.restore(saved["trend"], columns, targets),
            tree=CellTree.restore(saved["tree"], columns, sizes["cells"]),
            **{name: saved[name] for name in _ARRAYS},
        )


_ARRAYS = {
    "points": "real points views columns",
    "starts": "index bounds",
    "members": "index entries",
    "coefficients": "real entries targets",
    "means": "real cells targets",
}


class WeightedMean:
    """For each of some rows, the mean of what the cells say of it; 0 where none says anything."""

    def __init__(self, rows: int, width: int) -> None:
        self._sums = np.zeros((rows, width))
        self._weights = np.zeros((rows, 1))

    def add(self, rows: Array, weights: Array, values: Array) -> None:
        """Count one cell's values for some distinct rows."""
        self._sums[rows] += weights[:, None] * values
        self._weights[rows] += weights[:, None]

    def result(self) -> Array:
        """Return the means."""
        return np.asarray(self._sums / np.where(self._weights > 0, self._weights, 1))
