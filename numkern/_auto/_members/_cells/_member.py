"""From a job to the machines of its cells."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ...._gp import Layout, LearnedKernel, TrainingSet, kernel_ridges
from ...._typing import Array
from ....backends import Backend
from .._member import Fitted, Job, Member
from ._machines import CellMachines, WeightedMean
from ._patches import kernel_stretch, shared_kernel
from ._tree import CellTree, Stretch, Visit

_OVERLAP = 1.5  # a cell's points, for each one in its core
_SAMPLED_PER_CELL = 64  # with these a core's size is known to about an eighth


class _Cell(NamedTuple):
    """A cell's targets. Only its points from the `first` on are held out."""

    data: TrainingSet
    first: int


class _CellFit(NamedTuple):
    mean: Array
    coefficients: Array
    held_out: Array


class Cells(Member):
    """The kernel is learned on so few of the points that it flatters none to speak of."""

    def learn(self, job: Job, needed: None) -> LearnedKernel:
        return shared_kernel(job)

    def condition(self, job: Job, learned: LearnedKernel) -> Fitted:
        return fit_in_cells(job, learned, kernel_stretch(learned, job.data.layout))


def fit_in_cells(job: Job, kernel: LearnedKernel, stretch: Stretch) -> Fitted:
    """Fit a kernel to all points, in cells that are round once they are stretched."""
    tree, cells = _fill_cells(job, _grow_tree(job, stretch))
    is_asked = np.full(len(job.data), job.holds_all_out)
    is_asked[job.sample] = True
    cells = [cell.sorted_by(is_asked) for cell in cells]
    fits, held_out = _fit_cells(job, kernel, tree, cells, is_asked)
    machines = CellMachines(
        layout=job.data.layout,
        kernel=kernel,
        tree=tree,
        starts=np.cumsum([0, *(len(cell.points) for cell in cells)]),
        entries=np.concatenate([cell.points for cell in cells]),
        coefficients=np.concatenate([fit.coefficients for fit in fits]),
        means=np.array([fit.mean for fit in fits]),
    )
    return Fitted(machines, held_out)


def _grow_tree(job: Job, stretch: Stretch) -> CellTree:
    data = job.data
    share = job.plan.cell_size / len(data)
    count = max(round(_OVERLAP / share), 2)
    sampled = job.rng.permutation(len(data))[: max(job.plan.sample, _SAMPLED_PER_CELL * count)]
    coordinates = data.layout.coordinates(data.points[sampled])
    return CellTree.grow(coordinates, stretch, count, share, job.rng)


def _fill_cells(job: Job, tree: CellTree) -> tuple[CellTree, list[Visit]]:
    """Return each cell's points, and the tree in which none reaches more than it may."""
    found = defaultdict[int, list[tuple[Array, Array]]](list)
    start = 0
    for length, visits in job.points.map_blocks(partial(_visits, tree, job.data.layout)):
        for visit in visits:
            found[visit.cell].append((start + visit.points, visit.distances))
        start += length
    cells = []
    for cell in range(len(tree)):
        members, distances = map(np.concatenate, zip(*found.pop(cell), strict=True))
        cells.append(Visit(cell, members, distances))
    return tree.trimmed(cells, job.plan.cell_size)


def _visits(tree: CellTree, layout: Layout, points: Array) -> tuple[int, list[Visit]]:
    return len(points), list(tree.visits(layout.coordinates(points)))


def _fit_cells(
    job: Job, kernel: LearnedKernel, tree: CellTree, cells: list[Visit], is_asked: Array
) -> tuple[list[_CellFit], Array]:
    """Return the cells' fits, and their mean held-out predictions. Asked points come last."""
    data = job.data
    members = [cell.points for cell in cells]
    without_points = replace(data, points=data.points[:, :0])  # they go their own way to the tasks
    parts = [_Cell(without_points.take(index), np.sum(~is_asked[index])) for index in members]
    results = job.points.map_groups(partial(_fit_batch, kernel), members, parts, job.plan.at_once)
    fits = []
    means = [WeightedMean(*data.Y.shape) for _ in data.units]
    for cell, fit in zip(cells, job.history.track(results, len(cells)), strict=True):
        for mean, held_out in zip(means, fit.held_out, strict=True):
            mean.add(cell.points, tree.weights(cell), held_out)
        fits.append(fit._replace(held_out=np.empty(0)))
    return fits, np.array([mean.result() for mean in means])


def _fit_batch(
    kernel: LearnedKernel, points: Sequence[Array], parts: Sequence[_Cell], backend: Backend
) -> list[_CellFit]:
    cells = (replace(part.data, points=own) for part, own in zip(parts, points, strict=True))
    batch, means = zip(*(cell.centered() for cell in cells), strict=True)
    first = min(min(part.first, len(part.data) - 1) for part in parts)
    fits = kernel_ridges(batch, kernel, backend, first)
    return [
        _CellFit(mean, fit.coefficients, mean + fit.held_out)
        for mean, fit in zip(means, fits, strict=True)
    ]
