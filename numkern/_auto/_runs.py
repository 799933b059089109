"""Finding groups that only the order of the rows betrays, as in a file that is sorted by patient.

Then neighbouring rows err alike, and a row is predicted much worse once its neighbours have left
with it. Runs of about equal length stand for the groups, and end where the rows change most.
"""

from dataclasses import replace

import numpy as np

from .._blocks import total
from .._gp import TrainingSet
from .._typing import Array
from ..backends import Backend
from ._members import Job
from ._pilot import SMOOTH_RIDGE, USUAL_RIDGE, pilot_fit, pilot_size

_RUNS = 30
_PILOT_RUNS = 12
_FARTHEST_CUT = 50  # points from where runs of equal length would end
_FEWEST_POINTS = 100
_LEAST_CORRELATION = 0.3  # of neighbours' errors
_LEAST_RISE = 1.15  # of the error, when neighbours leave together and not strangers


def find_runs(job: Job, order: Array) -> Array | None:
    """Return each point's run if those are groups, given the points in the order of the table."""
    data = job.data
    size = min(pilot_size(job), len(data))
    # If a number is the sorting key, neighbours err alike and are no group.
    if size < _FEWEST_POINTS or (not data.has_hinge and is_sorted(data.Y[order])):
        return None
    in_middle = order[(len(data) - size) // 2 :][:size]
    middle = data.take(in_middle).centered()[0]
    errors = middle.Y - pilot_fit(middle, SMOOTH_RIDGE, job.backend)[1].held_out[-1]
    if np.vdot(errors[1:], errors[:-1]) <= _LEAST_CORRELATION * np.vdot(errors, errors):
        return None
    in_runs = _cut_runs(data, in_middle, _PILOT_RUNS)
    in_strangers = _shuffled_within_classes(in_runs, middle)
    usual = _error_without(in_strangers, middle, job.backend)
    if _error_without(in_runs, middle, job.backend) <= _LEAST_RISE * usual:
        return None
    return _cut_runs(data, order, _RUNS)[np.argsort(order)]


def is_sorted(values: Array) -> bool:
    """Return whether a column, or any of several, only rises or only falls."""
    steps = np.diff(values, axis=0)
    return bool(np.any((steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)))


def _cut_runs(data: TrainingSet, order: Array, count: int) -> Array:
    """Return the run of each point in `order`."""
    reach = min(len(order) // (2 * count), _FARTHEST_CUT)
    even_cuts = np.arange(1, count) * len(order) // count
    windows = even_cuts[:, None] + np.arange(-reach, reach + 1)
    columns = (column[order[windows]] for column in (*data.points.T, *data.Y.T))
    changes = (np.abs(np.diff(column)) for column in columns)
    jumps = total(change / (change.mean() or 1) for change in changes)
    cuts = windows[:, 1] + jumps.argmax(axis=1)
    return np.searchsorted(cuts, np.arange(len(order)), "right")


def _shuffled_within_classes(runs: Array, data: TrainingSet) -> Array:
    """Return groups of strangers with the runs' classes, as a file may be sorted by those."""
    classes = np.unique(data.free_side, axis=0, return_inverse=True)[1].ravel()
    strangers = np.empty_like(runs)
    strangers[np.lexsort([data.shuffled(), classes])] = runs[np.argsort(classes, kind="stable")]
    return strangers


def _error_without(groups: Array, data: TrainingSet, backend: Backend) -> float:
    fit = pilot_fit(replace(data, groups=groups), USUAL_RIDGE, backend)[1]
    return float(np.linalg.norm(data.Y - fit.held_out[0]))
