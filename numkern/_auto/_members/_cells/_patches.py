"""Learning the kernel that all cells share.

A random sample is far sparser than a cell, and so calls for too wide a kernel. It only gives a
first metric, in which some patches of neighbours are then found, as dense as the data.
"""

from functools import partial

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from ...._gp import KernelSearch, Layout, LearnedKernel, LeaveOneOut, Likelihood, for_search
from ...._typing import Array
from .._member import Job

_FIRST_POINTS = 1000
_PATCHES = 12
_PATCH_POINTS = 500
# Cells that follow the learned scales in full become thin slices, and lose their neighbours.
_SCALE_POWER = 0.75


def shared_kernel(job: Job) -> LearnedKernel:
    """Return the kernel of least leave-one-out error on the patches."""
    plan = job.plan
    data = job.data
    shuffled = job.rng.permutation(job.sample)
    first = for_search(data.take(shuffled[: min(_FIRST_POINTS, plan.cell_size)]).centered()[0])
    search = KernelSearch(first)
    kernel = search.run(Likelihood(first, job.backend))

    size = min(_PATCH_POINTS, plan.cell_size)
    centers = data.points[shuffled[:_PATCHES]]
    measure = partial(_distances, data.layout, neighbour_scales(kernel, data.layout), centers)
    distances = np.concatenate(list(job.points.map_blocks(measure)))
    nearest = [np.sort(np.argpartition(column, size)[:size]) for column in distances.T]
    patches = [for_search(data.take(index).centered()[0]) for index in nearest]
    at_once = max(plan.at_once * plan.cell_size // (2 * size), 1)  # it holds twice a fit's matrices
    return search.run(LeaveOneOut(patches, at_once, job.backend), job.history)


def neighbour_scales(kernel: LearnedKernel, layout: Layout) -> Array:
    """Return the scales of a point's coordinates, in which neighbours are near."""
    scales = kernel.relevance()[layout.coordinate_columns]
    return np.asarray((scales / scales.max()) ** _SCALE_POWER)


def _distances(layout: Layout, scales: Array, centers: Array, points: Array) -> Array:
    scaled = [layout.coordinates(P) * scales for P in (points, centers)]
    return np.asarray(euclidean_distances(*scaled, squared=True), np.float32)
