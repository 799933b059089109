"""The fitted cells. A prediction is a weighted mean of those near the point."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...._gp import NOWHERE, Layout, LearnedKernel, batch_nearest, batch_values, spreads_from
from ...._state import Record, check_fields, require
from ...._typing import Array
from ....backends import Backend, namespace, padded, to_device_of
from .._member import PREDICTORS, Neighbourhood
from ._tree import CellTree, Visit

_POINT_COPIES = 2  # of a batch's points, in float64: as they are, and as the terms map them
_KEPT_PARTS = 4  # the model may take one part in these of a GPU's budget
_PADDING = -1


@PREDICTORS.tagged("cells")
@dataclass(frozen=True)
class CellMachines:
    """Implements `Guide`. Cell k has the entries from ``starts[k]`` to ``starts[k + 1]``."""

    layout: Layout
    kernel: LearnedKernel
    tree: CellTree
    starts: Array
    entries: Array  # the positions of training points
    coefficients: Array  # for each entry
    means: Array  # for each cell

    def values(self, training: Array, new: Array, backend: Backend) -> Array:
        training, weights = self._place(training, backend)

        def in_cells(cells: list[int], visitors: Array) -> Array:
            places = self._places(cells)
            own = self._points_at(training, places)
            values = batch_values(own, self.kernel, _gather(weights, places, 0), visitors, backend)
            return np.asarray(self.means[cells, None] + values)

        return self._mean(in_cells, new, self.means.shape[1], backend)

    def spreads(self, training: Array, new: Array, backend: Backend, skip: int = 0) -> Array:
        training = self._place(training, backend)[0]

        def in_cells(cells: list[int], visitors: Array) -> Array:
            own = self._points_at(training, self._places(cells))
            nearest = batch_nearest(own, self.kernel, skip, visitors, backend)
            return spreads_from(nearest, self.kernel, skip)[..., None]

        return self._mean(in_cells, new, 1, backend)[:, 0]

    def neighbourhoods(self, training: Array, new: Array) -> Iterator[Neighbourhood]:
        for visit in self.tree.visits(self.layout.coordinates(new)):
            members = self.entries[slice(*self.starts[visit.cell : visit.cell + 2])]
            yield Neighbourhood(members, visit.points, self.tree.weights(visit))

    def _place(self, training: Array, backend: Backend) -> tuple[Array, Array]:
        """Return the points and the coefficients, on the device if there is room for them."""
        if training.nbytes + self.coefficients.nbytes > backend.budget // _KEPT_PARTS:
            return training, self.coefficients
        return backend.keep(training), backend.keep(self.coefficients)

    def _places(self, cells: list[int]) -> Array:
        """Return the places of each cell's entries, filled up with `_PADDING`."""
        return padded([np.arange(*self.starts[cell : cell + 2]) for cell in cells], _PADDING)

    def _points_at(self, training: Array, places: Array) -> Array:
        index = np.where(places == _PADDING, _PADDING, self.entries[places].astype(np.int64))
        return _gather(training, index, NOWHERE)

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
        point_floats = _POINT_COPIES * self.layout.width + self.coefficients.shape[1]
        batch: list[Visit] = []
        most = 0
        for visit in self.tree.visits(self.layout.coordinates(points)):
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
        parts = {name: getattr(self, name).state() for name in ("kernel", "tree")}
        return parts | {name: getattr(self, name) for name in _ARRAYS}

    @classmethod
    def restore(cls, saved: Record, layout: Layout, points: int, targets: int) -> Self:
        """Undo `state`."""
        sizes = {"targets": targets}
        check_fields(saved, _ARRAYS, sizes)
        starts = saved["starts"]
        require(len(starts) == sizes["cells"] + 1 and (np.diff(starts) > 0).all(), "starts")
        require(starts[-1] == sizes["entries"], "starts")
        require(saved["entries"].max() < points, "entries")
        return cls(
            layout=layout,
            kernel=LearnedKernel.restore(saved["kernel"], layout),
            tree=CellTree.restore(saved["tree"], len(layout.coordinate_columns), sizes["cells"]),
            **{name: saved[name] for name in _ARRAYS},
        )


_ARRAYS = {
    "starts": "index bounds",
    "entries": "index entries",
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
