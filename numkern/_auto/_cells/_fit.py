"""From a job to its patchwork."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._typing import Array
from ...backends import Backend
from .._job import Job, Outcome
from .._kernel import LearnedKernel
from .._ridge import kernel_ridges
from .._table import ENCODING_COPIES, Encoding, Points, RawTable, Views, differing_rows
from .._training import TrainingSet
from ._importances import column_effects
from ._patches import neighbour_scales, shared_kernel
from ._patchwork import Patchwork, WeightedMean
from ._tree import CellTree, Visit
from ._trend import Trend
from ._trend_fit import affordable_ramps, fit_trend

_BLOCK_ROWS = 2**17  # each block pays some Python for each cell
_OVERLAP = 1.5  # a cell's points, for each one in its core
_SAMPLED_PER_CELL = 64  # with these a core's size is known to about an eighth
_FEWEST_OF_A_CLASS = 8  # in the sample, or the trend would rule that class out


class _CellFit(NamedTuple):
    mean: Array
    coefficients: Array
    held_out: Array


def fit_in_cells(job: Job) -> Outcome:
    """Fit the cells and the trend, and blend them."""
    plan = job.plan
    order = job.rng.permutation(len(job.data))
    sampled = np.union1d(order[: plan.sample], _some_of_each_class(job.data, order))
    block_rows = job.backend.host.tile_rows(
        ENCODING_COPIES * len(job.encoding.sources), _BLOCK_ROWS
    )
    sampled, views = _learn_views(job, sampled, block_rows)
    points = job.source.points(partial(_points, job.encoding, views), job.table_rows, block_rows)
    sample = replace(job.data.take(sampled), points=points.take(sampled))

    kernel = shared_kernel(job, points, sample)
    scales = neighbour_scales(kernel)
    priorities = scales.reshape(2, -1).sum(axis=0)
    ramps = Trend.of_ramps(sample.points, priorities, affordable_ramps(plan.trend_bytes))
    datafit = job.judge.trend_loss(sample)
    trend, trend_held_out = fit_trend(ramps, sample, datafit, plan.at_once, job.backend)

    share = plan.cell_size / len(job.data)
    count = max(round(_OVERLAP / share), 2)
    tree_sample = order[: max(plan.sample, _SAMPLED_PER_CELL * count)]
    tree = CellTree.grow(points.take(tree_sample), scales, count, share, job.rng)
    tree, cells = _fill_cells(tree, points, plan.cell_size)
    fits, cells_held_out = _fit_cells(job, points, kernel, tree, cells, sampled)

    # Of two classes, only the second has a target.
    own = slice(-job.targets, None)
    held_out = np.array([cells_held_out, trend_held_out[:, own]])
    shares = job.judge.shares(sample, held_out)
    model = Patchwork(
        points=points.gather(),
        kernel=kernel,
        trend=replace(trend, coefficients=shares[1] * trend.coefficients[:, own]),
        tree=tree,
        starts=np.cumsum([0, *(len(cell.points) for cell in cells)]),
        members=np.concatenate([cell.points for cell in cells]),
        coefficients=np.concatenate([shares[0] * fit.coefficients for fit in fits]),
        means=shares[0] * np.array([fit.mean for fit in fits]),
    )
    effects = column_effects(job, model, sample, job.encoding.sources[views.kept])
    return Outcome(views, model, sample, np.tensordot(shares, held_out, 1), effects)


def _learn_views(job: Job, sampled: Array, block_rows: int) -> tuple[Array, Views]:
    """Return the sample with some points for each column that it lacks, and its views."""
    X = job.encoded(sampled)
    rare = differing_rows(job.source, job.encoding, X, job.table_rows, block_rows)
    if rare.any():
        sampled = np.union1d(sampled, np.flatnonzero(rare))
        X = job.encoded(sampled)
    return sampled, Views.learn(X, job.data.mass[sampled])


def _some_of_each_class(data: TrainingSet, order: Array) -> Array:
    """A class's points are free on its side of a target; those of numbers are free on neither."""
    sides = (sign * side > 0 for side in data.free_side.T for sign in (1, -1))
    return np.concatenate([order[is_free[order]][:_FEWEST_OF_A_CLASS] for is_free in sides])


def _points(encoding: Encoding, views: Views, table: RawTable) -> Array:
    return views(encoding.encode(table))


def _fill_cells(tree: CellTree, points: Points, size: int) -> tuple[CellTree, list[Visit]]:
    """Return each cell's points, and the tree in which none reaches more than `size`."""
    found = defaultdict[int, list[tuple[Array, Array]]](list)
    start = 0
    for length, visits in points.map_blocks(partial(_visits, tree)):
        for visit in visits:
            found[visit.cell].append((start + visit.points, visit.distances))
        start += length
    cells = []
    for cell in range(len(tree)):
        members, distances = map(np.concatenate, zip(*found.pop(cell), strict=True))
        cells.append(Visit(cell, members, distances))
    return tree.trimmed(cells, size)


def _visits(tree: CellTree, points: Array) -> tuple[int, list[Visit]]:
    return len(points), list(tree.visits(points))


def _fit_cells(
    job: Job,
    points: Points,
    kernel: LearnedKernel,
    tree: CellTree,
    cells: list[Visit],
    sampled: Array,
) -> tuple[list[_CellFit], Array]:
    """Return the cells' fits, and their mean held-out prediction for the sampled points' rows."""
    rows = job.data.rows
    judged = rows.of_points(sampled)[0]
    place = np.full(len(rows.point), -1)
    place[judged] = np.arange(len(judged))
    groups = [cell.points for cell in cells]
    parts = [job.data.take(group) for group in groups]
    results = points.map_groups(partial(_fit_batch, kernel), groups, parts, job.plan.at_once)
    fits = []
    held_out = WeightedMean(len(judged), job.targets)
    for cell, part, fit in zip(cells, parts, job.history.track(results, len(cells)), strict=True):
        places = place[rows.of_points(cell.points)[0]]
        weights = tree.weights(cell)[part.rows.point]
        is_judged = places >= 0
        held_out.add(places[is_judged], weights[is_judged], fit.held_out[is_judged])
        fits.append(fit)
    return fits, held_out.result()


def _fit_batch(
    kernel: LearnedKernel, points: Sequence[Array], parts: Sequence[TrainingSet], backend: Backend
) -> list[_CellFit]:
    cells = (replace(part, points=own).centered() for part, own in zip(parts, points, strict=True))
    batch, means = zip(*cells, strict=True)
    fits = kernel_ridges(batch, kernel, backend)
    return [
        _CellFit(mean, fit.coefficients, mean + fit.held_out)
        for mean, fit in zip(means, fits, strict=True)
    ]
