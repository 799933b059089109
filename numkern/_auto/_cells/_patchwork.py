"""The fitted model of a large table: a trend, plus a weighted mean of the cells near a point."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._operators import map_blocks
from ..._state import Record, check_fields, require
from ..._typing import Array
from ...backends import Backend, namespace, to_device_of
from .._batches import padded
from .._expansions import NOWHERE, batch_nearest, batch_values, spreads_from
from .._kernel import LearnedKernel
from .._machine import MODELS
from ._tree import CellTree, Visit
from ._trend import Trend

_POINT_COPIES = 2  # of a batch's points, in float64: as they are, and as the terms map them
_KEPT_PARTS = 4  # the model may take one part in these of a GPU's budget
_PADDING = -1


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
        all_points = self._place(self.points, backend)
        weights = self._place(self.coefficients, backend)

        def in_cells(cells: list[int], new: Array) -> Array:
            entries = self._entries(cells)
            own = _gather(all_points, self._members(entries), NOWHERE)
            values = batch_values(own, [self.kernel], _gather(weights, entries, 0)[None], backend)
            return np.asarray(self.means[cells, None] + values(new))

        def task(points: Array) -> Array:
            overall = map_blocks(lambda rows: trend(backend.put(rows)), points, terms, backend)
            return np.asarray(overall + self._mean(in_cells, points, targets, backend))

        return task

    def spreads(self, backend: Backend, skip: int = 0) -> Callable[[Array], Array]:
        all_points = self._place(self.points, backend)

        def in_cells(cells: list[int], new: Array) -> Array:
            own = _gather(all_points, self._members(self._entries(cells)), NOWHERE)
            nearest = batch_nearest(own, self.kernel, skip, backend)(new)
            return spreads_from(nearest, self.kernel, skip)[..., None]

        return lambda points: self._mean(in_cells, points, 1, backend)[:, 0]

    def _place(self, array: Array, backend: Backend) -> Array:
        """Return one of the model's large arrays on the device, if there is room for them all."""
        fits = self.points.nbytes + self.coefficients.nbytes <= backend.budget // _KEPT_PARTS
        return backend.keep(array) if fits else array

    def _entries(self, cells: list[int]) -> Array:
        """Return each cell's entries, filled up with `_PADDING`."""
        return padded([np.arange(*self.starts[cell : cell + 2]) for cell in cells], _PADDING)

    def _members(self, entries: Array) -> Array:
        return np.where(entries == _PADDING, _PADDING, self.members[entries].astype(np.int64))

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


def _gather(array: Array, index: Array, fill: float) -> Array:
    """Return ``array[index]`` on the array's device, with `fill` at `_PADDING`."""
    if (index != _PADDING).all():
        return array[index]
    index = to_device_of(index, array)
    is_padding = (index == _PADDING).reshape(*index.shape, *[1] * (array.ndim - 1))
    gathered: Array = namespace(array).where(is_padding, array.dtype.type(fill), array[index])
    return gathered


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
