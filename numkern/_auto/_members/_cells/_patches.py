"""Learning the kernel that all cells share.

A random sample is far sparser than a cell, and so calls for too wide a kernel. It only gives a
first metric, in which some patches of neighbours are then found, as dense as the data. The
sample keeps a say, since a few large errors would decide a search on the patches alone.
"""

from functools import partial
from math import ceil
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from ...._gp import (
    KernelSearch,
    Layout,
    LearnedKernel,
    LeaveOneOut,
    Likelihood,
    TrainingSet,
    for_search,
)
from ...._typing import Array
from .._member import Job
from ._tree import Stretch

_FIRST_POINTS = 1000
_PATCHES = 12
_PATCH_POINTS = 500
_MOST_OF_A_CELL = 0.7  # in a patch, whose search holds twice a fit's matrices
# Cells that follow the learned scales in full become thin slices, and lose their neighbours.
_SCALE_POWER = 0.75


def shared_kernel(job: Job) -> LearnedKernel:
    """Return a kernel that is likely on a sample, and has a low held-out error on the patches."""
    plan = job.plan
    data = job.data
    shuffled = job.rng.permutation(job.sample)
    first = for_search(data.take(shuffled[: min(_FIRST_POINTS, plan.cell_size)]).centered()[0])
    search = KernelSearch(first)
    kernel = search.run(Likelihood(first, job.backend))

    stretch = kernel_stretch(kernel, data.layout)
    patches = find_patches(job, stretch, shuffled[:_PATCHES], np.zeros(0, int))
    size = len(patches[0])
    at_once = max(int(plan.at_once * _MOST_OF_A_CELL * plan.cell_size / size), 1)
    leave_one_out = LeaveOneOut(patches, at_once, job.backend)

    def criterion(terms: Any, ridge: float) -> Any:
        # The likelihood is made anew, so that the patches have its memory in the meantime.
        on_sample = Likelihood(first, job.backend)(terms, ridge)
        value, gradient = leave_one_out(terms, ridge)
        return on_sample.value + value, on_sample.gradient + gradient

    return search.run(criterion, job.history)


def find_patches(job: Job, stretch: Stretch, centers: Array, excluded: Array) -> list[TrainingSet]:
    """Return the nearest points to each center that are not excluded, with centered targets."""
    data = job.data
    size = min(_PATCH_POINTS, ceil(_MOST_OF_A_CELL * job.plan.cell_size), len(data) - len(excluded))
    measure = partial(_distances, data.layout, stretch, data.points[centers])
    distances = np.concatenate(list(job.points.map_blocks(measure)))
    distances[excluded] = np.inf
    nearest = [np.sort(np.argpartition(column, size - 1)[:size]) for column in distances.T]
    return [for_search(data.take(index).centered()[0]) for index in nearest]


def kernel_stretch(kernel: LearnedKernel, layout: Layout) -> Stretch:
    """Return the scaling of each coordinate by its relevance to a kernel."""
    scales = kernel.relevance()[layout.coordinate_columns]
    return partial(np.multiply, (scales / scales.max()) ** _SCALE_POWER)


def _distances(layout: Layout, stretch: Stretch, centers: Array, points: Array) -> Array:
    stretched = [stretch(layout.coordinates(P)) for P in (points, centers)]
    return np.asarray(euclidean_distances(*stretched, squared=True), np.float32)
