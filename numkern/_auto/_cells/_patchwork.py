"""The fitted model of a large table: a trend, plus a weighted mean of the cells near a point."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._operators import map_blocks
from ..._state import Record, check_fields, require
from ..._typing import Array
from ...backends import Backend
from .._batches import padded
from .._expansions import batch_nearest, batch_values, spreads_from
from .._kernel import LearnedKernel
from .._machine import MODELS
from ._tree import CellTree, Visit
from ._trend import Trend

_POINT_COPIES = 2  # of a batch's points, in float64: as they are, and as the terms map them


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
        trend = self.trend.on(backend)
        terms, targets = self.trend.coefficients.shape

        def in_cells(cells: list[int], new: Array) -> Array:
            coefficients = padded([self.coefficients[self._entries(cell)] for cell in cells])
            values = batch_values(self._points(cells), [self.kernel], coefficients[None], backend)
            return np.asarray(self.means[cells, None] + values(new))

        def task(points: Array) -> Array:
            overall = map_blocks(lambda rows: trend(backend.put(rows)), points, terms, backend)
            return np.asarray(overall + self._mean(in_cells, points, targets, backend))

        return task

    def spreads(self, backend: Backend, skip: int = 0) -> Callable[[Array], Array]:
        def in_cells(cells: list[int], new: Array) -> Array:
            nearest = batch_nearest(self._points(cells), self.kernel, skip, backend)(new)
            return spreads_from(nearest, self.kernel, skip)[..., None]

        return lambda points: self._mean(in_cells, points, 1, backend)[:, 0]

    def _entries(self, cell: int) -> slice:
        return slice(*self.starts[cell : cell + 2])

    def _points(self, cells: list[int]) -> list[Array]:
        return [self.points[self.members[self._entries(cell)]] for cell in cells]

    def _mean(
        self,
        in_cells: Callable[[list[int], Array], Array],
        points: Array,
        width: int,
        backend: Backend,
    ) -> Array:
        def task(batch: list[Visit]) -> tuple[list[Visit], Array]:
            new = padded([points[visit.points] for visit in batch])
            return batch, in_cells([visit.cell for visit in batch], new)

        mean = WeightedMean(len(points), width)
        for batch, results in backend.map(task, self._batches(points, backend), nested=True):
            for visit, values in zip(batch, results, strict=True):
                mean.add(visit.points, self.tree.weights(visit), values[: len(visit.points)])
        return mean.result()

    def _batches(self, points: Array, backend: Backend) -> Iterator[list[Visit]]:
        """Yield the points' visits, as many at a time as fill one tile once they are padded."""
        tile = min(backend.batch_entries, backend.tile_rows(1))
        on_host = backend.host.tile_rows(1, tile)
        size = int(np.diff(self.starts).max())
        point_floats = _POINT_COPIES * self.points[0].size + self.coefficients.shape[1]
        batch: list[Visit] = []
        most = 0
        for visit in self.tree.visits(points):
            most = max(most, len(visit.points))
            floats = (len(batch) + 1) * (size + most) * point_floats
            entries = (len(batch) + 1) * size * most
            if batch and (floats > on_host or floats + entries > tile):
                yield batch
                batch = []
                most = len(visit.points)
            batch.append(visit)
        if batch:
            yield batch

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
