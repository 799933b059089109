"""Learning the kernel that all cells share.

A random sample is far sparser than a cell, and so calls for too wide a kernel. It only gives a
first metric, in which some patches of neighbours are then found, as dense as the data.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from ..._typing import Array
from .._evidence import Likelihood
from .._job import Job
from .._kernel import LearnedKernel
from .._search import KernelSearch, for_search
from .._table import Points
from .._training import TrainingSet
from ._leave_one_out import LeaveOneOut

_FIRST_POINTS = 1000
_PATCHES = 12
_PATCH_POINTS = 500
# Cells that follow the learned scales in full become thin slices, and lose their neighbours.
_SCALE_POWER = 0.75


def shared_kernel(job: Job, points: Points, sample: TrainingSet) -> LearnedKernel:
    """Return the kernel of least leave-one-out error on the patches."""
    plan = job.plan
    shuffled = job.rng.permutation(len(sample))
    first = sample.take(shuffled[: min(_FIRST_POINTS, plan.cell_size)])
    first = for_search(first.centered()[0])
    search = KernelSearch(first.points)
    kernel = search.run(Likelihood(first, job.backend))

    size = min(_PATCH_POINTS, plan.cell_size)
    centers = sample.points[shuffled[:_PATCHES]]
    measure = partial(_distances, neighbour_scales(kernel), centers)
    distances = np.concatenate(list(points.map_blocks(measure)))
    nearest = [np.sort(np.argpartition(column, size)[:size]) for column in distances.T]
    patches = [replace(job.data.take(index), points=points.take(index)) for index in nearest]
    patches = [for_search(patch.centered()[0]) for patch in patches]
    at_once = max(plan.at_once * plan.cell_size // (2 * size), 1)  # it holds twice a fit's matrices
    return search.run(LeaveOneOut(patches, at_once, job.backend), job.history)


def neighbour_scales(kernel: LearnedKernel) -> Array:
    """Return the scales, for a point's two views end to end, in which neighbours are near."""
    scales = np.concatenate([np.sqrt(term.amplitude) * term.metric for term in kernel.terms])
    return np.asarray((scales / scales.max()) ** _SCALE_POWER, float)


def _distances(scales: Array, centers: Array, points: Array) -> Array:
    scaled = [P.reshape(len(P), -1) * scales for P in (points, centers)]
    return np.asarray(euclidean_distances(*scaled, squared=True), np.float32)
