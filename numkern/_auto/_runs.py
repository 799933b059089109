"""Finding groups that only the order of the rows betrays, as in a file that is sorted by patient.

Then neighbouring rows err alike, and a row is predicted much worse once its neighbours have left
with it. Where one group ends is not known, so runs of equal length stand for the groups.
"""

from dataclasses import replace

import numpy as np

from .._gp import TrainingSet
from .._typing import Array
from ._members import Job
from ._pilot import SMOOTH_RIDGE, USUAL_RIDGE, pilot_fit, pilot_size

_RUNS = 30
_FEWEST_POINTS = 100
_LEAST_CORRELATION = 0.3  # of neighbours' errors
_LEAST_RISE = 1.15  # of the error, when runs leave together
# A file may be sorted by class. A run must not take this share of a class of so many points.
_MOST_OF_A_CLASS = 1 / 3
_FEWEST_OF_A_CLASS = 10


def find_runs(job: Job, order: Array) -> Array | None:
    """Return each point's run if those are groups, given the points in the order of the table."""
    data = job.data
    if len(data) < _FEWEST_POINTS:
        return None
    runs = np.empty(len(data), int)
    runs[order] = _equal_runs(len(data))
    if data.has_hinge and _take_classes(runs, data):
        return None

    size = min(pilot_size(job), len(data))
    middle = data.take(order[(len(data) - size) // 2 :][:size]).centered()[0]
    errors = middle.Y - pilot_fit(middle, SMOOTH_RIDGE, job.backend)[1].held_out[-1]
    if np.vdot(errors[1:], errors[:-1]) <= _LEAST_CORRELATION * np.vdot(errors, errors):
        return None
    middle = replace(middle, groups=_equal_runs(size))
    in_runs, alone = middle.Y - pilot_fit(middle, USUAL_RIDGE, job.backend)[1].held_out
    return runs if np.linalg.norm(in_runs) > _LEAST_RISE * np.linalg.norm(alone) else None


def _equal_runs(length: int) -> Array:
    return np.arange(length) * _RUNS // length


def _take_classes(runs: Array, data: TrainingSet) -> bool:
    counts = np.array(
        [np.bincount(runs, sides == side) for sides in data.free_side.T for side in (-1, 1)]
    )
    totals = counts.sum(axis=1)
    are_taken = counts.max(axis=1) > _MOST_OF_A_CLASS * totals
    return bool((are_taken & (totals >= _FEWEST_OF_A_CLASS)).any())
